// Which axis of a tensor runs which way. Along every other axis, one index is shown.
import type { TileAxes } from "../source/data";

export const ROLES = ["rows", "columns", "facets"] as const;
export type Role = (typeof ROLES)[number];

export type Axes = TileAxes & { image: boolean };

const NONE: Axes = { rows: null, columns: null, facets: null, colours: null, image: false };

const longAxes = (shape: number[]) => [...shape.keys()].filter((axis) => shape[axis] !== 1);

/** The last axes that are longer than 1; but an image's channels are its facets. */
function asHeatmap(shape: number[]): Axes {
  const [columns = null, rows = null, facets = null] = longAxes(shape).reverse();
  // A vector runs down, where more of its numbers fit; but a matrix of one row stays a row.
  if (rows === null && (shape.length === 1 || shape.at(-1) === 1))
    return { ...NONE, rows: columns };
  const [height = 0, width = 0, last] = shape.slice(-3);
  if (facets !== null && last === 3 && Math.min(height, width) >= 8)
    return { ...NONE, rows: facets, columns: rows, facets: columns };
  return { ...NONE, rows, columns, facets };
}

/** The ways in which a tensor of this shape can be shown, by name. */
export function views(shape: number[]): Map<string, Axes> {
  const found = new Map([["Heatmap", asHeatmap(shape)]]);
  const rank = shape.length;
  if (rank === 2) found.set("Grey image", { ...NONE, rows: 0, columns: 1, image: true });
  if (rank < 3) return found;
  const batch = longAxes(shape.slice(0, -3)).at(-1) ?? null;
  for (const [order, channels, rows] of [
    ["first", rank - 3, rank - 2],
    ["last", rank - 1, rank - 3],
  ] as const) {
    if (shape[rows] === 1 || shape[rows + 1] === 1) continue;
    const image = { ...NONE, rows, columns: rows + 1, facets: batch, image: true };
    if (shape[channels] === 3) found.set(`RGB, channels ${order}`, { ...image, colours: channels });
    const facets = shape[channels] === 1 ? batch : channels;
    found.set(`Grey, channels ${order}`, { ...image, facets });
  }
  return found;
}

/** Give an axis a role. If it had another, the two trade places. */
export function assigned(axes: Axes, role: Role, axis: number | null): Axes {
  const next = { ...axes };
  const other = ROLES.find((name) => axis !== null && axes[name] === axis);
  if (other) next[other] = axes[role];
  if (axis === axes.colours) next.colours = null;
  next[role] = axis;
  return next;
}

export const along = (values: number[], axis: number | null, otherwise: number) =>
  values[axis ?? -1] ?? otherwise;
