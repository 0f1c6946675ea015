// Every op type that the backward pass goes through, with its rule, to swap for a part of the graph.

import { changeDetector } from "../common/changes";
import { html, option } from "../common/dom";
import { shortened } from "../common/text";
import type { Attempt, Source, State } from "../source/data";

interface RulesOfType {
  count: number;
  active: Set<string | null>;
  choices: string[];
}

export class RulesTab {
  private readonly where = html("select", { "aria-label": "Where" });
  private readonly list = html("table");
  readonly element = html(
    "section",
    html("label.gl-row.gl-one-line", "Swap for", this.where),
    html("small.gl-quiet", "To swap a rule for one node or one scope only, select a node first."),
    this.list,
  );
  private readonly changed = changeDetector();
  private readonly selectionChanged = changeDetector();

  constructor(
    private readonly source: Source,
    private readonly attempt: Attempt,
    repaint: () => void,
  ) {
    this.where.addEventListener("change", repaint);
  }

  paint({ structure, numbers, selection }: State): void {
    const { where } = this;
    if (this.selectionChanged(selection)) {
      const parts = selection?.split("/") ?? [];
      const places = parts.map((_, i) => parts.slice(0, i + 1).join("/"));
      const options = places.map((place) => option(place, shortened(place, 30)));
      const chosen = where.value;
      where.replaceChildren(option("", "the whole graph"), ...options);
      where.value = places.includes(chosen) ? chosen : "";
    }
    const place = where.value;
    if (!this.changed(numbers, selection, place)) return;
    const types = new Map<string, RulesOfType>();
    structure.nodes.forEach(({ name, type, leaf }, node) => {
      if (leaf || (place && name !== place && !name.startsWith(`${place}/`))) return;
      const rule = numbers.rules[numbers.ruleOf[node] ?? -1];
      const entry = types.get(type) ?? { count: 0, active: new Set(), choices: [] };
      types.set(type, entry);
      entry.count++;
      if (rule) [entry.choices] = [rule.choices, entry.active.add(rule.name)];
    });
    const focused = this.list.querySelector(":focus")?.getAttribute("aria-label");
    const rows = [...types].toSorted(([a], [b]) => a.localeCompare(b));
    const row = ([type, { count, active, choices }]: [string, RulesOfType]) => {
      const rule = active.size ? this.picker(type, [...active], choices, place) : "no gradient";
      return html("tr", html("th", type), html("td.gl-quiet", String(count)), html("td", rule));
    };
    this.list.replaceChildren(...rows.map(row));
    for (const picker of this.list.querySelectorAll("select")) {
      if (picker.getAttribute("aria-label") === focused) picker.focus();
    }
  }

  private picker(op_type: string, active: (string | null)[], choices: string[], place: string) {
    const options = choices.map((name) => option(name));
    const picker = html("select", { "aria-label": `Rule for ${op_type}` }, ...options);
    const unclear = active.length > 1 ? "(several)" : active[0] === null ? "(none)" : "";
    if (unclear) picker.prepend(html("option", { value: "", disabled: "" }, unclear));
    picker.value = unclear ? "" : (active[0] ?? "");
    const inForce = picker.value;
    picker.addEventListener("change", () => {
      const name = picker.value;
      picker.value = inForce; // until the kernel says otherwise
      this.attempt(() => this.source.ask("choose", { op_type, name, at: place || null }));
    });
    return picker;
  }
}
