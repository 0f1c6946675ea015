// Under the graph: notes, a rule's or an op's error, and requests that wait or fail.
import type { Source, State } from "./data";
import { button, html, setText } from "./dom";

export class Messages {
  private readonly notes = html("p", { class: "gl-note" });
  private readonly request = html("p", { class: "gl-note", role: "status" });
  private readonly problemText = html("span");
  private readonly restore: HTMLButtonElement;
  private readonly problem: HTMLElement;
  readonly element: HTMLElement;
  private waiting = 0;

  constructor(source: Source) {
    this.restore = button("Restore previous rule", () => this.attempt(() => source.restore()));
    this.problem = html(
      "div",
      { class: "gl-problem", role: "alert" },
      this.problemText,
      this.restore,
    );
    this.element = html("div", {}, this.problem, this.request, this.notes);
  }

  paint({ structure, status: { problem } }: State): void {
    setText(this.notes, structure.notes.join(" "));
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
