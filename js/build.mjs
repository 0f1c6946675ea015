// Builds what the wheel carries: the scripts, the licences of what they bundle, and the tutorial.
import { cp, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = "../widgets/graphlab_widgets/static";
const common = { bundle: true, format: "esm", minify: true, metafile: true, target: "es2022" };

// The worker travels as a string, so that it needs no URL of its own.
const worker = await build({
  ...common,
  format: "iife",
  entryPoints: ["src/graph/layout-worker.ts"],
  write: false,
});
const workerCode = worker.outputFiles[0].text;
const style = await build({ ...common, entryPoints: ["src/style.css"], write: false });
const define = { STYLE: JSON.stringify(style.outputFiles[0].text) };
const views = { ...common, outdir, charset: "utf8", define };
const widget = await build({
  ...views,
  entryPoints: { explorer: "src/widget.ts", loader: "src/loader.ts" },
  define: { ...define, LAYOUT_WORKER: JSON.stringify(workerCode) },
});

const runStyle = await build({ ...common, entryPoints: ["src/training/run.css"], write: false });
await build({
  ...views,
  entryPoints: { watch: "src/training/widget.ts" },
  define: { STYLE: JSON.stringify(runStyle.outputFiles[0].text) },
});

// An exported page opens sooner without the editor, which needs a kernel, and with the worker apart.
const withoutEditor = {
  name: "without-editor",
  setup: ({ onLoad }) =>
    onLoad({ filter: /inspector.editor\.ts$/ }, () => ({ contents: "export let createEditor" })),
};
await build({ ...views, entryPoints: ["src/exported.ts"], plugins: [withoutEditor] });
await writeFile(`${outdir}/layout-worker.js`, workerCode);

const inputs = [worker, widget].flatMap((result) => Object.keys(result.metafile.inputs));
const folders = new Set(
  inputs.flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []),
);
const notices = [await readFile("graphviz-notice.txt", "utf8")];
for (const folder of [...folders].sort()) {
  const { name, version, license } = JSON.parse(await readFile(`${folder}/package.json`, "utf8"));
  const file = (await readdir(folder)).find((entry) => /^licen[cs]e/i.test(entry));
  const text = file ? await readFile(`${folder}/${file}`, "utf8") : "";
  notices.push(`${name} ${version} (${license})\n\n${text}`);
}
await mkdir(outdir, { recursive: true });
await writeFile(`${outdir}/third-party-licenses.txt`, notices.join(`\n${"-".repeat(72)}\n\n`));

// JupyterLab's builder takes it from here, and links the imports to JupyterLab's own modules.
const extension = { entryPoints: ["extension/src/index.ts"], outdir: "extension/lib" };
await build({ ...common, ...extension, minify: false, packages: "external" });

await rm(`${outdir}/tutorial`, { recursive: true, force: true });
for (const name of await readdir("../examples")) {
  if (name.endsWith(".ipynb")) await cp(`../examples/${name}`, `${outdir}/tutorial/${name}`);
}
