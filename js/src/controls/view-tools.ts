// The toolbar's right half: searching, the View menu, the full window and help.

import { button, html, setText } from "../common/dom";
import { search } from "../graph/search";
import type { Lens } from "../graph/view-state";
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
  ["[ ]", "Select the box before, or after"],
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
  private readonly result = html("span", { class: "gl-quiet", role: "status" });
  readonly element = html(
    "span",
    { class: "gl-search", "data-control": "search" },
    this.box,
    this.result,
  );
  private visited = -1;
  private searched: State["structure"] | undefined;

  constructor(
    source: Source,
    private readonly lens: Lens,
  ) {
    this.box.addEventListener("input", () => {
      this.find();
      lens.repaint();
    });
    this.box.addEventListener("keydown", ({ key, shiftKey }) => {
      const count = lens.hits.length;
      if (key !== "Enter" || !count) return;
      this.visited =
        (Math.max(this.visited, shiftKey ? 0 : -1) + (shiftKey ? count - 1 : 1)) % count;
      const node = lens.hits[this.visited] ?? 0;
      setText(this.result, `${this.visited + 1} of ${count}`);
      lens.reveal(node);
      source.select(lens.structure.nodes[node]?.name ?? null);
    });
  }

  paint({ structure }: State): void {
    if (structure !== this.searched) this.find();
  }

  private find(): void {
    const { lens, box } = this;
    [this.searched, this.visited] = [lens.structure, -1];
    try {
      lens.hits = search(lens.structure.nodes, box.value);
      setText(this.result, box.value.trim() && `${lens.hits.length} found`);
    } catch {
      lens.hits = [];
      setText(this.result, "Not a valid pattern");
    }
  }
}

export class ViewMenu {
  private readonly colour = html(
    "select",
    { "aria-label": "Colour by" },
    ...COLOURS.map(([value, text]) => html("option", { value }, text)),
  );
  private readonly down = html("input", { type: "checkbox" });
  private readonly fold = html("input", { type: "checkbox" });
  private readonly predict = html("input", { type: "checkbox" });
  private readonly lecture = html("input", { type: "checkbox" });
  readonly element: HTMLDetailsElement;

  constructor(
    source: Source,
    private readonly lens: Lens,
    more: HTMLElement[],
  ) {
    const { colour, down, fold } = this;
    colour.addEventListener("change", () =>
      source.display({ colour: (colour.value as Colour) || null }),
    );
    down.addEventListener("change", () =>
      source.display({ direction: down.checked ? "down" : "right" }),
    );
    fold.addEventListener("change", () => lens.setFold(fold.checked));
    for (const mode of ["predict", "lecture"] as const) {
      this[mode].addEventListener("change", () => source.display({ [mode]: this[mode].checked }));
    }
    const scopes = [
      button("Open all", () => lens.openAll()),
      button("Close all", () => lens.closeAll()),
    ];
    const panel = html(
      "div",
      { class: "gl-popup" },
      html("label", {}, "Colour by ", colour),
      html("label", {}, down, " Top-down"),
      html("label", {}, fold, " Fold parameters into their ops"),
      html("label", { "data-control": "predict" }, this.predict, " Predict each gradient"),
      html("label", {}, this.lecture, " Large type"),
      html("div", { class: "gl-buttons" }, ...scopes),
      html("div", { class: "gl-buttons" }, ...more),
    );
    this.element = html(
      "details",
      { class: "gl-menu", "data-control": "view" },
      html("summary", {}, "View"),
      panel,
    );
  }

  paint({ colour, direction, predict, lecture }: State): void {
    [this.predict.checked, this.lecture.checked] = [predict, lecture];
    this.colour.value = colour ?? "";
    this.down.checked = direction === "down";
    this.fold.checked = this.lens.fold;
  }
}

export function helpOverlay(): HTMLElement {
  const rows = HELP.map(([keys = "", does = ""]) =>
    html("tr", {}, html("th", {}, keys), html("td", {}, does)),
  );
  const overlay = html("div", {
    class: "gl-help",
    role: "dialog",
    "aria-label": "Keys",
    hidden: "",
  });
  overlay.append(
    html("table", {}, ...rows),
    button("Close help", () => overlay.toggleAttribute("hidden")),
  );
  return overlay;
}
