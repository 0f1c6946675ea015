// What can be seen at a position. It needs no kernel: the steps' summaries are all here.
import type { Numbers, Structure, Summary } from "./data";

export interface Moment {
  position: number;
  phase: "forward" | "backward";
  /** The node of the step just done. */
  current: number | null;
  /** What has reached each tensor so far, by `key(node, output)`. */
  gradients: Map<string, Summary>;
  /** What has been sent along each edge, by `key(node, slot)` of the node that it enters. */
  sent: Map<string, Summary>;
}

export const key = (node: number, port: number) => `${node}:${port}`;

/** The last position. If a step failed, that one can still be visited, to show its error. */
export function lastPosition(structure: Structure, numbers: Numbers): number {
  return Math.min(structure.steps.length, numbers.steps.length + 1);
}

export function momentAt(structure: Structure, numbers: Numbers, wanted: number): Moment {
  const position = Math.max(0, Math.min(wanted, lastPosition(structure, numbers)));
  const moment: Moment = {
    position,
    phase: position > structure.forwardSteps ? "backward" : "forward",
    current: structure.steps[position - 1] ?? null,
    gradients: new Map(),
    sent: new Map(),
  };
  structure.nodes.forEach((node, index) => {
    node.outputs.forEach(({ isLoss, settledAt }, output) => {
      if (isLoss && numbers.seed && position >= (settledAt ?? 0)) {
        moment.gradients.set(key(index, output), numbers.seed);
      }
    });
  });
  for (let step = structure.forwardSteps; step < position; step++) {
    const node = structure.steps[step] ?? 0;
    for (const { slot, amount, total } of numbers.steps[step]?.sent ?? []) {
      const input = structure.nodes[node]?.inputs[slot];
      if (input) moment.gradients.set(key(input.node, input.output), total);
      moment.sent.set(key(node, slot), amount);
    }
  }
  return moment;
}

export interface Reading {
  text: string;
  tone: "value" | "gradient" | "bad" | "pending";
}

/** The lines that a node shows for one of its outputs. */
export function readings(
  structure: Structure,
  numbers: Numbers,
  moment: Moment,
  node: number,
  output: number,
): { value: Reading; gradient: Reading } {
  const reached = Math.min(moment.position, numbers.steps.length);
  const info = structure.nodes[node];
  const value = info && reached >= info.computedAt ? numbers.values[node]?.[output] : undefined;
  const { settledAt = null, fixed = false, isLoss = false } = info?.outputs[output] ?? {};
  const arrived = moment.gradients.get(key(node, output));
  const settled = isLoss || reached >= (settledAt ?? 0);
  let gradient: Reading = { text: settled && !isLoss ? "∇ none" : "∇ …", tone: "pending" };
  if (arrived) {
    const text = settled ? arrived.text : `${arrived.text} + …`;
    gradient = { text, tone: arrived.finite ? "gradient" : "bad" };
  } else if (settledAt === null) {
    gradient = { text: fixed ? "fixed" : "", tone: "pending" };
  }
  return {
    value: value
      ? { text: value.text, tone: value.finite ? "value" : "bad" }
      : { text: "…", tone: "pending" },
    gradient,
  };
}

export function positionText(structure: Structure, position: number): string {
  const forward = structure.forwardSteps;
  if (position <= forward) return `forward ${position} of ${forward}`;
  return `backward ${position - forward} of ${structure.steps.length - forward}`;
}
