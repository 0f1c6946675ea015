// Stepping: the buttons, the slider, and playing.

import { button, html, setText, svg } from "../common/dom";
import type { StepCommand } from "../common/host";
import type { ViewState } from "../graph/view-state";
import type { Source, State } from "../source/data";
import { iterationText, Moment, positionText } from "../source/timeline";
import { stepInto, stepOut, stepOver } from "./stepping";

const ICONS = { play: "M4 3v10l9-5z", pause: "M4 3h2.5v10H4zm5.5 0H12v10H9.5z" };

interface Stepper {
  name: string;
  key: string;
  icon: string;
  /** A number of steps, or a function that finds the position to go to. */
  by: number | typeof stepOver;
}
// biome-ignore format: a table
const STEPPERS: Record<Exclude<StepCommand, "play">, Stepper> = {
  "to-start": { name: "To start", key: "Home", by: -Infinity, icon: "M3 3.5v9M13.5 8H6m3-3L6 8l3 3" },
  "step-back": { name: "Step back", key: "←", by: -1, icon: "M13 8H3.5m3.5-3.5L3.5 8 7 11.5" },
  "step-forward": { name: "Step forward", key: "→", by: 1, icon: "M3 8h9.5M9 4.5 12.5 8 9 11.5" },
  "to-end": { name: "To end", key: "End", by: Infinity, icon: "M13 3.5v9M2.5 8H10M7 5l3 3-3 3" },
  "step-over": { name: "Step over", key: "shift + →", by: stepOver,
    icon: "M2.5 9a5.5 5 0 0 1 11 0m0 0-2.7-1.6M13.5 9l1-3M8 12.4v.2" },
  "step-into": { name: "Step into", key: "↓", by: stepInto, icon: "M8 2v7.5M5 6.5l3 3 3-3M8 13.2v.2" },
  "step-out": { name: "Step out", key: "↑", by: stepOut, icon: "M8 9.5V2M5 5l3-3 3 3M8 13.2v.2" },
};
/** Milliseconds per step. The backward steps are the ones to read. */
const PACE = { forward: 450, backward: 1000 };

const icon = (path: SVGElement) =>
  svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, path);

export class Toolbar {
  readonly element: HTMLElement;
  private readonly slider = html("input", { type: "range", min: 0, "aria-label": "Position" });
  private readonly text = html("span.gl-position.gl-quiet");
  private readonly playIcon = svg("path", { d: ICONS.play });
  private readonly playText = html("span", "Play");
  private readonly playButton: HTMLButtonElement;
  private readonly scopeButtons: HTMLElement[];
  private timer: number | undefined;

  constructor(
    private readonly source: Source,
    private readonly view: ViewState,
    extras: HTMLElement[],
    signal: AbortSignal,
  ) {
    const stepper = (command: keyof typeof STEPPERS) => {
      const { name, key, icon: d } = STEPPERS[command];
      const attributes = { "aria-label": name, title: `${name} (${key})` };
      return button(icon(svg("path", { d })), () => this.run(command), attributes);
    };
    this.playButton = button(icon(this.playIcon), () => this.togglePlay(), {
      class: "gl-play",
      "aria-label": "Play",
      "aria-pressed": "false",
      title: "Play or pause (space)",
    });
    this.scopeButtons = (["step-over", "step-into", "step-out"] as const).map(stepper);
    this.playButton.append(this.playText);
    this.slider.addEventListener("input", () => {
      this.pause();
      source.seek(this.slider.valueAsNumber);
    });
    const back = (["to-start", "step-back"] as const).map(stepper);
    const forward = (["step-forward", "to-end"] as const).map(stepper);
    const controls = [...back, this.playButton, ...forward, ...this.scopeButtons, this.slider];
    for (const control of controls) control.setAttribute("data-control", "steps");
    this.element = html("div.gl-toolbar", ...controls, this.text, ...extras);
    signal.addEventListener("abort", () => this.pause());
  }

  paint({ structure, numbers }: State, { position }: Moment): void {
    const count = numbers.stepCount;
    const iteration = iterationText(numbers.steps[position - 1]?.iteration);
    const text = positionText(numbers, position) + (iteration && ` · ${iteration}`);
    // Room for the iteration, so that the slider keeps its length.
    this.text.classList.toggle("gl-with-iteration", structure.loops.length > 0);
    const percent = (steps: number) => `${(100 * steps) / (count || 1)}%`;
    this.slider.max = String(count);
    this.slider.valueAsNumber = position;
    this.slider.setAttribute("aria-valuetext", text);
    this.slider.style.setProperty("--turn", percent(Math.min(position, numbers.forwardSteps)));
    this.slider.style.setProperty("--done", percent(position));
    this.slider.classList.toggle("gl-forward", position <= numbers.forwardSteps);
    setText(this.text, text);
    for (const control of this.scopeButtons) control.hidden = !this.view.tree.scopes.length;
  }

  run(command: StepCommand): void {
    if (command === "play") return void this.togglePlay();
    const [{ by }, { position }] = [STEPPERS[command], this.moment()];
    const { numbers } = this.source.state();
    this.pause();
    this.advance(typeof by === "number" ? by : by(numbers, this.view, position) - position);
  }

  private togglePlay(): void {
    if (this.timer !== undefined) {
      this.pause();
      return;
    }
    if (this.atEnd()) this.advance(-Infinity);
    this.showPlaying(true);
    this.timer = window.setTimeout(() => this.tick(), 200);
  }

  private tick(): void {
    this.advance(1);
    const { position, phase } = this.moment();
    if (this.atEnd() || this.source.state().status.breakPositions.includes(position)) this.pause();
    else this.timer = window.setTimeout(() => this.tick(), PACE[phase]);
  }

  private pause(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.showPlaying(false);
  }

  private showPlaying(playing: boolean): void {
    this.playButton.ariaPressed = String(playing);
    this.playIcon.setAttribute("d", playing ? ICONS.pause : ICONS.play);
    setText(this.playText, playing ? "Pause" : "Play");
  }

  private moment(): Moment {
    const { structure, numbers, position } = this.source.state();
    return new Moment(structure, numbers, position);
  }

  private atEnd(): boolean {
    const { numbers, position } = this.source.state();
    return position >= numbers.steps.length;
  }

  private advance(by: number): void {
    const count = this.source.state().numbers.stepCount;
    this.source.seek(Math.max(0, Math.min(count, this.moment().position + by)));
  }
}
