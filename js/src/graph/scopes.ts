// The tree of scopes: from the nodes' names and loops, with more groups where those leave too many
// things side by side.

import { shortened } from "../common/text";
import type { GraphNode, Structure } from "../source/data";

export interface Scope {
  /** Unique, and the same after the tree is made again. */
  name: string;
  title: string;
  parent: Scope | null;
  children: Child[];
  /** Every node beneath it. */
  nodes: number[];
  /** How many of those are not leaves. */
  ops: number;
  loop: number | null;
}
export type Child = Scope | number;

/** A graph up to this size opens whole. */
export const SMALL = 150;
const MOST_CHILDREN = 40;
const CHUNKS = 6;
const LOOSE_RUN = 4;
/** Beside scopes this many times its size, a scope is as loose as a node. */
const DWARFED = 50;
const FEWEST_REPEATS = 3;
/** With more inputs than this, they are weights. */
const MOST_INPUTS = 8;

export const isScope = (child: Child): child is Scope => typeof child !== "number";

function scope(name: string, title: string, children: Child[] = []): Scope {
  return { name, title, parent: null, children, nodes: [], ops: 0, loop: null };
}

export class ScopeTree {
  readonly root: Scope;
  /** All but the root, outer ones first. */
  readonly scopes: Scope[] = [];
  /** For each node, the innermost scope that holds it. */
  readonly scopeOf: Scope[] = [];
  /** For a parameter or a constant, the first node that uses it. */
  readonly hostOf: (number | undefined)[] = [];
  private readonly nodes: GraphNode[];

  constructor({ nodes, loops }: Structure) {
    this.nodes = nodes;
    const manyInputs = nodes.filter((node) => node.isInput).length > MOST_INPUTS;
    nodes.forEach(({ inputs }, index) => {
      for (const { node } of inputs) {
        const source = nodes[node];
        if (source?.leaf && (manyInputs || !source.isInput)) this.hostOf[node] ??= index;
      }
    });
    this.root = this.fromPaths(paths(nodes, loops.length), loops);
    this.root.children = this.root.children.map((child) => this.tidied(child, this.root));
    if (nodes.length > SMALL) {
      const unused = this.takeUnused();
      this.regroup(this.root);
      this.root.children.push(...unused);
    }
    this.finish(this.root);
  }

  /** The scopes around a node, outermost first, without the root. */
  around(node: number): Scope[] {
    const found: Scope[] = [];
    for (let at = this.scopeOf[node]; at?.parent; at = at.parent) found.unshift(at);
    return found;
  }

  /** Hosted leaves are left out for now: they go wherever their hosts end up. */
  private fromPaths(all: Segment[][], loops: Structure["loops"]): Scope {
    const root = scope("", "");
    const known = new Map<string, Scope>();
    all.forEach((path, node) => {
      if (this.hostOf[node] !== undefined) return;
      let [at, name] = [root, ""];
      for (const segment of path) {
        const loop = typeof segment === "number" ? segment : null;
        const title = loop === null ? String(segment) : (loops[loop]?.name ?? "");
        if (loop === null) name = name ? `${name}/${title}` : title;
        const key = `${at.name}\n${loop ?? ""}\n${title}`;
        let inner = known.get(key);
        if (!inner) {
          const inLoop = at.loop !== null || at.name.endsWith("↻");
          const own = loop === null ? name + (inLoop ? " ↻" : "") : `↻ ${title}`;
          // "h/0" says more than "0".
          const numbered = /^\d+$/.test(title) && name.includes("/") && loop === null;
          inner = { ...scope(own, numbered ? name.split("/").slice(-2).join("/") : title), loop };
          known.set(key, inner);
          at.children.push(inner);
        }
        at = inner;
      }
      at.children.push(node);
    });
    return root;
  }

  /** A scope around one thing is no help: it becomes that thing. */
  private tidied(child: Child, parent: Scope): Child {
    if (!isScope(child)) {
      parent.ops += this.nodes[child]?.leaf ? 0 : 1;
      return child;
    }
    child.children = child.children.map((inner) => this.tidied(inner, child));
    parent.ops += child.ops;
    const [only, ...others] = child.children;
    if (only === undefined || others.length || child.loop !== null) return child;
    // Its number must not go with it, or twenty blocks would all be called "mlp".
    if (isScope(only) && /\d/.test(child.title) && only.name.startsWith(`${child.name}/`)) {
      only.title = child.title + only.name.slice(child.name.length);
    }
    return only;
  }

  /** Leaves that no node reads, such as batch norm's running statistics, in a scope of their own. */
  private takeUnused(): Scope[] {
    const read = new Set(this.nodes.flatMap(({ inputs }) => inputs.map(({ node }) => node)));
    const isUnused = (child: Child) =>
      !isScope(child) && this.nodes[child]?.leaf && !read.has(child);
    const unused = this.root.children.filter(isUnused);
    if (unused.length < LOOSE_RUN) return [];
    this.root.children = this.root.children.filter((child) => !isUnused(child));
    return [this.chunked(scope("(unused)", "unused", unused))];
  }

  private regroup(at: Scope): void {
    for (const child of at.children.filter(isScope)) this.regroup(child);
    this.groupRepeats(at);
    if (at.children.some(isScope)) {
      const loose = (child: Child) =>
        isScope(child)
          ? child.ops * DWARFED < at.ops && child.ops < LOOSE_RUN
          : !this.nodes[child]?.leaf;
      at.children = runs(at.children, (a, b) => loose(a) && loose(b)).flatMap((run) =>
        run.length < LOOSE_RUN ? run : [this.chunked(this.range(at, run))],
      );
    }
    this.chunked(at);
  }

  private groupRepeats(at: Scope): void {
    const stem = ({ title }: Scope) => title.replace(/ × \d+$|[/._]?\d+(?=$|[/ ])/g, "");
    const alike = (a: Child, b: Child) =>
      isScope(a) && isScope(b) && stem(a) === stem(b) && Math.abs(a.ops - b.ops) <= 0.2 * a.ops;
    const found = runs(at.children, alike);
    at.children = found.flatMap((run): Child[] => {
      const [first] = run;
      if (run.length < FEWEST_REPEATS || first === undefined || !isScope(first)) return run;
      if (found.length === 1 && at.name && at.loop === null) {
        at.title += ` × ${run.length}`;
        return run;
      }
      const title = `${stem(first) || "block"} × ${run.length}`;
      return [this.chunked(this.counted(scope(`${first.name} × ${run.length}`, title, run)))];
    });
  }

  /** Too many children are shared among groups of neighbours. Inputs stay in sight. */
  private chunked(at: Scope): Scope {
    const isInput = (child: Child) => !isScope(child) && this.nodes[child]?.isInput === true;
    const inputs = at.children.filter(isInput).slice(0, MOST_INPUTS);
    const rest = at.children.filter((child) => !inputs.includes(child));
    if (rest.length <= MOST_CHILDREN) return at;
    const size = Math.ceil(rest.length / CHUNKS);
    const parts = Array.from({ length: Math.ceil(rest.length / size) }, (_, i) =>
      this.chunked(this.range(at, rest.slice(i * size, (i + 1) * size))),
    );
    at.children = [...inputs, ...parts];
    return at;
  }

  /** A group of neighbours, called after its first and its last. */
  private range(at: Scope, run: Child[]): Scope {
    const name = (child: Child = 0) =>
      isScope(child) ? child.name : (this.nodes[child]?.name ?? "");
    const ends = [name(run[0]), name(run.at(-1))];
    const [first = [], last = []] = ends.map((end) => end.split("/"));
    const differs = first.findIndex((segment, i) => segment !== last[i]);
    const brief = (path: string[]) => (path.at(differs) ?? "").replace(/_output_\d+$/, "");
    const title = [first, last].map((path) => shortened(brief(path), 13)).join(" … ");
    const own = ends.join(" … ");
    return this.counted(scope(own === at.name ? `${own} ` : own, title, run));
  }

  private counted(made: Scope): Scope {
    for (const child of made.children) {
      made.ops += isScope(child) ? child.ops : this.nodes[child]?.leaf ? 0 : 1;
    }
    return made;
  }

  private finish(root: Scope): void {
    const guests: number[][] = [];
    this.hostOf.forEach((host, leaf) => {
      if (host !== undefined) guests[host] = [...(guests[host] ?? []), leaf];
    });
    const visit = (at: Scope) => {
      at.children = at.children.flatMap((c): Child[] =>
        isScope(c) ? [c] : [...(guests[c] ?? []), c],
      );
      for (const child of at.children) {
        if (isScope(child)) {
          child.parent = at;
          this.scopes.push(child);
          visit(child);
        } else this.scopeOf[child] = at;
      }
      at.nodes = at.children.flatMap((child) => (isScope(child) ? child.nodes : child));
    };
    visit(root);
  }
}

/** A scope's name, or a loop's number. */
type Segment = string | number;
const DEEPEST = 24;

/** Where each node lies. A loop goes just inside the scope that all its nodes share. */
function paths(nodes: GraphNode[], loopCount: number): Segment[][] {
  const scopes = nodes.map(({ name }) => name.split("/").slice(0, -1).filter(Boolean));
  const shared: string[][] = new Array(loopCount);
  nodes.forEach(({ loops }, node) => {
    const own = scopes[node] ?? [];
    for (const loop of loops) {
      const before = shared[loop] ?? own;
      const differs = before.findIndex((segment, i) => segment !== own[i]);
      shared[loop] = differs < 0 ? before : before.slice(0, differs);
    }
  });
  return nodes.map(({ loops }, node) => {
    const path: Segment[] = (scopes[node] ?? []).slice(0, DEEPEST);
    for (const loop of loops.toReversed()) path.splice(shared[loop]?.length ?? 0, 0, loop);
    return path;
  });
}

/** Items in groups of neighbours, each of which goes with its group's first. */
function runs<T>(items: T[], together: (first: T, next: T) => boolean): T[][] {
  const found: T[][] = [];
  for (const item of items) {
    const last = found.at(-1);
    if (last && together(last[0] as T, item)) last.push(item);
    else found.push([item]);
  }
  return found;
}
