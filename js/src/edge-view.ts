// One edge: grey while it only carries a value, orange once a gradient has gone back along it.
import { setClasses, svg } from "./dom";
import type { Point } from "./dot";
import type { Measure } from "./node-view";
import { key, type Moment } from "./timeline";

/** A wider one would cover the nodes. The strip has the amount too. */
const WIDEST_TAG = 72;

function arrowhead([x, y]: Point, direction: 1 | -1, className: string) {
  const back = x - 8 * direction;
  return svg("polygon", {
    class: className,
    points: `${x},${y} ${back},${y - 4} ${back},${y + 4}`,
  });
}

export class EdgeView {
  readonly element: SVGGElement;

  constructor(
    private readonly node: number,
    private readonly slot: number,
    private readonly points: Point[],
    private readonly control: boolean,
  ) {
    const [start = [0, 0], ...rest] = points;
    this.element = svg(
      "g",
      {},
      svg("path", { d: `M${start} C${rest.join(" ")}` }),
      arrowhead(points.at(-1) ?? start, 1, "gl-head"),
      arrowhead(start, -1, "gl-tail"),
    );
  }

  /** Returns a tag with the amount, if a gradient is moving along this edge now. */
  paint(moment: Moment, measure: Measure): SVGGElement | null {
    const sent = moment.sent.get(key(this.node, this.slot));
    const entering = moment.current === this.node;
    setClasses(
      this.element,
      "gl-edge",
      this.control && "gl-control",
      sent && (sent.finite ? "gl-sent" : "gl-sent gl-non-finite"),
      entering && moment.phase === "forward" && "gl-moving gl-forward",
      entering && sent && "gl-moving",
    );
    if (!entering || !sent) return null;
    // On the curve next to the receiving node, where no other node is. A level edge has it above.
    const [[x0, y0] = [0, 0], , , [x1, y1] = [x0, y0]] = this.points;
    const width = measure(sent.text, "small") + 12;
    if (width > WIDEST_TAG) return null;
    const x = x0 + Math.min(x1 - x0, width + 24) / 2;
    const y = x1 - x0 > width + 24 || Math.abs(y1 - y0) < 16 ? y0 - 15 : (y0 + y1) / 2;
    return svg(
      "g",
      {
        class: sent.finite ? "gl-tag" : "gl-tag gl-non-finite",
        transform: `translate(${x - width / 2} ${y - 9.5})`,
      },
      svg("rect", { width, height: 19, rx: 9.5 }),
      svg("text", { x: width / 2, y: 13.5 }, sent.text),
    );
  }
}
