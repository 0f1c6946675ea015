// The picture. It is laid out once per scene; a step only repaints it.

import { html, setText, svg } from "../common/dom";
import { type Ruler, ruler } from "../common/text";
import type { Numbers, State } from "../source/data";
import { type Amount, measureOf, shade, together } from "../source/measures";
import { problemOf } from "../source/problem";
import type { Moment } from "../source/timeline";
import { type Box, fromGraphviz, type Layout, type Point, type Size, toDot } from "./dot";
import { drawTag, EdgeView } from "./edge-view";
import { layOut } from "./layout";
import { Legend } from "./legend";
import { Minimap } from "./minimap";
import { NodeView } from "./node-view";
import { Painter } from "./painter";
import { plainLayout } from "./plain-layout";
import type { Item, Scene } from "./scene";
import { FrameView, ScopeView, StubView, setHeat } from "./scope-view";
import type { Scope } from "./scopes";
import { sheets, wholeSheet } from "./svg-layers";
import type { ViewState } from "./view-state";
import { Viewport } from "./viewport";

/** Something with a box in the picture. */
export interface Part {
  element: SVGGElement;
  size: Size;
  place(box: Box, state: State): void;
  paint(paint: Paint): void;
}

/** What the parts are painted from. `nodes` are those that a part shows or hides. */
export interface Paint {
  state: State;
  moment: Moment;
  view: ViewState;
  /** The node that the inspector shows. */
  inspected: number;
  /** Tints a part, and gives the classes that any part can have. */
  marks(part: Part, nodes: number[]): (string | false)[];
  isBad(part: Part, nodes: number[]): boolean;
  hitsIn(part: Part): number;
}

interface Picture {
  scene: Scene;
  layout: Layout;
  parts: Part[];
  frames: FrameView[];
  edges: EdgeView[];
}

/** Milliseconds, after which Graphviz gives way to the plain layout. */
const PATIENCE = 5000;
const PLAIN =
  "Graphviz gave up, so this is a simple layout: edges may cross nodes, and scopes have no frames.";

/** In predict mode, the node whose backward step is next. */
function askedAbout({ predict, numbers }: State, { position }: Moment): number | undefined {
  return predict && position >= numbers.forwardSteps ? numbers.steps[position]?.node : undefined;
}

export class GraphView {
  readonly element: HTMLElement;
  readonly viewport: Viewport;
  private readonly notice = html("p.gl-notice.gl-quiet", { role: "status" });
  private readonly legend = new Legend();
  private readonly minimap: Minimap;
  private readonly painter: Painter;
  private readonly tags = svg("g");
  private wanted: [Scene, State["direction"]] | null = null;
  private layingOut = new AbortController();
  private picture: Picture | null = null;
  private measure: Ruler | null = null;
  private latest: [State, Moment, number] | null = null;
  private followed: [position: number, selection: string | null] = [-1, null];
  private amounts = new WeakMap<Numbers, Map<Part, Record<string, Amount>>>();

  constructor(
    private readonly view: ViewState,
    onSelect: (node: string | null, event: PointerEvent) => void,
    private readonly signal: AbortSignal,
  ) {
    const onClick = (target: Element, event: PointerEvent) => {
      const hit = target.closest("[data-node], [data-stub]");
      const name = hit?.getAttribute("data-node") ?? hit?.getAttribute("data-stub") ?? null;
      const scope =
        hit?.hasAttribute("aria-expanded") && view.tree.scopes.find((s) => s.name === name);
      if (scope) view.toggle(scope);
      else onSelect(name, event);
    };
    const onMove = () => {
      this.minimap.paint();
      this.painter.paintInView();
    };
    this.viewport = new Viewport(onClick, onMove, signal);
    this.painter = new Painter(() => this.viewport.inView(), signal);
    this.minimap = new Minimap(this.viewport);
    const foot = html("div.gl-foot", this.legend.element, this.minimap.element);
    this.element = html("div.gl-graph", this.viewport.element, this.notice, foot);
  }

  paint(state: State, moment: Moment, inspected: number): void {
    const { view } = this;
    this.latest = [state, moment, inspected];
    if (this.wanted?.[0] !== view.scene || this.wanted[1] !== state.direction)
      void this.rebuild(state);
    this.legend.paint(state, view);
    this.viewport.setTypeSize(state.lecture ? 1.5 : 1);
    // While a scope opens, the old picture stays. But never with another graph's numbers.
    if (this.picture?.scene.itemOf.length !== state.structure.nodes.length) return;
    const { picture } = this;
    const paint = this.brush(picture, state, moment, inspected);
    this.tags.replaceChildren(
      ...this.boxesOf([this.origin() ?? -1]).map(({ x, y, width, height }) =>
        drawTag("it starts here", [x + width / 2, y + height + 13], true, this.ruler()),
      ),
    );
    const paintEdge = (edge: EdgeView) => {
      const tag = edge.paint(paint, this.ruler());
      if (tag) this.tags.prepend(tag);
    };
    for (const frame of picture.frames) frame.paint(paint);
    this.painter.paint([
      ...picture.parts.map((part, i) => ({
        box: picture.layout.boxes[i] as Box,
        paint: () => part.paint(paint),
      })),
      ...picture.edges.map((edge) => ({ box: edge.box, paint: () => paintEdge(edge) })),
    ]);
    if (picture.scene !== view.scene) return;
    const selected = view.numberOf(state.selection);
    if (moment.position !== this.followed[0]) this.viewport.follow(this.focus(state, moment));
    else if (state.selection !== this.followed[1] && selected !== undefined) {
      this.viewport.follow(this.boxesOf([selected]));
    }
    this.followed = [moment.position, state.selection];
  }

  /** The node of the finding on show. */
  private origin(): number | undefined {
    return this.view.numberOf(this.view.highlight?.finding?.operation ?? null);
  }

  private brush({ scene, parts }: Picture, state: State, moment: Moment, inspected: number): Paint {
    const { view } = this;
    const { numbers, colour } = state;
    const partOf = (node?: number | null) => parts[scene.itemOf[node ?? -1] ?? -1];
    const [current, asked, origin, selected, failed] = [
      moment.current,
      askedAbout(state, moment),
      this.origin(),
      view.numberOf(state.selection),
      view.numberOf(problemOf(state)?.node ?? null),
    ].map(partOf);
    const hits = new Map<Part | undefined, number>();
    for (const part of view.hits.map(partOf)) hits.set(part, (hits.get(part) ?? 0) + 1);
    const lit = view.highlight && new Set([...view.highlight.nodes].map(partOf));
    const known = this.amounts.get(numbers) ?? new Map<Part, Record<string, Amount>>();
    this.amounts.set(numbers, known);
    const shadeOf = (kind: Parameters<typeof measureOf>[1], part: Part, nodes: number[]) => {
      const [measure, amounts] = [measureOf(numbers, kind), known.get(part) ?? {}];
      known.set(part, amounts);
      amounts[kind] ??= together(measure, nodes);
      return shade(measure, amounts[kind], moment.reached);
    };
    const marks = (part: Part, nodes: number[]) => {
      const heat = colour && shadeOf(colour, part, nodes);
      setHeat(part.element, heat);
      return [
        heat !== null && "gl-tinted",
        part === current && `gl-current gl-${moment.phase}`,
        part === origin ? "gl-origin" : part === selected && "gl-selected",
        part === asked && "gl-related",
        part === failed && "gl-failed",
        hits.has(part) && "gl-hit",
        lit?.has(part) === false && "gl-dimmed",
      ];
    };
    const isBad = (part: Part, nodes: number[]) => shadeOf("bad", part, nodes) !== null;
    return { state, moment, view, inspected, marks, isBad, hitsIn: (part) => hits.get(part) ?? 0 };
  }

  /** The current node, with the nodes that it exchanges numbers with. */
  private focus(state: State, moment: Moment): Box[] {
    const { structure, numbers } = state;
    const current = askedAbout(state, moment) ?? moment.current ?? numbers.steps[0]?.node ?? 0;
    const inputs = structure.nodes[current]?.inputs.slice(0, 4).map(({ node }) => node) ?? [];
    // The far end of a back edge would pull the view to and fro.
    return this.boxesOf([...inputs.filter((node) => node < current), current]);
  }

  private boxesOf(nodes: number[]): Box[] {
    const { scene, layout } = this.picture ?? {};
    return nodes.flatMap((node) => layout?.boxes[scene?.itemOf[node] ?? -1] ?? []);
  }

  private boxOf(scope: Scope | null): Box | undefined {
    if (!this.picture || !scope) return undefined;
    const { scene, layout } = this.picture;
    const frame = layout.frames[scene.frames.indexOf(scope)];
    return frame ?? this.boxesOf(scope.nodes.slice(-1))[0];
  }

  private ruler(): Ruler {
    // The view may not be on the page yet, so the font is read from the page's own setting.
    const family = () => getComputedStyle(document.body).getPropertyValue("--jp-ui-font-family");
    this.measure ??= ruler(family() || "system-ui, sans-serif");
    return this.measure;
  }

  private partFor(item: Item, state: State): Part {
    const measure = this.ruler();
    if (item.kind === "scope") return new ScopeView(item.scope, measure);
    if (item.kind === "stub") return new StubView(state, item.node, measure);
    return new NodeView(state, item.node, item.folded, this.view.tree.around(item.node), measure);
  }

  private async rebuild(state: State): Promise<void> {
    const { scene, anchor } = this.view;
    const { direction } = state;
    const sameGraph = this.wanted?.[0].itemOf.length === scene.itemOf.length && anchor !== null;
    if (!sameGraph) this.picture = null;
    this.wanted = [scene, direction];
    this.layingOut.abort();
    this.layingOut = new AbortController();
    const signal = AbortSignal.any([this.signal, this.layingOut.signal]);
    const slow = setTimeout(() => signal.aborted || setText(this.notice, "Laying out…"), 200);
    const parts = scene.items.map((item) => this.partFor(item, state));
    const frames = scene.frames.map((scope) => new FrameView(scope, this.ruler()));
    const [sizes = [], headings = []] = [parts, frames].map((all) => all.map(({ size }) => size));
    let [layout, notice]: [Layout | null, string] = [null, ""];
    try {
      const json = await layOut(toDot(state, scene, sizes, headings), signal, PATIENCE);
      layout = fromGraphviz(json, direction);
    } catch {
      notice = PLAIN;
    }
    clearTimeout(slow);
    if (signal.aborted) return;
    setText(this.notice, notice);
    this.draw(scene, layout ?? plainLayout(scene, sizes, direction), parts, frames);
  }

  private draw(scene: Scene, layout: Layout, parts: Part[], allFrames: FrameView[]): void {
    if (!this.latest) return;
    const [state, moment] = this.latest;
    const frames = allFrames.slice(0, layout.frames.length);
    const edges = scene.links.map(
      (link, i) => new EdgeView(state, scene, link, layout.edges[i] ?? []),
    );
    for (const [i, box] of layout.boxes.entries()) parts[i]?.place(box, state);
    for (const [i, box] of layout.frames.entries()) frames[i]?.place(box);
    const { anchor } = this.view;
    const before = this.boxOf(anchor);
    this.picture = { scene, layout, parts, frames, edges };
    this.view.anchor = null;
    const { width, height } = layout;
    const corners = ({ x, y, width, height }: Box): Point[] => [
      [x, y],
      [x + width, y + height],
    ];
    const drawing = html(
      "div",
      { role: "group", "aria-label": "Graph", style: `width:${width}px;height:${height}px` },
      wholeSheet(layout, ...frames.map(({ backdrop }) => backdrop)),
      ...sheets(edges.map(({ element }, i) => ({ element, points: layout.edges[i] ?? [] }))),
      wholeSheet(
        layout,
        ...frames.map(({ element }) => element),
        ...edges.flatMap(({ label }) => label ?? []),
      ),
      ...sheets(
        parts.map(({ element }, i) => ({ element, points: corners(layout.boxes[i] as Box) })),
      ),
      wholeSheet(layout, this.tags),
    );
    this.minimap.show(layout);
    const after = this.boxOf(anchor);
    if (before && after) this.viewport.replace(drawing, layout, before, after);
    else {
      const selected = this.view.numberOf(state.selection);
      const focus = selected === undefined ? this.focus(state, moment) : this.boxesOf([selected]);
      this.viewport.show(drawing, layout, focus);
      this.followed = [moment.position, state.selection];
    }
    this.paint(...this.latest);
  }
}
