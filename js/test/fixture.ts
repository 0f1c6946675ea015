// What the kernel sends for the debuggers in scripts/wire.py, and graphs made from one's nodes.
import fixtures from "../generated/fixtures.json";
import type * as wire from "../generated/wire";
import type { GraphNode, Structure } from "../src/source/data";
import { decodeNumbers, decodeStructure } from "../src/source/decode";
import { fromColumns } from "../src/source/deserialize";

export { fixtures };
export type Example = keyof typeof fixtures;

export function example(name: Example) {
  const sent = fromColumns<{ structure: wire.Structure; numbers: wire.Numbers }>(
    fixtures[name].sent,
  );
  const structure = decodeStructure(sent.structure);
  return { structure, numbers: decodeNumbers(structure, sent.numbers) };
}

/** loss = 3 * x + x * x at x = 2. Its nodes are x, three, triple, square and loss. */
export const { structure, numbers } = example("fanOut");

/** A node that is like x if it has no inputs, and else like square. */
export function node(name: string, from: number[], more: Partial<GraphNode> = {}): GraphNode {
  const inputs = from.map((node) => ({ node, output: 0 }));
  const like = structure.nodes[from.length ? 3 : 0] ?? null;
  return Object.assign(Object.create(like), { name, inputs, isInput: name === "x" }, more);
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

/** A loop of a Merge and one more node. */
export const looping: Structure = {
  ...graphOf([
    node("x", []),
    node("merge", [0, 2], { loops: [0], depth: 1 }),
    node("next", [1], { loops: [0], depth: 1 }),
  ]),
  loops: [{ name: "while", parent: null }],
};
