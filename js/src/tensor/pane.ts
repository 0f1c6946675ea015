// One part of the viewer, such as the value's: its counts, picture, legend and histogram.
import { button, html, setText, svg } from "../common/dom";
import { counted } from "../common/text";
import type { TensorPart, TensorStats } from "../source/data";
import { hueOf, LEVEL, type PlacedTile } from "./data";
import { css } from "./heatmap";
import { levelColour, mark, Picture, strengthOf } from "./picture";
import type { PaneScene } from "./scene";

const digits = (count: number) => count.toLocaleString("en");

const labels = (...texts: string[]) =>
  html("small", ...texts.map((text, i) => html(i === 1 ? "span.gl-clipped" : "span", text, " ")));

function histogram({ bins, low, high }: TensorStats, of: TensorPart): Element[] {
  if (!bins.length) return [];
  const tallest = Math.log1p(Math.max(...bins));
  const bars = bins.map((count, x) => {
    const height = count && Math.max(Math.log1p(count) / tallest, 0.06);
    const title = svg("title", digits(count));
    return svg("rect", { x: x + 0.08, y: 1 - height, width: 0.84, height }, title);
  });
  const frame = { viewBox: `0 0 ${bins.length} 1`, preserveAspectRatio: "none", role: "img" };
  const name = { class: `gl-${hueOf(of)}`, "aria-label": `Histogram of the ${of}` };
  const ends = bins.length > 1 ? labels(low, "log count", high) : labels("", `only ${low}`, "");
  return [svg("svg", { ...frame, ...name }, ...bars), ends];
}

function legend(tile: PlacedTile): Element[] {
  const { low, high, negative, floor } = tile.legend;
  const { image } = tile.request;
  const whole = image || negative;
  const stops = (whole ? [-LEVEL.full, 0, LEVEL.full] : [0, LEVEL.full]).map((level) =>
    css(levelColour(level, tile.of, image), strengthOf(tile)),
  );
  const ramp = html("i");
  ramp.style.background = `linear-gradient(to right, ${stops.join()})`;
  if (low === high) return [labels("", `all ${high}`, "")];
  const centred = whole && !(image && tile.of === "value");
  if (!floor) return [ramp, labels(whole ? low : "0", centred ? "0" : "", high)];
  return [ramp, whole ? labels(low, `±${floor}`, high) : labels(`≤ ${floor}`, "log", high)];
}

export class Pane {
  readonly picture = new Picture();
  private readonly note = html("span.gl-quiet");
  private readonly counts = html("span.gl-counts.gl-quiet");
  private readonly notice = html("p.gl-absent.gl-quiet");
  private readonly legend = html("div.gl-colour-bar", { title: "The colour scale" });
  private readonly histogram = html("div.gl-histogram", { title: "The whole tensor" });
  readonly element: HTMLElement;

  constructor(
    readonly of: TensorPart,
    private readonly goTo: (index: number[]) => void,
  ) {
    this.picture.element.append(this.notice);
    const title = html("b", { class: `gl-${hueOf(of)}` }, of);
    if (of === "difference") title.title = "after − before";
    this.element = html(
      "div.gl-pane",
      { role: "group", "aria-label": `The ${of}` },
      html("header", title, " ", this.note, " ", this.counts),
      this.picture.element,
      html("footer", this.legend, this.histogram),
    );
  }

  /** `absence` says why there is nothing to draw, if that is so. */
  describe(stats: TensorStats | undefined, note: string, absence: string): void {
    setText(this.note, note);
    setText(this.notice, absence);
    this.histogram.replaceChildren(...(stats ? histogram(stats, this.of) : []));
    this.counts.replaceChildren();
    if (!stats || absence) return;
    const { counts, places } = stats;
    if (stats.dtype.includes("float") && !places.NaN && !places.inf)
      this.counts.append(html("span", "all finite,"), " ");
    for (const kind of ["NaN", "inf"] as const) {
      const [place, text] = [places[kind], `${digits(counts[kind] ?? 0)} ${kind}`];
      if (!place) continue;
      const jump = button(text, () => this.goTo(place), { title: "Go to the first" });
      jump.prepend(svg("svg", { width: 13, height: 13 }, mark(kind === "NaN", [6.5, 6.5])));
      this.counts.append(jump, " ");
    }
    this.counts.append(html("span", counted(counts.zero ?? 0, "zero")), " ");
    const { largest } = places;
    const title = "Go to the finite element with the largest magnitude";
    if (largest) this.counts.append(button("Largest", () => this.goTo(largest), { title }));
  }

  draw(scene: PaneScene | null, tile: PlacedTile | undefined): void {
    this.picture.draw(this.notice.textContent ? null : scene, tile);
    this.legend.replaceChildren(...(tile ? legend(tile) : []));
  }
}
