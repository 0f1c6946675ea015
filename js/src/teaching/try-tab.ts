// Things to try: a leaf's value, a nudge, its paths to the loss, a node's slope, and descent.

import { button, html, setText } from "../common/dom";
import { counted } from "../common/text";
import type { Attempt, Experiments, PathSum, Source, State } from "../source/data";
import type { Moment } from "../source/timeline";
import { readNumber } from "./grading";
import { drawCurve, drawLosses } from "./plots";

const box = (name: string, value: string) =>
  html("input", { type: "text", inputmode: "decimal", "aria-label": name, value });

function numberIn({ value }: HTMLInputElement): number {
  const read = readNumber(value);
  if (typeof read === "string") throw new Error(read);
  return read;
}

export class TryTab {
  private readonly name = html("b");
  private readonly values = html("div.gl-buttons");
  private readonly nudged = html("p", { role: "status", "aria-label": "Nudge result" });
  private readonly nudging: HTMLElement;
  private readonly picture = html("div.gl-details");
  private readonly leaves = html("p");
  private readonly losses = html("div");
  private readonly reset: HTMLButtonElement;
  readonly element: HTMLElement;
  private wanted = { node: "", position: 0, id: "" };
  private shown = { node: "", id: "" };
  private busy = false;
  private plotted = 0;
  private nudgedAt = -1;
  /** Whether the value's box takes the focus when it comes. */
  typing = false;

  constructor(
    private readonly source: Source,
    private readonly attempt: Attempt,
  ) {
    const [step, rate] = [box("Step", "0.01"), box("Learning rate", "0.1")];
    const nudge = () => this.nudge(numberIn(step));
    this.nudging = html(
      "p",
      button("Nudge", () => attempt(nudge)),
      " by ",
      step,
    );
    const descend = (text: string, steps: number) =>
      button(text, () =>
        attempt(() =>
          source.ask("descend", { rate: numberIn(rate), steps, leaves: this.trained() }),
        ),
      );
    this.reset = button("Reset the values", () => attempt(() => source.ask("reset_values", {})));
    this.element = html(
      "div.gl-try",
      html("section", this.name, this.values, this.nudging, this.nudged, this.picture),
      html(
        "section",
        html("p", descend("Descend", 1), descend("20 steps", 20), " at rate ", rate),
        this.leaves,
        this.losses,
        html("p", this.reset),
      ),
    );
  }

  paint({ structure, numbers }: State, { position, iterations }: Moment, index: number): void {
    const node = structure.nodes[index]?.name ?? "";
    this.wanted = { node, position, id: [numbers.revision, node, ...iterations].join() };
    if (numbers.revision !== this.nudgedAt || node !== this.shown.node) setText(this.nudged, "");
    void this.catchUp();
  }

  /** One request at a time, since a drag changes the numbers faster than they come. */
  private async catchUp(): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    while (this.wanted.id !== this.shown.id) {
      const { node, position, id } = this.wanted;
      await this.attempt(async () =>
        this.draw(node, (await this.source.ask("experiments", { node, position })).result),
      );
      this.shown = { node, id };
    }
    this.busy = false;
    if (this.typing) this.values.querySelector("input")?.select();
    this.typing = false;
  }

  private draw(node: string, found: Experiments): void {
    const { paths, curve, values, losses } = found;
    setText(this.name, node);
    this.drawValues(node, values ?? []);
    this.nudging.hidden = !found.canNudge;
    const hint =
      "Select an input or a parameter to change it, or an elementwise node to see its slope.";
    this.picture.replaceChildren(
      ...(paths ? drawPaths(paths) : []),
      ...(curve ? drawCurve(curve) : []),
      values || curve ? "" : html("p.gl-quiet", hint),
    );
    const boxes = [...this.leaves.querySelectorAll("input")];
    if (boxes.map(({ value }) => value).join() !== found.leaves.map(({ name }) => name).join()) {
      const choices = found.leaves.map(({ name, trained }) => {
        const choice = html("input", { type: "checkbox", value: name });
        choice.checked = trained;
        return html("label", choice, `${name} `);
      });
      this.leaves.replaceChildren(choices.length ? "Train " : "", ...choices);
    }
    const steps = counted(losses.length - 1, "step");
    const last = html("small", `After ${steps} the loss is ${found.lossText}.`);
    const grew = losses.length > this.plotted;
    this.plotted = losses.length;
    this.losses.replaceChildren(...(losses.length > 1 ? [drawLosses(losses), last] : []));
    this.reset.hidden = !found.canReset;
    const panel = this.element.parentElement;
    if (panel && node !== this.shown.node) panel.scrollTop = 0;
    else if (panel && grew) panel.scrollTop = panel.scrollHeight;
  }

  /** The boxes stay while their leaf does, and so does the focus. */
  private drawValues(node: string, values: string[]): void {
    if (node !== this.shown.node || values.length !== this.values.children.length) {
      const boxes = values.map((_, i) => {
        const input = box(values.length > 1 ? `Element ${i}` : "Value", "");
        const set = () =>
          this.attempt(() =>
            this.source.ask("set_value", { node, element: i, value: numberIn(input) }),
          );
        input.addEventListener("keydown", ({ key }) => key === "Enter" && set());
        input.addEventListener("change", set);
        return input;
      });
      this.values.replaceChildren(...boxes);
    }
    this.values.querySelectorAll("input").forEach((input, i) => {
      input.value = values[i] ?? "";
    });
  }

  private trained(): string[] | null {
    const boxes = [...this.leaves.querySelectorAll("input")];
    return boxes.length ? boxes.filter(({ checked }) => checked).map(({ value }) => value) : null;
  }

  private async nudge(by: number): Promise<void> {
    const { result, revision } = await this.source.ask("nudge", {
      node: this.shown.node,
      step: by,
    });
    const { leaf, step, gradient, predicted, change } = result;
    this.nudgedAt = revision;
    this.nudged.replaceChildren(
      `${leaf} moved by ${step}, and the loss by `,
      html("b.gl-value", change),
      `. Gradient × step = ${gradient} × ${step} = `,
      html("b.gl-gradient", predicted),
      ".",
    );
  }
}

function drawPaths(paths: PathSum | string): HTMLElement[] {
  if (typeof paths === "string") return [html("small.gl-quiet", paths)];
  const result = (text: string) => html("b.gl-gradient", text);
  const rows = paths.rows.map(({ nodes, factors, product }) =>
    html(
      "p",
      html("span.gl-quiet", nodes.join(" → "), " "),
      html("br"),
      `${factors.join(" × ") || 1} = `,
      result(product),
    ),
  );
  const same = paths.sum === paths.gradient;
  const lead = rows.length > 1 ? `The ${rows.length} paths add up to ` : "The one path gives ";
  const gradient = same ? ", the gradient." : `; the gradient is ${paths.gradient}.`;
  return [...rows, html("p", lead, result(paths.sum), gradient)];
}
