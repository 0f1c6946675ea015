// The strip under the graph: the arithmetic of the step just done.
import type { Finding, Line, State } from "./data";
import { html } from "./dom";
import type { Lens } from "./lens";
import { shortened } from "./text";
import type { Moment } from "./timeline";

const note = (text: string, role: "note" | "bad" = "note"): Line => ({
  of: null,
  terms: [{ text, caption: "", role }],
});

function linesAt({ structure, numbers, explanations }: State, moment: Moment): Line[] {
  const { position, current } = moment;
  if (current === null) {
    return numbers.stepCount ? [note("Only the inputs have values. Step forward to begin.")] : [];
  }
  const failed = `The recording ends here: ${structure.nodes[current]?.name} failed.`;
  if (position > numbers.completed) return [note(failed, "bad")];
  const waiting = `${structure.nodes[current]?.name}: its arithmetic is on the way from the kernel.`;
  return explanations.lines[position - 1 - explanations.first] ?? [note(waiting)];
}

/** At a finding's step, its one element says more than the tensors' norms. */
function atElement(finding: Finding | undefined, { position }: Moment): Line[] | null {
  if (finding?.position !== position || !finding.element?.lines.length) return null;
  const { terms: place } = note(`element [${finding.element.index.join(", ")}]`);
  return finding.element.lines.map((terms) => ({ of: null, terms: [...place, ...terms] }));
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
  readonly element = html("div", {
    class: "gl-strip",
    role: "status",
    "aria-label": "This step",
    "data-control": "strip",
  });
  private shown: [State["explanations"], number, Finding | undefined] | null = null;

  constructor(private readonly lens: Lens) {}

  paint(state: State, moment: Moment): void {
    const { finding } = this.lens.highlight ?? {};
    const now: typeof this.shown = [state.explanations, moment.position, finding];
    if (now.every((part, i) => part === this.shown?.[i])) return;
    if (this.shown?.[0] !== state.explanations) {
      // Room for the tallest step, so that the notebook below does not jump.
      const most = state.explanations.lines.reduce((n, step) => Math.max(n, step.length), 1);
      this.element.style.setProperty("--lines", String(Math.min(most, 3)));
    }
    this.shown = now;
    const lines = atElement(finding, moment) ?? linesAt(state, moment);
    this.element.replaceChildren(...lines.map((line) => drawLine(line, state.structure.loss)));
  }
}
