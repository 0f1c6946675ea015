// One node's box: its size, and the text in it.
import type { GraphNode, State, Value } from "./data";
import { setClasses, setText, svg } from "./dom";
import type { Box, Size } from "./dot";
import { computed, type Moment, type Reading, readings, shapeText } from "./timeline";

const HEADING = 27;
const LINE = 17;
const PADDING = 8;
const MOST_OUTPUTS = 3;
const LONGEST_NAME = 22;
/** Of a loop's values, how many are measured for the size of the box. */
const MOST_MEASURED = 12;

export type Measure = (text: string, font?: "bold" | "small") => number;

export function measurer(fontFamily: string): Measure {
  const context = document.createElement("canvas").getContext("2d");
  const fonts = { plain: "13px", bold: "600 13px", small: "12px" };
  return (text, font) => {
    if (!context) return text.length * 8;
    context.font = `${fonts[font ?? "plain"]} ${fontFamily}`;
    return context.measureText(text).width;
  };
}

export function shortened(name: string): string {
  const letters = [...name];
  if (letters.length <= LONGEST_NAME) return name;
  return `${letters.slice(0, 8).join("")}…${letters.slice(9 - LONGEST_NAME).join("")}`;
}

interface Row {
  kind: "shape" | "value" | "gradient" | "more";
  output: number;
}

/** A Switch or a Merge shows the one tensor that it routes. */
const shownOutputs = (node: GraphNode) => (node.routes ? 1 : node.outputs.length);

/** Every row that a node can come to need, so that a step moves nothing. */
function rowsOf(node: GraphNode, values: Record<string, Value>[]): Row[] {
  const rows: Row[] = [];
  const count = shownOutputs(node);
  node.outputs.slice(0, Math.min(count, MOST_OUTPUTS)).forEach((info, output) => {
    const known = Object.values(values[output] ?? {});
    if ((known.length ? known : [info]).some(({ shape }) => shape !== "scalar")) {
      rows.push({ kind: "shape", output });
    }
    rows.push({ kind: "value", output });
    const ports = node.routes ? node.outputs : [info];
    if (ports.some((port) => port.hasGradient || port.fixed)) {
      rows.push({ kind: "gradient", output });
    }
  });
  if (count > MOST_OUTPUTS) rows.push({ kind: "more", output: 0 });
  return rows;
}

export function nodeSize(state: State, index: number, measure: Measure): Size {
  const node = state.structure.nodes[index];
  if (!node) return { width: 0, height: 0 };
  const outputs = state.numbers.values[index] ?? [];
  const rows = rowsOf(node, outputs);
  const values = outputs
    .slice(0, MOST_OUTPUTS)
    .flatMap((all) => Object.values(all).slice(0, MOST_MEASURED))
    .filter((value) => !value.dead);
  const widest = Math.max(0, ...values.map((value) => measure(value.text)));
  if (node.literal && rows.length === 1) return { width: Math.max(30, widest + 16), height: 26 };
  const listed = values[0]?.text.startsWith("[") ? values[0].text.split(",").length : 0;
  const typical = listed ? `∇ [${Array(listed).fill("−0.888").join(", ")}]` : "∇ −8.888";
  const heading =
    measure(shortened(node.title), "bold") + measure(` ${shortened(node.label)}`, "small");
  const shape = measure((values[0] ?? node.outputs[0])?.shape ?? "", "small");
  const needed = Math.max(
    heading,
    widest,
    shape,
    measure(typical) + (shape && rows.length > 2 ? 10 : 0),
  );
  return { width: Math.ceil(needed) + 2 * PADDING, height: HEADING + rows.length * LINE + 7 };
}

/** Which output a node shows first: of a Switch, the port that was taken. */
export function liveOutput(state: State, moment: Moment, index: number): number {
  const { routes, type } = state.structure.nodes[index] ?? {};
  return routes && type === "Switch" && computed(state.numbers, moment, index, 1) ? 1 : 0;
}

export class NodeView {
  readonly element: SVGGElement;
  private readonly rows: (Row & { text: SVGTextElement })[];
  private readonly badge: SVGTextElement;

  constructor(
    state: State,
    private readonly index: number,
    private readonly node: GraphNode,
    private readonly box: Box,
    private readonly measure: Measure,
  ) {
    const { x, y, width, height } = box;
    const rows = rowsOf(node, state.numbers.values[index] ?? []);
    const bare = node.literal && rows.length === 1;
    const middle = width / 2;
    this.element = svg(
      "g",
      {
        "data-node": node.name,
        role: "group",
        "aria-label": node.name,
        transform: `translate(${x} ${y})`,
      },
      svg("rect", { width, height, rx: node.leaf ? 13 : 6 }),
    );
    if (!bare) {
      const heading = svg(
        "text",
        { x: middle, y: 18 },
        svg("tspan", { class: "gl-title" }, shortened(node.title)),
      );
      if (node.label)
        heading.append(svg("tspan", { class: "gl-label" }, ` ${shortened(node.label)}`));
      this.element.append(
        heading,
        svg("line", { x1: PADDING, x2: width - PADDING, y1: HEADING - 1, y2: HEADING - 1 }),
      );
    }
    this.rows = rows.map((row, i) => ({
      ...row,
      text: svg("text", { x: middle, y: bare ? 17.5 : HEADING + (i + 1) * LINE - 2 }),
    }));
    this.badge = svg("text", { class: "gl-badge", x: middle, y: height + 13 });
    // The spaces keep the numbers apart when the node is read as text.
    this.element.append(
      ...[...this.rows.map((row) => row.text), this.badge].flatMap((text) => [" ", text]),
    );
    this.element.append(svg("circle", { class: "gl-breakpoint", cx: 2, cy: 2, r: 5 }));
  }

  /** `inspected` is the node that the inspector shows. */
  paint(state: State, moment: Moment, inspected: number): void {
    const { structure, numbers, status } = state;
    const { index, node } = this;
    let bad = false;
    for (const { kind, text, ...row } of this.rows) {
      const output = row.output || liveOutput(state, moment, index);
      let reading: Reading | { text: string; tone: "shape" };
      if (kind === "shape") {
        reading = { text: shapeText(structure, moment, index, output), tone: "shape" };
      } else if (kind === "more") {
        reading = { text: `${node.outputs.length - MOST_OUTPUTS} more`, tone: "shape" };
      } else {
        reading = readings(structure, numbers, moment, index, output)[kind];
      }
      bad ||= reading.tone === "bad";
      setClasses(text, `gl-${reading.tone}`);
      this.write(text, reading.text);
    }
    const failed = status.problem?.node === node.name;
    const rule = numbers.rules[numbers.ruleOf[index] ?? -1];
    const swapped = rule?.name && rule.name !== "default" ? `rule: ${shortened(rule.name)}` : "";
    const runner = node.opaque ? "no kernel" : node.runBy ? `run by ${node.runBy}` : "";
    setText(this.badge, failed ? "✕ error" : swapped || runner);
    setClasses(this.badge, "gl-badge", !failed && !swapped && "gl-aside");
    const related =
      node.gradientOf === inspected || structure.nodes[inspected]?.gradientOf === index;
    setClasses(
      this.element,
      "gl-node",
      moment.current === index && `gl-current gl-${moment.phase}`,
      state.selection === node.name && "gl-selected",
      related && "gl-related",
      node.gradientOf !== null && "gl-of-gradient",
      runner !== "" && "gl-foreign",
      moment.dead[index] === true && "gl-dead",
      bad && "gl-non-finite",
      failed && "gl-failed",
      status.breakNodes.includes(node.name) && "gl-has-breakpoint",
    );
  }

  /** A number that has outgrown its box is set smaller, never cut. */
  private write(element: SVGTextElement, text: string): void {
    if (element.textContent === text) return;
    element.textContent = text;
    const ratio = (this.box.width - 6) / this.measure(text);
    element.style.fontSize = ratio < 1 ? `${13 * ratio}px` : "";
  }
}
