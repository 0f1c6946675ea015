// A rule that is left for the student to write: backprop waits for it, and nothing has failed.

import { banner } from "../common/banner";
import { button } from "../common/dom";
import { shortened } from "../common/text";
import type { Source, State } from "../source/data";
import { nodeAwaitingRule } from "../source/problem";

export function exerciseBanner(source: Source, openEditor: () => void) {
  const write = button("Write the rule", () => {
    const state = source.state();
    source.seek(state.numbers.completed + 1);
    source.select(state.structure.nodes[nodeAwaitingRule(state) ?? -1]?.name ?? null);
    openEditor();
  });
  const attributes = { role: "status", "aria-label": "Exercise" };
  const { element, say } = banner("gl-offer.gl-invitation", write, attributes);
  const paint = (state: State) => {
    const node = state.structure.nodes[nodeAwaitingRule(state) ?? -1];
    const reason = node && `stops at ${shortened(node.name)}, since ${node.type} has no rule yet.`;
    say(reason ? `Your turn: backprop ${reason}` : "", state.status.editable);
  };
  return { element, paint };
}
