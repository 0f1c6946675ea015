// What can be seen at a position. It needs no kernel: the steps' summaries are all here.
import type { Numbers, Structure, Summary, Value } from "./data";

export interface Moment {
  position: number;
  phase: "forward" | "backward";
  /** The node of the step just done. */
  current: number | null;
  /** For each loop, the iteration on show: the one that the steps were last in. */
  iterations: number[][];
  /** Each node's outputs in that iteration. A node that did not run has none. */
  values: (Value | undefined)[][];
  /** The nodes that are known by now not to run in it. */
  dead: boolean[];
  /** What has reached each tensor so far, by `key(node, output)`. */
  gradients: Map<string, Summary>;
  /** What has been sent along each edge, by `key(node, slot)` of the node that it enters. */
  sent: Map<string, Summary>;
}

export const key = (node: number, port: number) => `${node}:${port}`;

/** The last position. If a step failed, that one can still be visited, to show its error. */
export const lastPosition = (numbers: Numbers) => numbers.steps.length;

/** How many steps' results can be seen. */
const reached = (numbers: Numbers, position: number) =>
  Math.min(position, numbers.explanations.length);

export function momentAt(structure: Structure, numbers: Numbers, wanted: number): Moment {
  const { nodes } = structure;
  const position = Math.max(0, Math.min(wanted, lastPosition(numbers)));
  const done = numbers.steps.slice(0, position);
  const iterations = iterationsAfter(structure, done);
  const onShow = (node: number, depth = nodes[node]?.depth ?? 0) =>
    iterations[nodes[node]?.loops[depth - 1] ?? -1]?.join() ?? "";
  const moment: Moment = {
    position,
    phase: position > numbers.forwardSteps ? "backward" : "forward",
    current: done.at(-1)?.node ?? null,
    iterations,
    values: numbers.values.map((outputs, node) => outputs.map((all) => all[onShow(node)])),
    dead: [],
    gradients: new Map(),
    sent: new Map(),
  };
  nodes.forEach((node, index) => {
    // Deadness spreads from a Switch as soon as it has run, and inputs come before their nodes.
    const doomed =
      reached(numbers, position) >= numbers.forwardSteps ||
      node.inputs.some((input) => isDead(numbers, moment, input.node, input.output)) ||
      node.controls.some((control) => moment.dead[control]);
    moment.dead[index] = doomed && !moment.values[index]?.some(Boolean);
    node.outputs.forEach(({ isLoss }, output) => {
      const seededAt = moment.values[index]?.[output]?.settledAt ?? Infinity;
      if (isLoss && numbers.seed && position >= seededAt) {
        moment.gradients.set(key(index, output), numbers.seed);
      }
    });
  });
  done.forEach(({ node, iteration: turn }, step) => {
    for (const { slot, iteration, amount, total } of numbers.explanations[step]?.sent ?? []) {
      const input = nodes[node]?.inputs[slot];
      if (input && iteration === onShow(input.node)) {
        moment.gradients.set(key(input.node, input.output), total);
      }
      if (turn.join() === onShow(node, turn.length)) moment.sent.set(key(node, slot), amount);
    }
  });
  return moment;
}

function iterationsAfter({ nodes, loops }: Structure, done: Numbers["steps"]): number[][] {
  const last: number[][] = [];
  for (const { node, iteration } of done) {
    nodes[node]?.loops.forEach((loop, depth) => {
      last[loop] = iteration.slice(0, depth + 1);
    });
  }
  // An inner loop that has not begun in this outer iteration shows its first.
  const shown: number[][] = [];
  loops.forEach(({ parent }, loop) => {
    const outer = shown[parent ?? -1] ?? [];
    const own = last[loop];
    shown.push(own && own.slice(0, -1).join() === outer.join() ? own : [...outer, 0]);
  });
  return shown;
}

export function isDead(numbers: Numbers, moment: Moment, node: number, output: number): boolean {
  const value = moment.values[node]?.[output];
  if (!value) return moment.dead[node] ?? false;
  return value.dead && reached(numbers, moment.position) >= value.computedAt;
}

/** An output's value, once its step is done. */
export function computed(numbers: Numbers, moment: Moment, node: number, output: number) {
  const value = moment.values[node]?.[output];
  const done = value && !value.dead && reached(numbers, moment.position) >= value.computedAt;
  return done ? value : undefined;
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
  const pending = (text: string): Reading => ({ text, tone: "pending" });
  if (isDead(numbers, moment, node, output))
    return { value: pending("dead"), gradient: pending("") };
  const value = computed(numbers, moment, node, output);
  const { hasGradient, fixed, isLoss } = structure.nodes[node]?.outputs[output] ?? {};
  const arrived = moment.gradients.get(key(node, output));
  const settledAt = moment.values[node]?.[output]?.settledAt ?? Infinity;
  const cutShort = numbers.explanations.length < numbers.forwardSteps;
  const settled = isLoss || (!cutShort && reached(numbers, moment.position) >= settledAt);
  let gradient = pending(settled && !isLoss ? "∇ none" : "∇ …");
  if (arrived) {
    const text = settled ? arrived.text : `${arrived.text} + …`;
    gradient = { text, tone: arrived.finite ? "gradient" : "bad" };
  } else if (!hasGradient) {
    gradient = pending(fixed ? "fixed" : "");
  }
  return {
    value: value ? { text: value.text, tone: value.finite ? "value" : "bad" } : pending("…"),
    gradient,
  };
}

/** An output's real shape, or else what is known of it before the run. */
export function shapeText(structure: Structure, moment: Moment, node: number, output: number) {
  const value = moment.values[node]?.[output];
  return value?.shape ?? structure.nodes[node]?.outputs[output]?.shape ?? "";
}

export function positionText(numbers: Numbers, position: number): string {
  const forward = numbers.forwardSteps;
  if (position <= forward) return `forward ${position} of ${forward}`;
  return `backward ${position - forward} of ${numbers.stepCount - forward}`;
}

export function iterationText(iteration: number[] = []): string {
  return iteration.length ? `iteration ${iteration.join(", ")}` : "";
}
