// Panning and zooming.
import { button, html } from "../common/dom";
import { followPointer, onWheel } from "../common/pointer";
import type { Box, Size } from "./dot";

type OnClick = (target: Element, event: PointerEvent) => void;

export interface Camera {
  x: number;
  y: number;
  scale: number;
}

const MARGIN = 14;
/** A graph that would have to be smaller than this to fit opens in part. */
const READABLE = 0.68;

export function fitted(content: Size, view: Size, largest = 1): Camera {
  const [width, height] = [view.width - 2 * MARGIN, view.height - 2 * MARGIN];
  const scale = Math.min(largest, width / content.width, height / content.height);
  return {
    x: (view.width - content.width * scale) / 2,
    y: (view.height - content.height * scale) / 2,
    scale,
  };
}

/** The camera moved, if it must be, so that a box is in view. It shows no needless blank. */
export function revealing(camera: Camera, box: Box, content: Size, view: Size): Camera {
  const { scale } = camera;
  const along = (offset: number, start: number, size: number, whole: number, room: number) => {
    const [from, to] = [offset + start * scale, offset + (start + size) * scale];
    if (from >= MARGIN - 1 && to <= room - MARGIN + 1) return offset;
    if (whole * scale <= room - 2 * MARGIN) return (room - whole * scale) / 2;
    const centred = room / 2 - (start + size / 2) * scale;
    return Math.min(MARGIN, Math.max(room - MARGIN - whole * scale, centred));
  };
  return {
    x: along(camera.x, box.x, box.width, content.width, view.width),
    y: along(camera.y, box.y, box.height, content.height, view.height),
    scale,
  };
}

export class Viewport {
  readonly element = html("div.gl-viewport");
  readonly controls: [HTMLElement, HTMLElement, HTMLElement];
  private readonly canvas = html("div.gl-canvas");
  private camera: Camera = { x: 0, y: 0, scale: 1 };
  private content: Size = { width: 1, height: 1 };
  /** Boxes to keep in view, the most wanted last. */
  private focus: Box[] = [];
  /** Asking the element would make the browser lay the page out in the middle of a step. */
  private size: Size = { width: 0, height: 0 };
  private movedByUser = false;
  /** After Fit, until the next move, the picture goes on fitting. */
  private fitting = false;
  private typeSize = 1;

  constructor(
    onClick: OnClick,
    private readonly onMove: () => void,
    signal: AbortSignal,
  ) {
    this.element.append(this.canvas);
    this.controls = [
      button("−", () => this.zoom(1 / 1.25), { "aria-label": "Zoom out", title: "Zoom out" }),
      button("+", () => this.zoom(1.25), { "aria-label": "Zoom in", title: "Zoom in" }),
      button("Fit", () => this.fit(), { title: "Show the whole graph" }),
    ];
    const zoom = (delta: number, x: number, y: number) =>
      this.zoom(Math.exp(-Math.max(-30, Math.min(30, delta)) / 150), x, y);
    onWheel(this.element, zoom, (delta) => this.pan(-delta, 0));
    this.element.addEventListener("pointerdown", (event) => this.drag(event, onClick));
    // The browser scrolls even a clipped box to bring an element into view. Make that a pan.
    this.element.addEventListener("scroll", () => {
      const { scrollLeft, scrollTop } = this.element;
      this.element.scrollTo(0, 0);
      if (scrollLeft || scrollTop) this.pan(-scrollLeft, -scrollTop);
    });
    const resizes = new ResizeObserver(() => {
      this.size = { width: this.element.clientWidth, height: this.element.clientHeight };
      if (this.fitting) this.fit();
      else if (this.movedByUser) onMove();
      else this.firstView();
    });
    resizes.observe(this.element);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  show(picture: Element, size: Size, focus: Box[]): void {
    this.canvas.replaceChildren(picture);
    [this.content, this.focus, this.movedByUser, this.fitting] = [size, focus, false, false];
    this.firstView();
  }

  /** A new picture of the same graph, in which a box has moved: it keeps its place on screen. */
  replace(picture: Element, size: Size, before: Box, after: Box): void {
    const { x, y, scale } = this.camera;
    this.canvas.replaceChildren(picture);
    this.content = size;
    const middle = (box: Box) => box.y + box.height / 2;
    const kept = {
      x: x + (before.x - after.x) * scale,
      y: y + (middle(before) - middle(after)) * scale,
      scale,
    };
    // But its heading must stay in view, so that it can be closed again.
    const top = kept.y + after.y * scale;
    const hidden = Math.max(0, MARGIN - top);
    const left = Math.max(0, MARGIN - kept.x - after.x * scale);
    this.move({ x: kept.x + left, y: kept.y + hidden, scale }, true);
  }

  setTypeSize(size: number): void {
    if (size === this.typeSize) return;
    [this.typeSize, this.movedByUser] = [size, false];
    this.firstView();
  }

  fit(): void {
    this.move(fitted(this.content, this.size, this.typeSize), true);
    this.fitting = true;
  }

  /** The part of the picture that can be seen. */
  inView(): Box {
    const { x, y, scale } = this.camera;
    const { width, height } = this.size;
    return { x: -x / scale, y: -y / scale, width: width / scale, height: height / scale };
  }

  centreOn(x: number, y: number): void {
    const { scale } = this.camera;
    const { width, height } = this.size;
    this.move({ x: width / 2 - x * scale, y: height / 2 - y * scale, scale }, true);
  }

  follow(focus: Box[]): void {
    this.focus = focus;
    this.canvas.classList.add("gl-gliding");
    this.move(this.withFocus(this.camera));
  }

  private withFocus(camera: Camera): Camera {
    return this.focus.reduce((now, box) => revealing(now, box, this.content, this.size), camera);
  }

  private firstView(): void {
    const { size } = this;
    if (!size.width) return;
    const whole = fitted(this.content, size, this.typeSize);
    const scale = 0.85 * this.typeSize;
    const x = Math.max(MARGIN, (size.width - this.content.width * scale) / 2);
    const y = Math.max(MARGIN, (size.height - this.content.height * scale) / 2);
    this.canvas.classList.remove("gl-gliding");
    this.move(whole.scale >= READABLE * this.typeSize ? whole : this.withFocus({ x, y, scale }));
  }

  private move(camera: Camera, byUser = false): void {
    this.camera = camera;
    if (byUser) {
      this.fitting = false;
      this.movedByUser = true;
      this.canvas.classList.remove("gl-gliding");
    }
    // A CSS transform moves the picture without drawing it again.
    this.canvas.style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.scale})`;
    this.onMove();
  }

  pan(dx: number, dy: number): void {
    this.move({ ...this.camera, x: this.camera.x + dx, y: this.camera.y + dy }, true);
  }

  zoom(factor: number, atX = this.size.width / 2, atY = this.size.height / 2): void {
    const { x, y, scale } = this.camera;
    const smallest = Math.min(0.2, fitted(this.content, this.size).scale);
    const change = Math.min(3, Math.max(smallest, scale * factor)) / scale;
    const moved = { x: atX - (atX - x) * change, y: atY - (atY - y) * change };
    this.move({ ...moved, scale: scale * change }, true);
  }

  private drag(down: PointerEvent, onClick: OnClick): void {
    if (down.button !== 0) return;
    let last = down;
    const target = down.target as Element; // in a shadow root, as in marimo, it is cleared later
    let dragging = false;
    const onMove = (event: PointerEvent) => {
      dragging ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4;
      if (!dragging) return;
      this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };
    followPointer(onMove, (event, released) => released && !dragging && onClick(target, event));
  }
}
