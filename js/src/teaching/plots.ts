// The Try tab's two small plots.

import { axisLabel, html, svg } from "../common/dom";
import type { Curve } from "../source/data";
import { sizeText } from "../source/measures";

type Point = [x: number, y: number | null];
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 130, 52, 8, 110];

/** A frame around some points, and a function that draws a line in it. */
function frame(name: string, points: Point[], xLabels: [string, string, string]) {
  const [xs, ys] = [points.map(([x]) => x), points.flatMap(([, y]) => y ?? [])];
  const [left, right] = [Math.min(...xs), Math.max(...xs)];
  let [low, high] = [Math.min(...ys), Math.max(...ys)];
  if (low === high) [low, high] = [low - 1, high + 1];
  const [width, height] = [WIDTH - LEFT - 2, BOTTOM - TOP];
  const place = (x: number, y: number) => [
    ((x - left) / (right - left || 1)) * width,
    5 + ((high - y) / (high - low)) * (height - 10),
  ];
  const inside = svg("svg", { x: LEFT, y: TOP, width, height }, svg("rect", { width, height }));
  const signed = (y: number) => (y < 0 ? "−" : "") + sizeText(Math.abs(y));
  const element = svg(
    "svg.gl-plot",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": name },
    inside,
    axisLabel(signed(high), LEFT - 4, TOP + 9, "end"),
    axisLabel(signed(low), LEFT - 4, BOTTOM - 1, "end"),
    ...["start", "middle", "end"].map((anchor, i) =>
      axisLabel(xLabels[i] ?? "", LEFT + (i * width) / 2, HEIGHT - 5, anchor),
    ),
  );
  const line = (through: Point[], className: string) => {
    const moves = through.map(([x, y], i) =>
      y === null ? "" : `${(through[i - 1]?.[1] ?? null) === null ? "M" : "L"}${place(x, y)}`,
    );
    inside.append(svg("path", { class: className, d: moves.join("") }));
  };
  return { element, line };
}

export function drawLosses(losses: (number | null)[]): Element {
  const points = losses.map((loss, step): Point => [step, loss]);
  const plot = frame("The loss at each step", points, ["0", "steps", `${losses.length - 1}`]);
  plot.line(points, "gl-value");
  return plot.element;
}

export function drawCurve({
  variable,
  x,
  y,
  xText,
  reach,
  ys,
  tangent,
  claimed,
}: Curve): Element[] {
  const points = ys.map((y, i): Point => [x + reach * ((2 * i) / (ys.length - 1) - 1), y]);
  const plot = frame("The function and its slopes", points, ["", `${variable} = ${xText}`, ""]);
  const through = (slope: number | null, length: number): Point[] =>
    slope === null ? [] : [-length, length].map((dx) => [x + dx, y + slope * dx]);
  plot.line(points, "gl-value");
  plot.line(through(tangent.value, reach), "gl-tangent");
  plot.line(through(claimed.value, reach / 2), "gl-gradient gl-claimed");
  plot.line(through(0, 0), "gl-value gl-dot");
  const real = tangent.value === null ? "no tangent here" : `tangent, slope ${tangent.text}`;
  const key = html(
    "small",
    html("span.gl-quiet", `— ${real} `),
    html("span.gl-gradient", `╍ the rule's slope, ${claimed.text}`),
  );
  return [plot.element, key];
}
