// One node's box: its size, and the text in it.

import { setAttributes, setClasses, setText, svg } from "../common/dom";
import { type Ruler, shortened, within } from "../common/text";
import type { GraphNode, State, Value } from "../source/data";
import { problemOf } from "../source/problem";
import { type Reading, valueText } from "../source/timeline";
import { type Box, countsRows, type Size } from "./dot";
import type { Paint, Part } from "./graph-view";
import { placeBox } from "./scope-view";

const HEADING = 27;
const LINE = 17;
const PADDING = 8;
const MOST_OUTPUTS = 3;
const MOST_FOLDED = 3;
/** Of a loop's values, how many are measured for the size of the box. */
const MOST_MEASURED = 12;
const ROOM_FOR_A_COUNT = { right: ["height", 18], down: ["width", 54] } as const;

type Row =
  | { kind: "shape" | "value" | "gradient"; output: number }
  | { kind: "more"; count: number }
  /** A leaf that is folded into this node. */
  | { kind: "leaf"; leaf: number; label: string };

/** Every row that a node can come to need, so that a step moves nothing. */
function rowsOf(node: GraphNode, values: Record<string, Value>[]): Row[] {
  const rows: Row[] = [];
  // A Switch or a Merge shows the one tensor that it routes.
  const count = node.routes ? 1 : node.outputs.length;
  node.outputs.slice(0, Math.min(count, MOST_OUTPUTS)).forEach((info, output) => {
    const known = Object.values(values[output] ?? {});
    if ((known.length ? known : [info]).some(({ scalar }) => !scalar)) {
      rows.push({ kind: "shape", output });
    }
    rows.push({ kind: "value", output });
    const ports = node.routes ? node.outputs : [info];
    if (ports.some((port) => port.hasGradient || port.fixed)) {
      rows.push({ kind: "gradient", output });
    }
  });
  if (count > MOST_OUTPUTS) rows.push({ kind: "more", count: count - MOST_OUTPUTS });
  return rows;
}

function foldedRows({ structure: { nodes } }: State, folded: number[]): Row[] {
  const trained = (leaf: number) => Number(nodes[leaf]?.outputs[0]?.hasGradient);
  const shown = folded.toSorted((a, b) => trained(b) - trained(a));
  const count = shown.length > MOST_FOLDED ? MOST_FOLDED - 1 : shown.length;
  const rows = shown.slice(0, count).map((leaf): Row => {
    const { name = "", title } = nodes[leaf] ?? {};
    const last = name.split(/[./](?=\D)/).at(-1) ?? name;
    return { kind: "leaf", leaf, label: title ?? shortened(last, 12) };
  });
  return count < shown.length ? [...rows, { kind: "more", count: shown.length - count }] : rows;
}

export class NodeView implements Part {
  readonly element = svg("g", { role: "group" });
  readonly size: Size;
  private readonly rows: (Row & { text: SVGTextElement })[];
  private readonly badge = svg("text");
  private readonly heading: [title: string, label: string] | null;
  private readonly node: GraphNode;

  constructor(
    state: State,
    private readonly index: number,
    private readonly folded: number[],
    frames: { name: string }[],
    private readonly measure: Ruler,
  ) {
    const { nodes } = state.structure;
    const node = nodes[index] as GraphNode;
    const outputs = state.numbers.values[index] ?? [];
    const rows = [...rowsOf(node, outputs), ...foldedRows(state, folded)];
    const name = within(node.name, frames);
    const origin = nodes[node.gradientOf ?? -1];
    const label = origin ? `for ${origin.name}` : node.labelled ? name : "";
    this.node = node;
    this.rows = rows.map((row) => ({ ...row, text: svg("text") }));
    this.heading = [shortened(node.title ?? name), shortened(label)];
    if (node.literal && rows.length === 1) this.heading = null;
    this.size = this.needed(outputs);
    if (countsRows(node)) {
      const [side, each] = ROOM_FOR_A_COUNT[state.direction];
      this.size[side] = Math.max(this.size[side], (node.outputs.length + 2) * each);
    }
  }

  private needed(outputs: Record<string, Value>[]): Size {
    const { measure, rows, node } = this;
    const values = outputs
      .slice(0, MOST_OUTPUTS)
      .flatMap((all) => Object.values(all).slice(0, MOST_MEASURED))
      .flatMap(({ value, shape }) => (value ? [{ text: valueText(value), shape }] : []));
    const widest = Math.max(0, ...values.map(({ text }) => measure(text)));
    if (!this.heading) return { width: Math.max(30, widest + 16), height: 26 };
    const listed = values[0]?.text.startsWith("[") ? values[0].text.split(",").length : 0;
    const typical = listed ? `∇ [${Array(listed).fill("−0.888").join(", ")}]` : "∇ −8.888";
    const [title, label] = this.heading;
    const shape = measure(
      withDtype((values[0] ?? node.outputs[0])?.shape, node.outputs[0]),
      "small",
    );
    const needed = Math.max(
      measure(title, "bold") + measure(` ${label}`, "small"),
      widest,
      shape,
      measure(typical) + (shape && rows.length > 2 ? 10 : 0),
      ...rows.map((row) => (row.kind === "leaf" ? measure(`${row.label} ‖∇‖ 8.888`, "small") : 0)),
    );
    return { width: Math.ceil(needed) + 2 * PADDING, height: HEADING + rows.length * LINE + 7 };
  }

  place(box: Box, { structure }: State): void {
    const { width, height } = box;
    const { element, node } = this;
    const middle = width / 2;
    placeBox(element, this.badge, node.name, box);
    element.append(svg("rect", { width, height, rx: node.leaf ? 13 : 6 }));
    if (this.heading) {
      const [title, label] = this.heading;
      const heading = svg("text", { x: middle, y: 18 }, svg("tspan.gl-title", title));
      if (label) heading.append(svg("tspan.gl-label", ` ${label}`));
      const rule = { x1: PADDING, x2: width - PADDING, y1: HEADING - 1, y2: HEADING - 1 };
      element.append(heading, svg("line", rule));
    }
    this.rows.forEach((row, i) => {
      setAttributes(row.text, { x: middle, y: this.heading ? HEADING + (i + 1) * LINE - 2 : 17.5 });
      if (row.kind === "leaf") {
        row.text.setAttribute("data-node", structure.nodes[row.leaf]?.name ?? "");
      }
      element.append(" ", row.text); // the spaces keep the numbers apart when it is read as text
    });
    element.append(" ", this.badge, svg("circle.gl-breakpoint", { cx: 2, cy: 2, r: 5 }));
  }

  private reading(row: Row, { moment }: Paint): Reading | { text: string; tone: "shape" } {
    if (row.kind === "more") return { text: `${row.count} more`, tone: "shape" };
    if (row.kind === "leaf") {
      const { value, gradient } = moment.readings(row.leaf, 0);
      const { text, tone } = gradient.text && value.tone !== "bad" ? gradient : value;
      return { text: `${row.label} ${text}`, tone };
    }
    const output = row.output || moment.liveOutput(this.index);
    if (row.kind === "shape") {
      const { shape } = moment.shape(this.index, output);
      return { text: withDtype(shape, this.node.outputs[output]), tone: "shape" };
    }
    return moment.readings(this.index, output)[row.kind];
  }

  paint(paint: Paint): void {
    const { state, moment, inspected } = paint;
    const { structure, numbers, status } = state;
    const { index, node } = this;
    const nodes = [index, ...this.folded];
    // A NaN may be in a row that there is no room for.
    let bad = this.rows.some((row) => row.kind === "more") && paint.isBad(this, nodes);
    for (const row of this.rows) {
      const reading = this.reading(row, paint);
      bad ||= reading.tone === "bad";
      setClasses(
        row.text,
        `gl-${reading.tone}`,
        row.kind === "leaf" && "gl-folded",
        row.kind === "value" && this.isDraggable(state) && "gl-draggable",
      );
      this.write(row.text, reading.text, row.kind === "leaf");
    }
    const failed = problemOf(state)?.node === node.name;
    const rule = numbers.rules[numbers.ruleOf[index] ?? -1];
    const swapped = rule?.name && rule.name !== "default" ? `rule: ${shortened(rule.name)}` : "";
    const wanted = rule?.isExercise && rule.name === null ? "needs a rule" : "";
    const runner = node.opaque ? "no kernel" : node.runBy ? `run by ${node.runBy}` : "";
    setText(this.badge, failed ? "✕ error" : swapped || wanted || runner);
    setClasses(this.badge, "gl-badge", !failed && !swapped && !wanted && "gl-aside");
    const related =
      node.gradientOf === inspected || structure.nodes[inspected]?.gradientOf === index;
    setClasses(
      this.element,
      "gl-node",
      ...paint.marks(this, nodes),
      related && "gl-related",
      node.gradientOf !== null && "gl-of-gradient",
      runner !== "" && "gl-foreign",
      moment.isDead(index) && "gl-dead",
      bad && "gl-non-finite",
      status.breakNodes.includes(node.name) && "gl-has-breakpoint",
    );
  }

  private isDraggable({ kernel, controls, predict, status }: State): boolean {
    const { leaf, literal, outputs } = this.node;
    const { isFloat = false, scalar = false, fixed } = outputs[0] ?? {};
    const live = kernel !== "none" && kernel !== "gone" && !status.unfed;
    const movable = leaf && !literal && !fixed && scalar && isFloat;
    return live && movable && !predict && controls.includes("try");
  }

  /** A number that has outgrown its box is set smaller, never cut. */
  private write(element: SVGTextElement, text: string, small: boolean): void {
    if (element.textContent === text) return;
    element.textContent = text;
    const ratio = (this.size.width - 6) / this.measure(text, small ? "small" : undefined);
    element.style.fontSize = ratio < 1 ? `${(small ? 12 : 13) * ratio}px` : "";
  }
}

const SHORT_FLOATS: Record<string, string> = { bfloat16: " · bf16", float16: " · fp16" };

/** Where precision is mixed, the short floats are the ones to notice. */
const withDtype = (shape = "", output?: { dtype: string }) =>
  shape + (SHORT_FLOATS[output?.dtype ?? ""] ?? "");
