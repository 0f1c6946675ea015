// The strip under the graph: the arithmetic of the step just done.

import { changeDetector } from "../common/changes";
import { html } from "../common/dom";
import { drawTerms } from "../common/mathml";
import { shortened } from "../common/text";
import type { ViewState } from "../graph/view-state";
import type { FindingInfo, Line, State, Term } from "../source/data";
import { nodeAwaitingRule } from "../source/problem";
import { gradientText, type Moment } from "../source/timeline";

const LONG_NAME = 14;

const note = (text: string, role: "note" | "bad" = "note"): Line => ({
  of: null,
  terms: [{ text, caption: "", role }],
});

/** upstream → ? → what is still to be sent */
function question({ structure }: State, moment: Moment, node: number): Line {
  const arrived = moment.gradient(node, 0);
  const { name = "", type } = structure.nodes[node] ?? {};
  const upstream = arrived?.isNorm ? gradientText(arrived) : (arrived?.text ?? "∇");
  const terms: Term[] = [
    { text: upstream, caption: `upstream, at ${shortened(name)}`, role: "gradient" },
    { text: "→", caption: "", role: "sign" },
    { text: "?", caption: `your rule for ${type}`, role: "formula" },
  ];
  return { of: null, terms };
}

function linesAt(state: State, moment: Moment): Line[] {
  const { structure, numbers, explanations } = state;
  const { position, current } = moment;
  if (current === null) {
    return numbers.stepCount ? [note("Only the inputs have values. Step forward to begin.")] : [];
  }
  const failed = `The recording ends here: ${structure.nodes[current]?.name} failed.`;
  if (position > numbers.completed) {
    return [
      nodeAwaitingRule(state) === current ? question(state, moment, current) : note(failed, "bad"),
    ];
  }
  const waiting = `${structure.nodes[current]?.name}: waiting for the kernel to send this step's arithmetic.`;
  return explanations.lines[position - 1 - explanations.first] ?? [note(waiting)];
}

/** At a finding's step, its one element says more than the tensors' norms. */
function atElement(finding: FindingInfo | undefined, { position }: Moment): Line[] | null {
  if (finding?.position !== position || !finding.element?.lines.length) return null;
  const { terms: place } = note(`element [${finding.element.index.join(", ")}]`);
  return finding.element.lines.map((terms) => ({ of: null, terms: [...place, ...terms] }));
}

function drawLine({ of, terms }: Line, loss: string): HTMLElement {
  const line = html("div.gl-line");
  if (of !== null) {
    const part = (name: string) => html("span", `∂${shortened(name)}`);
    const fraction = html(
      "span.gl-fraction",
      part(loss.length > LONG_NAME ? "loss" : loss),
      " ",
      part(of),
    );
    line.append(fraction, " ");
  }
  line.append(...drawTerms(terms));
  return line;
}

export class Strip {
  readonly element = html("div.gl-strip", {
    role: "status",
    "aria-label": "This step",
    "data-control": "strip",
  });
  private readonly changed = changeDetector();

  /** It grows to the tallest step so far and stays so, or the notebook below would jump about. */
  private readonly watcher = new ResizeObserver(([entry]) => {
    const { inlineSize = 0, blockSize = 0 } = entry?.borderBoxSize[0] ?? {};
    const height = inlineSize === this.width ? `${blockSize}px` : "";
    this.width = inlineSize;
    requestAnimationFrame(() => this.element.style.setProperty("min-height", height));
  });
  private width = 0;

  constructor(private readonly view: ViewState) {
    this.watcher.observe(this.element);
  }

  paint(state: State, moment: Moment): void {
    const { finding } = this.view.highlight ?? {};
    if (!this.changed(state.explanations, moment.position, finding)) return;
    const lines = atElement(finding, moment) ?? linesAt(state, moment);
    this.element.replaceChildren(...lines.map((line) => drawLine(line, state.structure.loss)));
  }
}
