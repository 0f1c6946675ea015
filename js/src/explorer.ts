// The whole explorer: it puts the views together and repaints them when the source changes.

import { button, html } from "./common/dom";
import { exportMenu } from "./controls/exporting";
import { dockButtons, listenToCommands } from "./controls/host-controls";
import { listenToKeys } from "./controls/keys";
import { Messages } from "./controls/messages";
import { Strip } from "./controls/strip";
import { Toolbar } from "./controls/toolbar";
import { helpOverlay, Search, ViewMenu } from "./controls/view-tools";
import { GraphView } from "./graph/graph-view";
import { Lens } from "./graph/view-state";
import { highlightPaths, Inspector } from "./inspector/inspector";
import type { Control, Source } from "./source/data";
import { Moment } from "./source/timeline";
import { listenToDrags } from "./teaching/dragging";
import { Invitation } from "./teaching/exercise";
import { Quiz } from "./teaching/quiz";

/** Everything is cleaned up when the signal is aborted. */
export function mountExplorer(
  parent: HTMLElement,
  source: Source,
  signal: AbortSignal,
  moreTools: HTMLElement[] = [],
): void {
  // One kernel message can change several things. Paint once, when all have arrived.
  let queued = false;
  const lens = new Lens(() => {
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
    const [from, to] = [lens.numberOf(source.state().selection), lens.numberOf(name)];
    if (shiftKey && from !== undefined && to !== undefined) highlightPaths(lens, from, to);
    source.select(name);
  }
  const graph = new GraphView(lens, onSelect, signal);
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
      fullButton.setAttribute("aria-pressed", String(full));
      menu.element.open = false;
      root.focus();
    },
    leave() {
      if (!help.hidden || menu.element.open) [help.hidden, menu.element.open] = [true, false];
      else if (lens.highlight) lens.highlight = null;
      else if (source.state().selection) source.select(null);
      else if (root.popover) actions.fullWindow();
      else return false;
      lens.repaint();
      return true;
    },
  };
  const search = new Search(source, lens);
  const fullButton = button("Full window", actions.fullWindow);
  const [zoomOut, zoomIn, fit] = graph.viewport.controls;
  const menu = new ViewMenu(source, lens, [
    zoomOut,
    zoomIn,
    fullButton,
    ...dockButtons(() =>
      root.popover ? actions.fullWindow() : menu.element.removeAttribute("open"),
    ),
    button("Help", actions.help),
  ]);
  const messages = new Messages(source, lens);
  const exports = exportMenu(source, graph.viewport, messages.attempt);
  const tools = [...moreTools, search.element, fit, menu.element, exports];
  const toolbar = new Toolbar(source, lens, tools, signal);
  const quiz = new Quiz(source);
  const inspector = new Inspector(source, lens, messages.attempt, signal);
  const invitation = new Invitation(source, () => inspector.writeRule());
  const strip = new Strip(lens);
  // Without these two attributes, JupyterLab takes the arrow keys to move between cells.
  const root = html(
    "div",
    { class: "graphlab-explorer", tabindex: 0, "data-lm-suppress-shortcuts": "true" },
    toolbar.element,
    html("div", { class: "gl-body" }, graph.element, inspector.element, help),
    messages.element,
    invitation.element,
    strip.element,
    quiz.element,
  );
  const optional = root.querySelectorAll<HTMLElement>("[data-control]");

  function paint(): void {
    const state = source.state();
    const { structure, numbers, selection } = state;
    const moment = new Moment(structure, numbers, state.position);
    lens.use(structure);
    const selected = lens.numberOf(selection);
    if (selected !== undefined && selection !== revealed && !lens.keepClosed) lens.reveal(selected);
    [revealed, lens.keepClosed] = [selection, false];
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
    for (const view of [
      toolbar,
      search,
      menu,
      graph,
      inspector,
      messages,
      invitation,
      strip,
      quiz,
    ]) {
      view.paint(state, moment, inspected);
    }
  }

  listenToKeys(root, [source, lens, toolbar, graph.viewport], () => inspected, actions);
  listenToDrags(graph.element, source, messages.attempt, (node) => {
    inspector.typeValue();
    source.select(node);
    lens.repaint();
  });
  listenToCommands(root, toolbar);
  root.addEventListener("click", ({ target, detail }) => {
    for (const one of [menu.element, exports]) if (!one.contains(target as Node)) one.open = false;
    // After a mouse click on a toolbar button, space should play and not press it again.
    const pressed = (target as Element).closest(".gl-toolbar > button");
    if (detail && pressed) root.focus({ preventScroll: true });
  });
  source.onChange(lens.repaint);
  parent.append(html("style", {}, STYLE), root);
  signal.addEventListener("abort", () => parent.replaceChildren());
  paint();
}
