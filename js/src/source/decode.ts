// What the kernel sends, indexed for the views. Its records are added to, not copied.

import type * as wire from "../../generated/wire";
import type { GraphNode, Numbers, State, Structure, Value } from "./data";
import { fromColumns } from "./deserialize";

export function decodeStructure({ nodes, kinds, places, ...rest }: wire.Structure): Structure {
  // A kind is shared through the prototype: copying it for 100,000 nodes would take long.
  const whole = (node: wire.NodeInfo): GraphNode =>
    Object.assign(Object.create(kinds[node.kind] ?? null), node, places[node.place]);
  return { ...rest, nodes: nodes.map(whole) };
}

export function decodeNumbers({ nodes, loops }: Structure, sent: wire.Numbers): Numbers {
  const isLoss = ({ node, output }: wire.OutputRef) => nodes[node]?.outputs[output]?.isLoss;
  const lossIsFinite = !sent.values.some((info) => isLoss(info) && info.value?.size === null);
  const values = nodes.map((node) => node.outputs.map((): Record<string, Value> => ({})));
  const listed = sent.values as Value[];
  for (const value of listed) {
    const { gradient, settledAt } = value;
    value.arrivals = gradient && isLoss(value) ? [{ at: settledAt, total: gradient }] : [];
    // A written inf is a bound, as in a clamp.
    const isBound = !!nodes[value.node]?.literal && value.value?.text === "inf";
    value.isMask = lossIsFinite && (isBound || !!value.value?.onlyMinusInf);
    const iterations = values[value.node]?.[value.output] ?? {};
    iterations[value.iteration] = value;
  }
  const backwardSteps = nodes.map((): Record<string, number> => ({}));
  const loopSteps = loops.map((): number[] => []);
  sent.steps.forEach(({ node, iteration, contributions }, index) => {
    for (const contribution of contributions) {
      const receiver = listed[contribution.to];
      const total = contribution.total ?? receiver?.gradient;
      contribution.amount ??= receiver?.gradient ?? null;
      if (total) receiver?.arrivals.push({ at: index + 1, total });
    }
    const own = backwardSteps[node];
    if (own && index >= sent.forwardSteps) own[iteration.join()] = index;
    for (const loop of nodes[node]?.loops ?? []) loopSteps[loop]?.push(index);
  });
  return { ...sent, values, backwardSteps, loopSteps };
}

/** The traits arrive one by one, so for a moment the arithmetic can be that of other numbers. */
const matching = (sent: wire.Explanations, { revision }: Numbers) =>
  sent.revision === revision ? sent : { ...sent, lines: [], questions: [] };

type Decoded = Pick<State, "structure" | "numbers" | "explanations">;

/** A function that reads the three texts, each only when it has changed. */
export function decoder(): (...texts: [string, string, string]) => Decoded {
  let seen: string[] = [];
  let last: Decoded | undefined;
  return (...texts) => {
    const kept = (count: number) =>
      texts.slice(0, count).every((text, i) => text === seen[i]) ? last : undefined;
    const structure = kept(1)?.structure ?? decodeStructure(fromColumns(texts[0]));
    const numbers = kept(2)?.numbers ?? decodeNumbers(structure, fromColumns(texts[1]));
    const explanations = kept(3)?.explanations ?? matching(fromColumns(texts[2]), numbers);
    seen = texts;
    last = { structure, numbers, explanations };
    return last;
  };
}
