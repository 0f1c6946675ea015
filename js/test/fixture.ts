// loss = 3 * x + x * x at x = 2, written out by hand: x gets 2 + 2 and then 3.
import type { GraphNode, Structure } from "../src/source/data";
import { decodeNumbers, type WireNumbers } from "../src/source/decode";

export function node(name: string, inputs: number[], more: Partial<GraphNode> = {}): GraphNode {
  const output = { dtype: "float64", shape: "scalar", fixed: false };
  return {
    name,
    type: name === "loss" ? "Add" : "Sub",
    title: null,
    labelled: false,
    leaf: inputs.length === 0,
    isInput: name === "x",
    literal: false,
    routes: false,
    runBy: null,
    opaque: false,
    gradientOf: null,
    where: "",
    file: "",
    line: 0,
    cell: null,
    code: "",
    loops: [],
    depth: 0,
    inputs: inputs.map((from) => ({ node: from, output: 0 })),
    controls: [],
    outputs: [{ ...output, isLoss: name === "loss", hasGradient: name !== "three" }],
    ...more,
  };
}

export const graphOf = (nodes: GraphNode[]): Structure => ({
  nodes,
  loops: [],
  loss: "loss",
  notes: [],
});

/** An input, and then a node of each name, one after another. */
export const chain = (names: string[]) =>
  graphOf([node("x", []), ...names.map((name, i) => node(name, [i]))]);

const cell = (size: number): [string, number, number] => [String(size), 0, size];

export function value(
  [index, iteration]: [number, string],
  [size, gradient]: [number, number?],
  [computedAt, settledAt]: [number, number],
): WireNumbers["values"][0] {
  const sent = gradient === undefined ? null : cell(gradient);
  return [index, 0, iteration, "scalar", computedAt, settledAt, cell(size), sent, 8, 0];
}

export const structure = graphOf([
  node("x", []),
  node("three", []),
  node("triple", [1, 0]),
  node("square", [0, 0]),
  node("loss", [2, 3]),
]);

export const wire: WireNumbers = {
  revision: 1,
  values: [
    value([0, ""], [2, 7], [0, 6]),
    value([1, ""], [3], [0, 4]),
    value([2, ""], [6, 1], [1, 4]),
    value([3, ""], [4, 1], [2, 4]),
    value([4, ""], [10, 1], [3, 4]),
  ],
  steps: [
    [2, [], []],
    [3, [], []],
    [4, [], []],
    [
      4,
      [],
      [
        [0, 2],
        [1, 3],
      ],
    ],
    [
      3,
      [],
      [
        [0, 0, cell(2), cell(2)],
        [1, 0, cell(2), cell(4)],
      ],
    ],
    [2, [], [[1, 0, cell(3), cell(7)]]],
  ],
  stepCount: 6,
  forwardSteps: 3,
  completed: 6,
  milliseconds: [],
  swapped: false,
  notes: [],
  rules: [],
  ruleOf: [],
};
export const numbers = decodeNumbers(structure, wire);

/** A loop of a Merge and one more node. */
export const looping: Structure = {
  ...graphOf([
    node("x", []),
    node("merge", [0, 2], { loops: [0], depth: 1 }),
    node("next", [1], { loops: [0], depth: 1 }),
  ]),
  loops: [{ name: "while", parent: null }],
};
