// The whole explorer: it puts the views together and repaints them when the source changes.
import type { Source } from "./data";
import { html } from "./dom";
import { GraphView } from "./graph-view";
import { Inspector } from "./inspector";
import { Messages } from "./messages";
import { Strip } from "./strip";
import style from "./style.css";
import tensorStyle from "./tensor.css";
import { momentAt } from "./timeline";
import { Toolbar } from "./toolbar";

const MOVES: Record<string, number> = {
  ArrowLeft: -1,
  ArrowRight: 1,
  Home: -Infinity,
  End: Infinity,
};

/** Everything is cleaned up when the signal is aborted. */
export function mountExplorer(parent: HTMLElement, source: Source, signal: AbortSignal): void {
  const graph = new GraphView((node) => source.select(node), signal);
  const toolbar = new Toolbar(source, graph.viewport.controls, signal);
  const messages = new Messages(source);
  const inspector = new Inspector(source, messages.attempt, paint, signal);
  const strip = new Strip();
  // Without these two attributes, JupyterLab takes the arrow keys to move between cells.
  const root = html(
    "div",
    { class: "graphlab-explorer", tabindex: 0, "data-lm-suppress-shortcuts": "true" },
    toolbar.element,
    html("div", { class: "gl-body" }, graph.element, inspector.element),
    messages.element,
    strip.element,
  );

  function paint(): void {
    const state = source.state();
    const moment = momentAt(state.structure, state.numbers, state.position);
    root.style.setProperty("--gl-height", `${state.height}px`);
    root.classList.toggle("gl-empty", state.structure.nodes.length === 0);
    root.classList.toggle("gl-unfed", state.status.unfed !== "");
    for (const view of [toolbar, graph, inspector, messages, strip]) view.paint(state, moment);
  }

  root.addEventListener("keydown", (event) => {
    const target = event.target as Element;
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (modified || target.closest(".cm-editor, select")) return;
    const move = MOVES[event.key];
    if (move) toolbar.move(move);
    else if (event.key === " " && !target.closest("button")) toolbar.togglePlay();
    else if (event.key === "Escape" && source.state().selection) source.select(null);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  // After a mouse click on a toolbar button, space should play and not press it again.
  toolbar.element.addEventListener(
    "click",
    (event) => event.detail && root.focus({ preventScroll: true }),
  );

  // One kernel message can change several things. Paint once, when all have arrived.
  let queued = false;
  source.onChange(() => {
    if (queued) return;
    queued = true;
    queueMicrotask(() => {
      queued = false;
      if (!signal.aborted) paint();
    });
  });
  parent.append(html("style", {}, style, tensorStyle), root);
  signal.addEventListener("abort", () => parent.replaceChildren());
  paint();
}
