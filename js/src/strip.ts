// The strip under the graph: the arithmetic of the step just done.
import type { Line, Numbers, State } from "./data";
import { html } from "./dom";
import { shortened } from "./node-view";
import type { Moment } from "./timeline";

const note = (text: string, role: "note" | "bad" = "note"): Line => ({
  of: null,
  terms: [{ text, caption: "", role }],
});

function linesAt({ structure, numbers }: State, { position, current }: Moment): Line[] {
  if (current === null) {
    return numbers.stepCount ? [note("Only the inputs have values. Step forward to begin.")] : [];
  }
  const failed = `The recording ends here: ${structure.nodes[current]?.name} failed.`;
  return numbers.explanations[position - 1]?.lines ?? [note(failed, "bad")];
}

function drawLine({ of, terms }: Line, loss: string): HTMLElement {
  const line = html("div", { class: "gl-line" });
  if (of !== null) {
    const part = (name: string) => html("span", {}, `∂${shortened(name)}`);
    const fraction = html("span", { class: "gl-fraction" }, part(loss), " ", part(of));
    line.append(fraction, " ");
  }
  for (const { text, caption, role } of terms) {
    const term = html("span", { class: `gl-term gl-${role}` }, html("b", {}, text), " ");
    if (caption) term.append(html("small", {}, caption), " ");
    line.append(term);
  }
  return line;
}

export class Strip {
  readonly element = html("div", { class: "gl-strip", role: "status", "aria-label": "This step" });
  private shown: [Numbers, number] | null = null;

  paint(state: State, moment: Moment): void {
    if (this.shown?.[0] === state.numbers && this.shown[1] === moment.position) return;
    if (this.shown?.[0] !== state.numbers) {
      // Room for the tallest step, so that the notebook below does not jump.
      const most = state.numbers.explanations.reduce(
        (n, step) => Math.max(n, step.lines.length),
        1,
      );
      this.element.style.setProperty("--lines", String(Math.min(most, 3)));
    }
    this.shown = [state.numbers, moment.position];
    const lines = linesAt(state, moment).map((line) => drawLine(line, state.structure.loss));
    this.element.replaceChildren(...lines);
  }
}
