// The toolbar's right half: searching, the View menu, the full window and help.

import { changeDetector } from "../common/changes";
import { button, html, option, setText } from "../common/dom";
import { page } from "../common/host";
import { search } from "../graph/search";
import type { ViewState } from "../graph/view-state";
import type { Colour, Source, State } from "../source/data";

const COLOURS: [Colour | "", string][] = [
  ["", "nothing"],
  ["gradient", "gradient norm"],
  ["value", "value norm"],
  ["change", "change by the last swap"],
  ["time", "time"],
  ["memory", "memory"],
];

const HELP = [
  ["← →", "Step back, step forward"],
  ["Shift + →", "Step over a closed scope"],
  ["↓ ↑", "Step into a scope, step out of it"],
  ["Home, End", "To the start, to the end"],
  ["Space", "Play or pause"],
  ["[ ]", "Select the previous or the next node"],
  ["Enter, Backspace", "Open the scope around the selected node, or close it"],
  [
    "/",
    "Search: text, wildcards such as attn*mul, or /a regular expression/. Enter goes to the next",
  ],
  ["Shift + click", "Highlight the paths from the selected node"],
  ["W A S D, drag", "Pan. Dragging an underlined value changes it"],
  ["+ − 0, Ctrl + wheel", "Zoom in, zoom out, fit"],
  ["T", "Open the tensor viewer"],
  ["F", "Full window"],
  ["Escape", "Close this, end a highlight, or clear the selection"],
];

export class Search {
  readonly box = html("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
  private readonly result = html("span.gl-quiet", { role: "status" });
  readonly element = html("span.gl-search", { "data-control": "search" }, this.box, this.result);
  private visited = -1;
  private readonly changed = changeDetector();

  constructor(
    source: Source,
    private readonly view: ViewState,
  ) {
    this.box.addEventListener("input", () => {
      this.find();
      view.repaint();
    });
    this.box.addEventListener("keydown", ({ key, shiftKey }) => {
      const count = view.hits.length;
      if (key !== "Enter" || !count) return;
      this.visited =
        (Math.max(this.visited, shiftKey ? 0 : -1) + (shiftKey ? count - 1 : 1)) % count;
      const node = view.hits[this.visited] ?? 0;
      setText(this.result, `${this.visited + 1} of ${count}`);
      view.reveal(node);
      source.select(view.structure.nodes[node]?.name ?? null);
    });
  }

  paint({ structure }: State): void {
    if (this.changed(structure)) this.find();
  }

  private find(): void {
    const { view, box } = this;
    this.visited = -1;
    try {
      view.hits = search(view.structure.nodes, box.value);
      setText(this.result, box.value.trim() && `${view.hits.length} found`);
    } catch {
      view.hits = [];
      setText(this.result, "Not a valid pattern");
    }
  }
}

export function dropDown(name: "View" | "Export", ...items: HTMLElement[]) {
  const parts = [html("summary", name), html("div.gl-popup", ...items)];
  return html("details.gl-menu", { "data-control": name.toLowerCase() }, ...parts);
}

export class ViewMenu {
  private readonly colour = html(
    "select",
    { "aria-label": "Colour by" },
    ...COLOURS.map(([value, text]) => option(value, text)),
  );
  private readonly down = html("input", { type: "checkbox" });
  private readonly fold = html("input", { type: "checkbox" });
  private readonly predict = html("input", { type: "checkbox" });
  private readonly lecture = html("input", { type: "checkbox" });
  readonly element: HTMLDetailsElement;

  constructor(
    source: Source,
    private readonly view: ViewState,
    more: HTMLElement[],
  ) {
    const { colour, down, fold } = this;
    colour.addEventListener("change", () =>
      source.display({ colour: (colour.value as Colour) || null }),
    );
    down.addEventListener("change", () =>
      source.display({ direction: down.checked ? "down" : "right" }),
    );
    fold.addEventListener("change", () => view.setFold(fold.checked));
    for (const mode of ["predict", "lecture"] as const) {
      this[mode].addEventListener("change", () => source.display({ [mode]: this[mode].checked }));
    }
    const scopes = [
      button("Open all", () => view.openAll()),
      button("Close all", () => view.closeAll()),
    ];
    this.element = dropDown(
      "View",
      html("label", "Colour by ", colour),
      html("label", down, " Top-down"),
      html("label", fold, " Fold parameters into their ops"),
      html("label", { "data-control": "predict" }, this.predict, " Predict each gradient"),
      html("label", this.lecture, " Large type"),
      html("div.gl-buttons", ...scopes),
      html("div.gl-buttons", ...more),
    );
  }

  paint({ colour, direction, predict, lecture }: State): void {
    [this.predict.checked, this.lecture.checked] = [predict, lecture];
    this.colour.value = colour ?? "";
    this.down.checked = direction === "down";
    this.fold.checked = this.view.fold;
  }
}

export function helpOverlay(): HTMLElement {
  const rows = HELP.map(([keys = "", does = ""]) => html("tr", html("th", keys), html("td", does)));
  const attributes = { role: "dialog", "aria-label": "Keys", hidden: "" };
  const close = button("Close help", () => overlay.toggleAttribute("hidden"));
  const overlay: HTMLElement = html("div.gl-help", attributes, html("table", ...rows), close);
  return overlay;
}

/** It needs the JupyterLab extension, and the style sheet shows it only inside a notebook. */
export function dockButtons(done: () => void): HTMLElement[] {
  const host = page.graphlabHost;
  if (!host?.canDock()) return [];
  const dock = () => {
    done();
    host.dock(element);
  };
  const title = "Keep it in view, in a tab beside the notebook";
  const element = button("Dock", dock, { class: "gl-dock", title });
  return [element];
}
