// The tensor viewer's pickers: the kind of view, the axes, and the picked element's index.
import { html, option } from "../common/dom";
import { type Axes, assigned, ROLES, type Role, views } from "./axes";
import { clamp } from "./scene";

const NAMES: Record<Role, string> = { rows: "Rows", columns: "Columns", facets: "Facets" };

export class AxisControls {
  readonly element = html("div.gl-axes");
  private readonly view = html("select", { "aria-label": "View" });
  private readonly pickers = new Map<Role, HTMLSelectElement>();
  private inputs: HTMLInputElement[] = [];
  private shape: number[] = [];
  private axes: Axes | null = null;

  constructor(
    private readonly arrange: (axes: Axes) => void,
    private readonly pick: (index: number[]) => void,
  ) {
    this.view.addEventListener("change", () => {
      const axes = views(this.shape).get(this.view.value);
      if (axes) arrange(axes);
    });
  }

  /** Make the pickers for a new shape. */
  build(shape: number[]): void {
    this.shape = shape;
    this.view.replaceChildren(...[...views(shape).keys()].map((name) => option(name)));
    this.pickers.clear();
    const pickers = shape.length > 1 ? [this.view, ...ROLES.map((role) => this.picker(role))] : [];
    this.inputs = shape.map((size, axis) => {
      const name = `Index along axis ${axis}`;
      const input = html("input", { type: "number", min: 0, max: size - 1, "aria-label": name });
      input.title = `${name}, from 0 to ${size - 1}`;
      input.style.width = `calc(${String(size - 1).length}ch + 27px)`;
      input.addEventListener("change", () => this.pick(this.typedIndex()));
      return input;
    });
    const index = html("span", html("span.gl-quiet", "Index"), ...this.inputs);
    this.element.replaceChildren(...pickers, ...(shape.length ? [index] : []));
  }

  show(axes: Axes, index: number[]): void {
    this.axes = axes;
    if (!axes.image) this.view.value = "Heatmap";
    else if (axes.colours === null) this.view.value = this.view.value.replace("RGB", "Grey");
    for (const [role, picker] of this.pickers) picker.value = String(axes[role] ?? "");
    for (const [axis, input] of this.inputs.entries()) input.value = String(index[axis]);
  }

  private typedIndex(): number[] {
    return this.shape.map((size, axis) => {
      const typed = Math.round(this.inputs[axis]?.valueAsNumber || 0);
      return clamp(typed < 0 ? typed + size : typed, 0, size - 1); // −1 is the last, as in NumPy
    });
  }

  private picker(role: Role): HTMLElement {
    const choices = this.shape.map((size, axis) => option(axis, `axis ${axis} (${size})`));
    const select = html("select", { "aria-label": NAMES[role] }, option("", "none"), ...choices);
    select.addEventListener("change", () => {
      const axis = select.value ? Number(select.value) : null;
      if (this.axes) this.arrange(assigned(this.axes, role, axis));
    });
    this.pickers.set(role, select);
    return html("label", html("span.gl-quiet", NAMES[role]), select);
  }
}
