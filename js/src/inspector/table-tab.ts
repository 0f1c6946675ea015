// Every tensor's size, after the whole backward pass, in a table that sorts and follows the search.

import { changeDetector } from "../common/changes";
import { button, html, setText } from "../common/dom";
import type { ViewState } from "../graph/view-state";
import type { ArraySummary, Source, State, Value } from "../source/data";
import { sizeText, valuesOf } from "../source/measures";

const MOST_ROWS = 200;

/** A NaN sorts as the largest, and nothing as the smallest. */
const sizeOf = (summary?: ArraySummary | null) => (summary ? (summary.size ?? Infinity) : -1);
const norm = (summary?: ArraySummary | null) =>
  !summary ? "" : summary.size === null ? summary.text : sizeText(summary.size);
const share = (summary?: ArraySummary | null) => {
  const zeros = summary?.zeros;
  if (typeof zeros !== "number") return "";
  // "100%" and "0%" must mean all and none.
  return `${zeros === 0 || zeros === 1 ? 100 * zeros : Math.min(99, Math.max(1, Math.round(100 * zeros)))}%`;
};

interface Row {
  node: number;
  name: string;
  value: Value | undefined;
}
interface Column {
  heading: string;
  key(row: Row): number;
  text(row: Row): string;
  isBad?(row: Row): boolean;
}
const columnsFor = (of: "value" | "gradient", normHeading: string, zeros: string): Column[] => [
  {
    heading: normHeading,
    key: ({ value }) => sizeOf(value?.[of]),
    text: ({ value }) => norm(value?.[of]),
    isBad: ({ value }) => value?.[of]?.size === null,
  },
  { heading: zeros, key: (r) => r.value?.[of]?.zeros ?? -1, text: (r) => share(r.value?.[of]) },
];
const COLUMNS: Column[] = [
  { heading: "Node", key: (row) => -row.node, text: (row) => row.name },
  { heading: "Shape", key: (row) => row.value?.bytes ?? -1, text: (row) => row.value?.shape ?? "" },
  ...columnsFor("value", "‖value‖", "zeros"),
  ...columnsFor("gradient", "‖∇‖", "∇ zeros"),
];

export class TableTab {
  private readonly body = html("tbody");
  private readonly note = html("small.gl-quiet");
  private readonly headings: HTMLElement[];
  readonly element: HTMLElement;
  private order = { column: 0, sign: -1 };
  private readonly changed = changeDetector();

  constructor(
    private readonly source: Source,
    private readonly view: ViewState,
  ) {
    this.headings = COLUMNS.map(({ heading }, column) => {
      const sort = () => {
        this.order = { column, sign: this.order.column === column ? -this.order.sign : -1 };
        view.repaint();
      };
      return html("th", button(heading, sort));
    });
    const table = html("table", html("thead", html("tr", ...this.headings)), this.body);
    this.element = html("section.gl-table", this.note, table);
  }

  paint({ structure, numbers }: State): void {
    const { view, order } = this;
    if (!this.changed(numbers, view.hits, order)) return;
    const nodes = view.hits.length ? view.hits : structure.nodes.map((_, node) => node);
    const weight = ({ value, gradient }: Value) =>
      value?.size === null ? Infinity : sizeOf(gradient) + Number(!!value);
    const rows = nodes.map((node): Row => {
      const [value] = valuesOf(numbers, node).sort((a, b) => weight(b) - weight(a) || 0);
      return { node, name: structure.nodes[node]?.name ?? "", value };
    });
    const { key } = COLUMNS[order.column] as Column;
    rows.sort((a, b) => order.sign * (key(a) - key(b)) || 0);
    this.headings.forEach((heading, column) => {
      const ascending = order.sign > 0 !== (column === 0);
      if (column !== order.column) heading.removeAttribute("aria-sort");
      else heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    });
    const part = rows.length > MOST_ROWS ? `The first ${MOST_ROWS} of ` : "";
    const what = view.hits.length ? "nodes found" : "nodes";
    setText(this.note, `${part}${rows.length.toLocaleString("en")} ${what}, after the last step.`);
    this.body.replaceChildren(...rows.slice(0, MOST_ROWS).map((row) => this.draw(row)));
  }

  private draw(row: Row): HTMLElement {
    const { name } = row;
    const go = button(html("bdi", name), () => this.source.select(name), { title: name });
    go.className = "gl-clipped";
    const cell = ({ text, isBad }: Column) =>
      html("td", isBad?.(row) ? { class: "gl-bad" } : {}, text(row));
    return html("tr", html("th", go), ...COLUMNS.slice(1).map(cell));
  }
}
