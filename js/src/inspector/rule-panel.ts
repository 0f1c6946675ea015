// The inspector's rule: which is in force, its code, and choosing or writing another.

import type { EditorView } from "@codemirror/view";
import { button, html, option, setText } from "../common/dom";
import { counted } from "../common/text";
import type { Attempt, GraphNode, RuleInfo, Source, State } from "../source/data";
import { nodeAwaitingRule } from "../source/problem";
import { createEditor } from "./editor";
import { RuleCheck } from "./rule-check";

export class RulePanel {
  readonly element: HTMLElement;
  private readonly heading = html("span");
  private readonly reach = html("span.gl-quiet");
  private readonly picker = html("select", {
    "aria-label": "Gradient rule",
    class: "gl-live",
    "data-control": "rules",
  });
  private readonly code = html("pre", { "aria-label": "Rule source" });
  private readonly note = html("small.gl-quiet");
  private readonly editorBox = html("div.gl-editor");
  private readonly copied = html("div.gl-copied");
  private readonly edit = button("Edit as new rule", () => this.openEditor());
  private readonly apply = button("Apply", () => this.applyCode(), {
    class: "gl-primary",
    title: "Apply (shift + enter)",
  });
  private readonly close = button("Close editor", () => this.closeEditor());
  private readonly pin: HTMLButtonElement;
  private readonly undo: HTMLButtonElement;
  private readonly check: RuleCheck;
  private editor: EditorView | null = null;
  /** Code that was typed and not yet thrown away, by op type: looking elsewhere loses nothing. */
  private readonly drafts = new Map<string, string>();
  /** The op types whose exercise the student has put aside, by closing the editor. */
  private readonly putAside = new Set<string>();
  private wantsFocus = false;
  private shown: { node: GraphNode; rule: RuleInfo } | null = null;

  constructor(
    private readonly source: Source,
    private readonly attempt: Attempt,
    private readonly repaint: () => void,
    signal: AbortSignal,
  ) {
    this.check = new RuleCheck(source, attempt, signal);
    const pin = (node: string) =>
      source.ask("pin", { node, only_here: this.shown?.rule.at !== node });
    this.pin = button("This node only", () => this.change(pin), {
      title: "Give this node its own rule, and leave the others of its type as they are",
    });
    this.undo = button("Undo", () => attempt(() => source.ask("undo", {})), {
      title: "Undo the last change of rules",
    });
    this.picker.addEventListener("change", () => {
      const { value } = this.picker;
      this.change((node) => source.ask("use", { node, name: value }));
    });
    const copy = button("Copy as Python", () => this.change((node) => this.copyPython(node)));
    const buttons = [this.edit, this.apply, this.close, this.pin, this.undo, copy];
    this.element = html(
      "section",
      html("div.gl-row.gl-one-line", html("span", this.heading, " ", this.reach), this.picker),
      this.code,
      this.note,
      this.editorBox,
      this.check.element,
      html("div.gl-buttons.gl-live", { "data-control": "rules" }, ...buttons),
      this.copied,
    );
    signal.addEventListener("abort", () => this.editor?.destroy());
  }

  get editing(): boolean {
    return this.editor !== null;
  }

  /** Open the editor at the node that awaits a rule, and put the cursor there. */
  invite(): void {
    this.putAside.clear();
    this.wantsFocus = true;
    this.repaint();
  }

  paint(state: State, index: number): void {
    const { structure, numbers, status } = state;
    const node = structure.nodes[index];
    const rule = numbers.rules[numbers.ruleOf[index] ?? -1];
    if (
      this.editor &&
      this.shown &&
      (node?.type !== this.shown.node.type || !rule || !status.editable)
    ) {
      this.drafts.set(this.shown.node.type, this.editor.state.doc.toString());
      this.removeEditor();
    }
    this.element.hidden = !node || !rule;
    if (!node || !rule) return;
    if (rule !== this.shown?.rule) {
      const choices = rule.choices.map((name) => option(name));
      if (`${rule.choices}` !== `${this.shown?.rule.choices}`)
        this.picker.replaceChildren(...choices);
      this.picker.value = rule.name ?? "";
      this.copied.replaceChildren();
    }
    this.shown = { node, rule };
    const isReached = state.position > numbers.completed || state.selection === node.name;
    const invited = status.editable && isReached && index === nodeAwaitingRule(state);
    if (invited && !this.editor && !this.putAside.has(node.type)) this.makeEditor();
    this.check.paint(state, node.name);
    this.check.element.hidden = this.picker.hidden = rule.isExercise && rule.name === null;
    const count = counted(rule.nodesOfType, "node");
    const place = rule.at === node.name ? "this node" : `in ${rule.at}`;
    setText(this.heading, `Rule for ${node.type}`);
    setText(this.reach, `(${rule.at === null ? count : place})`);
    setText(
      this.code,
      rule.source || (rule.name ? "# Its source is not available." : "# It has no rule yet."),
    );
    setText(this.note, this.editing ? "" : rule.note);
    this.pin.ariaPressed = String(rule.at === node.name);
    this.pin.disabled = rule.name === null;
    this.undo.disabled = !status.canUndo;
    this.code.hidden = this.editing;
    this.edit.hidden = this.editing || !status.editable;
    this.editorBox.hidden = this.apply.hidden = this.close.hidden = !this.editing;
    if (invited && this.wantsFocus) {
      this.wantsFocus = false;
      queueMicrotask(() => this.editor?.focus()); // once its tab shows
    }
  }

  /** Working on a node's rule selects the node, so that stepping does not take it away. */
  private change(request: (node: string) => Promise<unknown>): void {
    const node = this.shown?.node;
    if (!node) return;
    this.attempt(() => request(node.name));
    this.source.select(node.name);
  }

  private makeEditor(): void {
    if (!this.shown) return;
    const code = this.drafts.get(this.shown.node.type) ?? this.shown.rule.startingCode;
    this.editor = createEditor(this.editorBox, code, () => this.applyCode());
    this.editor.dispatch({ selection: { anchor: code.length } });
  }

  private openEditor(): void {
    this.makeEditor();
    this.source.select(this.shown?.node.name ?? null);
    this.editorBox.hidden = false; // at once, or it could not take the focus
    this.repaint();
    this.editor?.focus();
  }

  private closeEditor(): void {
    this.drafts.delete(this.shown?.node.type ?? "");
    this.putAside.add(this.shown?.node.type ?? "");
    this.removeEditor();
    this.repaint();
    this.edit.hidden = false;
    this.edit.focus();
  }

  private removeEditor(): void {
    this.editor?.destroy();
    this.editor = null;
  }

  private applyCode(): void {
    const code = this.editor?.state.doc.toString() ?? "";
    this.change(async (node) => {
      const { result: refusal } = await this.source.ask("apply", { node, code });
      if (refusal === null) await this.check.ask();
    });
  }

  private async copyPython(node: string): Promise<void> {
    const { result: code } = await this.source.ask("python", { node });
    let heading = "Copied:";
    try {
      await navigator.clipboard.writeText(code);
    } catch {
      heading = "The browser did not allow copying. Copy it from here:";
    }
    const pre = html("pre", { "aria-label": "Python code" }, code);
    this.copied.replaceChildren(html("small.gl-quiet", heading), pre);
    this.copied.scrollIntoView({ block: "nearest" });
  }
}
