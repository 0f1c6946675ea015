// One number per node, to colour and to sort by, and the scale that turns it into a shade.
import type { Colour, Numbers, Value } from "./data";

export interface Measure {
  /** For each node. NaN where it has none. */
  sizes: Float64Array;
  /** The position from which each shows. */
  from: Float64Array;
  /** Whether a scope has the sum of its nodes', and not the largest. */
  adds: boolean;
  low: number;
  high: number;
}

const cache = new WeakMap<Numbers, Map<Colour | "bad", Measure>>();

/** A node has several values if it has several outputs or is in a loop. */
export const valuesOf = (numbers: Numbers, node: number): Value[] =>
  numbers.values[node]?.flatMap((all) => Object.values(all)) ?? [];

const sizeOf = (summary: Value["value"]) => (summary?.measured ? summary.size : null) ?? Number.NaN;

const OF_VALUE: Record<Colour | "bad", (value: Value) => [size: number, from: number]> = {
  gradient: ({ gradient, settledAt }) => [sizeOf(gradient), settledAt],
  value: ({ value, computedAt }) => [sizeOf(value), computedAt],
  change: ({ change, settledAt }) => [change, settledAt],
  memory: ({ bytes }) => [bytes, 0],
  time: () => [0, 0],
  // The earliest NaN or inf counts as the largest.
  bad: ({ value, computedAt, arrivals, isMask }) => {
    const isBad = value?.size === null && !isMask;
    const at = isBad ? computedAt : arrivals.find((a) => a.total.size === null)?.at;
    return at === undefined ? [Number.NaN, 0] : [1 / (at + 1), at];
  },
};

export function measureOf(numbers: Numbers, kind: Colour | "bad"): Measure {
  const known = cache.get(numbers) ?? new Map();
  cache.set(numbers, known);
  if (!known.has(kind)) known.set(kind, measured(numbers, kind));
  return known.get(kind);
}

function measured(numbers: Numbers, kind: Colour | "bad"): Measure {
  const count = numbers.values.length;
  const [sizes, from] = [new Float64Array(count).fill(Number.NaN), new Float64Array(count)];
  const adds = kind === "memory" || kind === "time";
  let [low, high] = [Infinity, 0];
  for (let node = 0; node < count; node++) {
    let best = kind === "time" ? (numbers.milliseconds[node] ?? 0) : Number.NaN;
    for (const value of kind === "time" ? [] : valuesOf(numbers, node)) {
      const [size, at] = OF_VALUE[kind](value);
      if (adds) best = (best || 0) + size;
      else if (size > best || (Number.isNaN(best) && !Number.isNaN(size)))
        [best, from[node]] = [size, at];
    }
    sizes[node] = best;
    if (best > 0) [low, high] = [Math.min(low, best), Math.max(high, best)];
  }
  const [first, last] = high ? [Math.log10(low), Math.log10(high)] : [0, 0];
  const bottom = Math.floor(first);
  return { sizes, from, adds, low: bottom, high: Math.max(Math.ceil(last), bottom + 1) };
}

export interface Amount {
  size: number;
  from: number;
}

/** The measure of several nodes together. */
export function together({ sizes, from, adds }: Measure, nodes: number[]): Amount {
  const amount = { size: Number.NaN, from: 0 };
  for (const node of nodes) {
    const size = sizes[node] ?? Number.NaN;
    if (Number.isNaN(size)) continue;
    if (adds) amount.size = (amount.size || 0) + size;
    else if (!(size <= amount.size)) Object.assign(amount, { size, from: from[node] });
  }
  return amount;
}

/** From 0 to 1 on a log scale; null for an amount that has not arrived or does not exist. */
export function shade({ low, high }: Measure, amount: Amount, position: number): number | null {
  if (Number.isNaN(amount.size) || position < amount.from) return null;
  return Math.max(0, Math.min(1, (Math.log10(amount.size) - low) / (high - low)));
}

export function sizeText(size: number): string {
  const plain = size === 0 || (size >= 1e-3 && size < 1e5);
  const text = plain ? String(Number(size.toPrecision(3))) : size.toExponential(1);
  return text.replace(".0e", "e").replace("e+", "e").replace("-", "−");
}
