// A rule that is left for the student to write: backprop waits for it, and nothing has failed.

import { button, html, setText } from "../common/dom";
import { shortened } from "../common/text";
import type { Source, State } from "../source/data";
import { awaited } from "../source/problem";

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
