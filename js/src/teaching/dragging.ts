// Dragging a leaf's value sideways.
import { followPointer } from "../common/pointer";
import type { Attempt, Source } from "../source/data";

/** Pixels, before a press counts as a drag. */
const SLACK = 3;
/** So the kernel works on one value while the page paints the one before. */
const MOST_UNDER_WAY = 2;

/** A hundred pixels move a number by 2, or by twice its power of ten. */
export function dragged(start: number, pixels: number): number {
  const power = Math.max(0, Math.floor(Math.log10(Math.abs(start) || 1)));
  return Number((start + pixels * 0.02 * 10 ** power).toFixed(Math.max(0, 2 - power)));
}

/** `onClick` gets the leaves that are pressed and not dragged. */
export function listenToDrags(
  graph: HTMLElement,
  source: Source,
  attempt: Attempt,
  onClick: (node: string) => void,
): void {
  // The last value is never lost.
  let waiting: { node: string; value: number; dragging: boolean } | null = null;
  let underWay = 0;
  async function send(): Promise<void> {
    if (underWay === MOST_UNDER_WAY) return;
    underWay++;
    for (let next = waiting; next; next = waiting) {
      waiting = null;
      const { node, value, dragging } = next;
      await attempt(() => source.ask("set_value", { node, element: 0, value }, dragging));
    }
    underWay--;
  }

  function onPress(down: PointerEvent): void {
    const text = (down.target as Element).closest(".gl-draggable");
    const node = text?.closest("[data-node]")?.getAttribute("data-node");
    const start = Number(text?.textContent?.replaceAll("−", "-"));
    if (down.button !== 0 || !node) return;
    down.stopPropagation(); // or the picture would pan
    let value: number | null = null;
    const move = (dragging: boolean) => {
      if (value !== null) waiting = { node, value, dragging };
      void send();
    };
    const onMove = ({ clientX }: PointerEvent) => {
      if (value === null && Math.abs(clientX - down.clientX) <= SLACK) return;
      value = dragged(Number.isFinite(start) ? start : 0, clientX - down.clientX);
      move(true);
    };
    followPointer(onMove, (_, released) => {
      if (value === null && released) onClick(node);
      move(false);
    });
  }
  graph.addEventListener("pointerdown", onPress, { capture: true });
}
