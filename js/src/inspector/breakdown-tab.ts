// Where the gradient comes from: which term of the loss, which example, or which token.

import { button, html, option } from "../common/dom";
import { shortened } from "../common/text";
import type { Attempt, BreakdownInfo, GradientPart, Source, State } from "../source/data";

const WAYS = ["term", "example", "token"] as const;

export class BreakdownTab {
  readonly element: HTMLElement;
  private readonly by = html("select", { "aria-label": "Split by" }, ...WAYS.map((x) => option(x)));
  private readonly selected = html("option");
  private readonly whose = html(
    "select",
    { "aria-label": "Gradient of" },
    option("the whole model"),
    this.selected,
  );
  private readonly result = html("section");
  /** What the result is about. */
  private question = "";

  constructor(
    private readonly source: Source,
    private readonly attempt: Attempt,
    repaint: () => void,
  ) {
    const choices = html(
      "section",
      html("p", "Split the gradient of ", this.whose, " by ", this.by),
    );
    choices.addEventListener("change", repaint);
    this.element = html("div.gl-breakdown", choices, this.result);
  }

  paint({ selection, numbers }: State): void {
    this.selected.disabled = selection === null;
    this.selected.text = selection === null ? "the selected node" : shortened(selection, 24);
    if (selection === null) this.whose.selectedIndex = 0;
    const at = this.whose.selectedIndex ? selection : null;
    const by = WAYS[this.by.selectedIndex] ?? "term";
    const question = JSON.stringify([numbers.revision, by, at]);
    if (question === this.question) return;
    this.question = question;
    const ask = async (automatic: boolean) => {
      this.result.replaceChildren(html("p.gl-quiet", "Measuring…"));
      let found: BreakdownInfo | null = null;
      try {
        found = (await this.source.ask("breakdown", { by, at, automatic })).result;
      } finally {
        if (question === this.question)
          this.result.replaceChildren(...(found ? drawn(found) : offer));
      }
    };
    const offer = [
      html("p.gl-quiet", `This takes a backward pass for each ${by}.`),
      html(
        "div.gl-buttons",
        button("Measure", () => this.attempt(() => ask(false))),
      ),
    ];
    this.attempt(() => ask(true));
  }
}

function drawn({ title, parts }: BreakdownInfo): HTMLElement[] {
  if (!parts.length) return [html("p", title)];
  const head = ["", "‖∇‖", "share", "against the rest"].map((text) => html("th.gl-quiet", text));
  const largest = Math.max(...parts.map(({ share }) => share ?? 0));
  const rows = parts.map((part) => row(part, largest));
  const key =
    "A share is of the sum of all the norms. The last column is the cosine to the sum of the " +
    "other parts: at 1 they agree, and below 0 this part pulls against them.";
  return [
    html("p", html("b", title)),
    html("table", html("tr", ...head), ...rows),
    html("small.gl-quiet", key),
  ];
}

function row({ name, norm, share, cosine }: GradientPart, largest: number): HTMLElement {
  const bar = html("td.gl-share", share === null ? "" : `${(100 * share).toFixed(1)}%`);
  bar.style.setProperty("--gl-share", `${largest && (100 * (share ?? 0)) / largest}%`);
  const direction = cosine === null ? "" : cosine.toFixed(2).replace("-", "−");
  return html("tr", html("th", name), html("td", norm), bar, html("td", direction));
}
