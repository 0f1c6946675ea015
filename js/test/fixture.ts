// loss = 3 * x + x * x at x = 2, written out by hand: x gets 2 + 2 and then 3.
import type { Explanation, GraphNode, Numbers, Structure, Value } from "../src/data";

export function node(name: string, inputs: number[], more: Partial<GraphNode> = {}): GraphNode {
  const output = { dtype: "float64", shape: "scalar", fixed: false };
  return {
    name,
    type: name === "loss" ? "Add" : "Sub",
    title: name,
    label: "",
    leaf: inputs.length === 0,
    literal: false,
    routes: false,
    runBy: null,
    opaque: false,
    gradientOf: null,
    where: "",
    code: "",
    loops: [],
    depth: 0,
    inputs: inputs.map((from) => ({ node: from, output: 0 })),
    controls: [],
    outputs: [{ ...output, isLoss: name === "loss", hasGradient: name !== "three" }],
    ...more,
  };
}

const text = (value: string) => ({ text: value, finite: true });

export function value(shown: string, computedAt: number, settledAt: number): Value {
  return { ...text(shown), shape: "scalar", dead: false, rows: null, computedAt, settledAt };
}

const sending = (...sent: [slot: number, amount: number, total: number][]): Explanation => ({
  lines: [],
  sent: sent.map(([slot, amount, total]) => ({
    slot,
    iteration: "",
    amount: text(`${amount}`),
    total: text(`∇ ${total}`),
  })),
});

export const structure: Structure = {
  nodes: [
    node("x", []),
    node("three", []),
    node("triple", [1, 0]),
    node("square", [0, 0]),
    node("loss", [2, 3]),
  ],
  loops: [],
  loss: "loss",
  notes: [],
};

export const numbers: Numbers = {
  revision: 1,
  values: [
    value("2", 0, 6),
    value("3", 0, 4),
    value("6", 1, 4),
    value("4", 2, 4),
    value("10", 3, 4),
  ].map((only) => [{ "": only }]),
  seed: text("∇ 1"),
  steps: [2, 3, 4, 4, 3, 2].map((index) => ({ node: index, iteration: [] })),
  stepCount: 6,
  forwardSteps: 3,
  explanations: [
    sending(),
    sending(),
    sending(),
    sending([0, 1, 1], [1, 1, 1]),
    sending([0, 2, 2], [1, 2, 4]),
    sending([1, 3, 7]),
  ],
  notes: [],
  rules: [],
  ruleOf: [],
};

/** A loop of a Merge and one more node, which is dead in the second iteration. */
export const looping: Structure = {
  ...structure,
  nodes: [
    node("x", []),
    node("merge", [0, 2], { loops: [0], depth: 1 }),
    node("next", [1], { loops: [0], depth: 1 }),
  ],
  loops: [{ name: "while", parent: null }],
};
