// Under the graph: notes, a rule's or an op's error, and requests that wait or fail.

import { button, html, setText } from "../common/dom";
import { counted } from "../common/text";
import type { Lens } from "../graph/view-state";
import type { Source, State } from "../source/data";
import { problemOf } from "../source/problem";

const GONE = "The kernel was restarted. Stepping still works; run the cell again for the rest.";

export class Messages {
  private readonly notes = html("p", { class: "gl-note" });
  private readonly request = html("p", { class: "gl-note", role: "status" });
  private readonly problemText = html("span");
  private readonly restore: HTMLButtonElement;
  private readonly problem: HTMLElement;
  private readonly unfedText = html("span");
  private readonly unfed: HTMLElement;
  private readonly highlightText = html("span");
  private readonly highlight: HTMLElement;
  readonly element: HTMLElement;
  private waiting = 0;

  constructor(
    source: Source,
    private readonly lens: Lens,
  ) {
    const end = () => {
      lens.highlight = null;
      lens.repaint();
    };
    this.highlight = html(
      "div",
      { class: "gl-offer" },
      this.highlightText,
      button("Show all", end),
    );
    this.restore = button("Restore previous rule", () =>
      this.attempt(() => source.ask("restore", {})),
    );
    this.problem = html(
      "div",
      { class: "gl-problem", role: "alert" },
      this.problemText,
      this.restore,
    );
    const random = button("Use random inputs", () =>
      this.attempt(() => source.ask("feed_random", {})),
    );
    this.unfed = html("div", { class: "gl-offer" }, this.unfedText, random);
    this.element = html(
      "div",
      {},
      this.problem,
      this.unfed,
      this.highlight,
      this.request,
      this.notes,
    );
  }

  paint(state: State): void {
    const { structure, numbers, status, kernel } = state;
    const [problem, unfed] = [problemOf(state), status.unfed];
    const gone = kernel === "gone" ? [GONE] : [];
    setText(
      this.notes,
      [...status.notes, ...structure.notes, ...numbers.notes, ...gone].join("\n"),
    );
    const { highlight } = this.lens;
    setText(
      this.highlightText,
      highlight ? `${highlight.label}: ${counted(highlight.nodes.size, "node")}.` : "",
    );
    this.highlight.hidden = !highlight;
    setText(this.unfedText, unfed);
    this.unfed.hidden = !unfed;
    setText(this.problemText, problem?.message ?? "");
    this.problem.hidden = !problem;
    this.restore.hidden = !problem?.restorable;
  }

  /** While a cell runs, the kernel queues what the page asks. Say so, or it looks broken. */
  readonly attempt = async (request: () => Promise<unknown>): Promise<void> => {
    const text = "Waiting for the kernel. The numbers shown are from before this change.";
    const slow = setTimeout(() => setText(this.request, text), 500);
    let failure = "";
    this.waiting++;
    try {
      await request();
    } catch (error) {
      failure = error instanceof Error ? error.message : String(error);
    }
    clearTimeout(slow);
    if (--this.waiting === 0 || failure) setText(this.request, failure);
  };
}
