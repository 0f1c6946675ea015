// From numbers to places, colours and short texts.

import type * as wire from "../../generated/wire";

export const NONE: wire.CELL_NONE = -32768;
export const ZERO: wire.CELL_ZERO = -32767;
export const BAD: wire.CELL_BAD = 32767;
export const PER_DECADE: wire.CELLS_PER_DECADE = 500;

export const isLevel = (cell: number) => cell > ZERO && cell < BAD;

export function short(value: number): string {
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e5)) {
    return value.toExponential(1).replace(".0e", "e").replace("e+", "e");
  }
  return String(Number(value.toPrecision(3)));
}

/** Round numbers between two ends, at least `least` apart. */
export function ticks(low: number, high: number, count: number, least = 0): number[] {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / gap);
  const length = Math.floor(high / gap) - first + 1;
  return Number.isFinite(length) ? Array.from({ length }, (_, i) => (first + i) * gap) : [];
}

/** The whole decades that hold nearly all cells. A few that are far out must not pale the rest. */
export function decades(cells: Int16Array): [number, number] {
  const levels = cells.filter(isLevel).sort();
  const at = (share: number) => (levels[Math.floor(share * (levels.length - 1))] ?? 0) / PER_DECADE;
  const high = Math.ceil(Math.min(at(1), at(0.9) + 3));
  return [Math.min(Math.floor(Math.max(at(0.01), at(0.5) - 4)), high - 1), high];
}

/** Dark to light, so that the order shows without colour too, and on either theme. */
export const RAMP = [
  [48, 18, 84],
  [55, 88, 150],
  [30, 150, 142],
  [110, 204, 90],
  [250, 230, 50],
];

export function colourAt(share: number): number[] {
  const place = Math.min(Math.max(share, 0), 1) * (RAMP.length - 1);
  const [from = [], to = from] = RAMP.slice(Math.floor(place));
  return from.map((part, i) => part + ((to[i] ?? part) - part) * (place % 1));
}
