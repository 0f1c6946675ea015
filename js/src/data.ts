// What the views are given. Python does all the mathematics, so numbers arrive as text.
// widgets/graphlab_widgets/_view_data.py makes the same shapes.

export interface Tensor {
  node: number;
  output: number;
}

export interface GraphNode {
  name: string;
  type: string;
  title: string;
  /** The user's name for it, if it has one. */
  label: string;
  leaf: boolean;
  /** A number written in the code, such as the 2 in `2 * x`. */
  literal: boolean;
  where: string;
  code: string;
  /** The position from which its value shows. */
  computedAt: number;
  inputs: Tensor[];
  controls: number[];
  outputs: OutputInfo[];
}

export interface OutputInfo {
  dtype: string;
  isLoss: boolean;
  /** An argument that was used as a count. */
  fixed: boolean;
  /** The position from which its gradient is complete; null if it has none to wait for. */
  settledAt: number | null;
}

export interface Structure {
  nodes: GraphNode[];
  /** The node of each step: forward ones first. */
  steps: number[];
  forwardSteps: number;
  loss: string;
  notes: string[];
}

export interface Summary {
  text: string;
  finite: boolean;
}

export interface Term {
  text: string;
  caption: string;
  role: "sign" | "value" | "gradient" | "local" | "note" | "bad";
}

export interface Line {
  of: string | null;
  terms: Term[];
}

export interface Step {
  lines: Line[];
  sent: { slot: number; amount: Summary; total: Summary }[];
}

export interface Rule {
  name: string | null;
  note: string;
  source: string;
  startingCode: string;
  choices: string[];
  /** The node or scope that it was chosen for; null if for the whole op type. */
  at: string | null;
  nodesOfType: number;
}

export interface Numbers {
  revision: number;
  values: (Summary & { shape: string })[][];
  seed: Summary | null;
  /** Fewer than the structure's, if a step failed. */
  steps: Step[];
  rules: Rule[];
  ruleOf: (number | null)[];
}

export interface Status {
  editable: boolean;
  canUndo: boolean;
  problem: { node: string; message: string; restorable: boolean } | null;
  breakNodes: string[];
  breakPositions: number[];
}

export interface State {
  structure: Structure;
  numbers: Numbers;
  status: Status;
  position: number;
  selection: string | null;
  height: number;
}

export interface Heatmap {
  of: "value" | "gradient";
  rows: number;
  columns: number;
  /** How many rows and columns of the tensor one cell covers. */
  block: [number, number];
  largest: number;
  largestText: string;
  texts: string[] | null;
  cells: Float64Array;
}

/** The views' one way to the outside. */
export interface Source {
  state(): State;
  onChange(listener: () => void): void;
  seek(position: number): void;
  select(node: string | null): void;
  heatmaps(node: string, output: number, position: number): Promise<Heatmap[]>;
  use(node: string, name: string): Promise<unknown>;
  pin(node: string, onlyHere: boolean): Promise<unknown>;
  /** Resolves to the reason if the code could not be made a rule. */
  apply(node: string, code: string): Promise<string | null>;
  undo(): Promise<unknown>;
  restore(): Promise<unknown>;
  toggleBreakpoint(node: string): Promise<unknown>;
  python(node: string): Promise<string>;
}
