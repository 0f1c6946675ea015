// The mouse and the keys on the tensor viewer's pictures.
import { onWheel } from "../common/pointer";
import { both, clamp, type Pair } from "./scene";

export interface Moves {
  /** By pixels. */
  pan(by: Pair): void;
  /** About a point in the pane, or else about the picked element. */
  zoom(factor: number, point?: Pair): void;
  /** Move the picked element by rows, columns and facets; if `far`, by half screens and pages. */
  walk(by: Pair, far: boolean, facets?: number): void;
  fit(): void;
  toNumbers(): void;
  /** Through the debugger's steps. */
  step(by: number): void;
}

const ARROWS: Record<string, Pair> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

export function onKeys(element: HTMLElement, moves: Moves): void {
  element.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[key];
    if (arrow) moves.walk(arrow, event.shiftKey);
    else if (key === "PageUp" || key === "PageDown")
      moves.walk([0, 0], event.shiftKey, key === "PageUp" ? -1 : 1);
    else if (key === "Home" || key === "End")
      moves.walk(key === "Home" ? [-Infinity, -Infinity] : [Infinity, Infinity], false);
    else if (key === "+" || key === "=") moves.zoom(2);
    else if (key === "-") moves.zoom(1 / 2);
    else if (key === "0") moves.fit();
    else if (key === "," || key === ".") moves.step(key === "," ? -1 : 1);
    else if (key === "Enter" && target === element) moves.toNumbers();
    else return;
    event.preventDefault();
  });
}

export function onPointer(element: HTMLElement, moves: Moves, click: (point: Pair) => void): void {
  const pointOf = (event: MouseEvent): Pair => {
    const { top, left } = element.getBoundingClientRect();
    return [event.clientY - top, event.clientX - left];
  };
  let drag: { last: Pair; moved: boolean } | null = null;
  element.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    drag = { last: pointOf(event), moved: false };
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const [{ last }, point] = [drag, pointOf(event)];
    const by = both((way) => last[way] - point[way]);
    if (!drag.moved && Math.hypot(...by) < 4) return;
    drag = { last: point, moved: true };
    moves.pan(by);
  });
  element.addEventListener("pointerup", (event) => {
    if (drag && !drag.moved) click(pointOf(event));
  });
  element.addEventListener("lostpointercapture", () => {
    drag = null;
  });
  element.addEventListener("dblclick", () => moves.toNumbers());
  const zoom = (delta: number, x: number, y: number) =>
    moves.zoom(Math.exp(-clamp(delta, -40, 40) / 100), [y, x]);
  onWheel(element, zoom, (delta) => moves.pan([0, delta]));
}
