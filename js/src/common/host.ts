// What the explorer and the JupyterLab extension know of each other. They are built apart, and the
// explorer also runs where the extension is not, so they meet on the page.

import type { Place } from "../../generated/wire";

export type { Place };

/** Shows a place. It takes an element of the explorer that asks. */
export type Opener = (from: Element) => unknown;

interface Host {
  opener(place: Place): Opener | null;
  canDock(): boolean;
  dock(explorer: Element): unknown;
  /** Null outside a notebook. `key` names the choice: a cell that was written for it is reused. */
  cellWriter(explorer: Element): ((code: string, key: string) => void) | null;
}

export const page = globalThis as { graphlabHost?: Host };

/** Sent to an explorer's root, with a command as its detail. */
export const STEP_EVENT = "graphlab-step";
export type StepCommand =
  `step-${"forward" | "back" | "over" | "into" | "out"}` | `to-${"start" | "end"}` | "play";
