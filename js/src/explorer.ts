// The whole explorer: it puts the views together and repaints them when the source changes.

import { button, html } from "./common/dom";
import { STEP_EVENT } from "./common/host";
import { exportMenu } from "./controls/exporting";
import { keepFocus } from "./controls/focus";
import { listenToKeys } from "./controls/keys";
import { Messages } from "./controls/messages";
import { runBar } from "./controls/run-bar";
import { Strip } from "./controls/strip";
import { Toolbar } from "./controls/toolbar";
import { dockButtons, helpOverlay, Search, ViewMenu } from "./controls/view-tools";
import { GraphView } from "./graph/graph-view";
import { ViewState } from "./graph/view-state";
import { highlightPaths, Inspector } from "./inspector/inspector";
import type { Control, Source } from "./source/data";
import { Moment } from "./source/timeline";
import { listenToDrags } from "./teaching/dragging";
import { exerciseBanner } from "./teaching/exercise";
import { Quiz } from "./teaching/quiz";

/** Everything is cleaned up when the signal is aborted. Returns a way to open the tensor viewer. */
export function mountExplorer(
  parent: HTMLElement,
  source: Source,
  signal: AbortSignal,
  moreTools: HTMLElement[] = [],
): () => void {
  // One kernel message can change several things. Paint once, when all have arrived.
  let queued = false;
  const view = new ViewState(() => {
    if (queued) return;
    queued = true;
    queueMicrotask(() => {
      queued = false;
      if (!signal.aborted) paint();
    });
  });
  let inspected = 0;
  let revealed: string | null = null;

  function onSelect(name: string | null, { shiftKey }: PointerEvent): void {
    const [from, to] = [view.numberOf(source.state().selection), view.numberOf(name)];
    if (shiftKey && from !== undefined && to !== undefined) highlightPaths(view, from, to);
    source.select(name);
  }
  const graph = new GraphView(view, onSelect, signal);
  const help = helpOverlay();
  const actions = {
    search: () => search.box.focus(),
    help: () => help.toggleAttribute("hidden"),
    viewTensor: () => inspector.node.tensors.openLatest(false),
    fullWindow() {
      // The top layer is above JupyterLab's panels, which would clip a fixed box.
      const full = root.toggleAttribute("popover");
      if (full) root.popover = "manual";
      if (full) root.showPopover();
      fullButton.ariaPressed = String(full);
      menu.element.open = false;
      root.focus();
    },
    leave() {
      if (!help.hidden || menu.element.open) [help.hidden, menu.element.open] = [true, false];
      else if (view.highlight) view.highlight = null;
      else if (source.state().selection) source.select(null);
      else if (root.popover) actions.fullWindow();
      else return false;
      view.repaint();
      return true;
    },
  };
  const search = new Search(source, view);
  const fullButton = button("Full window", actions.fullWindow);
  const [zoomOut, zoomIn, fit] = graph.viewport.controls;
  const dock = dockButtons(() =>
    root.popover ? actions.fullWindow() : menu.element.removeAttribute("open"),
  );
  const helpButton = button("Help", actions.help);
  const menu = new ViewMenu(source, view, [zoomOut, zoomIn, fullButton, ...dock, helpButton]);
  const messages = new Messages(source, view);
  const exports = exportMenu(source, graph.viewport, messages.attempt);
  const tools = [...moreTools, search.element, fit, menu.element, exports];
  const toolbar = new Toolbar(source, view, tools, signal);
  const quiz = new Quiz(source);
  const inspector = new Inspector(source, view, messages.attempt, signal);
  const invitation = exerciseBanner(source, () => inspector.writeRule());
  const strip = new Strip(view);
  const run = runBar(source, messages.attempt);
  const root = html(
    "div.graphlab-explorer",
    { tabindex: 0 },
    toolbar.element,
    run.element,
    html("div.gl-body", graph.element, inspector.element, help),
    messages.element,
    invitation.element,
    strip.element,
    quiz.element,
  );
  const parts = [toolbar, run, search, menu, graph, inspector, messages, invitation, strip, quiz];
  const optional = root.querySelectorAll<HTMLElement>("[data-control]");

  function paint(): void {
    const state = source.state();
    const { structure, numbers, selection } = state;
    const moment = new Moment(structure, numbers, state.position);
    view.use(structure);
    const selected = view.numberOf(selection);
    if (selected !== undefined && selection !== revealed && !view.keepClosed) view.reveal(selected);
    [revealed, view.keepClosed] = [selection, false];
    inspected = selected ?? moment.current ?? numbers.steps[0]?.node ?? 0;
    inspector.settle(state);
    root.style.setProperty("--gl-height", `${state.height}px`);
    root.dataset.colour = state.colour ?? "";
    root.classList.toggle("gl-lecture", state.lecture);
    root.classList.toggle("gl-exported", state.kernel === "none");
    for (const control of optional) {
      control.classList.toggle(
        "gl-off",
        !state.controls.includes(control.dataset.control as Control),
      );
    }
    root.classList.toggle("gl-empty", structure.nodes.length === 0);
    root.classList.toggle("gl-unfed", state.status.unfed !== "");
    for (const part of parts) part.paint(state, moment, inspected);
  }

  keepFocus(root, signal);
  listenToKeys(root, [source, view, toolbar, graph.viewport], () => inspected, actions);
  listenToDrags(graph.element, source, messages.attempt, (node) => {
    inspector.typeValue();
    source.select(node);
    view.repaint();
  });
  root.addEventListener(STEP_EVENT, (event) => toolbar.run((event as CustomEvent).detail));
  root.addEventListener("click", ({ target, detail }) => {
    for (const one of [menu.element, exports]) if (!one.contains(target as Node)) one.open = false;
    // After a mouse click on a toolbar button, space should play and not press it again.
    const pressed = (target as Element).closest(".gl-toolbar > button");
    if (detail && pressed) root.focus({ preventScroll: true });
  });
  source.onChange(view.repaint);
  parent.append(html("style", STYLE), root);
  signal.addEventListener("abort", () => parent.replaceChildren());
  paint();
  return actions.viewTensor;
}
