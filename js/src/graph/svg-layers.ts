// The picture as several SVGs, one over the other. A change makes the browser redo a whole SVG, so
// each holds only a few neighbours, and those out of view are skipped.
import { html, svg } from "../common/dom";
import type { Point, Size } from "./dot";

const PER_SHEET = 8;
/** Even a skipped sheet costs something in each frame, so many are skipped in stacks. */
const PER_STACK = 16 * PER_SHEET;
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
  const skippable = all.length > FEW * PER_SHEET;
  const sheet = (some: Placed[], outer: Point = [0, 0]): Element => {
    const [[x, width], [y, height]] = [span(some, 0), span(some, 1)];
    const viewBox = `${x} ${y} ${width} ${height}`;
    const content =
      some.length > PER_SHEET
        ? chunks(some, PER_SHEET).map((few) => sheet(few, [x, y]))
        : [svg("svg", { width, height, viewBox }, ...some.map(({ element }) => element))];
    const style = `left:${x - outer[0]}px;top:${y - outer[1]}px;width:${width}px;height:${height}px`;
    return html(skippable ? "div.gl-sheet.gl-skippable" : "div.gl-sheet", { style }, ...content);
  };
  return chunks(all, all.length > PER_STACK ? PER_STACK : PER_SHEET).map((some) => sheet(some));
}

const chunks = <T>(all: T[], size: number) =>
  Array.from({ length: Math.ceil(all.length / size) }, (_, i) =>
    all.slice(i * size, (i + 1) * size),
  );

function span(some: Placed[], axis: 0 | 1): [start: number, length: number] {
  const places = some.flatMap(({ points }) => points.map((point) => point[axis]));
  const start = Math.floor(Math.min(...places)) - MARGIN;
  return [start, Math.ceil(Math.max(...places)) + MARGIN - start];
}
