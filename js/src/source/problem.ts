// Why a backward pass stops early: a rule has failed, or it is left for a student to write.
import type { State } from "./data";

/** The node at which backprop waits, if it does. */
export function nodeAwaitingRule({ numbers }: State): number | undefined {
  const { steps, completed, forwardSteps, rules, ruleOf } = numbers;
  const node = completed < forwardSteps ? undefined : steps[completed]?.node;
  const rule = rules[ruleOf[node ?? -1] ?? -1];
  return rule?.isExercise && rule.name === null ? node : undefined;
}

/** What has gone wrong, if anything. Code that was refused is a problem even while backprop waits. */
export function problemOf(state: State): State["status"]["problem"] {
  const { problem } = state.status;
  return nodeAwaitingRule(state) === undefined || problem?.restorable ? problem : null;
}
