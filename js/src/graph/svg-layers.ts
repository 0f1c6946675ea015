// The picture as several SVGs, one over the other. A change makes the browser redo a whole SVG, so
// each holds only a few neighbours, and those out of view are skipped.
import { html, svg } from "../common/dom";
import type { Point, Size } from "./dot";

const PER_SHEET = 8;
/** Up to this many sheets, none is skipped. */
const FEW = 3;
/** For the badges and labels that stand beside a box or an edge. */
const MARGIN = 90;

export interface Placed {
  element: Element;
  points: Point[];
}

/** A sheet that covers the whole picture. */
export function wholeSheet({ width, height }: Size, ...elements: Element[]): Element {
  return html("div.gl-sheet", svg("svg", { width, height }, ...elements));
}

export function sheets(all: Placed[]): Element[] {
  const count = Math.ceil(all.length / PER_SHEET);
  return Array.from({ length: count }, (_, i) => {
    const some = all.slice(i * PER_SHEET, (i + 1) * PER_SHEET);
    const [[x, width], [y, height]] = [span(some, 0), span(some, 1)];
    const viewBox = `${x} ${y} ${width} ${height}`;
    const picture = svg("svg", { width, height, viewBox }, ...some.map(({ element }) => element));
    const style = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
    return html(count > FEW ? "div.gl-sheet.gl-skippable" : "div.gl-sheet", { style }, picture);
  });
}

function span(some: Placed[], axis: 0 | 1): [start: number, length: number] {
  const places = some.flatMap(({ points }) => points.map((point) => point[axis]));
  const start = Math.floor(Math.min(...places)) - MARGIN;
  return [start, Math.ceil(Math.max(...places)) + MARGIN - start];
}
