// The gradient's norm by depth, on a log scale; and breakpoints on what the numbers do.

import { changeDetector } from "../common/changes";
import { axisLabel, button, html, setClasses, setText, svg } from "../common/dom";
import { counted } from "../common/text";
import type { Attempt, Source, State } from "../source/data";
import { sizeText } from "../source/measures";
import type { Moment } from "../source/timeline";
import { type FlowPoint, flowOf, rangeByColumn } from "./flow";

const [WIDTH, HEIGHT] = [440, 220];
const [LEFT, RIGHT, TOP, BOTTOM] = [64, WIDTH - 14, 28, HEIGHT - 48];
/** NaN and inf have a row above the scale, and 0 has one below it. */
const OFF_SCALE = 18;
const COLUMNS = 120;

export class FlowTab {
  private readonly plot = svg("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    "aria-label": "Gradient norm by depth",
  });
  private readonly stops: Stops;
  readonly element: HTMLElement;
  private readonly changed = changeDetector();
  private dots: [FlowPoint, SVGElement][] = [];

  constructor(
    private readonly source: Source,
    attempt: Attempt,
  ) {
    this.stops = new Stops(source, attempt);
    const key = html(
      "small.gl-quiet",
      "The range of ‖∇‖ at each depth: ",
      html("span.gl-gradient", "● computed tensors "),
      html("span.gl-leaves", "◇ parameters and inputs"),
    );
    this.element = html("div.gl-flow", html("section", this.plot, key), this.stops.element);
  }

  paint(state: State, moment: Moment, inspected: number): void {
    if (this.changed(state.numbers)) this.draw(state);
    for (const [{ leaf, size, from, node }, dot] of this.dots) {
      const colour = size === Infinity ? "gl-bad" : leaf ? "gl-leaves" : "gl-gradient";
      setClasses(dot, colour, from > moment.reached && "gl-later", node === inspected && "gl-here");
    }
    this.stops.paint(state);
  }

  private draw({ structure, numbers }: State): void {
    const all = flowOf(structure, numbers);
    const deepest = all.reduce((most, { depth }) => Math.max(most, depth), 1);
    const [inner = [], leaves = []] = [false, true].map((leaf) =>
      rangeByColumn(
        all.filter((point) => point.leaf === leaf),
        deepest,
        COLUMNS,
      ),
    );
    const ranges = [...inner, ...leaves];
    const points = [...new Set(ranges.flatMap(({ low, high }) => [low, high]))];
    const logs = points.map(({ size }) => Math.log10(size)).filter(Number.isFinite);
    const low = logs.length ? Math.floor(Math.min(...logs)) : 0;
    const every = Math.max(1, Math.ceil((Math.ceil(Math.max(low, ...logs)) - low) / 5));
    const ticks = Math.max(1, Math.ceil((Math.max(low, ...logs) - low) / every));
    const x = (depth: number) => LEFT + (depth / deepest) * (RIGHT - LEFT);
    const y = (log: number) => {
      if (!Number.isFinite(log)) return log > 0 ? TOP - OFF_SCALE : BOTTOM + OFF_SCALE;
      return BOTTOM - ((log - low) / (ticks * every)) * (BOTTOM - TOP);
    };
    const row = (log: number, text: string) => [
      svg("line", { x1: LEFT, x2: RIGHT, y1: y(log), y2: y(log) }),
      axisLabel(text, LEFT - 8, y(log) + 4, "end"),
    ];
    const has = (size: number) => points.some((point) => point.size === size);
    const decades = Array.from({ length: ticks + 1 }, (_, i) => low + i * every);
    const place = ({ depth, size }: FlowPoint) => `${x(depth)} ${y(Math.log10(size))}`;
    this.dots = points.map((point) => {
      const name = structure.nodes[point.node]?.name ?? "";
      const size = point.size === Infinity ? "NaN or inf" : sizeText(point.size);
      const d = point.leaf ? "M-4 0 0-4 4 0 0 4z" : "M-2.5 0a2.5 2.5 0 1 0 0-.01z";
      const at = { d, transform: `translate(${place(point)})`, "data-flow": name };
      const dot = svg("path", at, svg("title", `${name}: ${size}`));
      dot.addEventListener("click", () => this.source.select(name));
      return [point, dot];
    });
    this.plot.replaceChildren(
      ...decades.flatMap((log) => row(log, log ? `1e${log}`.replace("-", "−") : "1")),
      ...(has(Infinity) ? row(Infinity, "NaN, inf") : []),
      ...(has(0) ? row(-Infinity, "0") : []),
      axisLabel("inputs", LEFT, HEIGHT - 8, "start"),
      axisLabel(all.length ? "depth" : "No gradients", (LEFT + RIGHT) / 2, HEIGHT - 8, "middle"),
      axisLabel(`loss, ${deepest}`, RIGHT, HEIGHT - 8, "end"),
      svg("polyline", { points: inner.map(({ high }) => place(high)).join(" ") }),
      ...ranges.map(({ low, high }) =>
        svg("polyline", {
          class: low.leaf ? "gl-leaves" : "",
          points: `${place(low)} ${place(high)}`,
        }),
      ),
      ...this.dots.map(([, dot]) => dot),
    );
  }
}

class Stops {
  private readonly nonFinite = html("input", { type: "checkbox" });
  private readonly above = html("input", { type: "number", "aria-label": "Break above" });
  private readonly below = html("input", { type: "number", "aria-label": "Break below" });
  private readonly found = html("span.gl-quiet");
  private readonly next: HTMLButtonElement;
  readonly element: HTMLElement;
  private readonly changed = changeDetector();

  constructor(source: Source, attempt: Attempt) {
    const { nonFinite, above, below } = this;
    this.next = button("Go to the next stop", () => {
      const { status, position } = source.state();
      const stops = status.breakPositions;
      source.seek(stops.find((stop) => stop > position) ?? stops[0] ?? position);
    });
    this.element = html(
      "section.gl-live",
      html("label", nonFinite, " Break where a NaN or an inf starts"),
      html("p", "Break where the ‖∇‖ sent is above ", above, " or below ", below),
      html("p", this.next, " ", this.found),
    );
    const limit = ({ value }: HTMLInputElement) => (value ? Number(value) : null);
    for (const box of [above, below]) box.step = "any";
    this.element.addEventListener("input", () => {
      const limits = { nonFinite: nonFinite.checked, above: limit(above), below: limit(below) };
      attempt(() => source.ask("break_on_numbers", { limits }));
    });
  }

  paint({ status }: State): void {
    if (!this.changed(status)) return;
    const { limits, breakPositions } = status;
    this.nonFinite.checked = limits.nonFinite;
    for (const side of ["above", "below"] as const) {
      const box = this[side];
      const text = limits[side] === null ? "" : String(limits[side]);
      if (box !== document.activeElement && Number(box.value || Number.NaN) !== limits[side])
        box.value = text;
    }
    this.next.disabled = !breakPositions.length;
    setText(this.found, counted(breakPositions.length, "stop"));
  }
}
