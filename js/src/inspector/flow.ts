// The size of the gradient by depth.
import type { Numbers, Structure, Value } from "../source/data";

export interface FlowPoint {
  /** How many ops lie on the longest way to it from a leaf. A leaf has the depth of its user. */
  depth: number;
  /** Infinity stands for any NaN or inf. */
  size: number;
  node: number;
  leaf: boolean;
  /** The position from which it shows. */
  from: number;
}

/** A point for every value with a gradient. A loop is unrolled. */
export function flowOf({ nodes }: Structure, numbers: Numbers): FlowPoint[] {
  const points: FlowPoint[] = [];
  const depths = new Int32Array(nodes.length);
  const seen = new Set<Value>();
  const add = (node: number, iteration: string, depth: number) => {
    for (const all of numbers.values[node] ?? []) {
      const value = all[iteration];
      if (!value?.gradient?.measured || seen.has(value)) continue;
      seen.add(value);
      const [size, leaf] = [value.gradient.size ?? Infinity, nodes[node]?.leaf ?? false];
      points.push({ depth, size, node, leaf, from: value.settledAt });
    }
  };
  for (const { node, iteration } of numbers.steps.slice(0, numbers.forwardSteps)) {
    const { inputs = [], routes, depth = 0 } = nodes[node] ?? {};
    const carrying = inputs.filter((x) => nodes[x.node]?.outputs[x.output]?.hasGradient);
    const before = carrying.reduce((most, x) => Math.max(most, depths[x.node] ?? 0), 0);
    const own = before + Number(!routes);
    depths[node] = own;
    if (!routes) add(node, iteration.slice(0, depth).join(), own);
    for (const x of carrying) if (nodes[x.node]?.leaf) add(x.node, "", own);
  }
  return points;
}

/** Of the points in each of some columns, the smallest and the largest. */
export function rangeByColumn(points: FlowPoint[], deepest: number, columns: number) {
  const ranges: { low: FlowPoint; high: FlowPoint }[] = [];
  for (const point of points) {
    const column = Math.round((point.depth / deepest) * columns);
    const range = ranges[column] ?? { low: point, high: point };
    if (point.size < range.low.size) range.low = point;
    if (point.size > range.high.size) range.high = point;
    ranges[column] = range;
  }
  return ranges.filter(Boolean);
}
