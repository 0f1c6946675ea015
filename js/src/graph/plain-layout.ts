// The layout for when Graphviz fails or takes too long: columns by depth, with no frames, and with
// edges that may cross anything.
import type { State } from "../source/data";
import type { Box, Layout, Point, Size } from "./dot";
import type { Scene } from "./scene";

const [GAP_ALONG, GAP_ACROSS] = [54, 24];

export function plainLayout(
  { links }: Scene,
  sizes: Size[],
  direction: State["direction"],
): Layout {
  const right = direction === "right";
  const turned = sizes.map(
    ({ width, height }): Point => (right ? [width, height] : [height, width]),
  );
  const depths = sizes.map(() => 0);
  const forward = links.filter(({ back }) => !back);
  const firstEdge = ({ edges }: Scene["links"][0]) => edges[0]?.[0] ?? 0;
  for (const { from, to } of forward.toSorted((a, b) => firstEdge(a) - firstEdge(b))) {
    depths[to] = Math.max(depths[to] ?? 0, (depths[from] ?? 0) + 1);
  }
  // What has no inputs goes just before its user.
  const entered = new Set(forward.map(({ to }) => to));
  for (const { from, to } of forward.toReversed()) {
    if (!entered.has(from)) depths[from] = (depths[to] ?? 1) - 1;
  }
  const columns: number[][] = [];
  depths.forEach((depth, item) => {
    if (!columns[depth]?.push(item)) columns[depth] = [item];
  });
  const place = (along: number, across: number): Point =>
    right ? [along, across] : [across, along];
  const boxes: Box[] = [];
  const ends: [into: Point, out: Point][] = [];
  let [along, widest] = [0, 0];
  for (const column of columns.filter(Boolean)) {
    let [across, longest] = [0, 0];
    for (const item of column) {
      const [length, breadth] = turned[item] ?? [0, 0];
      const [x, y] = place(along, across);
      boxes[item] = { x, y, width: 0, height: 0, ...sizes[item] };
      ends[item] = [
        place(along, across + breadth / 2),
        place(along + length, across + breadth / 2),
      ];
      [across, longest] = [across + breadth + GAP_ACROSS, Math.max(longest, length)];
    }
    [along, widest] = [along + longest + GAP_ALONG, Math.max(widest, across)];
  }
  const [dx, dy] = place(GAP_ALONG / 2, 0);
  const edges = links.map(({ from, to }): Point[] => {
    const [[x0, y0], [x1, y1]] = [ends[from]?.[1] ?? [0, 0], ends[to]?.[0] ?? [0, 0]];
    return [
      [x0, y0],
      [x0 + dx, y0 + dy],
      [x1 - dx, y1 - dy],
      [x1, y1],
    ];
  });
  const [width, height] = place(along, widest);
  return { width, height, boxes, frames: [], edges };
}
