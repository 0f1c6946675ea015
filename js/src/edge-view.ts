// One edge: grey while it only carries a value, orange once a gradient has gone back along it.
import type { State, Tensor } from "./data";
import { setClasses, setText, svg } from "./dom";
import type { Point } from "./dot";
import type { Measure } from "./node-view";
import { computed, isDead, key, type Moment } from "./timeline";

/** A wider one would cover the nodes. The strip has the amount too. */
const WIDEST_TAG = 62;

const [RIGHT, DOWN, LEFT] = [0, 90, 180];

function arrowhead([x, y]: Point, degrees: number, className: string) {
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return svg("polygon", { class: className, points: "0,0 -8,-4 -8,4", transform });
}

export class EdgeView {
  readonly element: SVGGElement;
  /** Where it comes from; a control edge carries none of that node's outputs. */
  private readonly from: Tensor;
  private readonly control: boolean;
  private readonly back: boolean;
  private readonly label: SVGTextElement | null = null;
  private readonly port: string = "";

  constructor(
    { structure: { nodes } }: State,
    private readonly node: number,
    private readonly slot: number,
    private readonly points: Point[],
  ) {
    const { inputs = [], controls = [] } = nodes[node] ?? {};
    this.control = slot >= inputs.length;
    this.from = inputs[slot] ?? { node: controls[slot - inputs.length] ?? 0, output: 0 };
    this.back = this.from.node >= node;
    const [start = [0, 0], ...rest] = points;
    this.element = svg(
      "g",
      {},
      svg("path", { d: `M${start} C${rest.join(" ")}` }),
      arrowhead(points.at(-1) ?? start, this.back ? DOWN : RIGHT, "gl-head"),
      arrowhead(start, this.back ? DOWN : LEFT, "gl-tail"),
    );
    const source = nodes[this.from.node];
    const isSwitch = source?.routes && source.type === "Switch";
    if (!this.control && (isSwitch || source?.type === "DynamicPartition")) {
      this.port = isSwitch ? String(this.from.output === 1) : "";
      const y = start[1] + (isSwitch && this.from.output ? 13 : -5);
      this.label = svg("text", { class: "gl-port", x: start[0] + 9, y });
      this.element.append(this.label);
    }
  }

  /** Returns a tag with the amount, if a gradient is moving along this edge now. */
  paint({ numbers }: State, moment: Moment, measure: Measure): SVGGElement | null {
    const sent = moment.sent.get(key(this.node, this.slot));
    const { node: source, output } = this.from;
    const deadSource = this.control ? moment.dead[source] : isDead(numbers, moment, source, output);
    // A back edge carries the value of the iteration before, whatever its source does in this one.
    const dead = moment.dead[this.node] || (deadSource && !this.back);
    const entering = moment.current === this.node;
    const taken = numbers.steps[moment.position - 1]?.skipped?.includes(this.slot) !== true;
    if (this.label) {
      const rows = computed(numbers, moment, source, output)?.rows ?? null;
      const text = rows === null ? this.port : `${rows} row${rows === 1 ? "" : "s"}`;
      setText(this.label, entering && sent ? "" : text); // the tag takes its place
    }
    setClasses(
      this.element,
      "gl-edge",
      this.control && "gl-control",
      this.back && "gl-back",
      dead === true && "gl-dead",
      sent && (sent.finite ? "gl-sent" : "gl-sent gl-non-finite"),
      entering && taken && moment.phase === "forward" && "gl-moving gl-forward",
      entering && sent && "gl-moving",
    );
    if (!entering || !sent) return null;
    // On the curve next to the receiving node, where no other node is. A level edge has it above.
    const [[x0, y0] = [0, 0], , , [x1, y1] = [x0, y0]] = this.points;
    const width = measure(sent.text, "small") + 12;
    if (width > WIDEST_TAG) return null;
    let x = x0 + Math.min(x1 - x0, width + 24) / 2;
    let y = x1 - x0 > width + 24 || Math.abs(y1 - y0) < 16 ? y0 - 15 : (y0 + y1) / 2;
    if (this.back) {
      const [endX = 0, endY = 0] = this.points.at(-1) ?? [];
      [x, y] = [endX + width / 2 + 8, endY - 16];
    }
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
