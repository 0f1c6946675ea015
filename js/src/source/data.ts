// What the views are given. Python does all the mathematics, so numbers arrive as text.
// wire.ts makes these shapes from what the kernel sends.

import type { Place } from "../common/host";
import type { KernelCalls } from "./requests";

export interface Tensor {
  node: number;
  output: number;
}

export interface GraphNode extends Place {
  name: string;
  type: string;
  /** Its op's sign or function; null if its name is the better heading. */
  title: string | null;
  /** Whether its name stands beside the title. */
  labelled: boolean;
  leaf: boolean;
  isInput: boolean;
  /** A number written in the code, such as the 2 in `2 * x`. */
  literal: boolean;
  /** Whether it is a Switch, a Merge, or another op that only passes a tensor on. */
  routes: boolean;
  /** The library that runs it, if graphlab does not. */
  runBy: string | null;
  /** Whether nothing can run it. */
  opaque: boolean;
  /** In a backward graph: the node whose rule built it. */
  gradientOf: number | null;
  /** The loops that it runs in, outermost first. */
  loops: number[];
  /** For how many of those it has a value per iteration. An Exit has just one, for its loop. */
  depth: number;
  inputs: Tensor[];
  controls: number[];
  outputs: OutputInfo[];
}

export interface OutputInfo {
  dtype: string;
  /** As far as it is known before a run. */
  shape: string;
  isLoss: boolean;
  /** An argument that was used as a count. */
  fixed: boolean;
  hasGradient: boolean;
}

export interface Structure {
  nodes: GraphNode[];
  /** Outer loops come before those in them. */
  loops: { name: string; parent: number | null }[];
  loss: string;
  notes: string[];
}

export interface Summary {
  text: string;
  /** Whether the text is a tensor's norm, and not its numbers. */
  isNorm: boolean;
  /** The Euclidean norm; null if it holds a NaN or an inf. */
  size: number | null;
  /** The share of its elements that are 0. */
  zeros?: number | undefined;
}

/** One output in one iteration. */
export interface Value {
  shape: string;
  /** Null if it has no numbers, as the port that a Switch did not take. */
  value: Summary | null;
  /** Whether all that is not finite in it is −inf, and the loss is finite all the same. */
  masks: boolean;
  /** Once it is complete. */
  gradient: Summary | null;
  /** The sum so far, from each position at which a part arrives. */
  arrivals: { at: number; total: Summary }[];
  /** The position from which it shows. */
  computedAt: number;
  /** The position from which its gradient is complete. */
  settledAt: number;
  bytes: number;
  /** How much the last swap changed its gradient, as a share of that gradient. */
  change: number;
  /** Of a partition: how many rows went this way. */
  rows: number | undefined;
}

/** Text, or a kind and its parts. graphlab/explain/typeset.py lists the kinds. */
export type Tree = string | [string, ...Tree[]];

export interface Term<Text = Tree> {
  text: Text;
  caption: Text;
  role: "sign" | "value" | "gradient" | "local" | "formula" | "note" | "bad";
}

export interface Line {
  of: string | null;
  terms: Term[];
}

export interface Step {
  node: number;
  iteration: number[];
  /** What a backward step sent, by slot. */
  sent: (Summary | undefined)[];
  /** Of a Merge: the slots that it did not take. */
  skipped: number[] | undefined;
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
  /** Whether the built-in rule is withheld, for a student to write. */
  isExercise: boolean;
}

export interface Numbers {
  revision: number;
  /** By node, output and iteration: "" outside a loop, "2,0" in an inner one. */
  values: Record<string, Value>[][];
  /** The steps that can be visited: forward ones first. */
  steps: Step[];
  /** More than that, if a step failed or there are too many for the page. */
  stepCount: number;
  forwardSteps: number;
  /** How many steps have results: all that can be visited, but a failed one. */
  completed: number;
  /** By node and iteration: the place of its backward step. */
  backwardSteps: Record<string, number>[];
  /** For each loop, the places of the steps in it. */
  loopSteps: number[][];
  /** How long each node took. */
  milliseconds: number[];
  /** Whether the last change was a swap of rules. */
  swapped: boolean;
  notes: string[];
  rules: Rule[];
  ruleOf: (number | null)[];
}

export interface Status {
  editable: boolean;
  canUndo: boolean;
  problem: { node: string; message: string; restorable: boolean } | null;
  /** Which inputs have no value yet, as a sentence; or else "". */
  unfed: string;
  breakNodes: string[];
  breakPositions: number[];
  limits: Limits;
}

/** Breakpoints on the numbers. */
export interface Limits {
  non_finite: boolean;
  above: number | null;
  below: number | null;
}

export interface Verdict {
  revision: number;
  /** "passed" is for an exercise, which is marked on more than this node. */
  verdict: "ok" | "passed" | "wrong" | "kink" | "surrogate" | "unchecked";
  message: string;
}

export interface FaultyElement {
  node: string;
  output: number;
  index: number[];
  /** Its neighbours along the last axis, from `first` on. */
  rows: { value: Term<string>[]; gradient?: Term<string>[] };
  first: number;
  /** The chain rule there. */
  lines: Term[][];
}

/** As gl.Finding has it. */
export interface Finding extends Place {
  kind: string;
  severity: "error" | "warning" | "note";
  operation: string;
  title: string;
  message: string;
  fix: string;
  position: number | null;
  consequences: string[];
  reached: number[];
  element: FaultyElement | null;
  remedy: { op_type: string; rule: string; at: string | null } | null;
}

export interface Diagnosis {
  revision: number;
  headline: string;
  /** Which checks ran, and which could not. */
  coverage: string[];
  findings: Finding[];
}

/** What a tensor's gradient is once a step has added its parts to the earlier sum. */
export interface Question {
  of: string;
  answer: number;
  text: string;
  earlier: number;
  parts: number[];
  upstream: number | null;
}

export type Paths =
  | { why: string }
  | {
      rows: { nodes: string[]; factors: string[]; product: string }[];
      sum: string;
      gradient: string;
    };

export interface Curve {
  by: string;
  point: [x: number, y: number];
  pointText: string;
  /** The function, at even steps from x − reach to x + reach. */
  ys: (number | null)[];
  reach: number;
  tangent: [slope: number | null, text: string];
  claimed: [slope: number | null, text: string];
}

export interface Experiments {
  /** Of a leaf that can be moved; none if there are too many. */
  values: string[] | null;
  canNudge: boolean;
  paths: Paths | null;
  curve: Curve | null;
  leaves: [name: string, trained: boolean][];
  losses: (number | null)[];
  lossText: string;
  canReset: boolean;
}

export type Nudge = Record<"leaf" | "step" | "gradient" | "foretold" | "change", string> & {
  revision: number;
};

export type Colour = "gradient" | "value" | "change" | "time" | "memory";

export interface State {
  structure: Structure;
  numbers: Numbers;
  status: Status;
  position: number;
  selection: string | null;
  height: number;
  direction: "right" | "down";
  colour: Colour | null;
  /** The arithmetic of some or all steps, from the step `first` on. */
  explanations: { first: number; lines: Line[][]; questions: Question[][] };
  predict: boolean;
  lecture: boolean;
  /** The names of those that show. */
  controls: string[];
  /** An exported page has none. */
  kernel: "ready" | "busy" | "gone" | "none";
}

/** The views' one way to the outside. */
export interface Source extends KernelCalls {
  state(): State;
  onChange(listener: () => void): void;
  seek(position: number): void;
  select(node: string | null): void;
  /** A question about one tensor, and its answer with any binary parts. */
  askTensor<T>(args: object): Promise<[T, DataView[]]>;
  display(options: Partial<Pick<State, "direction" | "colour" | "predict" | "lecture">>): void;
  /** The explorer as an HTML file. */
  page(): Promise<Blob>;
}

/** Runs a request, and shows that it is under way or has failed. */
export type Attempt = (request: () => Promise<unknown>) => Promise<void>;
