// One edge: grey while it only carries a value, orange once a gradient has gone back along it.

import { setClasses, setText, svg } from "../common/dom";
import { counted, type Ruler } from "../common/text";
import type { State } from "../source/data";
import { type Box, countsRows, type Point } from "./dot";
import type { Paint } from "./graph-view";
import type { Link, Scene } from "./scene";

/** A wider one would cover the nodes. The strip has the amount too. */
const WIDEST_TAG = 62;
/** An edge longer than this passes other nodes, and shares its first stretch with others. */
const LONG = 140;
const [RIGHT, DOWN, LEFT, UP] = [0, 90, 180, 270];

function arrowhead([x, y]: Point, degrees: number, className: string) {
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return svg("polygon", { class: className, points: "0,0 -8,-4 -8,4", transform });
}

/** Points along a chain of Bézier curves. */
function along(points: Point[]): Point[] {
  const found: Point[] = [];
  for (let first = 0; first + 3 < points.length; first += 3) {
    for (let t = 0; t < 1; t += 1 / 32) {
      const weights = [(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t ** 2, t ** 3];
      const mixed = (axis: 0 | 1) =>
        weights.reduce((sum, weight, i) => sum + weight * (points[first + i]?.[axis] ?? 0), 0);
      found.push([mixed(0), mixed(1)]);
    }
  }
  return found;
}

const tagWidth = (text: string, measure: Ruler) => measure(text, "small") + 12;

export function drawTag(text: string, [x, y]: Point, bad: boolean, measure: Ruler): SVGGElement {
  const width = tagWidth(text, measure);
  const transform = `translate(${x - width / 2} ${y - 9.5})`;
  return svg(
    "g",
    { class: bad ? "gl-tag gl-non-finite" : "gl-tag", transform },
    svg("rect", { width, height: 19, rx: 9.5 }),
    svg("text", { x: width / 2, y: 13.5 }, text),
  );
}

export class EdgeView {
  readonly element: SVGGElement;
  readonly box: Box;
  /** It is drawn over all the edges. */
  readonly label: SVGTextElement | null = null;
  private readonly port: string = "";
  private readonly down: boolean;
  private readonly fromNode: boolean;
  private readonly toNode: boolean;

  constructor(
    { structure, direction }: State,
    { items }: Scene,
    private readonly link: Link,
    private readonly points: Point[],
  ) {
    const [start = [0, 0], ...rest] = points;
    const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
    const [x, y] = [Math.min(...xs), Math.min(...ys)];
    this.box = { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
    this.down = direction === "down";
    this.fromNode = items[link.from]?.kind === "node";
    this.toNode = items[link.to]?.kind === "node";
    const [onward, backward, sideways] = this.down ? [DOWN, UP, LEFT] : [RIGHT, LEFT, DOWN];
    this.element = svg(
      "g",
      svg("path", { d: `M${start} C${rest.join(" ")}` }),
      arrowhead(points.at(-1) ?? start, link.back ? sideways : onward, "gl-head"),
      arrowhead(start, link.back ? sideways : backward, "gl-tail"),
    );
    const source = structure.nodes[link.source];
    const isSwitch = source?.routes && source.type === "Switch";
    if (this.fromNode && !link.control && (isSwitch || (source && countsRows(source)))) {
      this.port = isSwitch ? String(link.output === 1) : "";
      const [dx, dy] = this.down ? [4, 20] : [9, isSwitch && link.output ? 13 : -5];
      this.label = svg("text.gl-port", { x: start[0] + dx, y: start[1] + dy });
    }
  }

  /** Returns a tag with the amount, if a gradient is moving along this edge now. */
  paint({ moment, view }: Paint, measure: Ruler): SVGGElement | null {
    const { edges, source, output, control, back } = this.link;
    const all = edges.map(([node, slot]) => moment.sent(node, slot));
    const now = edges.findIndex(([node]) => node === moment.current);
    const [sent, slot] = [all[now], edges[now]?.[1] ?? -1];
    const deadSource = this.fromNode && moment.isDead(source, control ? undefined : output);
    // A back edge carries the value of the iteration before, whatever its source does in this one.
    const dead = (this.toNode && moment.isDead(edges[0]?.[0] ?? 0)) || (deadSource && !back);
    const carrying = now >= 0 && moment.phase === "forward" && !moment.step?.skipped.includes(slot);
    const lit = view.highlight?.nodes;
    if (this.label) {
      const rows = moment.computed(source, output)?.rows;
      const text = typeof rows === "number" ? counted(rows, "row") : this.port;
      setText(this.label, sent ? "" : text); // the tag takes its place
    }
    setClasses(
      this.element,
      "gl-edge",
      control && "gl-control",
      back && "gl-back",
      dead && "gl-dead",
      lit && !(lit.has(source) && edges.some(([node]) => lit.has(node))) && "gl-dimmed",
      all.some(Boolean) && "gl-sent",
      all.some((one) => one?.size === null) && "gl-non-finite",
      carrying && "gl-moving gl-forward",
      sent && "gl-moving",
    );
    const width = sent ? tagWidth(sent.text, measure) : Infinity;
    if (!sent || width > WIDEST_TAG) return null;
    return drawTag(sent.text, this.tagPlace(width), sent.size === null, measure);
  }

  /** On the curve near the receiving node, where no other node is. A short level edge has it above. */
  private tagPlace(width: number): Point {
    const [[x0, y0] = [0, 0], , , [x1, y1] = [x0, y0]] = this.points;
    const [endX = 0, endY = 0] = this.points.at(-1) ?? [];
    if (this.link.back) return [endX + width / 2 + 8, endY - 16];
    const axis = this.down ? 1 : 0;
    const [from, to] = this.down ? [y0, endY] : [x0, endX];
    const clear = from + Math.min((to - from) / 2, LONG);
    const onCurve = to - from > LONG && along(this.points).find((at) => at[axis] >= clear);
    if (onCurve) return onCurve;
    if (this.down) return [x0 + width / 2 + 8, y0 + 18];
    const level = x1 - x0 > width + 24 || Math.abs(y1 - y0) < 16;
    return [x0 + Math.min(x1 - x0, width + 24) / 2, level ? y0 - 15 : (y0 + y1) / 2];
  }
}
