// The loss or the learning rate, by step.

import type { RunCurve } from "../../generated/wire";
import { html, svg } from "../common/dom";
import { short, ticks } from "./scales";

/** `places` are the columns' middles, in percent of the width. */
export function drawCurve(curve: RunCurve, places: number[]): { parts: Element[]; log: boolean } {
  const known = [...curve.low, ...curve.high].filter((value) => value !== null);
  if (!known.length) return { parts: [html("span.gl-quiet.gl-absent", "none")], log: false };
  const [least, most] = [Math.min(...known), Math.max(...known)];
  const log = least > 0 && most > 100 * least;
  const height = (value: number) => (log ? Math.log10(value) : value);
  const margin = (height(most) - height(least)) / 12 || Math.abs(height(most)) / 4 || 1;
  const [low, high] = [height(least) - margin, height(most) + margin];
  const y = (at: number) => 100 - (100 * (at - low)) / (high - low);
  const points = (values: (number | null)[]) =>
    values.flatMap((value, i) => (value === null ? [] : `${places[i]},${y(height(value))}`));

  const line = points(curve.mean);
  const band = [...points(curve.high), ...points(curve.low).reverse()];
  const levels = least === most ? [height(most)] : ticks(low, high, 3.5, Number(log));
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    ...levels.map((at) => svg("path", { d: `M0 ${y(at)}H100` })),
    svg("polygon", { points: band.join(" ") }),
    svg("polyline", { points: [line[0], ...line].join(" ") }),
  );
  const labels = levels.map((at) =>
    html("span.gl-level", { style: `top:${y(at)}%` }, short(log ? 10 ** at : at)),
  );
  return { parts: [plot, ...labels], log };
}
