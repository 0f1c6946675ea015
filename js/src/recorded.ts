// A recording inside an exported page as the views' Source. _page.py writes it.

import { html } from "./common/dom";
import { mountExplorer } from "./explorer";
import { warmUp } from "./graph/layout";
import type { Diagnosis, Source, State } from "./source/data";
import * as wire from "./source/decode";
import { kernelCalls } from "./source/requests";
import { Moment } from "./source/timeline";

type Options = Omit<State, "structure" | "numbers" | "explanations" | "status" | "kernel">;
interface RuleSet {
  title: string;
  numbers: wire.WireNumbers;
  explanations: wire.WireExplanations;
  problem: { node: string; message: string } | null;
  heatmaps: Record<string, [description: { of: string }, base64: string][]>;
  diagnosis: Diagnosis;
}
interface Recorded {
  structure: wire.WireStructure;
  ruleSets: [RuleSet, ...RuleSet[]];
  options: Options;
}

const bytes = (base64: string) =>
  new DataView(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);

export async function renderRecorded(parent: HTMLElement, recorded: Recorded): Promise<void> {
  await warmUp();
  const structure = wire.decodeStructure(recorded.structure);
  const listeners: (() => void)[] = [];
  let [ruleSet] = recorded.ruleSets;
  let revision = 0;
  const decoded = () => {
    const { problem } = ruleSet;
    const numbers = wire.decodeNumbers(structure, { ...ruleSet.numbers, revision: ++revision });
    const explanations = wire.decodeExplanations({ ...ruleSet.explanations, revision }, numbers);
    const status = {
      ...{ editable: false, canUndo: false, unfed: "", breakNodes: [], breakPositions: [] },
      problem: problem && { ...problem, restorable: false },
      limits: { non_finite: false, above: null, below: null },
    };
    return { numbers, explanations, status };
  };
  let state: State = { ...recorded.options, structure, kernel: "none", ...decoded() };
  const change = (changes: Partial<State>) => {
    state = { ...state, ...changes };
    for (const listener of listeners) listener();
  };

  /** Only a complete gradient has a heatmap here. */
  function heatmaps({
    node,
    output,
    position,
  }: {
    node: string;
    output: number;
    position: number;
  }) {
    const index = structure.nodes.findIndex(({ name }) => name === node);
    const moment = new Moment(structure, state.numbers, position);
    const value = moment.computed(index, output);
    const all = value && ruleSet.heatmaps[`${index} ${output} ${moment.iterationOf(index)}`];
    const settled = moment.reached >= (value?.settledAt ?? 0);
    const maps = all?.filter(([{ of }]) => of === "value" || settled) ?? [];
    return [maps.map(([description]) => description), maps.map(([, cells]) => bytes(cells))];
  }

  const needsKernel = () => Promise.reject(new Error("That needs a kernel."));
  const source: Source = {
    ...kernelCalls(needsKernel),
    state: () => state,
    onChange: (listener) => listeners.push(listener),
    seek: (position) => change({ position }),
    select: (selection) => change({ selection }),
    display: change,
    askTensor: async (args) => heatmaps(args as never) as never,
    diagnose: async () => ({ ...ruleSet.diagnosis, revision }),
    check: async () => null,
    page: needsKernel,
  };
  const titles = recorded.ruleSets.map(({ title }) => html("option", {}, title));
  const picker = html("select", { "aria-label": "Rule set", title: "Rule set" }, ...titles);
  picker.hidden = titles.length < 2;
  picker.addEventListener("change", () => {
    ruleSet = recorded.ruleSets[picker.selectedIndex] ?? ruleSet;
    change(decoded());
  });
  mountExplorer(parent, source, new AbortController().signal, [picker]);
}
