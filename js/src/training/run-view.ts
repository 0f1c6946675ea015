// A training run: two curves, two heatmaps under them, and the findings.

import type { RunCurve, RunFinding, RunPicture } from "../../generated/wire";
import { button, html, setText } from "../common/dom";
import { drawCurve } from "./curve";
import { cellText, drawMap } from "./layer-map";
import { short, ticks } from "./scales";

export interface RunState {
  status: string;
  picture: RunPicture;
  cells: Int16Array;
  opened: number | null;
}

const [LABEL_HEIGHT, TALLEST] = [15, 600];
const SIDES = [
  { curve: "loss", title: "Loss", map: "Gradient norm", absent: "no gradient" },
  { curve: "rate", title: "Learning rate", map: "Update ÷ weight", absent: "no update" },
] as const;
const HINT = "Point at a cell to read it.";
const count = (step: number) => step.toLocaleString("en");

export class RunView {
  private readonly status = html("b");
  private readonly filter = html("input", {
    type: "search",
    placeholder: "Filter layers",
    "aria-label": "Filter layers",
    "data-lm-suppress-shortcuts": true,
  });
  private readonly charts = html("div.gl-charts");
  private readonly readout = html("p.gl-quiet.gl-clipped", HINT);
  private readonly findings = html("div.gl-run-findings");
  private drawnFindings = "";
  private state: RunState | null = null;
  readonly element = html(
    "div.graphlab-watch.tex2jax_ignore.mathjax_ignore",
    html("div.gl-row", this.status, this.filter),
    this.charts,
    this.readout,
    this.findings,
  );

  constructor(private readonly open: (step: number | null) => void) {
    this.filter.addEventListener("input", () => this.state && this.paint(this.state));
    this.charts.addEventListener("pointerleave", () => setText(this.readout, HINT));
  }

  paint(state: RunState): void {
    this.state = state;
    const { picture } = state;
    setText(this.status, state.status);
    this.filter.hidden = picture.layers.length < 20;
    this.charts.hidden = this.readout.hidden = !picture.steps;
    const wanted = this.filter.value.trim().toLowerCase();
    const layers = [...picture.layers.keys()].filter((layer) =>
      picture.layers[layer]?.toLowerCase().includes(wanted),
    );
    const rowHeight = Math.min(20, Math.max(Math.floor(TALLEST / layers.length), 1));
    this.charts.style.setProperty("--gl-rows", `${Math.max(layers.length * rowHeight, 20)}px`);
    this.charts.replaceChildren(
      this.drawNames(picture, layers, rowHeight),
      ...[0, 1].map((side) => this.drawSide(state, side, layers)),
    );
    this.paintFindings(state);
  }

  private drawNames(picture: RunPicture, layers: number[], rowHeight: number): HTMLElement {
    const every = Math.ceil(LABEL_HEIGHT / rowHeight);
    const names = layers.flatMap((layer, row) => {
      const name = picture.layers[layer] ?? "";
      const style = `top:${(row + 0.5) * rowHeight}px`;
      const text = /^\d+$/.test(name) ? `layer ${name}` : name;
      return row % every ? [] : html("span", { style, title: name }, html("bdi", text));
    });
    const longest = Math.max(7, ...layers.map((layer) => picture.layers[layer]?.length ?? 0));
    const shown = layers.length ? names : [html("span", { style: "top:10px" }, "no match")];
    return html("div.gl-names", { style: `width:${Math.min(longest, 32) + 1}ch` }, ...shown);
  }

  private drawSide(state: RunState, side: number, layers: number[]): HTMLElement {
    const { picture, cells } = state;
    const { curve, title, map, absent } = SIDES[side] ?? SIDES[0];
    const columns = picture[curve].mean.length;
    const row = (of: number, layer: number) => {
      const start = (of * picture.layers.length + layer) * columns;
      return cells.subarray(start, start + columns);
    };
    const place = (step: number) =>
      (100 * (step - picture.first + 0.5)) / (columns * picture.width);
    const middles = Array.from({ length: columns }, (_, i) => (100 * (i + 0.5)) / columns);
    const { parts, log } = drawCurve(picture[curve], middles);
    const rows = layers.map((layer) => row(side, layer));
    const { canvas, legend } = drawMap(rows, columns, absent);
    const marks = (buttons: boolean) => this.drawMarks(state, place, buttons);
    const heatmap = html("div.gl-map", { role: "img", "aria-label": map }, canvas, ...marks(false));
    const plot = html("div.gl-curve", ...parts, ...marks(true));
    const steps = ticks(picture.first, picture.first + picture.steps - 1, 4, 1).map((step) =>
      html("span", { style: `left:${place(step)}%` }, count(step)),
    );

    for (const chart of [plot, heatmap]) {
      chart.addEventListener("pointermove", ({ clientX, clientY }) => {
        const { left, top, width, height } = chart.getBoundingClientRect();
        const column = Math.min(Math.floor(((clientX - left) / width) * columns), columns - 1);
        const layer = layers[Math.floor(((clientY - top) / height) * layers.length)];
        const ofLayer =
          chart === heatmap && layer !== undefined
            ? [
                picture.layers[layer],
                `gradient norm ${cellText(row(0, layer)[column])}`,
                `update ÷ weight ${cellText(row(1, layer)[column])}`,
              ]
            : [];
        setText(this.readout, [...columnTexts(picture, column), ...ofLayer].join(" · "));
      });
    }
    const heading = html("b", title + (log ? " (log scale)" : ""));
    const axis = html("div.gl-steps", ...steps);
    return html("div.gl-side", heading, plot, html("b", map), heatmap, axis, legend);
  }

  private drawMarks({ picture }: RunState, place: (step: number) => number, buttons: boolean) {
    const steps = new Set([...picture.findings.map(({ step }) => step), ...picture.kept]);
    return [...steps]
      .filter((step) => step >= picture.first && step < picture.first + picture.steps)
      .map((step) => {
        const found = picture.findings.find((finding) => finding.step === step);
        const settings = { style: `left:${place(step)}%`, "data-severity": found?.severity ?? "" };
        const said = `Step ${count(step)}: ${found?.title ?? "kept"}`;
        const flag = button("", () => this.open(step), { title: said, "aria-label": said });
        flag.disabled = !picture.kept.includes(step);
        return html("div.gl-mark", settings, ...(buttons ? [flag] : []));
      });
  }

  /** Only when they change, so that a new picture takes no selection or focus away. */
  private paintFindings({ picture, opened }: RunState): void {
    const { findings, kept, headline, coverage } = picture;
    const key = JSON.stringify([findings, kept, headline, coverage, opened]);
    if (key === this.drawnFindings) return;
    this.drawnFindings = key;
    const opener = (step: number) =>
      button(`${step === opened ? "Close" : "Open"} step ${count(step)}`, () =>
        this.open(step === opened ? null : step),
      );
    const others = kept.filter((step) => findings.every((finding) => finding.step !== step));
    const checked = coverage.map((line) => html("p.gl-quiet", line));
    this.findings.replaceChildren(
      ...findings.map((finding, i) =>
        drawFinding(finding, i === 0, kept.includes(finding.step) ? [opener(finding.step)] : []),
      ),
      ...(others.length
        ? [html("div.gl-row", html("span.gl-quiet", "Kept to look at:"), ...others.map(opener))]
        : []),
      ...(headline
        ? [html("div.gl-row", html("details", html("summary", headline), ...checked))]
        : []),
    );
  }
}

function columnTexts(picture: RunPicture, column: number): string[] {
  const first = picture.first + column * picture.width;
  const last = Math.min(first + picture.width, picture.first + picture.steps) - 1;
  const value = (name: string, { high }: RunCurve) => {
    const number = high[column];
    return typeof number === "number" ? [`${name} ${short(number)}`] : [];
  };
  const steps =
    last > first ? `Largest of steps ${count(first)} to ${count(last)}` : `Step ${count(first)}`;
  return [steps, ...value("loss", picture.loss), ...value("rate", picture.rate)];
}

function drawFinding(finding: RunFinding, isOpen: boolean, buttons: HTMLElement[]): HTMLElement {
  const details = html(
    "details",
    html(
      "summary",
      html("b", finding.title),
      html("span.gl-quiet", ` · step ${count(finding.step)}`),
    ),
    html("p.gl-quiet", `${finding.where} `, html("code", finding.code)),
    html("p", finding.message),
    html("p", html("b", "Fix: "), finding.fix),
  );
  details.open = isOpen && finding.severity !== "note";
  return html("div.gl-row", { "data-severity": finding.severity }, details, ...buttons);
}
