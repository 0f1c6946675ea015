// The whole picture in small, with the part in view. Clicking or dragging in it moves the view.
import { html, setAttributes, svg } from "../common/dom";
import type { Layout, Size } from "./dot";
import type { Viewport } from "./viewport";

const [WIDTH, HEIGHT] = [150, 24];

export class Minimap {
  private readonly boxes = svg("path");
  private readonly window = svg("rect");
  private readonly picture = svg("svg", { width: WIDTH, height: HEIGHT }, this.boxes, this.window);
  readonly element = html("div.gl-minimap", { "aria-label": "Minimap", hidden: "" }, this.picture);
  private content: Size = { width: 1, height: 1 };

  constructor(private readonly viewport: Viewport) {
    const go = (event: PointerEvent) => {
      if (!(event.buttons & 1)) return;
      const { left, top } = this.picture.getBoundingClientRect();
      const { width, height } = this.content;
      const [x, y] = [(event.clientX - left) / WIDTH, (event.clientY - top) / HEIGHT];
      this.element.setPointerCapture(event.pointerId);
      viewport.centreOn(x * width, y * height);
    };
    this.element.addEventListener("pointerdown", go);
    this.element.addEventListener("pointermove", go);
  }

  /** Each axis has its own scale, or a long chain would be a line. */
  show({ width, height, boxes }: Layout): void {
    this.content = { width: width || 1, height: height || 1 };
    const [across, down] = [WIDTH / this.content.width, HEIGHT / this.content.height];
    const outlines = boxes.map((box) => {
      const [w, h] = [Math.max(box.width * across, 0.6), Math.max(box.height * down, 0.6)];
      return `M${box.x * across} ${box.y * down}h${w}v${h}h${-w}z`;
    });
    this.boxes.setAttribute("d", outlines.join(""));
  }

  paint(): void {
    const { x, y, width, height } = this.viewport.inView();
    const [left, right] = [this.scaled(x, "width"), this.scaled(x + width, "width")];
    const [top, bottom] = [this.scaled(y, "height"), this.scaled(y + height, "height")];
    const [w, h] = [right - left, bottom - top];
    this.element.hidden = w >= WIDTH && h >= HEIGHT;
    setAttributes(this.window, { x: left, y: top, width: Math.max(w, 2), height: Math.max(h, 2) });
  }

  private scaled(at: number, side: keyof Size): number {
    return Math.max(0, Math.min(1, at / this.content[side])) * (side === "width" ? WIDTH : HEIGHT);
  }
}
