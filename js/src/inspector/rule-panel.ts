// The inspector's rule: which is in force, its code, and choosing or writing another.

import { button, html, option, setText } from "../common/dom";
import { page } from "../common/host";
import { counted } from "../common/text";
import type { Attempt, GraphNode, RuleInfo, Source, State } from "../source/data";
import { nodeAwaitingRule } from "../source/problem";
import { copyCode } from "./copying";
import { RuleCheck } from "./rule-check";
import { RuleEditor } from "./rule-editor";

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
  private readonly standing = html("small", { role: "status", "aria-label": "Editor" });
  private readonly saved = html("div.gl-copied");
  private readonly editor: RuleEditor;
  private readonly edit = button("Edit as new rule", () => this.openEditor());
  private readonly apply = button("Apply", () => this.applyCode(), {
    class: "gl-primary",
    title: "Apply (shift + enter)",
  });
  private readonly discard = button("Discard draft", () => this.editor.discard());
  private readonly close = button("Close editor", () => this.closeEditor());
  private readonly toCell = button("Put in a cell", () => this.change((n) => this.writeCell(n)), {
    title: "A rule from the editor ends with the kernel. In a cell, it is saved with the notebook",
  });
  private readonly toTorch = button(
    "Copy as PyTorch",
    () => this.change((n) => this.copyPyTorch(n)),
    {
      title: "An autograd.Function with this rule, which needs no graphlab",
    },
  );
  private readonly pin: HTMLButtonElement;
  private readonly undo: HTMLButtonElement;
  private readonly redo: HTMLButtonElement;
  private readonly check: RuleCheck;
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
    this.editor = new RuleEditor(() => this.applyCode(), repaint);
    const pin = (node: string) =>
      source.ask("pin", { node, only_here: this.shown?.rule.at !== node });
    this.pin = button("This node only", () => this.change(pin), {
      title: "Give this node its own rule, and leave the others of its type as they are",
    });
    const history = (text: string, request: "undo" | "redo") =>
      button(text, () => attempt(() => source.ask(request, {})), {
        title: `${text} the last change of rules`,
      });
    [this.undo, this.redo] = [history("Undo", "undo"), history("Redo", "redo")];
    this.picker.addEventListener("change", () => {
      const { value } = this.picker;
      this.picker.value = this.shown?.rule.name ?? ""; // until the kernel says that it is in force
      this.change((node) => source.ask("use", { node, name: value }));
    });
    const copy = button("Copy as Python", () => this.change((node) => this.copyPython(node)));
    const writing = [this.edit, this.apply, this.discard, this.close];
    const buttons = [...writing, this.pin, this.undo, this.redo, copy, this.toTorch, this.toCell];
    this.element = html(
      "section",
      html("div.gl-row.gl-one-line", html("span", this.heading, " ", this.reach), this.picker),
      this.code,
      this.note,
      this.editor.element,
      this.standing,
      this.check.element,
      html("div.gl-buttons.gl-live", { "data-control": "rules" }, ...buttons),
      this.saved,
    );
    signal.addEventListener("abort", () => this.editor.close());
  }

  get editing(): boolean {
    return this.editor.isOpen;
  }

  /** Open the editor at the node that awaits a rule, and put the cursor there. */
  invite(): void {
    this.putAside.clear();
    this.wantsFocus = true;
    this.repaint();
  }

  paint(state: State, index: number): void {
    const { editor } = this;
    const { structure, numbers, status } = state;
    const node = structure.nodes[index];
    const rule = numbers.rules[numbers.ruleOf[index] ?? -1];
    if (!rule || !status.editable) editor.close();
    this.element.hidden = !node || !rule;
    if (!node || !rule) return;
    if (rule !== this.shown?.rule) {
      if (`${rule.choices}` !== `${this.shown?.rule.choices}`)
        this.picker.replaceChildren(...rule.choices.map((name) => option(name)));
      this.picker.value = rule.name ?? "";
      this.saved.replaceChildren();
    }
    this.shown = { node, rule };
    const { steps, completed, ruleOf } = numbers;
    const fails = rule.typed && ruleOf[steps[completed]?.node ?? -1] === ruleOf[index];
    editor.follow(node.type, rule.startingCode, fails);
    const isReached = state.position > numbers.completed || state.selection === node.name;
    const invited = status.editable && isReached && index === nodeAwaitingRule(state);
    if (invited && !editor.isOpen && !this.putAside.has(node.type)) editor.open();
    const { isOpen, isDraft } = editor;
    const awaited = rule.isExercise && rule.name === null;
    this.check.paint(state, node.name);
    this.picker.hidden = awaited;
    this.check.element.hidden = awaited || isDraft;
    const count = counted(rule.nodesOfType, "node");
    const place = rule.at === node.name ? "this node" : `in ${rule.at}`;
    setText(this.heading, `Rule for ${node.type}`);
    setText(this.reach, `(${rule.at === null ? count : place})`);
    setText(
      this.code,
      rule.source || (rule.name ? "# Its source is not available." : "# It has no rule yet."),
    );
    setText(this.note, isOpen ? "" : rule.note);
    setText(this.standing, isOpen ? standingOf(rule, isDraft) : "");
    this.standing.className = isDraft ? "gl-draft" : "gl-quiet";
    editor.element.classList.toggle("gl-draft", isDraft);
    this.pin.ariaPressed = String(rule.at === node.name);
    this.pin.disabled = rule.name === null;
    [this.undo.disabled, this.redo.disabled] = [!status.canUndo, !status.canRedo];
    this.code.hidden = isOpen && (!isDraft || awaited);
    this.code.classList.toggle("gl-last", isOpen);
    this.edit.hidden = isOpen || !status.editable;
    editor.element.hidden = this.apply.hidden = this.close.hidden = !isOpen;
    this.toTorch.hidden = rule.name === null || rule.name === "default";
    this.discard.hidden = !isDraft;
    this.toCell.hidden = !rule.typed || !page.graphlabHost?.cellWriter(this.element);
    if (invited && this.wantsFocus) {
      this.wantsFocus = false;
      queueMicrotask(() => editor.focus()); // once its tab shows
    }
  }

  /** Working on a node's rule selects the node, so that stepping does not take it away. */
  private change(request: (node: string) => Promise<unknown>): void {
    const node = this.shown?.node;
    if (!node) return;
    this.attempt(() => request(node.name));
    this.source.select(node.name);
  }

  private openEditor(): void {
    this.editor.open();
    this.source.select(this.shown?.node.name ?? null);
    this.editor.element.hidden = false; // at once, or it could not take the focus
    this.repaint();
    this.editor.focus();
  }

  private closeEditor(): void {
    this.putAside.add(this.shown?.node.type ?? "");
    this.edit.hidden = false;
    this.edit.focus();
    this.editor.close();
    this.repaint();
  }

  private applyCode(): void {
    const code = this.editor.take();
    const isExercise = this.shown?.rule.isExercise;
    this.change(async (node) => {
      const { result: refusal } = await this.source.ask("apply", { node, code });
      if (refusal !== null) return;
      if (isExercise) await this.writeCell(node); // so that the notebook holds the answer
      await this.check.ask();
    });
  }

  private async writeCell(node: string): Promise<void> {
    const write = page.graphlabHost?.cellWriter(this.element);
    if (!write) return;
    const { result } = await this.source.ask("python", { node });
    write(result.code, result.place);
    const text = "This rule is now in a cell below, and is saved with the notebook.";
    this.saved.replaceChildren(html("small.gl-quiet", text));
  }

  private async copyPython(node: string): Promise<void> {
    const { code } = (await this.source.ask("python", { node })).result;
    await copyCode(code, this.saved);
  }

  private async copyPyTorch(node: string): Promise<void> {
    await copyCode((await this.source.ask("pytorch", { node })).result, this.saved);
  }
}

function standingOf({ name, typed }: RuleInfo, isDraft: boolean): string {
  if (isDraft)
    return `Draft, not applied. ${name ? `In force: ${name}, shown below.` : "No rule is in force."}`;
  if (name === null) return "";
  return typed ? `In force: ${name}.` : `In force: ${name}, which this code starts from.`;
}
