// Scopes: a closed one as a block with its gradients' health, an open one as a frame. And stubs.

import { setAttributes, setClasses, setText, svg } from "../common/dom";
import { counted, type Ruler, shortened } from "../common/text";
import type { Numbers, State } from "../source/data";
import { type Amount, measureOf, shade, sizeText, together } from "../source/measures";
import { iterationText } from "../source/timeline";
import type { Box, Size } from "./dot";
import type { Paint, Part } from "./graph-view";
import { isScope, type Scope } from "./scopes";

const PADDING = 9;
const MOST_BARS = 16;
const LONGEST_TITLE = 29;

const at = ({ x, y }: Box) => `translate(${x} ${y})`;

/** Names a node's or a scope's box and puts it in its place, with its badge under it. */
export function placeBox(element: Element, badge: Element, name: string, box: Box): void {
  setAttributes(element, { "data-node": name, "aria-label": name, transform: at(box) });
  setAttributes(badge, { x: box.width / 2, y: box.height + 13 });
}

export class ScopeView implements Part {
  readonly element = svg("g", { role: "button", "aria-expanded": "false" });
  readonly size: Size;
  private readonly title: string;
  private readonly count: string;
  private readonly gradient = svg("text", { x: PADDING, y: 53 });
  private readonly badge = svg("text");
  private readonly bars: { nodes: number[]; element: SVGRectElement }[];
  private measured:
    | { numbers: Numbers; bars: [Amount, Amount][]; all: Amount; rules: string }
    | undefined;

  constructor(
    private readonly scope: Scope,
    measure: Ruler,
  ) {
    this.title = `▸ ${shortened(scope.title, LONGEST_TITLE)}`;
    this.count = scope.ops ? counted(scope.ops, "op") : counted(scope.nodes.length, "tensor");
    const width = Math.max(measure(this.title, "bold"), measure("max ‖∇‖ 8.8e−8", "small"));
    this.size = { width: Math.ceil(width) + 2 * PADDING, height: 76 };
    const parts = scope.children.map((child) => (isScope(child) ? child.nodes : [child]));
    const each = Math.ceil(parts.length / MOST_BARS);
    this.bars = Array.from({ length: Math.ceil(parts.length / each) }, (_, i) => ({
      nodes: parts.slice(i * each, (i + 1) * each).flat(),
      element: svg("rect", { y: 60, height: 8 }),
    }));
  }

  place(box: Box): void {
    const { element, scope } = this;
    const step = (box.width - 2 * PADDING + 1) / this.bars.length;
    placeBox(element, this.badge, scope.name, box);
    for (const [i, bar] of this.bars.entries())
      setAttributes(bar.element, { x: PADDING + i * step, width: step - 1 });
    element.append(
      svg("rect", { width: box.width, height: box.height, rx: 6 }),
      svg("text.gl-title", { x: PADDING, y: 19 }, this.title),
      " ",
      svg("text.gl-shape", { x: PADDING, y: 36 }, this.count),
      " ",
      this.gradient,
      " ",
      this.badge,
      svg("g.gl-bars", ...this.bars.map((bar) => bar.element)),
    );
  }

  paint(paint: Paint): void {
    const { numbers } = paint.state;
    const { reached } = paint.moment;
    const [gradients, bad] = [measureOf(numbers, "gradient"), measureOf(numbers, "bad")];
    if (this.measured?.numbers !== numbers) {
      const bars = this.bars.map(({ nodes }): [Amount, Amount] => [
        together(gradients, nodes),
        together(bad, nodes),
      ]);
      this.measured = {
        numbers,
        bars,
        all: together(gradients, this.scope.nodes),
        rules: rulesIn(numbers, this.scope.nodes),
      };
    }
    this.measured.bars.forEach(([gradient, trouble], i) => {
      const heat = shade(gradients, gradient, reached);
      const isBad = shade(bad, trouble, reached) !== null;
      const { element } = this.bars[i] ?? {};
      if (!element) return;
      setClasses(element, heat !== null && "gl-tinted", isBad && "gl-non-finite");
      setHeat(element, heat);
    });
    const isBad = paint.isBad(this, this.scope.nodes);
    const { all } = this.measured;
    const arrived = shade(gradients, all, reached) !== null;
    const size = arrived ? `max ‖∇‖ ${sizeText(all.size)}` : Number.isNaN(all.size) ? "" : "∇ …";
    setText(this.gradient, isBad ? "NaN or inf" : size);
    setClasses(
      this.gradient,
      "gl-small",
      isBad ? "gl-bad" : arrived ? "gl-gradient" : "gl-pending",
    );
    const hits = paint.hitsIn(this);
    setText(this.badge, [hits && `${hits} found`, this.measured.rules].filter(Boolean).join(" · "));
    setClasses(this.badge, "gl-badge", hits > 0 && "gl-found");
    const marks = paint.marks(this, this.scope.nodes);
    setClasses(this.element, "gl-node", "gl-scope", ...marks, isBad && "gl-non-finite");
  }
}

/** The rules among these nodes that are not the default. */
function rulesIn({ rules, ruleOf }: Numbers, nodes: number[]): string {
  const names = new Set(nodes.map((node) => rules[ruleOf[node] ?? -1]?.name));
  const [first, ...others] = [...names].filter((name) => name && name !== "default");
  if (!first) return "";
  return others.length ? `${others.length + 1} swapped rules` : `rule: ${shortened(first)}`;
}

export function setHeat(element: SVGElement, heat: number | null): void {
  const text = heat?.toFixed(2) ?? "";
  if (element.style.getPropertyValue("--heat") !== text) element.style.setProperty("--heat", text);
}

export class FrameView {
  /** It goes under the edges, and the heading over them. */
  readonly backdrop = svg("rect", { rx: 10 });
  readonly element = svg("g.gl-heading");
  readonly size: Size;
  private readonly title: string;
  private readonly iteration = svg("tspan.gl-label");

  constructor(
    private readonly scope: Scope,
    measure: Ruler,
  ) {
    const loop = scope.loop !== null;
    this.title = `▾ ${loop ? "↻ " : ""}${shortened(scope.title, LONGEST_TITLE)}`;
    const width = measure(this.title, "bold") + (loop ? measure(" iteration 88, 88", "small") : 0);
    this.size = { width: Math.ceil(width), height: 14 };
  }

  place(box: Box): void {
    const { element, scope } = this;
    setClasses(this.backdrop, "gl-frame", scope.loop !== null && "gl-loop");
    setAttributes(this.backdrop, { ...box });
    element.setAttribute("transform", at(box));
    if (scope.loop !== null) element.setAttribute("data-loop", scope.title);
    const label = svg("tspan.gl-title", this.title);
    const button = { role: "button", "aria-expanded": "true", "aria-label": scope.name };
    element.append(
      svg("text", { x: 12, y: 19, "data-node": scope.name, ...button }, label, " ", this.iteration),
    );
  }

  paint({ moment }: Paint): void {
    setText(this.iteration, iterationText(moment.iterations[this.scope.loop ?? -1]));
  }
}

export class StubView implements Part {
  readonly element = svg("g");
  readonly size: Size;
  private readonly name: string;

  constructor(
    { structure }: State,
    private readonly node: number,
    measure: Ruler,
  ) {
    const name = structure.nodes[node]?.name ?? "";
    this.name = shortened(name.slice(name.lastIndexOf("/") + 1), 16);
    this.size = { width: Math.ceil(measure(this.name, "small")) + 14, height: 20 };
    this.element.setAttribute("data-stub", name);
  }

  place(box: Box): void {
    this.element.setAttribute("transform", at(box));
    this.element.append(
      svg("rect", { width: box.width, height: box.height, rx: 10 }),
      svg("text.gl-shape", { x: box.width / 2, y: 14 }, this.name),
    );
  }

  paint({ view }: Paint): void {
    const dimmed = view.highlight?.nodes.has(this.node) === false;
    setClasses(this.element, "gl-node", "gl-stub", dimmed && "gl-dimmed");
  }
}
