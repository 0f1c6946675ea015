// What the kernel sends, as the views' data. It travels as rows, since a graph can be large.
// _structure.py and _numbers.py in widgets/graphlab_widgets write it.

import type { Place } from "../common/host";
import type {
  GraphNode,
  Line,
  Numbers,
  Question,
  State,
  Structure,
  Summary,
  Term,
  Tree,
  Value,
} from "./data";

type Own = "name" | keyof Place | "inputs" | "controls" | "gradientOf";
type NodeRow = [
  name: string,
  kind: number,
  source: number,
  inputs: [node: number, output: number][],
  controls?: number[],
  gradientOf?: number | null,
];
export interface WireStructure extends Omit<Structure, "nodes"> {
  nodes: NodeRow[];
  kinds: Omit<GraphNode, Own>[];
  sources: Place[];
}

type Cell = [text: string, isNorm: number, size: number | null, zeros?: number];
type ValueRow = [
  node: number,
  output: number,
  iteration: string,
  shape: string,
  computedAt: number,
  settledAt: number,
  value: Cell | null,
  gradient: Cell | null,
  bytes: number,
  change: number,
  rows?: number,
];
/** A lone contribution is the value's gradient, and is not written twice. */
type Send = [slot: number, valueRow: number, amount?: Cell, total?: Cell];
type StepRow = [node: number, iteration: number[], sends: Send[], skipped?: number[]];
type Derived = "values" | "steps" | "backwardSteps" | "loopSteps";
export interface WireNumbers extends Omit<Numbers, Derived> {
  values: ValueRow[];
  steps: StepRow[];
}

export interface WireExplanations {
  questions: Question[][];
  revision: number;
  first: number;
  lines: [of: string | null, terms: [text: Tree, caption?: Tree, role?: Term["role"]][]][][];
}

export function decodeStructure({ nodes, kinds, sources, ...rest }: WireStructure): Structure {
  const decoded = nodes.map(([name, kind, source, inputs, controls = [], gradientOf = null]) => {
    const tensors = inputs.map(([node, output]) => ({ node, output }));
    // A kind is shared through the prototype: copying it for 100,000 nodes would take long.
    const own = { name, inputs: tensors, controls, gradientOf, ...sources[source] };
    return Object.assign(Object.create(kinds[kind] ?? null), own) as GraphNode;
  });
  return { ...rest, nodes: decoded };
}

const summary = (cell?: Cell | null): Summary | null =>
  cell ? { text: cell[0], isNorm: cell[1] === 1, size: cell[2], zeros: cell[3] } : null;

export function decodeNumbers({ nodes, loops }: Structure, wire: WireNumbers): Numbers {
  const values = nodes.map((node) => node.outputs.map((): Record<string, Value> => ({})));
  const spoilt = wire.values.some(
    (row) => nodes[row[0]]?.outputs[row[1]]?.isLoss && row[6]?.[2] === null,
  );
  const rows = wire.values.map((row) => {
    const [node, output, iteration, shape, computedAt, settledAt, , , bytes, change, count] = row;
    const [value, gradient] = [summary(row[6]), summary(row[7])];
    const seeded = gradient && nodes[node]?.outputs[output]?.isLoss;
    const arrivals = seeded ? [{ at: settledAt, total: gradient }] : [];
    const made = { shape, value, gradient, arrivals, computedAt, settledAt, bytes, change };
    const all = values[node]?.[output] ?? {};
    const masks = !spoilt && value?.size === null && !/NaN|(^|[^−])inf/.test(value.text);
    all[iteration] = Object.assign(made, { rows: count, masks });
    return made;
  });
  const backwardSteps = nodes.map((): Record<string, number> => ({}));
  const loopSteps = loops.map((): number[] => []);
  const steps = wire.steps.map(([node, iteration, sends, skipped], place) => {
    const sent: Summary[] = [];
    for (const [slot, row, amount, total] of sends) {
      const receiver = rows[row];
      const [part, sum] = [amount, total].map((cell) => summary(cell) ?? receiver?.gradient);
      if (part) sent[slot] = part;
      if (sum) receiver?.arrivals.push({ at: place + 1, total: sum });
    }
    const own = backwardSteps[node];
    if (own && place >= wire.forwardSteps) own[iteration.join()] = place;
    for (const loop of nodes[node]?.loops ?? []) loopSteps[loop]?.push(place);
    return { node, iteration, sent, skipped };
  });
  return { ...wire, values, steps, backwardSteps, loopSteps };
}

export function decodeExplanations(wire: WireExplanations, numbers: Numbers) {
  const { revision, first, lines, questions } = wire;
  if (revision !== numbers.revision) return { first, lines: [], questions: [] };
  const line = ([of, terms]: WireExplanations["lines"][0][0]): Line => ({
    of,
    terms: terms.map(([text, caption = "", role = "sign"]) => ({ text, caption, role })),
  });
  return { first, lines: lines.map((step) => step.map(line)), questions };
}

type Decoded = Pick<State, "structure" | "numbers" | "explanations">;

/** A function that reads the three texts, each only when it has changed. */
export function decoder(): (...texts: [string, string, string]) => Decoded {
  let seen: string[] = [];
  let last: Decoded | undefined;
  return (...texts) => {
    const same = (count: number) => texts.slice(0, count).every((text, i) => text === seen[i]);
    const structure = last && same(1) ? last.structure : decodeStructure(JSON.parse(texts[0]));
    const numbers = last && same(2) ? last.numbers : decodeNumbers(structure, JSON.parse(texts[1]));
    const explanations =
      last && same(3) ? last.explanations : decodeExplanations(JSON.parse(texts[2]), numbers);
    seen = texts;
    last = { structure, numbers, explanations };
    return last;
  };
}
