// The panel beside the graph. Its first tab has the selected node, or else the current step's.

import { button, html, setText } from "../common/dom";
import { shortened } from "../common/text";
import { between, downstream, upstream } from "../graph/search";
import type { ViewState } from "../graph/view-state";
import type { Attempt, Control, Source, State } from "../source/data";
import type { Moment } from "../source/timeline";
import { TryTab } from "../teaching/try-tab";
import { TensorPanel } from "../tensor/panel";
import { BreakdownTab } from "./breakdown-tab";
import { FindingsTab } from "./findings-tab";
import { FlowTab } from "./flow-tab";
import { LossChoice } from "./loss-choice";
import { RulePanel } from "./rule-panel";
import { RulesTab } from "./rules-tab";
import { SourceLink } from "./source-link";
import { TableTab } from "./table-tab";

function remarkOn({ structure, numbers }: State, moment: Moment, index: number): string {
  const node = structure.nodes[index];
  if (!node) return "";
  const origin = structure.nodes[node.gradientOf ?? -1];
  if (moment.isDead(index))
    return "This node is on a branch that was not taken, so it does not run.";
  if (node.opaque) return "graphlab cannot run this op. Feed its output, or use gl.define_op.";
  if (origin) return `gl.gradients built this node, for the gradient at ${origin.name}.`;
  if (node.outputs[0]?.fixed)
    return "This input was used as a count or a setting, so it is fixed and has no gradient.";
  if (!node.leaf && numbers.ruleOf[index] === null)
    return "The backward pass does not go through this node.";
  return "";
}

class NodeTab {
  readonly element: HTMLElement;
  readonly rule: RulePanel;
  readonly tensors: TensorPanel;
  private readonly name = html("b");
  private readonly kind = html("span.gl-quiet");
  private readonly where = new SourceLink();
  private readonly code = html("code");
  private readonly remark = html("p.gl-quiet");
  private readonly picker = html("select", { "aria-label": "Output" });
  private readonly loss: LossChoice;
  private readonly follow: HTMLButtonElement;
  private readonly breakHere: HTMLButtonElement;
  private readonly paths: HTMLButtonElement;
  private node = { name: "", index: 0 };
  /** The node from which "Paths to…" waits for another. */
  private start: number | null = null;

  constructor(
    source: Source,
    private readonly view: ViewState,
    attempt: Attempt,
    signal: AbortSignal,
  ) {
    this.tensors = new TensorPanel(source, view.repaint);
    this.picker.addEventListener("change", view.repaint);
    this.rule = new RulePanel(source, attempt, view.repaint, signal);
    this.loss = new LossChoice(source, attempt);
    const toggle = () => attempt(() => source.ask("toggle_breakpoint", { node: this.node.name }));
    this.breakHere = button("Break here", toggle, {
      title: "Stop playing at this node",
      class: "gl-live",
    });
    this.follow = button("Follow the steps", () => source.select(null), {
      title: "Show each step's node here (escape)",
    });
    const lighting = (text: string, find: typeof upstream) =>
      button(text, () => {
        const label = `${text} of ${shortened(this.node.name)}`;
        view.highlight = { label, nodes: find(view.structure.nodes, this.node.index) };
        view.repaint();
      });
    const wait = () => {
      this.start = this.start === null ? this.node.index : null;
      source.select(this.node.name);
      view.repaint();
    };
    this.paths = button("Paths to…", wait, { title: "Then select another node" });
    const heading = html("div.gl-row", this.name, this.kind);
    const line = html("p", this.where.element, " ", this.code);
    const lights = [lighting("Upstream", upstream), lighting("Downstream", downstream), this.paths];
    this.element = html(
      "div",
      html("section", heading, line, this.remark, this.picker),
      this.rule.element,
      this.tensors.element,
      html("section.gl-buttons", this.breakHere, ...lights, this.follow, this.loss.element),
    );
  }

  /** Call before anything is painted, since it may change the highlight. */
  settle({ selection }: State): void {
    const end = this.view.numberOf(selection);
    if (this.start === null || end === undefined || end === this.start) return;
    highlightPaths(this.view, this.start, end);
    this.start = null;
  }

  paint(state: State, moment: Moment, index: number): void {
    const node = state.structure.nodes[index];
    if (!node) return;
    this.node = { name: node.name, index };
    if (this.picker.length !== node.outputs.length) {
      this.picker.replaceChildren(...node.outputs.map((_, i) => html("option", `output ${i}`)));
    }
    this.picker.hidden = node.outputs.length < 2 || node.routes;
    this.picker.selectedIndex = this.tensors.outputSought(node.name) ?? this.picker.selectedIndex;
    const output = node.routes ? moment.liveOutput(index) : this.picker.selectedIndex;
    const shown = moment.readings(index, output);
    const { shape, scalar } = moment.shape(index, output);
    const arrived = moment.value(index, output)?.arrivals.filter(({ at }) => at <= moment.position);
    const sent = node.inputs.some((_, slot) => moment.sent(index, slot));
    const stage = [shown.value.tone, arrived?.length, sent, ...moment.iterations];
    this.tensors.show({
      id: [state.numbers.revision, index, output, ...stage].join(),
      node: node.name,
      output,
      position: moment.position,
      scalar,
      ...shown,
    });
    this.rule.paint(state, index);
    this.loss.paint(state, node, output, scalar);
    setText(this.name, node.name);
    setText(this.kind, `${node.type} · ${node.outputs[output]?.dtype} · ${shape}`);
    this.where.show(node);
    setText(this.code, node.code);
    setText(this.remark, remarkOn(state, moment, index));
    this.follow.hidden = state.selection !== node.name;
    this.paths.ariaPressed = String(this.start !== null);
    this.breakHere.ariaPressed = String(state.status.breakNodes.includes(node.name));
  }
}

export function highlightPaths(view: ViewState, a: number, b: number): void {
  const { nodes } = view.structure;
  const found = between(nodes, a, b);
  const ends = [a, b].map((node) => shortened(nodes[node]?.name ?? "")).join(" and ");
  const label = `${found.size ? "The paths" : "There is no path"} between ${ends}`;
  view.highlight = { label, nodes: found };
}

interface Panel {
  element: HTMLElement;
  paint(state: State, moment: Moment, inspected: number): void;
}

function shows(tab: Control, { controls, kernel, predict }: State): boolean {
  const needsKernel = tab === "rules" || tab === "try" || tab === "breakdown";
  const tellsAnswers = tab !== "rules";
  return (
    controls.includes(tab) && !(needsKernel && kernel === "none") && !(tellsAnswers && predict)
  );
}

export class Inspector {
  readonly element: HTMLElement;
  readonly node: NodeTab;
  private readonly tabs: { button: HTMLButtonElement; panel: Panel }[];
  private readonly findings: FindingsTab;
  private readonly trying: TryTab;
  private readonly body = html("div.gl-panel", { role: "tabpanel" });
  private chosen = 0;

  constructor(source: Source, view: ViewState, attempt: Attempt, signal: AbortSignal) {
    this.node = new NodeTab(source, view, attempt, signal);
    this.findings = new FindingsTab(source, view, this.node.tensors, attempt, signal);
    this.trying = new TryTab(source, attempt);
    const panels = {
      Node: this.node,
      Rules: new RulesTab(source, attempt, view.repaint),
      Try: this.trying,
      Findings: this.findings,
      Breakdown: new BreakdownTab(source, attempt, view.repaint),
      Flow: new FlowTab(source, attempt),
      Table: new TableTab(source, view),
    };
    this.tabs = Object.entries(panels).map(([name, panel], i) => {
      const choose = () => {
        this.chosen = i;
        view.repaint();
      };
      this.body.append(panel.element);
      const tab = button(name, choose, { role: "tab", name: name.toLowerCase() });
      if (panel === this.findings) tab.append(this.findings.count);
      return { button: tab, panel };
    });
    const bar = html("div.gl-tabs", { role: "tablist" }, ...this.tabs.map((tab) => tab.button));
    this.element = html(
      "aside.gl-inspector",
      { "aria-label": "Inspector", "data-control": "inspector" },
      bar,
      this.body,
    );
  }

  /** Offer the editor for the selected node's rule. */
  writeRule(): void {
    this.chosen = 0;
    this.node.rule.invite();
  }

  /** Offer a box for the selected leaf's value. */
  typeValue(): void {
    this.chosen = this.tabs.findIndex(({ panel }) => panel === this.trying);
    this.trying.typing = true;
  }

  settle(state: State): void {
    this.node.settle(state);
    this.findings.settle(state);
  }

  paint(state: State, moment: Moment, index: number): void {
    for (const { button } of this.tabs.slice(1))
      button.hidden = !shows(button.name as Control, state);
    if (this.tabs[this.chosen]?.button.hidden) this.chosen = 0;
    this.tabs.forEach(({ button, panel }, i) => {
      button.ariaSelected = String(i === this.chosen);
      panel.element.hidden = i !== this.chosen;
      // The node's tab may have the tensor viewer open.
      if (i === this.chosen || panel === this.node) panel.paint(state, moment, index);
    });
    const { panel } = this.tabs[this.chosen] ?? {};
    const wide =
      panel instanceof TableTab ||
      panel instanceof FlowTab ||
      panel instanceof BreakdownTab ||
      (panel === this.node && this.node.rule.editing);
    this.element.classList.toggle("gl-wide", wide);
    this.element.classList.toggle("gl-wordy", panel === this.findings || panel === this.trying);
  }
}
