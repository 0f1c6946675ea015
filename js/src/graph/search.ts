// Finding nodes: by name or type, and by what they depend on.
import type { GraphNode } from "../source/data";

/** Text finds a part of a name or a type; `*` and `?` are wildcards; `/…/` is a regular expression.
 * A pattern that is not valid throws. */
export function search(nodes: GraphNode[], query: string): number[] {
  const text = query.trim();
  if (!text) return [];
  const pieces = text.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("?", ".");
  const expression = /^\/(.+)\/$/.exec(text)?.[1];
  const patterns = (expression ? [expression] : pieces.split("*")).map((p) => new RegExp(p, "i"));
  // Piece by piece, since many `.*` in one expression can take very long.
  const matches = (whole: string) => {
    let rest = whole;
    return patterns.every((pattern) => {
      const found = pattern.exec(rest);
      rest = found ? rest.slice(found.index + found[0].length) : rest;
      return found !== null;
    });
  };
  // A scope is "h/3/mlp" here and "h.3.mlp" in PyTorch, and a parameter keeps PyTorch's name.
  const spellings = (name: string) => [name, name.replaceAll("/", "."), name.replaceAll(".", "/")];
  return nodes.flatMap(({ name, type }, node) =>
    [type, ...spellings(name)].some(matches) ? [node] : [],
  );
}

const sourcesOf = ({ inputs, controls }: GraphNode) => [...inputs.map((x) => x.node), ...controls];

function reach(start: number, next: (node: number) => number[]): Set<number> {
  const found = new Set([start]);
  for (const node of found) for (const other of next(node)) found.add(other); // a set grows as it is read
  return found;
}

export function upstream(nodes: GraphNode[], start: number): Set<number> {
  return reach(start, (node) => (nodes[node] ? sourcesOf(nodes[node]) : []));
}

export function downstream(nodes: GraphNode[], start: number): Set<number> {
  const users = nodes.map((): number[] => []);
  nodes.forEach((node, index) => {
    for (const source of sourcesOf(node)) users[source]?.push(index);
  });
  return reach(start, (node) => users[node] ?? []);
}

/** The nodes on any path from one to the other, in either direction. */
export function between(nodes: GraphNode[], a: number, b: number): Set<number> {
  const onPaths = (from: number, to: number) => {
    const before = upstream(nodes, to);
    return [...downstream(nodes, from)].filter((node) => before.has(node));
  };
  return new Set([...onPaths(a, b), ...onPaths(b, a)]);
}
