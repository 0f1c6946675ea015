// Every tensor's size, after the whole backward pass, in a table that sorts and follows the search.

import { changeDetector } from "../common/changes";
import { button, html, setText } from "../common/dom";
import type { ViewState } from "../graph/view-state";
import type { ArraySummary, Source, State, Value } from "../source/data";

const PAGE = 200;

/** A NaN sorts as the largest. Integers have no norm. */
function sizeOf(summary?: ArraySummary | null): number | null {
  if (summary?.size === null) return Infinity;
  return summary && (summary.isNorm || summary.listedNorm) ? summary.size : null;
}

function norm(summary?: ArraySummary | null): string {
  if (!summary) return "";
  return summary.listedNorm || (sizeOf(summary) === null ? "" : summary.text);
}

const share = (summary?: ArraySummary | null) => {
  const zeros = summary?.zeros;
  if (typeof zeros !== "number") return "";
  // "100%" and "0%" must mean all and none.
  return `${zeros === 0 || zeros === 1 ? 100 * zeros : Math.min(99, Math.max(1, Math.round(100 * zeros)))}%`;
};

interface Row {
  place: number;
  node: string;
  name: string;
  value: Value | undefined;
}
interface Column {
  heading: string;
  /** A row without a key comes last, in either direction. */
  key(row: Row): number | null;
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
  { heading: zeros, key: (r) => r.value?.[of]?.zeros ?? null, text: (r) => share(r.value?.[of]) },
];
const COLUMNS: Column[] = [
  { heading: "Node", key: (row) => -row.place, text: (row) => row.name },
  { heading: "Shape", key: (r) => r.value?.bytes ?? null, text: (r) => r.value?.shape ?? "" },
  ...columnsFor("value", "‖value‖", "zeros"),
  ...columnsFor("gradient", "‖∇‖", "∇ zeros"),
];

/** A row for each output. In a loop, it has the iteration with a NaN or the largest gradient. */
function rowsOf({ structure, numbers }: State, nodes: number[]): Row[] {
  const weight = ({ value, gradient }: Value) =>
    value?.size === null ? Infinity : (sizeOf(gradient) ?? -1) + Number(!!value);
  const heaviest = (values: Value[]) => values.sort((a, b) => weight(b) - weight(a) || 0)[0];
  const rows = nodes.flatMap((index) => {
    const { name: node = "", routes } = structure.nodes[index] ?? {};
    const outputs = (numbers.values[index] ?? []).map((all) => Object.values(all));
    if (routes || outputs.length < 2) return { node, name: node, value: heaviest(outputs.flat()) };
    return outputs.map((values, i) => ({ node, name: `${node}:${i}`, value: heaviest(values) }));
  });
  return rows.map((row, place) => ({ ...row, place }));
}

export class TableTab {
  private readonly body = html("tbody");
  private readonly note = html("small.gl-quiet");
  private readonly headings: HTMLElement[];
  private readonly previous = button("‹ Previous", () => this.turn(-1));
  private readonly next = button("Next ›", () => this.turn(1));
  private readonly pager = html("span.gl-buttons.gl-pager", this.previous, this.next);
  readonly element: HTMLElement;
  private order = { column: 0, sign: -1 };
  private rows: Row[] = [];
  private first = 0;
  private readonly changed = changeDetector();
  private readonly listChanged = changeDetector();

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
    this.element = html("section.gl-table", html("div.gl-row", this.note, this.pager), table);
  }

  paint(state: State): void {
    const { view, order } = this;
    if (!this.changed(state.numbers, view.hits, order)) return;
    if (this.listChanged(state.structure, view.hits, order)) this.first = 0;
    const nodes = view.hits.length ? view.hits : state.structure.nodes.map((_, node) => node);
    const { key } = COLUMNS[order.column] as Column;
    this.rows = rowsOf(state, nodes).sort((a, b) => {
      const [x, y] = [key(a), key(b)];
      if (x === null || y === null) return Number(x === null) - Number(y === null);
      return order.sign * (x - y) || 0;
    });
    this.headings.forEach((heading, column) => {
      const ascending = order.sign > 0 !== (column === 0);
      if (column !== order.column) heading.removeAttribute("aria-sort");
      else heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    });
    this.turn(0);
  }

  private turn(pages: number): void {
    const { rows } = this;
    this.first += pages * PAGE;
    const shown = rows.slice(this.first, this.first + PAGE);
    const [from, to, all] = [this.first + 1, this.first + shown.length, rows.length].map((count) =>
      count.toLocaleString("en"),
    );
    this.pager.hidden = rows.length <= PAGE;
    this.previous.disabled = this.first === 0;
    this.next.disabled = this.first + PAGE >= rows.length;
    const part = this.pager.hidden ? "" : `${from} to ${to} of `;
    const what = this.view.hits.length ? "tensors found" : "tensors";
    setText(this.note, `${part}${all} ${what}, after the last step.`);
    this.body.replaceChildren(...shown.map((row) => this.draw(row)));
  }

  private draw(row: Row): HTMLElement {
    const { node, name } = row;
    const go = button(html("bdi", name), () => this.source.select(node), { title: name });
    go.className = "gl-clipped";
    const cell = ({ text, isBad }: Column) =>
      html("td", isBad?.(row) ? { class: "gl-bad" } : {}, text(row));
    return html("tr", html("th", go), ...COLUMNS.slice(1).map(cell));
  }
}
