// The panel beside the graph: the selected node, or else the node of the current step.
import type { Source, State } from "./data";
import { button, html, setText } from "./dom";
import { liveOutput } from "./node-view";
import { type Attempt, RulePanel } from "./rule-panel";
import { TensorPanel } from "./tensor-panel";
import { type Moment, readings, shapeText } from "./timeline";

/** The selected node, or else that of the current step. */
export function inspected({ structure, numbers, selection }: State, moment: Moment): number {
  const selected = structure.nodes.findIndex((node) => node.name === selection);
  return selected >= 0 ? selected : (moment.current ?? numbers.steps[0]?.node ?? 0);
}

function remarkOn({ structure, numbers }: State, moment: Moment, index: number): string {
  const node = structure.nodes[index];
  if (!node) return "";
  const origin = structure.nodes[node.gradientOf ?? -1];
  if (moment.dead[index]) return "It is on a way that was not taken, so it does not run.";
  if (node.opaque) return "graphlab cannot run this op. Feed its output, or use gl.define_op.";
  if (origin) return `gl.gradients built it, for the gradient at ${origin.name}.`;
  if (node.outputs[0]?.fixed)
    return "It was used as a count or a setting, so it is fixed and has no gradient.";
  if (!node.leaf && numbers.ruleOf[index] === null)
    return "The backward pass does not go through this node.";
  return node.runBy ? `${node.runBy} runs this op and gives its default gradient.` : "";
}

export class Inspector {
  readonly element: HTMLElement;
  private readonly name = html("b");
  private readonly kind = html("span", { class: "gl-quiet" });
  private readonly where = html("span", { class: "gl-quiet" });
  private readonly code = html("code");
  private readonly remark = html("p", { class: "gl-quiet" });
  private readonly picker = html("select", { "aria-label": "Output" });
  private readonly follow: HTMLButtonElement;
  private readonly breakHere: HTMLButtonElement;
  private readonly tensors: TensorPanel;
  private readonly rule: RulePanel;
  private node = "";

  constructor(source: Source, attempt: Attempt, repaint: () => void, signal: AbortSignal) {
    this.tensors = new TensorPanel(source);
    this.picker.addEventListener("change", repaint);
    this.rule = new RulePanel(source, attempt, repaint, signal);
    this.breakHere = button("Break here", () => attempt(() => source.toggleBreakpoint(this.node)), {
      title: "Stop playing at this node",
    });
    this.follow = button("Follow the steps", () => source.select(null), {
      title: "Show each step's node here (escape)",
    });
    this.element = html(
      "aside",
      { class: "gl-inspector", "aria-label": "Inspector" },
      html(
        "section",
        {},
        html("div", { class: "gl-row" }, this.name, this.kind),
        html("p", {}, this.where, " ", this.code),
        this.remark,
        this.picker,
      ),
      this.rule.element,
      this.tensors.element,
      html("section", { class: "gl-buttons" }, this.breakHere, this.follow),
    );
  }

  paint(state: State, moment: Moment): void {
    const { structure, status, selection } = state;
    const index = inspected(state, moment);
    const node = structure.nodes[index];
    this.element.hidden = !node;
    if (!node) return;
    this.node = node.name;
    if (this.picker.length !== node.outputs.length) {
      this.picker.replaceChildren(...node.outputs.map((_, i) => html("option", {}, `output ${i}`)));
    }
    this.picker.hidden = node.outputs.length < 2 || node.routes;
    const output = node.routes ? liveOutput(state, moment, index) : this.picker.selectedIndex;
    const shown = readings(structure, state.numbers, moment, index, output);
    const stage = [shown.value.tone, shown.gradient.text, moment.sent.size, ...moment.iterations];
    this.tensors.show({
      id: [state.numbers.revision, index, output, ...stage].join(),
      node: node.name,
      output,
      position: moment.position,
      scalar: shapeText(structure, moment, index, output) === "scalar",
      ...shown,
    });
    this.rule.paint(state, index);
    this.element.classList.toggle("gl-editing", this.rule.editing);
    const { dtype = "" } = node.outputs[output] ?? {};
    setText(this.name, node.name);
    setText(this.kind, `${node.type} · ${dtype} · ${shapeText(structure, moment, index, output)}`);
    setText(this.where, node.where);
    setText(this.code, node.code);
    setText(this.remark, remarkOn(state, moment, index));
    this.follow.hidden = selection !== node.name;
    this.breakHere.setAttribute("aria-pressed", String(status.breakNodes.includes(node.name)));
  }
}
