// What the views are given: the types that are generated from the kernel's schema
// (widgets/graphlab_widgets/wire/schema.py), with what decode.ts adds for quick look-up.

import type * as wire from "../../generated/wire";

export type * from "../../generated/wire";

export type GraphNode = wire.NodeInfo & wire.NodeKind & wire.Place;

export interface Structure extends Omit<wire.Structure, "nodes" | "kinds" | "places"> {
  nodes: GraphNode[];
}

export interface Value extends wire.ValueInfo {
  /** Whether all that is not finite in it is −inf, and the loss is finite all the same. */
  isMask: boolean;
  /** The sum so far, from each position at which a part arrives. */
  arrivals: { at: number; total: wire.ArraySummary }[];
}

export interface Numbers extends Omit<wire.Numbers, "values"> {
  /** By node, output and iteration. */
  values: Record<string, Value>[][];
  /** By node and iteration: the index of its backward step. */
  backwardSteps: Record<string, number>[];
  /** For each loop, the indices of the steps in it. */
  loopSteps: number[][];
}

export interface State extends wire.Options {
  structure: Structure;
  numbers: Numbers;
  explanations: wire.Explanations;
  status: wire.Status;
  /** An exported page has none. */
  kernel: "ready" | "busy" | "gone" | "none";
}

export type RequestName = keyof wire.Requests;
export type Arguments<K extends RequestName> = wire.Requests[K]["arguments"];
export type Result<K extends RequestName> = wire.Requests[K]["result"];

/** The views' one way to the outside. */
export interface Source {
  state(): State;
  onChange(listener: () => void): void;
  seek(position: number): void;
  select(node: string | null): void;
  display(options: Partial<wire.Options>): void;
  /** The answer says which revision of the numbers it is about. `dragging` means more will follow. */
  ask<K extends RequestName>(
    kind: K,
    args: Arguments<K>,
    dragging?: boolean,
  ): Promise<{ result: Result<K>; revision: number }>;
}

/** Runs a request, and shows that it is under way or has failed. */
export type Attempt = (request: () => Promise<unknown>) => Promise<void>;
