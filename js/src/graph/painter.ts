// In a large picture, a step paints what is in view. The rest follows when it comes into view, or
// when the page is idle, so that a screen reader finds it too.
import type { Box } from "./dot";

/** Up to this many things are all painted at once. */
const FEW = 400;
/** Milliseconds of quiet before the rest is painted, and how many things go in one frame. */
const [QUIET, BATCH] = [300, 400];

export interface Paintable {
  box: Box;
  paint(): void;
}

const overlap = (a: Box, b: Box) =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;

export class Painter {
  private stale: Paintable[] = [];
  private timer: number | undefined;

  constructor(
    private readonly inView: () => Box,
    signal: AbortSignal,
  ) {
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  paint(all: Paintable[]): void {
    this.stale = all;
    clearTimeout(this.timer);
    if (all.length <= FEW) this.paintRest();
    else this.timer = window.setTimeout(() => this.paintRest(), QUIET);
    this.paintInView();
  }

  /** And a screenful around it, which the view may glide over. */
  paintInView(): void {
    const { x, y, width, height } = this.inView();
    const near = { x: x - width, y: y - height, width: 3 * width, height: 3 * height };
    this.stale = this.stale.filter((one) => {
      if (overlap(one.box, near)) one.paint();
      return !overlap(one.box, near);
    });
  }

  private paintRest(): void {
    for (const one of this.stale.splice(0, BATCH)) one.paint();
    if (this.stale.length) this.timer = window.setTimeout(() => this.paintRest(), 16);
  }
}
