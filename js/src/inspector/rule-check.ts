// One line under a node's rule: whether it agrees with finite differences there.

import { button, html, setClasses, setText } from "../common/dom";
import type { Attempt, CheckResult, Source, State } from "../source/data";

const SIGNS = { ok: "✓", passed: "✓", wrong: "✕", kink: "△", surrogate: "≈", unchecked: "?" };
/** Milliseconds. Stepping on past a node asks nothing. */
const QUIET = 400;

export class RuleCheck {
  private readonly text = html("span", { role: "status", "aria-label": "Rule check" });
  private readonly button: HTMLElement;
  readonly element: HTMLElement;
  private about = { node: "", revision: -1 };
  private timer: number | undefined;

  constructor(
    private readonly source: Source,
    attempt: Attempt,
    signal: AbortSignal,
  ) {
    this.button = button("Check against finite differences", () => attempt(() => this.ask()));
    this.element = html("p.gl-check.gl-live", this.text, this.button);
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  paint({ numbers: { revision } }: State, node: string): void {
    if (node === this.about.node && revision === this.about.revision) return;
    this.about = { node, revision };
    this.show(null);
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.ask(true).catch(() => {}), QUIET);
  }

  async ask(automatic = false): Promise<void> {
    const { node } = this.about;
    const { result, revision } = await this.source.ask("check", { node, automatic });
    if (result && revision === this.about.revision && node === this.about.node) this.show(result);
  }

  private show(answer: CheckResult | null): void {
    const said = answer?.verdict === "ok" ? "agrees with finite differences" : answer?.message;
    setText(this.text, answer ? `${SIGNS[answer.verdict]} ${said}` : "");
    setClasses(
      this.text,
      answer?.verdict === "wrong" && "gl-bad",
      answer?.verdict === "passed" && "gl-passed",
    );
    this.button.hidden = answer !== null;
  }
}
