// The panel beside the graph: the selected node, or else the node of the current step.
import type { Source, State } from "./data";
import { button, html, setText } from "./dom";
import { type Attempt, RulePanel } from "./rule-panel";
import { TensorPanel } from "./tensor-panel";
import type { Moment } from "./timeline";

export class Inspector {
  readonly element: HTMLElement;
  private readonly name = html("b");
  private readonly kind = html("span", { class: "gl-quiet" });
  private readonly where = html("span", { class: "gl-quiet" });
  private readonly code = html("code");
  private readonly remark = html("p", { class: "gl-quiet" });
  private readonly follow: HTMLButtonElement;
  private readonly breakHere: HTMLButtonElement;
  private readonly tensors: TensorPanel;
  private readonly rule: RulePanel;
  private node = "";

  constructor(source: Source, attempt: Attempt, repaint: () => void, signal: AbortSignal) {
    this.tensors = new TensorPanel(source, repaint);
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
      ),
      this.rule.element,
      this.tensors.element,
      html("section", { class: "gl-buttons" }, this.breakHere, this.follow),
    );
  }

  paint(state: State, moment: Moment): void {
    const { structure, numbers, status, selection } = state;
    const selected = structure.nodes.findIndex((node) => node.name === selection);
    const index = selected >= 0 ? selected : (moment.current ?? structure.steps[0] ?? 0);
    const node = structure.nodes[index];
    this.element.hidden = !node;
    if (!node) return;
    this.node = node.name;
    this.tensors.paint(state, moment, index);
    this.rule.paint(state, index);
    this.element.classList.toggle("gl-editing", this.rule.editing);
    const { output } = this.tensors;
    const { dtype = "", fixed = false } = node.outputs[output] ?? {};
    setText(this.name, node.name);
    setText(this.kind, `${node.type} · ${dtype} · ${numbers.values[index]?.[output]?.shape ?? ""}`);
    setText(this.where, node.where);
    setText(this.code, node.code);
    let remark = "";
    if (fixed) remark = "It was used as a count or a setting, so it is fixed and has no gradient.";
    else if (!node.leaf && numbers.ruleOf[index] === null)
      remark = "The backward pass does not go through this node.";
    setText(this.remark, remark);
    this.follow.hidden = selected < 0;
    this.breakHere.setAttribute("aria-pressed", String(status.breakNodes.includes(node.name)));
  }
}
