// To Graphviz and back. It is told only sizes and numbers, never a name.
import type { GraphNode, State } from "../source/data";
import type { Item, Scene } from "./scene";
import type { Scope } from "./scopes";

export interface Size {
  width: number;
  height: number;
}
export type Point = [x: number, y: number];
export interface Box extends Size {
  x: number;
  y: number;
}
/** A box for each of a scene's items and frames, and Bézier points for each link. */
export interface Layout extends Size {
  boxes: Box[];
  frames: Box[];
  edges: Point[][];
}

const POINTS_PER_INCH = 72;
const inches = (pixels: number) => (pixels / POINTS_PER_INCH).toFixed(3);

/** A column of ports. The spare fields at its ends keep the edges off the corners. */
function ports(prefix: string, count: number): string {
  const fields = Array.from({ length: count }, (_, i) => `<${prefix}${i}>`);
  return `{${(count > 1 ? ["", ...fields, ""] : fields).join("|")}}`;
}

/** Past this many, a node's edges share one port. */
const MOST_PORTS = 4;
const portCount = (count: number) => (count > MOST_PORTS ? 1 : Math.max(count, 1));
/** The edges of a partition say how many rows take them, so each needs a port of its own. */
export const countsRows = ({ type, outputs }: GraphNode) =>
  type === "DynamicPartition" && outputs.length <= 64;

/** Where the order of inputs does not matter, Graphviz may pick the one with fewer crossings. */
const ANY_ORDER = new Set(["Add", "Mul", "Maximum", "Minimum"]);

export function toDot(
  { structure: { nodes }, direction }: Pick<State, "structure" | "direction">,
  { items, links, frames }: Scene,
  sizes: Size[],
  headings: Size[],
): string {
  const [rankdir, out, into, side] =
    direction === "right" ? ["LR", "e", "w", "n"] : ["TB", "s", "n", "e"];
  const roomy = items.every((item) => item.kind === "node" && !item.folded.length);
  const lines = [
    "digraph {",
    `rankdir=${rankdir}; nodesep=${inches(24)}; ranksep=${inches(roomy ? 54 : 38)};`,
    frames.length ? "newrank=true;" : "", // or the ranks come out wrong around clusters
    items.length > 300 ? "nslimit=2; mclimit=0.3;" : "",
    "node [shape=record, fontsize=1, margin=0]; edge [dir=none];",
  ];
  const portsOf = (item?: Item): [ins: number, outs: number] => {
    const node = item?.kind === "node" ? nodes[item.node] : undefined;
    const fixed = node && item?.kind === "node" && !item.folded.length && !ANY_ORDER.has(node.type);
    const outs =
      node && countsRows(node) ? node.outputs.length : portCount(node?.outputs.length ?? 1);
    return [fixed ? portCount(node.inputs.length) : 1, outs];
  };
  const inside = new Map<Scope | null, string[]>([null, ...frames].map((frame) => [frame, []]));
  items.forEach((item, i) => {
    const { width, height } = sizes[i] ?? { width: 1, height: 1 };
    const [ins, outs] = portsOf(item);
    const label = `{${ports("i", ins)}|${ports("o", outs)}}`;
    lines.push(`n${i} [label="${label}", width=${inches(width)}, height=${inches(height)}];`);
    if (item.frame) inside.get(item.frame)?.push(`n${i};`);
  });
  links.forEach(({ from, to, output, slot, back, control }, i) => {
    const [ins, outs] = [portsOf(items[to])[0], portsOf(items[from])[1]];
    // A back edge is given the other way round, so that it leaves the loop's nodes in their order.
    if (back) lines.push(`n${to}:${side} -> n${from}:${side} [id="${i}:back", weight=0];`);
    else if (control) lines.push(`n${from}:${out} -> n${to}:${into} [id="${i}"];`);
    else
      lines.push(`n${from}:o${output % outs}:${out} -> n${to}:i${slot % ins}:${into} [id="${i}"];`);
  });
  // Inner frames come last, so they are complete when the outer ones are written.
  for (const [i, frame] of [...frames.entries()].reverse()) {
    const { width = 1, height = 1 } = headings[i] ?? {};
    const room = `<table border="0" fixedsize="true" width="${width}" height="${height}"><tr><td></td></tr></table>`;
    const body = inside.get(frame)?.join(" ");
    const cluster = `subgraph cluster${i} { label=<${room}>; labeljust=l; margin=14; ${body} }`;
    (inside.get(frame.parent) ?? lines).push(cluster);
  }
  return `${lines.join("\n")}\n}`;
}

interface GraphvizJson {
  bb: string;
  objects?: { name: string; pos: string; width: string; height: string; bb?: string }[];
  edges?: { id: string; pos?: string }[];
}

export function fromGraphviz(json: string, direction: State["direction"]): Layout {
  const graph: GraphvizJson = JSON.parse(json);
  const [left = 0, bottom = 0, right = 0, top = 0] = graph.bb.split(",").map(Number);
  const point = (text: string): Point => {
    const [x = 0, y = 0] = text.split(",").map(Number);
    return [x - left, top - y]; // Graphviz counts y upwards
  };
  const layout: Layout = {
    width: right - left,
    height: top - bottom,
    boxes: [],
    frames: [],
    edges: [],
  };
  for (const object of graph.objects ?? []) {
    const number = Number(object.name.replace(/\D+/, ""));
    if (object.name.startsWith("cluster")) {
      const [x0 = 0, y0 = 0, x1 = 0, y1 = 0] = object.bb?.split(",").map(Number) ?? [];
      layout.frames[number] = { x: x0 - left, y: top - y1, width: x1 - x0, height: y1 - y0 };
    } else {
      const [x, y] = point(object.pos);
      const width = Number(object.width) * POINTS_PER_INCH;
      const height = Number(object.height) * POINTS_PER_INCH;
      layout.boxes[number] = { x: x - width / 2, y: y - height / 2, width, height };
    }
  }
  for (const { id, pos } of graph.edges ?? []) {
    if (!pos) throw new Error("Graphviz lost an edge");
    const points = pos.split(" ").map(point);
    layout.edges[Number.parseInt(id, 10)] = id.endsWith("back") ? points.reverse() : points;
  }
  separateEnds(layout.edges, direction === "right" ? 1 : 0);
  return layout;
}

/** Edges that end in one point are moved a little apart, so that each has its own arrowhead. */
function separateEnds(edges: Point[][], across: 0 | 1): void {
  const byEnd = new Map<string, Point[][]>();
  for (const edge of edges) {
    const end = String(edge.at(-1));
    if (!byEnd.get(end)?.push(edge)) byEnd.set(end, [edge]);
  }
  const offset = (edge: Point[]) => (edge.at(-3)?.[across] ?? 0) + (edge.at(-4)?.[across] ?? 0);
  for (const group of byEnd.values()) {
    const gap = Math.min(14, 40 / group.length);
    group.sort((a, b) => offset(a) - offset(b));
    group.forEach((edge, rank) => {
      for (const point of edge.slice(-2)) point[across] += (rank - (group.length - 1) / 2) * gap;
    });
  }
}
