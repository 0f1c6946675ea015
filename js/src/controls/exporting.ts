// Saving what is on show: as SVG, as PNG, or as a page.

import { button, html, svg } from "../common/dom";
import type { Box } from "../graph/dot";
import type { Viewport } from "../graph/viewport";
import type { Attempt, Source } from "../source/data";
import { dropDown } from "./view-tools";

const STYLES = [
  ...["fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-opacity", "opacity"],
  ...["font-family", "font-size", "font-weight", "text-anchor", "paint-order", "display"],
];
const MARGIN = 24;
const PNG_WIDTH = 2400;

/** The part of the picture that is in view, with its styles written out. */
function standalone(drawing: HTMLElement, view: Box): SVGSVGElement {
  const copy = drawing.cloneNode(true) as HTMLElement;
  const copies = copy.querySelectorAll("*");
  drawing.querySelectorAll("*").forEach((element, i) => {
    const [style, twin] = [getComputedStyle(element), copies[i]];
    for (const name of ["class", "style"]) twin?.removeAttribute(name);
    for (const name of STYLES) twin?.setAttribute(name, portable(style.getPropertyValue(name)));
  });
  const [x, y] = [Math.max(view.x, -MARGIN), Math.max(view.y, -MARGIN)];
  const width = Math.min(view.x + view.width, drawing.offsetWidth + MARGIN) - x;
  const height = Math.min(view.y + view.height, drawing.offsetHeight + MARGIN) - y;
  if (width <= 0 || height <= 0) throw new Error("None of the graph is in view. Press Fit.");
  const paper = getComputedStyle(drawing.closest(".graphlab-explorer") ?? drawing).backgroundColor;
  const behind = svg("rect", { x, y, width, height, fill: portable(paper) });
  const viewBox = `${x} ${y} ${width} ${height}`;
  return svg("svg", { viewBox, width, height }, behind, ...copy.querySelectorAll("svg > *"));
}

const colours = new Map<string, string>();

/** Drawing programs do not know the newer ways to write a colour. */
function portable(value: string): string {
  if (!/^(color|oklab)\(/.test(value)) return value;
  const context = colours.has(value) ? null : html("canvas").getContext("2d");
  if (context) {
    context.fillStyle = value;
    context.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha = 0] = context.getImageData(0, 0, 1, 1).data;
    colours.set(value, `rgba(${red}, ${green}, ${blue}, ${(alpha / 255).toFixed(2)})`);
  }
  return colours.get(value) ?? value;
}

function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

async function asPng(picture: Blob): Promise<Blob> {
  const image = html("img", { src: URL.createObjectURL(picture) });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  const scale = PNG_WIDTH / Math.max(image.naturalWidth, image.naturalHeight, PNG_WIDTH / 3);
  const canvas = new OffscreenCanvas(image.naturalWidth * scale, image.naturalHeight * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

export function exportMenu(source: Source, viewport: Viewport, attempt: Attempt) {
  const picture = () => {
    const drawing = viewport.element.querySelector<HTMLElement>(".gl-canvas > *");
    if (!drawing) throw new Error("The graph is still being laid out.");
    const text = new XMLSerializer().serializeToString(standalone(drawing, viewport.inView()));
    return new Blob([text], { type: "image/svg+xml" });
  };
  const saving = (text: string, name: string, make: () => Blob | Promise<Blob>) =>
    button(text, () => {
      menu.open = false;
      attempt(async () => download(await make(), name));
    });
  const page = saving("Page that needs no kernel", "graph.html", async () => {
    const { result } = await source.ask("page", {});
    return new Blob([result as BlobPart], { type: "text/html" });
  });
  page.classList.add("gl-live");
  const menu = dropDown(
    "Export",
    saving("This view as SVG", "graph.svg", picture),
    saving("This view as PNG", "graph.png", () => asPng(picture())),
    page,
  );
  return menu;
}
