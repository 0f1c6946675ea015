// Under the tensor viewer's pictures: what is in view, and the picked element's arithmetic.
import { html } from "../common/dom";
import { drawTerms } from "../common/mathml";
import type { ElementInfo, TileRequest } from "../source/data";
import type { Range } from "./data";

export function inView({ ranges, block }: TileRequest, shape: number[]): string {
  const slice = ([start, stop]: Range, axis: number) =>
    stop - start === 1 ? start : stop - start === shape[axis] ? ":" : `${start}:${stop}`;
  const cell = `; a cell is the farthest from 0 of ${block.join(" × ")}`;
  return `In view: [${ranges.map(slice).join(", ")}]${Math.max(...block) > 1 ? cell : ""}`;
}

export function drawPicked(index: number[], { readings, lines }: ElementInfo): HTMLElement[] {
  const place = index.length ? html("b", `[${index.join(", ")}] `) : "";
  const numbers = readings.map(({ text, caption, role }) =>
    html("span", `${caption} `, html("b", { class: `gl-${role}` }, String(text)), " "),
  );
  const sums = lines.map((terms) => html("div.gl-sum", ...drawTerms(terms)));
  return [html("div.gl-readings.gl-quiet", place, ...numbers), html("div.gl-sums", ...sums)];
}
