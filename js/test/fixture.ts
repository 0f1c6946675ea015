// loss = 3 * x + x * x at x = 2, written out by hand: x gets 2 + 2 and then 3.
import type { GraphNode, Numbers, Step, Structure } from "../src/data";

export function node(
  name: string,
  inputs: number[],
  computedAt: number,
  settledAt: number | null,
): GraphNode {
  return {
    name,
    type: name === "loss" ? "Add" : "Sub",
    title: name,
    label: "",
    leaf: inputs.length === 0,
    literal: false,
    where: "",
    code: "",
    computedAt,
    inputs: inputs.map((from) => ({ node: from, output: 0 })),
    controls: [],
    outputs: [{ dtype: "float64", isLoss: name === "loss", fixed: false, settledAt }],
  };
}

const text = (value: string) => ({ text: value, finite: true });
const step = (...sent: [slot: number, amount: number, total: number][]): Step => ({
  lines: [],
  sent: sent.map(([slot, amount, total]) => ({
    slot,
    amount: text(`${amount}`),
    total: text(`∇ ${total}`),
  })),
});

export const structure: Structure = {
  nodes: [
    node("x", [], 0, 6),
    node("three", [], 0, null),
    node("triple", [1, 0], 1, 4),
    node("square", [0, 0], 2, 4),
    node("loss", [2, 3], 3, 4),
  ],
  steps: [2, 3, 4, 4, 3, 2],
  forwardSteps: 3,
  loss: "loss",
  notes: [],
};

export const numbers: Numbers = {
  revision: 1,
  values: ["2", "3", "6", "4", "10"].map((value) => [{ ...text(value), shape: "scalar" }]),
  seed: text("∇ 1"),
  steps: [
    step(),
    step(),
    step(),
    step([0, 1, 1], [1, 1, 1]),
    step([0, 2, 2], [1, 2, 4]),
    step([1, 3, 7]),
  ],
  rules: [],
  ruleOf: [],
};
