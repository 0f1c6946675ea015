// Where a tensor's elements lie in a pane. Every facet shows the same rows and columns.

import type { TileRequest } from "../source/data";
import { type Axes, along } from "./axes";
import { MAX_CELLS, type Range } from "./data";

/** Down and across, like rows and columns. */
export type Pair = [number, number];
export const both = (make: (way: 0 | 1) => number): Pair => [make(0), make(1)];
export const clamp = (x: number, low: number, high: number) => Math.max(low, Math.min(high, x));

export interface PaneCamera {
  /** Pixels for an element, along an axis that is not stretched. At 0, everything fits. */
  size: number;
  /** The row and column at the top left corner. */
  start: Pair;
}

export const FITTED: PaneCamera = { size: 0, start: [0, 0] };
const LARGEST_CELL: Pair = [26, 68];
const PRINTED_CELL: Pair = [15, 52];
const TICKS: Pair = [16, 42];
const FACET_GAP: Pair = [16, 10];
const SMALLEST_FACET = 44;
const MOST_FACETS = 64;

/** How many facets go down and across, for the largest pictures. */
function facetGrid(count: number, pane: Pair, extent: Pair): Pair {
  const [down, across] = both((way) =>
    Math.max(1, Math.floor(pane[way] / (SMALLEST_FACET + FACET_GAP[way]))),
  );
  const shown = Math.min(count, down * across, MOST_FACETS);
  const aspect = clamp(extent[1] / extent[0], 1 / 4, 4);
  let [best, bestHeight]: [Pair, number] = [[down, across], 0];
  for (let columns = Math.ceil(shown / down); columns <= across; columns++) {
    const grid: Pair = [Math.ceil(shown / columns), columns];
    const room = both((way) => pane[way] / grid[way] - FACET_GAP[way]);
    const height = Math.min(room[0], room[1] / aspect);
    if (height > bestHeight) [best, bestHeight] = [grid, height];
  }
  return best;
}

/** Square cells; unless stretched ones can be printed, or square ones would leave a sliver. */
function fittedCell(room: Pair, extent: Pair, image: boolean): Pair {
  const filling = both((way) => room[way] / extent[way]);
  const least = Math.min(...filling);
  if (image) return [least, least];
  const printable = filling[0] >= PRINTED_CELL[0] && filling[1] >= PRINTED_CELL[1];
  const square = !printable && Math.max(...filling) < 4 * least;
  return both((way) => Math.min(square ? least : filling[way], LARGEST_CELL[way]));
}

export class PaneScene {
  /** How many rows and columns there are. */
  readonly extent: Pair;
  /** In pixels: an element, and the part of a facet that is drawn. */
  readonly cell: Pair;
  readonly box: Pair;
  /** The camera, kept within the tensor. */
  readonly camera: PaneCamera;
  /** The page of facets that holds the picked element. */
  readonly facets: { facet: number; corner: Pair }[];
  /** How many facets a full page has. */
  readonly page: number;
  readonly printed: boolean;

  constructor(
    readonly shape: number[],
    readonly axes: Axes,
    readonly index: number[],
    camera: PaneCamera,
    readonly pane: Pair,
  ) {
    const extent = this.plane(shape, 1);
    const count = along(shape, axes.facets, 1);
    const gap = axes.facets === null ? TICKS : FACET_GAP;
    const grid: Pair = axes.facets === null ? [1, 1] : facetGrid(count, pane, extent);
    const room = both((way) => Math.max(1, Math.floor(pane[way] / grid[way] - gap[way] - 2)));
    const fitted = fittedCell(room, extent, axes.image);
    const least = Math.min(...fitted);
    const size = clamp(camera.size, least, LARGEST_CELL[1]);
    this.extent = extent;
    this.cell = both((way) => clamp(size, fitted[way], axes.image ? size : LARGEST_CELL[way]));
    this.box = both((way) => Math.min(room[way], extent[way] * this.cell[way]));
    const start = both((way) => clamp(camera.start[way], 0, extent[way] - this.span(way)));
    this.camera = { size: size > least ? size : 0, start };
    this.printed =
      !axes.image && this.cell[0] >= PRINTED_CELL[0] && this.cell[1] >= PRINTED_CELL[1];
    const page = Math.min(grid[0] * grid[1], MOST_FACETS);
    this.page = page;
    const first = Math.floor(along(index, axes.facets, 0) / page) * page;
    this.facets = Array.from({ length: Math.min(page, count - first) }, (_, i) => {
      const place = [Math.floor(i / grid[1]), i % grid[1]] as const;
      const corner = both((way) => gap[way] + place[way] * Math.ceil(this.box[way] + gap[way]));
      return { facet: first + i, corner };
    });
  }

  /** The row and the column of an index. */
  plane(values: number[], otherwise = 0): Pair {
    return [along(values, this.axes.rows, otherwise), along(values, this.axes.columns, otherwise)];
  }

  /** How many elements fit in a facet. */
  span(way: 0 | 1): number {
    return this.box[way] / this.cell[way];
  }

  /** Where a row and column begin, in pixels from a facet's corner. */
  offset(place: Pair): Pair {
    return both((way) => (place[way] - this.camera.start[way]) * this.cell[way]);
  }

  /** The facet and the row and column under a point, if there is one. */
  under(point: Pair): { facet: number; place: Pair } | null {
    for (const { facet, corner } of this.facets) {
      const within = both((way) => point[way] - corner[way]);
      if (within.every((x, way) => x >= 0 && x < (this.box[way] ?? 0)))
        return {
          facet,
          place: both((way) => this.camera.start[way] + within[way] / this.cell[way]),
        };
    }
    return null;
  }

  /** The picked index, moved to another row, column and facet. */
  indexAt(place: Pair, facet = along(this.index, this.axes.facets, 0)): number[] {
    const { rows, columns, facets } = this.axes;
    const moved = new Map([
      [rows, place[0]],
      [columns, place[1]],
      [facets, facet],
    ]);
    return this.shape.map((size, axis) =>
      clamp(Math.floor(moved.get(axis) ?? this.index[axis] ?? 0), 0, size - 1),
    );
  }

  /** The camera after a zoom that leaves one place where it is on the screen. */
  zoomed(factor: number, fixed: Pair): PaneCamera {
    const size = (this.camera.size || Math.min(...this.cell)) * factor;
    const { cell } = new PaneScene(
      this.shape,
      this.axes,
      this.index,
      { ...FITTED, size },
      this.pane,
    );
    const offset = this.offset(fixed);
    return { size, start: both((way) => fixed[way] - offset[way] / cell[way]) };
  }

  /** The camera moved just enough to show the picked element; or centred on it, if that is far. */
  revealing(): PaneCamera {
    const place = this.plane(this.index);
    const start = both((way) => {
      const [now, span] = [this.camera.start[way], this.span(way)];
      const near = clamp(now, place[way] + 1 - span, place[way]);
      return Math.abs(near - now) <= 1 ? near : place[way] + 0.5 - span / 2;
    });
    return { size: this.camera.size, start };
  }

  /** What is in view. A cell is at least a pixel wide, so that none is lost in the drawing. */
  request(scale: string): TileRequest {
    const { rows, columns, facets, colours, image } = this.axes;
    const layers = this.facets.length * along(this.shape, colours, 1);
    for (let pixels = 1; ; pixels++) {
      const block = both((way) => Math.ceil(pixels / this.cell[way] - 1e-9));
      // Blocks start at multiples of their size, so that they stay the same while panning.
      const { start } = this.camera;
      const from = both((way) => Math.floor(start[way] / block[way]));
      const to = both((way) => Math.ceil((start[way] + this.span(way)) / block[way] - 1e-9));
      if (layers * (to[0] - from[0]) * (to[1] - from[1]) > MAX_CELLS) continue;
      const first = this.facets[0]?.facet ?? 0;
      const shown = new Map<number | null, Range>([
        [rows, [from[0] * block[0], Math.min(to[0] * block[0], this.extent[0])]],
        [columns, [from[1] * block[1], Math.min(to[1] * block[1], this.extent[1])]],
        [facets, [first, first + this.facets.length]],
        [colours, [0, 3]],
      ]);
      const ranges = this.index.map((i, axis): Range => shown.get(axis) ?? [i, i + 1]);
      const axes = { facets, colours, rows, columns };
      return { ranges, axes, block, scale, image, numbers: this.printed };
    }
  }
}

/** A tile's facets, colours, rows and columns. */
export function tileRanges({ ranges, axes }: TileRequest): [Range, Range, Range, Range] {
  const of = (axis: number | null): Range => ranges[axis ?? -1] ?? [0, 1];
  return [of(axes.facets), of(axes.colours), of(axes.rows), of(axes.columns)];
}

/** Round indices between two places, about so many elements apart or more. */
export function ticks(start: number, stop: number, apart: number): number[] {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(apart)));
  const step = power * ([1, 2, 5].find((times) => times * power >= apart) ?? 10);
  const first = Math.ceil((start - 0.5) / step);
  const count = Math.floor((stop - 0.5) / step) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, i) => (first + i) * step + 0);
}
