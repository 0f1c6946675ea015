// The picture. It is laid out once per structure; a step only repaints it.
import type { State, Structure } from "./data";
import { html, setText, svg } from "./dom";
import { type Box, type Layout, toDot } from "./dot";
import { EdgeView } from "./edge-view";
import { inspected } from "./inspector";
import { layOut } from "./layout";
import { LoopView } from "./loop-view";
import { type Measure, measurer, NodeView, nodeSize } from "./node-view";
import type { Moment } from "./timeline";
import { Viewport } from "./viewport";

export class GraphView {
  readonly element: HTMLElement;
  readonly viewport: Viewport;
  private readonly notice = html("p", { class: "gl-notice", role: "status" });
  private readonly lossName = html("span");
  private readonly tags = svg("g");
  private structure: Structure | null = null;
  private layingOut = new AbortController();
  private layout: Layout | null = null;
  private nodes: NodeView[] = [];
  private loops: LoopView[] = [];
  private edges: EdgeView[] = [];
  private measure: Measure = () => 0;
  private latest: [State, Moment] | null = null;
  private followed = -1;

  constructor(
    onSelect: (node: string | null) => void,
    private readonly signal: AbortSignal,
  ) {
    this.viewport = new Viewport(
      (target) => onSelect(target.closest("[data-node]")?.getAttribute("data-node") ?? null),
      signal,
    );
    const legend = html(
      "div",
      { class: "gl-legend" },
      html("span", { class: "gl-value" }, "● value"),
      html("span", { class: "gl-gradient" }, "● ∇ gradient of ", this.lossName),
      html("span", { class: "gl-hint" }, "← → step · space play · drag to pan · ctrl + wheel zoom"),
    );
    this.element = html("div", { class: "gl-graph" }, this.viewport.element, this.notice, legend);
  }

  paint(state: State, moment: Moment): void {
    this.latest = [state, moment];
    if (state.structure !== this.structure) void this.rebuild(state);
    if (!this.layout) return;
    const shown = inspected(state, moment);
    for (const node of this.nodes) node.paint(state, moment, shown);
    for (const loop of this.loops) loop.paint(moment);
    const tags = this.edges.map((edge) => edge.paint(state, moment, this.measure));
    this.tags.replaceChildren(...tags.filter((tag) => tag !== null));
    if (moment.position !== this.followed) this.viewport.follow(this.focus(state, moment));
    this.followed = moment.position;
  }

  /** The current node, with the nodes that it exchanges numbers with. */
  private focus(state: State, moment: Moment): Box[] {
    const current = moment.current ?? state.numbers.steps[0]?.node ?? 0;
    const inputs = state.structure.nodes[current]?.inputs.slice(0, 4) ?? [];
    // The far end of a back edge would pull the view to and fro.
    const wanted = [...inputs.map((input) => input.node).filter((node) => node < current), current];
    return wanted.flatMap((node) => this.layout?.boxes[node] ?? []);
  }

  private async rebuild(state: State): Promise<void> {
    const { nodes, loss } = state.structure;
    this.structure = state.structure;
    this.layout = null;
    this.layingOut.abort();
    this.layingOut = new AbortController();
    const signal = AbortSignal.any([this.signal, this.layingOut.signal]);
    setText(this.lossName, loss);
    setText(this.notice, "Laying out…");
    // The view may not be on the page yet, so the font is read from the page's own setting.
    const family = getComputedStyle(document.body).getPropertyValue("--jp-ui-font-family");
    this.measure = measurer(family || "system-ui, sans-serif");
    try {
      const sizes = nodes.map((_, index) => nodeSize(state, index, this.measure));
      const layout = await layOut(toDot(state.structure, sizes), signal);
      if (!signal.aborted) this.draw(layout);
    } catch (error) {
      if (!signal.aborted) setText(this.notice, `The graph could not be laid out: ${error}`);
    }
  }

  private draw(layout: Layout): void {
    if (!this.latest) return;
    const [state, moment] = this.latest;
    const { nodes, loops } = state.structure;
    this.layout = layout;
    this.nodes = nodes.flatMap((node, index) => {
      const box = layout.boxes[index];
      return box ? [new NodeView(state, index, node, box, this.measure)] : [];
    });
    this.edges = [...layout.edges].map(([id, points]) => {
      const [node = 0, slot = 0] = id.split(":").map(Number);
      return new EdgeView(state, node, slot, points);
    });
    this.loops = layout.loops.map((box, i) => new LoopView(i, loops[i]?.name ?? "", box));
    const { width, height } = layout;
    const parts = [...this.loops, ...this.edges, ...this.nodes].map((part) => part.element);
    const picture = svg("svg", { width, height, "aria-label": "Graph" }, ...parts, this.tags);
    this.viewport.show(picture, layout, this.focus(state, moment));
    this.followed = moment.position;
    setText(this.notice, "");
    this.paint(state, moment);
  }
}
