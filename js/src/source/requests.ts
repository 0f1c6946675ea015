// What only a kernel can do. _explorer.py answers.
import type { Diagnosis, Experiments, Limits, Nudge, Verdict } from "./data";

type Ask = <T>(kind: string, args?: object) => Promise<T>;
export type KernelCalls = ReturnType<typeof kernelCalls>;

export const kernelCalls = (ask: Ask) => ({
  choose: (op_type: string, name: string, at: string | null) =>
    ask("choose", { op_type, name, at }),
  use: (node: string, name: string) => ask("use", { node, name }),
  pin: (node: string, only_here: boolean) => ask("pin", { node, only_here }),
  /** Resolves to the reason if the code could not be made a rule. */
  apply: (node: string, code: string) => ask<string | null>("apply", { node, code }),
  undo: () => ask("undo"),
  restore: () => ask("restore"),
  python: (node: string) => ask<string>("python", { node }),
  feedRandom: () => ask("feed_random"),
  toggleBreakpoint: (node: string) => ask("toggle_breakpoint", { node }),
  breakOnNumbers: (limits: Limits) => ask("break_on_numbers", limits),
  /** These two may decline what no gesture has asked for. */
  diagnose: (unasked: boolean) => ask<Diagnosis | null>("diagnosis", { unasked }),
  check: (node: string, unasked: boolean) => ask<Verdict | null>("check", { node, unasked }),
  experiments: (node: string, position: number) =>
    ask<Experiments>("experiments", { node, position }),
  setValue: (node: string, element: number, value: number, dragging = false) =>
    ask("set_value", { node, element, value, dragging }),
  nudge: (node: string, step: number) => ask<Nudge>("nudge", { node, step }),
  descend: (rate: number, steps: number, leaves: string[] | null) =>
    ask("descend", { rate, steps, leaves }),
  resetValues: () => ask("reset_values"),
});
