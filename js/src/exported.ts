// A recording inside an exported page as the views' Source. exported_page.py writes it.

import { html } from "./common/dom";
import { mountExplorer } from "./explorer";
import { warmUp } from "./graph/layout";
import type * as data from "./source/data";
import { decodeNumbers, decodeStructure } from "./source/decode";
import { fromColumns } from "./source/deserialize";
import { Moment } from "./source/timeline";

const bytes = (base64: string) =>
  new DataView(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);

export async function render(parent: HTMLElement, text: string): Promise<void> {
  const { ruleSets, options, ...page } = fromColumns<data.ExportedPage>(text);
  await warmUp();
  const structure = decodeStructure(page.structure);
  const listeners: (() => void)[] = [];
  let ruleSet = ruleSets[0] as data.SavedRuleSet;
  let revision = 0;
  const decoded = ({ numbers, explanations, status } = ruleSet) => ({
    numbers: decodeNumbers(structure, { ...numbers, revision: ++revision }),
    explanations,
    status,
  });
  let state: data.State = { ...options, structure, kernel: "none", ...decoded() };
  const change = (changes: Partial<data.State>) => {
    state = { ...state, ...changes };
    for (const listener of listeners) listener();
  };

  /** Only a complete gradient has a heatmap here. */
  function heatmaps({
    tensor: { node, output, position },
  }: data.Arguments<"heatmaps">): data.Heatmap[] {
    const index = structure.nodes.findIndex(({ name }) => name === node);
    const moment = new Moment(structure, state.numbers, position);
    const value = moment.computed(index, output);
    const settled = moment.reached >= (value?.settledAt ?? 0);
    return ruleSet.heatmaps
      .filter((map) => map.node === index && map.output === output)
      .filter(({ iteration, of }) => iteration === value?.iteration && (of === "value" || settled))
      .map((map) => ({ ...map, cells: bytes(map.base64) }));
  }

  const answers: { [K in data.RequestName]?: (args: data.Arguments<K>) => data.Result<K> } = {
    heatmaps,
    diagnosis: () => ruleSet.diagnosis,
    check: () => null,
  };
  const source: data.Source = {
    state: () => state,
    onChange: (listener) => listeners.push(listener),
    seek: (position) => change({ position }),
    select: (selection) => change({ selection }),
    display: change,
    async ask(kind, args) {
      const answer = answers[kind];
      if (!answer) throw new Error("That needs a kernel.");
      return { result: answer(args), revision };
    },
  };
  const titles = ruleSets.map(({ title }) => html("option", title));
  const picker = html("select", { "aria-label": "Rule set", title: "Rule set" }, ...titles);
  picker.hidden = titles.length < 2;
  picker.addEventListener("change", () => {
    ruleSet = ruleSets[picker.selectedIndex] ?? ruleSet;
    change(decoded());
  });
  mountExplorer(parent, source, new AbortController().signal, [picker]);
}
