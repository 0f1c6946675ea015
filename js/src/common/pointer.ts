// Gestures that the graph, its values and the tensor viewer share.

/** Follows a pointer from its press to its release. A gesture that is cancelled is no release. */
export function followPointer(
  onMove: (event: PointerEvent) => void,
  onEnd: (event: PointerEvent, released: boolean) => void,
): void {
  const done = new AbortController();
  const end = (event: PointerEvent) => {
    done.abort();
    onEnd(event, event.type === "pointerup");
  };
  window.addEventListener("pointermove", onMove, { signal: done.signal });
  window.addEventListener("pointerup", end, { signal: done.signal });
  window.addEventListener("pointercancel", end, { signal: done.signal });
}

/** With Ctrl the wheel zooms, and sideways it pans. The plain wheel is left to scroll the notebook. */
export function onWheel(
  element: HTMLElement,
  zoom: (deltaY: number, x: number, y: number) => void,
  pan: (deltaX: number) => void,
): void {
  const listener = (event: WheelEvent) => {
    const { deltaX, deltaY, clientX, clientY } = event;
    if (event.ctrlKey || event.metaKey) {
      const { left, top } = element.getBoundingClientRect();
      zoom(deltaY, clientX - left, clientY - top);
    } else if (Math.abs(deltaX) > Math.abs(deltaY)) pan(deltaX);
    else return;
    event.preventDefault();
  };
  element.addEventListener("wheel", listener, { passive: false });
}
