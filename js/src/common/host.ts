// What the explorer and the JupyterLab extension know of each other. They are built apart, and the
// explorer also runs where the extension is not, so they meet on the page.

/** A line of the user's code. */
export interface Place {
  /** For people, as in "cell 3, line 2". */
  where: string;
  code: string;
  file: string;
  /** From 1. It is 0 where there is no such line. */
  line: number;
  /** The execution count of its cell, if it is in a notebook. */
  cell: number | null;
}

/** Shows a place. It takes an element of the explorer that asks. */
export type Opener = (from: Element) => unknown;

interface Host {
  opener(place: Place): Opener | null;
  canDock(): boolean;
  dock(explorer: Element): unknown;
}

export const page = globalThis as { graphlabHost?: Host };

/** Sent to an explorer's root, with a command as its detail. */
export const STEP_EVENT = "graphlab-step";
export type StepCommand =
  `step-${"forward" | "back" | "over" | "into" | "out"}` | `to-${"start" | "end"}` | "play";
