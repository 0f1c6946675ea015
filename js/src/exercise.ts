// A rule that is left for the student to write: backprop waits for it, and nothing has failed.
import type { Source, State } from "./data";
import { button, html, setText } from "./dom";
import { shortened } from "./text";

/** The node at which backprop waits, if it does. */
export function awaited({ numbers }: State): number | undefined {
  const { steps, completed, forwardSteps, rules, ruleOf } = numbers;
  const node = completed < forwardSteps ? undefined : steps[completed]?.node;
  const rule = rules[ruleOf[node ?? -1] ?? -1];
  return rule?.isExercise && rule.name === null ? node : undefined;
}

/** What has gone wrong, if anything. Code that was refused is a problem even while backprop waits. */
export function problemOf(state: State): State["status"]["problem"] {
  const { problem } = state.status;
  return awaited(state) === undefined || problem?.restorable ? problem : null;
}

export class Invitation {
  private readonly text = html("span");
  private readonly write: HTMLElement;
  readonly element: HTMLElement;

  constructor(source: Source, openEditor: () => void) {
    this.write = button("Write the rule", () => {
      const state = source.state();
      source.seek(state.numbers.completed + 1);
      source.select(state.structure.nodes[awaited(state) ?? -1]?.name ?? null);
      openEditor();
    });
    const attributes = {
      class: "gl-offer gl-invitation",
      role: "status",
      "aria-label": "Exercise",
    };
    this.element = html("div", attributes, this.text, this.write);
  }

  paint(state: State): void {
    const node = state.structure.nodes[awaited(state) ?? -1];
    this.element.hidden = !node;
    this.write.hidden = !state.status.editable;
    const reason =
      node && `backprop stops at ${shortened(node.name)}, since ${node.type} has no rule yet.`;
    setText(this.text, reason ? `Your turn: ${reason}` : "");
  }
}
