// The full view of one tensor, laid over the graph. Its value and gradient share one camera.

import { button, html, option, setText } from "../common/dom";
import type { Outline, Source, TensorPart, TileRequest } from "../source/data";
import { iterationText } from "../source/timeline";
import { type Axes, along, views } from "./axes";
import { AxisControls } from "./axis-controls";
import type { ElementRef, PlacedTile, ShownTensor } from "./data";
import { COMPARED, PARTS, RequestQueue } from "./data";
import { drawPicked, inView } from "./element";
import { type Moves, onKeys, onPointer } from "./gestures";
import { Pane } from "./pane";
import { both, clamp, FITTED, type Pair, type PaneCamera, PaneScene } from "./scene";

const HINT = "arrows pick · + − zoom · enter numbers · 0 whole · , . step · drag to pan";
/** These keep the meaning that they have on the graph. */
const EXPLORER_KEYS = [" ", "[", "]", "f"];

/** Two tiles with the same key are parts of one picture, so one can stand in for the other. */
function pictureKey({ ranges, axes, image }: TileRequest): string {
  return JSON.stringify([
    axes,
    image,
    ranges.filter((_, axis) => !Object.values(axes).includes(axis)),
  ]);
}

/** Why a pane has nothing to draw. */
function absence(of: TensorPart, wanted: ShownTensor, { parts, shape }: Outline): string {
  if (parts[of]) return shape?.includes(0) ? "It has no elements." : "";
  if (wanted.value.state === "dead") return "It is on a branch that was not taken.";
  if (of === "value") return "No value yet.";
  if ((parts.before || parts.after) && !parts.difference) return "Unknown, because a rule failed.";
  if (wanted.gradient.state === "incomplete" && !parts.difference) return "No gradient yet.";
  return of === "before" ? "It had no gradient." : "It has no gradient.";
}

export const compareButton = (onClick: () => void) =>
  button("Before and after", onClick, {
    title: "The gradient before and after the last swap of rules, and the difference",
  });

export class TensorViewer implements Moves {
  readonly element: HTMLElement;
  private readonly name = html("b.gl-clipped");
  private readonly kind = html("span.gl-quiet.gl-clipped");
  private readonly scale = html(
    "select",
    { "aria-label": "Colour scale" },
    option("whole", "Colours: whole tensor"),
    option("view", "Colours: in view"),
    option("log", "Colours: logarithmic"),
  );
  private readonly controls = new AxisControls(
    (axes) => this.arrange(axes),
    (index) => this.pick(index),
  );
  private readonly comparer = compareButton(() => this.compare(!this.comparing));
  private readonly allPanes = [...PARTS, ...COMPARED].map(
    (of) => new Pane(of, (index) => this.goTo(index)),
  );
  private panes: Pane[] = [];
  private readonly stage = html("div.gl-panes", {
    tabindex: 0,
    role: "application",
    "aria-label": `Elements: ${HINT}`,
  });
  private readonly range = html("span");
  private readonly pager = html(
    "span.gl-pager",
    { hidden: "" },
    button("‹", () => this.walk([0, 0], true, -1), { "aria-label": "Earlier facets" }),
    button("›", () => this.walk([0, 0], true, 1), { "aria-label": "Later facets" }),
  );
  private readonly message = html("span.gl-message", { role: "status" });
  private readonly picked = html("div.gl-picked", {
    role: "status",
    "aria-label": "Picked element",
  });
  private readonly resizes = new ResizeObserver(() => this.update());
  private readonly requests: RequestQueue;

  private latest: ShownTensor | null = null;
  private wanted: ShownTensor | null = null;
  /** What the pictures are of. It lags behind `wanted` until the kernel has answered. */
  private shown: ShownTensor | null = null;
  private comparing = false;
  /** An element to pick as soon as its tensor is on show. */
  private awaited: ElementRef | null = null;
  private drawable = false;
  private shape: number[] = [];
  private axes: Axes | null = null;
  /** The axes as they were chosen. Zooming to numbers puts facets and colours aside. */
  private chosen: Axes | null = null;
  private index: number[] = [];
  private camera: PaneCamera = FITTED;
  private tiles: PlacedTile[] = [];
  private asked = { tile: "", element: "" };

  constructor(
    private readonly source: Source,
    close: () => void,
  ) {
    this.requests = new RequestQueue(
      source,
      (message) => setText(this.message, message),
      (busy) => this.stage.setAttribute("aria-busy", String(busy)),
    );
    const header = html(
      "header",
      html("span.gl-heading", this.name, " ", this.kind),
      html(
        "span.gl-tools",
        this.comparer,
        this.scale,
        button("−", () => this.zoom(1 / 2), { "aria-label": "Zoom out of the tensor" }),
        button("+", () => this.zoom(2), { "aria-label": "Zoom into the tensor" }),
        button("Numbers", () => this.toNumbers(), { title: "Zoom to the picked element (enter)" }),
        button("Whole", () => this.fit(), { title: "Zoom out all the way (0)" }),
        button("Close", close, { "aria-label": "Close tensor viewer", title: "Close (escape)" }),
      ),
    );
    const hint = html("span.gl-viewer-keys.gl-clipped", HINT);
    this.element = html(
      "div.gl-viewer.gl-blank",
      { role: "dialog", "aria-label": "Tensor viewer", tabindex: -1 },
      header,
      this.controls.element,
      this.stage,
      html("div.gl-caption.gl-quiet", this.pager, this.range, this.message, hint),
      this.picked,
    );
    this.element.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !EXPLORER_KEYS.includes(event.key))
        event.stopPropagation();
    });
    this.scale.addEventListener("change", () => this.update());
    onKeys(this.stage, this);
    for (const pane of this.allPanes)
      onPointer(pane.picture.element, this, (point) => this.click(pane, point));
  }

  open(parent: Element): void {
    parent.append(this.element);
    for (const pane of this.allPanes) this.resizes.observe(pane.picture.element);
  }

  focus(): void {
    this.stage.focus({ preventScroll: true });
  }

  close(): void {
    this.wanted = null;
    this.requests.forget();
    this.resizes.disconnect();
    this.element.remove();
  }

  show(next: ShownTensor): void {
    this.latest = next;
    const swapped = this.source.state().numbers.swap !== null;
    this.comparing &&= swapped;
    this.comparer.hidden = !swapped;
    this.comparer.ariaPressed = String(this.comparing);
    // The id follows the present gradient. The one from before a swap can change at any step.
    const { value, gradient, position } = next;
    const id = [next.id, value.text, gradient.text, this.comparing && position].join();
    if (id === this.wanted?.id) {
      this.wanted.position = next.position; // the pictures hold, but the arithmetic may not
      if (this.shown === this.wanted) this.arrive();
      return;
    }
    const wanted = { ...next, id, compare: this.comparing };
    this.wanted = wanted;
    if (!this.shown) this.setTitle(wanted);
    this.element.classList.add("gl-behind");
    this.requests.forget();
    this.requests.ask("outline", wanted, {}, (outline) => {
      if (wanted === this.wanted) this.describe(wanted, outline);
    });
  }

  compare(comparing: boolean): void {
    this.comparing = comparing;
    if (this.latest) this.show(this.latest);
  }

  /** Pick an element, and zoom to its number, once `show` is given its tensor. */
  seek(spot: ElementRef): void {
    [this.awaited, this.comparing] = [spot, false];
  }

  private setTitle({ node, output }: ShownTensor): void {
    setText(this.name, output ? `${node}:${output}` : node);
    this.name.title = node;
  }

  private describe(wanted: ShownTensor, outline: Outline): void {
    const { shape } = outline;
    const { dtype } = outline.parts.value ?? outline.parts.after ?? outline.parts.before ?? {};
    const focused = this.element.contains(document.activeElement);
    // The place is kept through a run of tensors of one shape, as along elementwise ops.
    if (shape && (!this.axes || shape.join() !== this.shape.join())) {
      [this.shape, this.index, this.camera] = [shape, shape.map(() => 0), FITTED];
      this.axes = this.chosen = views(shape).get("Heatmap") ?? null;
      this.controls.build(shape);
    }
    this.drawable = !!shape && !shape.includes(0);
    this.controls.element.hidden = this.scale.hidden = !this.drawable || !shape?.length;
    this.setTitle(wanted);
    const kind = shape ? [dtype, shape.join(" × ") || "scalar"] : [];
    setText(this.kind, [...kind, iterationText(outline.iteration)].filter(Boolean).join(" · "));
    const usual = wanted.gradient.text ? PARTS : (["value"] as const);
    const parts: readonly TensorPart[] = wanted.compare ? COMPARED : usual;
    if (this.panes.length !== parts.length) {
      this.panes = this.allPanes.filter(({ of }) => parts.includes(of));
      this.stage.replaceChildren(...this.panes.map((pane) => pane.element));
    }
    const { swap } = this.source.state().numbers;
    for (const pane of this.panes) {
      const stats = outline.parts[pane.of];
      const partial = stats && pane.of !== "value" && wanted.gradient.state === "incomplete";
      const rule = (pane.of === "before" || pane.of === "after") && swap?.[pane.of];
      const note = [rule, partial && "so far"].filter(Boolean).join(" · ");
      pane.describe(stats, note, absence(pane.of, wanted, outline));
    }
    if (focused && !this.element.contains(document.activeElement)) this.focus();
    [this.shown, this.tiles, this.asked] = [wanted, [], { tile: "", element: "" }];
    this.picked.replaceChildren();
    this.element.classList.remove("gl-behind", "gl-blank");
    if (this.axes) this.controls.show(this.axes, this.index);
    this.arrive();
  }

  private arrive(): void {
    const { awaited, shown, shape } = this;
    const here = awaited?.node === shown?.node && awaited?.output === shown?.output;
    if (!awaited || !here || !this.drawable) this.update();
    else {
      this.awaited = null;
      this.goTo(shape.map((size, axis) => clamp(awaited.index[axis] ?? 0, 0, size - 1)));
    }
  }

  private scene(): PaneScene | null {
    const { clientHeight = 0, clientWidth = 0 } = this.panes[0]?.picture.element ?? {};
    if (!this.drawable || !this.axes || !clientWidth) return null;
    return new PaneScene(this.shape, this.axes, this.index, this.camera, [
      clientHeight,
      clientWidth,
    ]);
  }

  /** Draw what is at hand, and ask for what is missing. */
  private update(): void {
    const [scene, { shown, index }] = [this.scene(), this];
    const request = scene?.request(this.scale.value);
    const fits = (tile: PlacedTile) => request && pictureKey(tile.request) === pictureKey(request);
    this.tiles = this.tiles.filter(fits);
    for (const pane of this.panes) {
      const tile = this.tiles.find(({ of }) => of === pane.of);
      pane.draw(scene, tile);
    }
    setText(this.range, request && this.shape.length ? inView(request, this.shape) : "");
    this.pager.hidden = !scene || scene.page >= along(this.shape, scene.axes.facets, 1);
    if (!request || !shown || shown !== this.wanted) return;
    const asked = { tile: JSON.stringify(request), element: `${index} at ${shown.position}` };
    const before = this.asked;
    this.asked = asked;
    if (asked.tile !== before.tile)
      this.requests.ask("tile", shown, { view: request }, (parts) => {
        if (shown !== this.wanted) return;
        this.tiles = parts.map((part) => {
          const { buffer, byteOffset, byteLength } = part.levels;
          return { ...part, request, levels: new Int8Array(buffer, byteOffset, byteLength) };
        });
        this.update();
      });
    if (asked.element === before.element) return;
    this.picked.classList.add("gl-outdated");
    this.requests.ask("element", shown, { index }, (picked) => {
      if (shown !== this.wanted) return;
      this.picked.replaceChildren(...drawPicked(index, picked));
      this.picked.classList.toggle("gl-outdated", asked.element !== this.asked.element);
    });
  }

  private look(camera: PaneCamera | undefined): void {
    this.camera = camera ?? this.camera;
    this.update();
  }

  private arrange(axes: Axes): void {
    this.axes = this.chosen = axes;
    this.controls.show(axes, this.index);
    this.look(FITTED);
  }

  private pick(index: number[]): void {
    this.index = index;
    if (this.axes) this.controls.show(this.axes, index);
    this.look(this.scene()?.revealing());
  }

  private goTo(index: number[]): void {
    this.index = index;
    this.toNumbers();
  }

  private click({ of, picture }: { of: TensorPart; picture: Pane["picture"] }, point: Pair): void {
    const [scene, { shown }] = [this.scene(), this];
    const hit = scene && (picture.markAt(point, scene) ?? scene.under(point));
    const tile = this.tiles.find((one) => one.of === of);
    if (!scene || !hit || !shown || !tile) return;
    const { block } = tile.request;
    const from = both((way) => Math.floor(hit.place[way] / block[way]) * block[way]);
    const first = scene.indexAt(from, hit.facet);
    const last = scene.indexAt(
      both((way) => from[way] + block[way] - 1),
      hit.facet,
    );
    const ranges = first.map(
      (start, axis): Pair =>
        axis === scene.axes.colours ? [0, 3] : [start, (last[axis] ?? start) + 1],
    );
    if (ranges.every(([start, stop]) => stop === start + 1)) this.pick(first);
    else
      this.requests.ask("largest_in", shown, { of, ranges }, (index) => {
        if (shown === this.wanted) this.pick(index);
      });
  }

  pan(by: Pair): void {
    const scene = this.scene();
    if (!scene) return;
    const { size, start } = scene.camera;
    this.look({ size, start: both((way) => start[way] + by[way] / scene.cell[way]) });
  }

  zoom(factor: number, point?: Pair): void {
    const scene = this.scene();
    if (!scene) return;
    const [picked, { start }] = [scene.plane(this.index), scene.camera];
    const middle = both((way) => {
      const into = picked[way] + 0.5 - start[way];
      return start[way] + (into >= 0 && into <= scene.span(way) ? into : scene.span(way) / 2);
    });
    this.look(scene.zoomed(factor, (point && scene.under(point)?.place) ?? middle));
  }

  walk(by: Pair, far: boolean, facets = 0): void {
    const scene = this.scene();
    if (!scene) return;
    const now = scene.plane(this.index);
    const stride = (way: 0 | 1) => (far ? Math.ceil(scene.span(way) / 2) : 1);
    const place = both((way) => now[way] + by[way] * stride(way));
    this.pick(
      scene.indexAt(
        place,
        along(this.index, scene.axes.facets, 0) + facets * (far ? scene.page : 1),
      ),
    );
  }

  step(by: number): void {
    const { position, numbers } = this.source.state();
    this.source.seek(clamp(position + by, 0, numbers.steps.length));
  }

  fit(): void {
    if (this.chosen) this.arrange(this.chosen);
  }

  toNumbers(): void {
    const scene = this.scene();
    if (!scene) return;
    if (!scene.printed) {
      this.axes = { ...scene.axes, facets: null, colours: null, image: false };
      this.camera = { size: Infinity, start: [0, 0] };
    }
    this.pick(this.index);
  }
}
