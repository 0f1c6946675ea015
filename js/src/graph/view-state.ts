// How one view looks at the graph: what is open, folded, found and highlighted.
import type { FindingInfo, Structure } from "../source/data";
import { firstOpen, type Scene, sceneOf } from "./scene";
import { type Scope, ScopeTree, SMALL } from "./scopes";

/** About as many boxes as can be read side by side. */
const FIRST_ITEMS = 11;
/** "Open all" stops short of this. */
export const MOST_DRAWN = 2500;

export interface Highlight {
  label: string;
  nodes: Set<number>;
  /** If these are the nodes that a fault reaches. */
  finding?: FindingInfo;
}

export class ViewState {
  structure!: Structure;
  tree!: ScopeTree;
  scene!: Scene;
  fold = false;
  /** The nodes that the search has found. */
  hits: number[] = [];
  highlight: Highlight | null = null;
  /** The scope that was last opened or closed, which should stay where it is on the screen. */
  anchor: Scope | null = null;
  /** Whether the next selection leaves the scopes around it closed. */
  keepClosed = false;
  private open = new Set<string>();
  private numbers = new Map<string, number>();

  constructor(readonly repaint: () => void) {}

  use(structure: Structure): void {
    if (structure === this.structure) return;
    // As after a change of the loss.
    const sameNodes =
      structure.nodes.length === this.structure?.nodes.length &&
      structure.nodes.every(({ name }, index) => this.numbers.get(name) === index);
    this.structure = structure;
    this.tree = new ScopeTree(structure);
    if (sameNodes) {
      this.scene = sceneOf(structure, this.tree, this.open, this.fold);
      return;
    }
    this.numbers = new Map(structure.nodes.map(({ name }, index) => [name, index]));
    this.fold = structure.nodes.length > SMALL;
    this.open = firstOpen(this.tree, FIRST_ITEMS);
    if (!this.fold) for (const { name } of this.tree.scopes) this.open.add(name);
    [this.hits, this.highlight, this.anchor] = [[], null, null];
    this.scene = sceneOf(structure, this.tree, this.open, this.fold);
  }

  numberOf(name: string | null): number | undefined {
    return this.numbers.get(name ?? "");
  }

  toggle(scope: Scope): void {
    if (!this.open.delete(scope.name)) this.open.add(scope.name);
    this.changed(scope);
  }

  /** Open the scopes around a node. */
  reveal(node: number): void {
    const closed = this.tree.around(node).filter(({ name }) => !this.open.has(name));
    for (const { name } of closed) this.open.add(name);
    if (closed[0]) this.changed(closed[0]);
  }

  /** Outer scopes first, as far as the page can draw. */
  openAll(): void {
    const depth = (scope: Scope): number => (scope.parent ? depth(scope.parent) + 1 : 0);
    let count = this.tree.root.children.length;
    this.open.clear();
    for (const scope of this.tree.scopes.toSorted((a, b) => depth(a) - depth(b))) {
      count += scope.children.filter((c) => typeof c !== "number" || !this.isFolded(c)).length - 1;
      if (count > MOST_DRAWN) break;
      this.open.add(scope.name);
    }
    this.changed(null);
  }

  closeAll(): void {
    this.open = firstOpen(this.tree, 0);
    this.changed(null);
  }

  setFold(fold: boolean): void {
    this.fold = fold;
    this.changed(null);
  }

  private isFolded(node: number): boolean {
    return this.fold && this.tree.hostOf[node] !== undefined;
  }

  private changed(anchor: Scope | null): void {
    this.anchor = anchor;
    this.scene = sceneOf(this.structure, this.tree, this.open, this.fold);
    this.repaint();
  }
}
