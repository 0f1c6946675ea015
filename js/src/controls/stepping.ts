// Stepping by scopes, as a code debugger steps by calls. Each gives the position to go to.

import type { ViewState } from "../graph/view-state";
import type { Numbers } from "../source/data";

/** The end of the run of steps, from a position on, whose nodes pass a test. The phases stay apart. */
function endOfRun(numbers: Numbers, position: number, inside: (node: number) => boolean): number {
  const stop = position < numbers.forwardSteps ? numbers.forwardSteps : numbers.steps.length;
  let end = position;
  while (end < stop && inside(numbers.steps[end]?.node ?? -1)) end++;
  return end;
}

/** One step; but a closed scope is done whole. */
export function stepOver(numbers: Numbers, { scene }: ViewState, position: number): number {
  const item = scene.itemOf[numbers.steps[position]?.node ?? -1] ?? -1;
  if (scene.items[item]?.kind !== "scope") return position + 1;
  return endOfRun(numbers, position, (node) => scene.itemOf[node] === item);
}

/** One step, with the scopes around its node opened. */
export function stepInto(numbers: Numbers, view: ViewState, position: number): number {
  const next = numbers.steps[position];
  if (next) view.reveal(next.node);
  return position + 1;
}

/** To the end of the innermost open scope of the step just done, which is then closed. */
export function stepOut(numbers: Numbers, view: ViewState, position: number): number {
  const current = numbers.steps[position - 1]?.node ?? -1;
  const frame = view.scene.items[view.scene.itemOf[current] ?? -1]?.frame;
  if (!frame) return position;
  const inside = new Set(frame.nodes);
  view.toggle(frame);
  return endOfRun(numbers, position - 1, (node) => inside.has(node));
}
