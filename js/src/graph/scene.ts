// What is drawn: the nodes and closed scopes inside the open ones, and the links between them.
import type { Structure } from "../source/data";
import { type Child, isScope, type Scope, type ScopeTree } from "./scopes";

export type Item = { frame: Scope | null } & (
  | { kind: "node"; node: number; folded: number[] }
  | { kind: "scope"; scope: Scope }
  /** Stands in for a tensor that goes to too many places to draw a line to each. */
  | { kind: "stub"; node: number }
);

export interface Link {
  from: number;
  to: number;
  /** The ports, where an end is a node. */
  output: number;
  slot: number;
  /** The edges that it stands for, each by the node that it enters. */
  edges: [node: number, slot: number][];
  /** The node that the first of them leaves. */
  source: number;
  control: boolean;
  /** Whether it is a loop's back edge. */
  back: boolean;
}

export interface Scene {
  items: Item[];
  links: Link[];
  /** The open scopes, outer ones first. */
  frames: Scope[];
  /** For each node, the item that shows it or hides it. */
  itemOf: Int32Array;
}

const MOST_TARGETS = 6;
/** Up to this many items, every line is drawn. */
const UNCROWDED = 30;

export function sceneOf(
  structure: Structure,
  tree: ScopeTree,
  open: Set<string>,
  fold: boolean,
): Scene {
  const itemOf = new Int32Array(structure.nodes.length);
  const scene: Scene = { items: [], links: [], frames: [], itemOf };
  const visit = (children: Child[], frame: Scope | null) => {
    let folded: number[] = [];
    for (const child of children) {
      if (isScope(child) && open.has(child.name)) {
        scene.frames.push(child);
        visit(child.children, child);
      } else if (isScope(child)) {
        for (const node of child.nodes) itemOf[node] = scene.items.length;
        scene.items.push({ kind: "scope", scope: child, frame });
      } else {
        itemOf[child] = scene.items.length; // a folded leaf's host is the next item
        if (fold && tree.hostOf[child] !== undefined) folded.push(child);
        else {
          scene.items.push({ kind: "node", node: child, folded, frame });
          folded = [];
        }
      }
    }
  };
  visit(tree.root.children, null);
  scene.links = linksOf(structure, scene, (node) => fold && tree.hostOf[node] !== undefined);
  if (scene.items.length > UNCROWDED) useStubs(scene);
  return scene;
}

function linksOf({ nodes }: Structure, scene: Scene, isFolded: (node: number) => boolean): Link[] {
  const links = new Map<string, Link>();
  const add = (source: number, output: number, node: number, slot: number, control: boolean) => {
    const [from = 0, to = 0] = [scene.itemOf[source], scene.itemOf[node]];
    if (from === to || isFolded(source)) return;
    const [fromNode, toNode] = [from, to].map((item) => scene.items[item]?.kind === "node");
    const ports = { output: fromNode ? output : 0, slot: toNode ? slot : 0 };
    const key = `${from} ${to} ${ports.output} ${ports.slot} ${control}`;
    const back = source >= node;
    const link = links.get(key) ?? { from, to, ...ports, edges: [], source, control, back };
    link.edges.push([node, slot]);
    links.set(key, link);
  };
  nodes.forEach(({ inputs, controls }, node) => {
    for (const [slot, input] of inputs.entries()) add(input.node, input.output, node, slot, false);
    for (const [i, control] of controls.entries()) add(control, 0, node, inputs.length + i, true);
  });
  return [...links.values()];
}

function useStubs({ items, links }: Scene): void {
  const fans = new Map<string, Link[]>();
  for (const link of links.filter(({ back }) => !back)) {
    const key = `${link.source} ${link.output}`;
    if (!fans.get(key)?.push(link)) fans.set(key, [link]);
  }
  for (const fan of fans.values()) {
    for (const link of fan.length > MOST_TARGETS ? fan : []) {
      link.from = items.length;
      items.push({ kind: "stub", node: link.source, frame: items[link.to]?.frame ?? null });
    }
  }
}

/** The scopes that start open: the largest, for as long as the picture stays small. */
export function firstOpen(tree: ScopeTree, budget: number): Set<string> {
  const open = new Set<string>();
  const drawn = (at: Scope) =>
    at.children.filter((child) => isScope(child) || tree.hostOf[child] === undefined).length;
  let [count, closed] = [drawn(tree.root), tree.root.children.filter(isScope)];
  while (closed.length) {
    const largest = closed.reduce((a, b) => (b.ops > a.ops ? b : a));
    count += drawn(largest) - 1;
    // One block that holds nearly all says nothing, however many parts it has.
    const alone = count - drawn(largest) < 2;
    if (!alone && (count > budget || largest.title.includes(" × "))) break;
    open.add(largest.name);
    closed = [...closed.filter((other) => other !== largest), ...largest.children.filter(isScope)];
  }
  return open;
}
