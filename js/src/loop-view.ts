// The frame around a loop's nodes, with the iteration that they show.
import { setText, svg } from "./dom";
import type { Box } from "./dot";
import { shortened } from "./node-view";
import { iterationText, type Moment } from "./timeline";

export class LoopView {
  readonly element: SVGGElement;
  private readonly iteration = svg("tspan", { class: "gl-title" });

  constructor(
    private readonly index: number,
    name: string,
    { x, y, width, height }: Box,
  ) {
    this.element = svg(
      "g",
      { class: "gl-loop", "data-loop": name, transform: `translate(${x} ${y})` },
      svg("rect", { width, height, rx: 10 }),
      svg("text", { x: 12, y: 18 }, `↻ ${shortened(name)} · `, this.iteration),
    );
  }

  paint(moment: Moment): void {
    setText(this.iteration, iterationText(moment.iterations[this.index]));
  }
}
