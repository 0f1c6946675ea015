// The inspector's value and gradient. Heatmaps come from the kernel, one request at a time.
import type { Heatmap, Source, State } from "./data";
import { html, setClasses, setText } from "./dom";
import { drawHeatmap, isNarrow } from "./heatmap";
import { liveOutput } from "./node-view";
import { key, type Moment, readings, shapeText } from "./timeline";

interface Wanted {
  id: string;
  node: string;
  output: number;
  position: number;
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
  private readonly picker = html("select", { "aria-label": "Output" });
  private readonly message = html("small", { class: "gl-quiet" });
  readonly element = html(
    "section",
    {},
    this.picker,
    this.parts.value.element,
    this.parts.gradient.element,
    this.message,
  );
  private wanted: Wanted | null = null;
  private asking = false;

  constructor(
    private readonly source: Source,
    repaint: () => void,
  ) {
    this.picker.addEventListener("change", repaint);
  }

  get output(): number {
    return Math.max(0, this.picker.selectedIndex);
  }

  paint(state: State, moment: Moment, index: number): void {
    const { structure, numbers } = state;
    const node = structure.nodes[index];
    if (!node) return;
    if (this.picker.length !== node.outputs.length) {
      this.picker.replaceChildren(...node.outputs.map((_, i) => html("option", {}, `output ${i}`)));
    }
    this.picker.hidden = node.outputs.length < 2 || node.routes;
    if (node.routes) this.picker.selectedIndex = liveOutput(state, moment, index);
    const { output } = this;
    const shown = readings(structure, numbers, moment, index, output);
    for (const of of ["value", "gradient"] as const) {
      setText(this.parts[of].reading, shown[of].text || "not needed");
      setClasses(this.parts[of].reading, `gl-${shown[of].tone}`);
    }
    // A scalar is on the node itself, and needs no second place.
    this.element.hidden =
      this.picker.hidden && shapeText(structure, moment, index, output) === "scalar";

    // It changes only when a step computes this tensor or sends it a gradient.
    const senders = [...moment.sent.keys()].filter((edge) => {
      const [to = 0, slot = 0] = edge.split(":").map(Number);
      return structure.nodes[to]?.inputs[slot]?.node === index;
    });
    const arrived = moment.gradients.has(key(index, output));
    const stage = [shown.value.tone, arrived, senders.length, ...moment.iterations];
    const id = [numbers.revision, index, output, ...stage].join();
    if (id === this.wanted?.id) return;
    const sameTensor = this.wanted?.node === node.name && this.wanted.output === output;
    this.wanted = { id, node: node.name, output, position: moment.position };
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
      maps = await this.source.heatmaps(asked.node, asked.output, asked.position);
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
