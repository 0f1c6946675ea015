// Making the inspected tensor, or one class of it, the loss.

import { button, html } from "../common/dom";
import type { Attempt, GraphNode, Source, State } from "../source/data";

export class LossChoice {
  private readonly index = html("input", {
    type: "text",
    placeholder: "all",
    "aria-label": "Class",
    title: "A class along the last axis, or an index such as 0, 3. With none, the whole sum",
  });
  private readonly label = html("label.gl-quiet", "class ", this.index);
  readonly element: HTMLElement;
  private tensor = { node: "", output: 0 };

  constructor(source: Source, attempt: Attempt) {
    const choose = () => {
      const index = this.label.hidden ? "" : this.index.value;
      attempt(() => source.ask("set_loss", { ...this.tensor, index }));
      source.select(this.tensor.node);
    };
    this.index.addEventListener("keydown", ({ key }) => key === "Enter" && choose());
    const use = button("Use as the loss", choose, { title: "Differentiate this tensor" });
    this.element = html("span.gl-buttons.gl-live", { "data-control": "try" }, use, this.label);
  }

  paint({ predict }: State, node: GraphNode, output: number, scalar: boolean): void {
    const { isFloat = false, isLoss } = node.outputs[output] ?? {};
    this.tensor = { node: node.name, output };
    this.label.hidden = scalar;
    const fits = isFloat && !node.depth && !(isLoss && scalar);
    this.element.hidden = predict || !fits;
  }
}
