// The inspector's value and gradient. Small heatmaps, and the way into the tensor viewer.

import { button, html, setClasses, setText } from "../common/dom";
import type { Heatmap, Source } from "../source/data";
import { type ElementRef, PARTS, RequestQueue, type ShownTensor } from "./data";
import { drawHeatmap, isNarrow } from "./heatmap";
import { compareButton, TensorViewer } from "./viewer";

function part(name: string) {
  const [reading, map] = [html("span"), html("div.gl-heatmap")];
  const heading = html("div.gl-row", html("span.gl-quiet", name), reading);
  return { reading, map, element: html("div", heading, map) };
}

export class TensorPanel {
  private readonly parts = { value: part("value"), gradient: part("gradient") };
  private readonly message = html("small.gl-quiet");
  private readonly opener = button("Open tensor viewer", () => this.openLatest(false));
  private readonly comparer = compareButton(() => this.openLatest(true));
  readonly element = html(
    "section",
    html("p.gl-buttons.gl-live", this.opener, this.comparer),
    this.parts.value.element,
    this.parts.gradient.element,
    this.message,
  );
  private readonly requests: RequestQueue;
  private viewer: TensorViewer | null = null;
  private latest: ShownTensor | null = null;
  private asked: ShownTensor | null = null;
  private sought: ElementRef | null = null;

  constructor(
    private readonly source: Source,
    private readonly repaint: () => void,
  ) {
    this.requests = new RequestQueue(source, (message) => setText(this.message, message));
  }

  /**
   * Select a node, and open the viewer on one of its outputs, zoomed to an element. The numbers are
   * those of the position, so seek first; in a loop, the position also says which iteration.
   */
  openAt(spot: ElementRef): void {
    this.sought = spot;
    this.source.select(spot.node);
    this.open()?.seek(spot);
    this.repaint();
  }

  /** The output that `openAt` is waiting to be shown, if it is this node's. */
  outputSought(node: string): number | undefined {
    return this.sought?.node === node ? this.sought.output : undefined;
  }

  show(wanted: ShownTensor): void {
    [this.latest, this.sought] = [wanted, null];
    if (this.viewer) {
      this.viewer.show(wanted); // it covers this panel, which catches up when it closes
      return;
    }
    for (const of of PARTS) {
      setText(this.parts[of].reading, wanted[of].text || "not needed");
      setClasses(this.parts[of].reading, `gl-${wanted[of].tone}`);
    }
    this.comparer.hidden = !this.source.state().numbers.swap || !wanted.gradient.text;
    // A scalar is on the node itself, and needs no second place.
    for (const element of [this.parts.value.element, this.parts.gradient.element, this.opener])
      element.hidden = wanted.scalar;
    this.element.hidden = wanted.scalar && this.comparer.hidden;
    if (wanted.id === this.asked?.id) return;
    const sameTensor = this.asked?.node === wanted.node && this.asked.output === wanted.output;
    this.asked = wanted;
    // Never leave an old picture beside new numbers; but keep its room, so that nothing jumps.
    for (const { map } of Object.values(this.parts)) {
      if (sameTensor) map.classList.add("gl-stale");
      else map.replaceChildren();
    }
    if (wanted.scalar) return;
    this.requests.ask("heatmaps", wanted, {}, (found) => {
      if (wanted === this.asked) this.draw(wanted, found);
    });
  }

  private draw({ node, output }: ShownTensor, found: Heatmap[]): void {
    const maps = found.map((map) => {
      const at = (_: unknown, cell: number) => map.cells.getFloat64(cell * 8, true);
      return { ...map, cells: Float64Array.from({ length: map.rows * map.columns }, at) };
    });
    const open = (index?: number[]) =>
      index ? this.openAt({ node, output, index }) : this.openLatest(false);
    this.element.classList.toggle("gl-paired", maps.some(isNarrow));
    for (const [of, { map }] of Object.entries(this.parts)) {
      map.replaceChildren(
        ...maps.filter((one) => one.of === of).map((one) => drawHeatmap(one, open)),
      );
      map.classList.remove("gl-stale");
    }
  }

  /** Open the viewer on the tensor that this panel has. */
  openLatest(comparing: boolean): void {
    this.open()?.compare(comparing);
    if (this.latest) this.show(this.latest);
  }

  private open(): TensorViewer | null {
    const root = this.element.closest<HTMLElement>(".graphlab-explorer");
    const body = root?.querySelector(".gl-body");
    this.viewer?.focus();
    if (!root || !body || this.viewer || this.source.state().kernel === "none") return this.viewer;
    const from = document.activeElement as HTMLElement | null;
    const listening = new AbortController();
    const close = () => {
      listening.abort();
      this.viewer?.close();
      this.viewer = null;
      root.classList.remove("gl-viewing");
      if (this.latest) this.show(this.latest);
      (from?.offsetParent && root.contains(from) ? from : root).focus({ preventScroll: true });
    };
    // On the root, since a click on the toolbar takes the focus out of the viewer.
    const onEscape = (event: KeyboardEvent) => {
      if (event.key !== "Escape") return;
      event.preventDefault();
      event.stopPropagation();
      close();
    };
    root.addEventListener("keydown", onEscape, { capture: true, signal: listening.signal });
    this.viewer = new TensorViewer(this.source, close);
    root.classList.add("gl-viewing"); // a :has() rule would slow each step of a large picture
    this.viewer.open(body);
    this.viewer.focus();
    return this.viewer;
  }
}
