// To Graphviz and back. It is told only sizes and numbers, never a name.
import type { Structure } from "./data";

export interface Size {
  width: number;
  height: number;
}
export type Point = [x: number, y: number];
export interface Box extends Size {
  x: number;
  y: number;
}
export interface Layout extends Size {
  boxes: Box[];
  loops: Box[];
  /** Bézier points by `node:slot`. Control edges have the slots after the data inputs. */
  edges: Map<string, Point[]>;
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

/** Where the order of inputs does not matter, Graphviz may pick the one with fewer crossings. */
const ANY_ORDER = new Set(["Add", "Mul", "Maximum", "Minimum"]);

export function toDot({ nodes, loops }: Structure, sizes: Size[]): string {
  const lines = [
    "digraph {",
    `rankdir=LR; nodesep=${inches(24)}; ranksep=${inches(54)};`,
    loops.length ? "newrank=true;" : "", // or the ranks come out wrong around clusters
    nodes.length > 300 ? "nslimit=2; mclimit=0.3;" : "",
    "node [shape=record, fontsize=1, margin=0]; edge [dir=none];",
  ];
  nodes.forEach((node, i) => {
    const { width, height } = sizes[i] ?? { width: 1, height: 1 };
    const ins = ANY_ORDER.has(node.type) ? 1 : portCount(node.inputs.length);
    const outs = portCount(node.outputs.length);
    const label = `{${ports("i", ins)}|${ports("o", outs)}}`;
    lines.push(`n${i} [label="${label}", width=${inches(width)}, height=${inches(height)}];`);
    node.inputs.forEach((input, slot) => {
      if (input.node >= i) {
        // A loop's back edge. Given the other way round, it leaves the loop's nodes in their order.
        lines.push(`n${i}:n -> n${input.node}:n [id="${i}:${slot}:back", weight=0];`);
        return;
      }
      const from = input.output % portCount(nodes[input.node]?.outputs.length ?? 1);
      lines.push(`n${input.node}:o${from}:e -> n${i}:i${slot % ins}:w [id="${i}:${slot}"];`);
    });
    node.controls.forEach((control, k) => {
      lines.push(`n${control} -> n${i} [id="${i}:${node.inputs.length + k}"];`);
    });
  });
  const cluster = (loop: number): string => {
    const own = nodes.flatMap((node, i) => (node.loops.at(-1) === loop ? [`n${i};`] : []));
    const inner = loops.flatMap(({ parent }, i) => (parent === loop ? [cluster(i)] : []));
    // The blank label keeps room for ours.
    const settings = 'label=" "; fontsize=14; margin=18;';
    return `subgraph cluster${loop} { ${settings} ${[...own, ...inner].join(" ")} }`;
  };
  lines.push(...loops.flatMap(({ parent }, i) => (parent === null ? [cluster(i)] : [])));
  return `${lines.join("\n")}\n}`;
}

interface GraphvizJson {
  bb: string;
  objects?: { name: string; pos: string; width: string; height: string; bb?: string }[];
  edges?: { id: string; pos?: string }[];
}

export function fromGraphviz(json: string): Layout {
  const graph: GraphvizJson = JSON.parse(json);
  const [left = 0, bottom = 0, right = 0, top = 0] = graph.bb.split(",").map(Number);
  const point = (text: string): Point => {
    const [x = 0, y = 0] = text.split(",").map(Number);
    return [x - left, top - y]; // Graphviz counts y upwards
  };
  const boxes: Box[] = [];
  const loops: Box[] = [];
  for (const object of graph.objects ?? []) {
    if (object.bb) {
      const [x0 = 0, y0 = 0, x1 = 0, y1 = 0] = object.bb.split(",").map(Number);
      const box = { x: x0 - left, y: top - y1, width: x1 - x0, height: y1 - y0 };
      loops[Number(object.name.slice("cluster".length))] = box;
      continue;
    }
    const [x, y] = point(object.pos);
    const width = Number(object.width) * POINTS_PER_INCH;
    const height = Number(object.height) * POINTS_PER_INCH;
    boxes[Number(object.name.slice(1))] = { x: x - width / 2, y: y - height / 2, width, height };
  }
  const edges = new Map<string, Point[]>();
  for (const { id, pos } of graph.edges ?? []) {
    const points = pos?.split(" ").map(point);
    if (points) edges.set(id.replace(":back", ""), id.endsWith("back") ? points.reverse() : points);
  }
  separateEnds([...edges.values()]);
  return { width: right - left, height: top - bottom, boxes, loops, edges };
}

/** Edges that end in one point are moved a little apart, so that each has its own arrowhead. */
function separateEnds(edges: Point[][]): void {
  const byEnd = new Map<string, Point[][]>();
  for (const edge of edges) {
    const end = String(edge.at(-1));
    byEnd.set(end, [...(byEnd.get(end) ?? []), edge]);
  }
  const height = (edge: Point[]) => (edge.at(-3)?.[1] ?? 0) + (edge.at(-4)?.[1] ?? 0);
  for (const group of byEnd.values()) {
    const gap = Math.min(14, 40 / group.length);
    group.sort((a, b) => height(a) - height(b));
    group.forEach((edge, rank) => {
      for (const point of edge.slice(-2)) point[1] += (rank - (group.length - 1) / 2) * gap;
    });
  }
}
