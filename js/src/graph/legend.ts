// Under the picture: what its colours mean, and whether the kernel can answer.

import { html, setText } from "../common/dom";
import { shortened } from "../common/text";
import type { Colour, State } from "../source/data";
import { measureOf, sizeText } from "../source/measures";
import type { ViewState } from "./view-state";

const NAMES: Record<Colour, string> = {
  gradient: "‖∇‖",
  value: "‖value‖",
  change: "change in ∇ by the last swap",
  time: "milliseconds",
  memory: "bytes",
};
const KERNEL = {
  ready: "← → step · space play · ? help",
  busy: "The kernel is busy: stepping works, and changes wait.",
  gone: "",
  none: "← → step · space play · ? help",
};

export class Legend {
  private readonly loss = html("span");
  private readonly plain = html(
    "span.gl-keys",
    html("span.gl-value", "● value"),
    html("span.gl-gradient", "● ∇ gradient of ", this.loss),
  );
  private readonly ends = [html("span"), html("span")] as const;
  private readonly ramp = html("i.gl-ramp");
  private readonly scale = html(
    "span.gl-quiet",
    { "aria-label": "Colour scale" },
    this.ends[0],
    this.ramp,
    this.ends[1],
    html("span.gl-bad", "■ NaN or inf"),
  );
  private readonly hint = html("span.gl-hint.gl-quiet.gl-clipped");
  readonly element = html("div.gl-legend", this.plain, this.scale, this.hint);

  paint({ structure, numbers, colour, kernel }: State, { scene }: ViewState): void {
    const kind = colour ?? (scene.items.some((item) => item.kind === "scope") ? "gradient" : null);
    setText(this.loss, shortened(structure.loss));
    setText(this.hint, KERNEL[kernel]);
    this.plain.hidden = colour !== null;
    this.scale.hidden = kind === null;
    if (!kind) return;
    const { low, high } = measureOf(numbers, kind);
    const empty = kind === "change" && !numbers.swap;
    const lowText = `${NAMES[kind]} ${sizeText(10 ** low)}`;
    setText(this.ends[0], empty ? "No rule has been swapped." : lowText);
    setText(this.ends[1], empty ? "" : sizeText(10 ** high));
    this.ramp.hidden = empty;
    this.ramp.classList.toggle("gl-of-bars", colour === null);
  }
}
