// The only script that each explorer carries. It takes the real one from a shared widget.
import type { RenderProps } from "@anywidget/types";

type Bundle = { render(props: RenderProps): void };
const page = globalThis as { graphlabBundles?: Map<string, Promise<Bundle>> };

async function evaluate(code: string): Promise<Bundle> {
  const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  try {
    return await import(url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

export default {
  async render(props: RenderProps) {
    const code: string = (await props.host.getModel(props.model.get("_bundle"))).get("code");
    page.graphlabBundles ??= new Map();
    const bundle = page.graphlabBundles.get(code) ?? evaluate(code);
    page.graphlabBundles.set(code, bundle);
    (await bundle).render(props);
  },
};
