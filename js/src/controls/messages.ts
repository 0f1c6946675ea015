// Under the graph: notes, a rule's or an op's error, and requests that wait or fail.

import { type Banner, banner } from "../common/banner";
import { button, html, setText } from "../common/dom";
import { counted } from "../common/text";
import type { ViewState } from "../graph/view-state";
import type { Source, State } from "../source/data";
import { problemOf } from "../source/problem";

const GONE = "The kernel was restarted. Stepping still works; run the cell again for the rest.";

export class Messages {
  private readonly notes = html("p.gl-note");
  private readonly request = html("p.gl-note", { role: "status" });
  private readonly printed = html("pre.gl-printed", { "aria-label": "Printed by the rules" });
  private readonly problem: Banner;
  private readonly constant: Banner;
  private readonly otherLoss: Banner;
  private readonly unfed: Banner;
  private readonly highlight: Banner;
  private readonly closed: Banner;
  readonly element: HTMLElement;
  private waiting = 0;

  constructor(
    source: Source,
    private readonly view: ViewState,
  ) {
    const end = () => {
      view.highlight = null;
      view.repaint();
    };
    const restore = button("Restore previous rule", () =>
      this.attempt(() => source.ask("restore", {})),
    );
    const random = button("Use random inputs", () =>
      this.attempt(() => source.ask("feed_random", {})),
    );
    this.problem = banner("gl-problem", restore, { role: "alert" });
    this.unfed = banner("gl-offer", random);
    this.highlight = banner("gl-offer", button("Show all", end));
    const open = button("Show the steps", () => this.attempt(() => source.ask("open", {})));
    this.closed = banner("gl-offer", open);
    const likeliest = button("Use the likeliest class", () => {
      const { structure, numbers } = source.state();
      const loss = structure.nodes.find(({ outputs }) => outputs.some(({ isLoss }) => isLoss));
      const output = loss?.outputs.findIndex(({ isLoss }) => isLoss) ?? 0;
      const choice = { node: loss?.name ?? "", output, index: String(numbers.likeliestClass) };
      this.attempt(() => source.ask("set_loss", choice));
    });
    const back = button("Restore the loss", () => this.attempt(() => source.ask("reset_loss", {})));
    for (const live of [likeliest, back]) live.classList.add("gl-live");
    [this.constant, this.otherLoss] = [banner("gl-offer", likeliest), banner("gl-offer", back)];
    const banners = [this.problem, this.unfed, this.constant, this.otherLoss, this.highlight];
    banners.push(this.closed);
    const texts = [this.printed, this.request, this.notes];
    this.element = html("div", ...banners.map(({ element }) => element), ...texts);
  }

  paint(state: State): void {
    const { structure, numbers, status, kernel } = state;
    const [problem, lit] = [problemOf(state), this.view.highlight];
    const notes = [...status.notes, ...structure.notes, ...numbers.notes];
    setText(this.notes, (kernel === "gone" ? [...notes, GONE] : notes).join("\n"));
    this.highlight.say(lit ? `${lit.label}: ${counted(lit.nodes.size, "node")}.` : "");
    const fused = `${status.closed.join(" and ")}: a long recurrent layer is shown as one node.`;
    this.closed.say(status.closed.length ? fused : "");
    this.unfed.say(status.unfed);
    const constant = `${structure.loss} adds up to 1 whatever the input, so the gradients of its sum are 0.`;
    this.constant.say(numbers.likeliestClass === null ? "" : constant);
    this.otherLoss.say(status.lossChanged ? `The loss is now ${structure.loss}.` : "");
    setText(this.printed, status.printed.trimEnd());
    this.problem.say(problem?.message ?? "", problem?.restorable);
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
