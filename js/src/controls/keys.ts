// The keyboard. view-tools.ts has the list that people see.

import type { ViewState } from "../graph/view-state";
import type { Viewport } from "../graph/viewport";
import type { Source } from "../source/data";
import type { Toolbar } from "./toolbar";

export interface Actions {
  search(): void;
  help(): void;
  fullWindow(): void;
  viewTensor(): void;
  /** Returns whether there was anything to leave. */
  leave(): boolean;
}

const PAN = 80;

/** Selects the box before or after. A closed scope is selected by its last node. */
function selectNext(source: Source, view: ViewState, from: number, by: number): void {
  const { scene, structure } = view;
  view.keepClosed = true;
  const boxes = scene.items.filter((item) => item.kind !== "stub");
  const item = boxes.at(((scene.itemOf[from] ?? 0) + by) % boxes.length);
  const node = item?.kind === "scope" ? item.scope.nodes.at(-1) : item?.node;
  source.select(structure.nodes[node ?? -1]?.name ?? null);
}

export function listenToKeys(
  root: HTMLElement,
  [source, view, toolbar, viewport]: [Source, ViewState, Toolbar, Viewport],
  inspected: () => number,
  actions: Actions,
): void {
  const item = () => view.scene.items[view.scene.itemOf[inspected()] ?? -1];
  const keys: Record<string, (event: KeyboardEvent) => unknown> = {
    ArrowLeft: () => toolbar.run("step-back"),
    ArrowRight: ({ shiftKey }) => toolbar.run(shiftKey ? "step-over" : "step-forward"),
    ArrowDown: () => toolbar.run("step-into"),
    ArrowUp: () => toolbar.run("step-out"),
    Home: () => toolbar.run("to-start"),
    End: () => toolbar.run("to-end"),
    " ": () => toolbar.run("play"),
    "[": () => selectNext(source, view, inspected(), -1),
    "]": () => selectNext(source, view, inspected(), 1),
    Enter: () => {
      const now = item();
      return now?.kind === "scope" && view.toggle(now.scope);
    },
    Backspace: () => {
      const frame = item()?.frame;
      return frame && view.toggle(frame);
    },
    w: () => viewport.pan(0, PAN),
    a: () => viewport.pan(PAN, 0),
    s: () => viewport.pan(0, -PAN),
    d: () => viewport.pan(-PAN, 0),
    "+": () => viewport.zoom(1.25),
    "=": () => viewport.zoom(1.25),
    "-": () => viewport.zoom(0.8),
    "0": () => viewport.fit(),
    "/": actions.search,
    "?": actions.help,
    f: actions.fullWindow,
    t: actions.viewTensor,
    Escape: actions.leave,
  };
  root.addEventListener("keydown", (event) => {
    const { key } = event;
    const target = event.target as Element;
    const typing = target.closest(".cm-editor, input:not([type=range], [type=checkbox])");
    const inList = target.closest("select");
    const pressing =
      ([" ", "Enter"].includes(key) && target.closest("button, summary, input, select")) ||
      (["ArrowUp", "ArrowDown"].includes(key) && inList);
    if (key === "Escape" && target.matches("input[type=search]")) root.focus();
    if (event.ctrlKey || event.metaKey || event.altKey || typing || pressing) return;
    if (inList && key.length === 1) event.preventDefault(); // or a letter would choose a rule
    const act = keys[key.length === 1 ? key.toLowerCase() : key];
    if (!act || (key === "Escape" ? !act(event) : void act(event))) return;
    event.preventDefault();
    event.stopPropagation();
  });
}
