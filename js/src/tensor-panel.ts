// The inspector's value and gradient. Heatmaps come from the kernel, one request at a time.
import type { Source } from "./data";
import { html, setClasses, setText } from "./dom";
import { drawHeatmap, type Heatmap, isNarrow } from "./heatmap";
import type { Reading } from "./timeline";

/** The tensor on show. */
export interface Wanted {
  /** It changes whenever the numbers do. */
  id: string;
  node: string;
  output: number;
  position: number;
  scalar: boolean;
  value: Reading;
  gradient: Reading;
}

function part(name: string) {
  const [reading, map] = [html("span"), html("div", { class: "gl-heatmap" })];
  const heading = html(
    "div",
    { class: "gl-row" },
    html("span", { class: "gl-quiet" }, name),
    reading,
  );
  return { reading, map, element: html("div", {}, heading, map) };
}

export class TensorPanel {
  private readonly parts = { value: part("value"), gradient: part("gradient") };
  private readonly message = html("small", { class: "gl-quiet" });
  readonly element = html(
    "section",
    {},
    this.parts.value.element,
    this.parts.gradient.element,
    this.message,
  );
  private wanted: Wanted | null = null;
  private asking = false;

  constructor(private readonly source: Source) {}

  show(wanted: Wanted): void {
    for (const of of ["value", "gradient"] as const) {
      setText(this.parts[of].reading, wanted[of].text || "not needed");
      setClasses(this.parts[of].reading, `gl-${wanted[of].tone}`);
    }
    this.element.hidden = wanted.scalar; // it is on the node itself, and needs no second place
    if (wanted.id === this.wanted?.id) return;
    const sameTensor = this.wanted?.node === wanted.node && this.wanted.output === wanted.output;
    this.wanted = wanted;
    // Never leave an old picture beside new numbers; but keep its room, so that nothing jumps.
    for (const { map } of Object.values(this.parts)) {
      if (sameTensor) map.classList.add("gl-stale");
      else map.replaceChildren();
    }
    if (!this.element.hidden) void this.fetch();
  }

  private async fetch(): Promise<void> {
    if (this.asking || !this.wanted) return;
    const asked = this.wanted;
    this.asking = true;
    const slow = setTimeout(() => setText(this.message, "Waiting for the kernel…"), 500);
    let [maps, message]: [Heatmap[], string] = [[], ""];
    try {
      const { node, output, position } = asked;
      const [found, buffers] = await this.source.askTensor<Heatmap[]>({ node, output, position });
      maps = found.map((map, i) => {
        const at = (_: unknown, cell: number) => buffers[i]?.getFloat64(cell * 8, true) ?? 0;
        return { ...map, cells: Float64Array.from({ length: map.rows * map.columns }, at) };
      });
    } catch (error) {
      message = error instanceof Error ? error.message : String(error);
    }
    clearTimeout(slow);
    this.asking = false;
    setText(this.message, message);
    if (asked !== this.wanted) return this.fetch();
    this.element.classList.toggle("gl-paired", maps.some(isNarrow));
    for (const [of, { map }] of Object.entries(this.parts)) {
      map.replaceChildren(...maps.filter((one) => one.of === of).map(drawHeatmap));
      map.classList.remove("gl-stale");
    }
  }
}
