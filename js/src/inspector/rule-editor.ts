// The editor for a rule. It follows the rule in force, until someone types: then it holds a draft.

import type { EditorView } from "@codemirror/view";
import { html } from "../common/dom";
import { createEditor } from "./editor";

export class RuleEditor {
  readonly element = html("div.gl-editor");
  private view: EditorView | null = null;
  private opType = "";
  /** The code of the rule in force. */
  private inForce = "";
  private failed = false;
  /** What was last sent to the kernel, which tidies it. */
  private sent: string | null = null;
  /** By op type, so that looking elsewhere loses nothing. */
  private readonly drafts = new Map<string, string>();

  constructor(
    private readonly onApply: () => void,
    private readonly onEdit: () => void,
  ) {}

  get isOpen(): boolean {
    return this.view !== null;
  }

  get isDraft(): boolean {
    return this.isOpen && this.text.trim() !== this.inForce.trim();
  }

  private get text(): string {
    return this.view?.state.doc.toString() ?? "";
  }

  /** A draft stays, and code that has failed becomes one. The rest gives way to what is in force. */
  follow(opType: string, code: string, fails: boolean): void {
    if (opType !== this.opType) this.close();
    const words = (text: string) => text.split(/\s+/).join(" ").trim();
    const wasApplied = this.text === this.sent && words(this.text) === words(code);
    const isKept = (this.isDraft || this.failed) && !wasApplied;
    const changed = code !== this.inForce;
    [this.opType, this.inForce, this.failed] = [opType, code, fails];
    if (!isKept && (changed || wasApplied)) this.discard();
  }

  open(): void {
    const code = this.drafts.get(this.opType) ?? this.inForce;
    this.view ??= createEditor(this.element, code, this.onApply, this.onEdit);
    this.view.dispatch({ selection: { anchor: code.length } });
  }

  close(): void {
    if (this.isDraft) this.drafts.set(this.opType, this.text);
    else if (this.isOpen) this.drafts.delete(this.opType);
    this.view?.destroy();
    this.view = null;
  }

  /** Control + Z in the editor brings the draft back. */
  discard(): void {
    const { view, inForce: insert } = this;
    this.sent = null;
    if (!view || this.text.trim() === insert.trim()) return;
    const changes = { from: 0, to: view.state.doc.length, insert };
    view.dispatch({ changes, selection: { anchor: insert.length } });
  }

  /** The text, to be applied. */
  take(): string {
    this.sent = this.text;
    return this.sent;
  }

  focus(): void {
    this.view?.focus();
  }
}
