// What gl.diagnose finds. Choosing a finding goes to its node, its step and its element.

import { button, html, setText } from "../common/dom";
import { shortened } from "../common/text";
import type { ViewState } from "../graph/view-state";
import type {
  Attempt,
  Diagnosis,
  FaultyElement,
  FindingInfo,
  FixInfo,
  Source,
  State,
  Term,
} from "../source/data";
import type { TensorPanel } from "../tensor/panel";
import { copyCode } from "./copying";
import { SourceLink } from "./source-link";

/** Milliseconds of quiet, after which the kernel is asked though the tab is not open. */
const QUIET = 700;

const isSame = (a: FindingInfo, b: FindingInfo) => a.kind === b.kind && a.operation === b.operation;

export class FindingsTab {
  readonly element = html("div.gl-findings");
  /** Beside the tab's name. */
  readonly count = html("b.gl-bad");
  private diagnosis: Diagnosis | null = null;
  private revision = -1;
  private asked = false;
  private timer: number | undefined;
  private tried: { finding: FindingInfo; rule: string; revision: number } | null = null;

  constructor(
    private readonly source: Source,
    private readonly view: ViewState,
    private readonly tensors: TensorPanel,
    private readonly attempt: Attempt,
    signal: AbortSignal,
  ) {
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  /** Call before anything is painted: a finding must not outlast the numbers that it is about. */
  settle({ numbers: { revision } }: State): void {
    if (revision === this.revision) return;
    [this.revision, this.diagnosis, this.asked] = [revision, null, false];
    if (this.view.highlight?.finding) this.view.highlight = null;
    this.draw();
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.asked || this.ask(true).catch(() => {}), QUIET);
  }

  paint(): void {
    if (this.asked || this.diagnosis) return;
    this.asked = true;
    this.attempt(() => this.ask(false));
  }

  private async ask(automatic: boolean): Promise<void> {
    const { revision } = this;
    const answer = await this.source.ask("diagnosis", { automatic });
    if (!answer.result || answer.revision !== revision || revision !== this.revision) return;
    this.diagnosis = answer.result;
    this.draw();
  }

  private draw(): void {
    const { diagnosis } = this;
    const faults = diagnosis?.findings.filter(({ severity }) => severity !== "note").length;
    setText(this.count, faults ? ` ${faults}` : "");
    if (!diagnosis) {
      this.element.replaceChildren(html("section.gl-quiet", "Looking…"));
      return;
    }
    const coverage = diagnosis.coverage.map((line) => html("small.gl-quiet", line));
    this.element.replaceChildren(
      ...this.outcome(diagnosis),
      ...diagnosis.findings.map((finding, i) => this.drawFinding(finding, i)),
      html("section", html("p", diagnosis.headline), ...coverage),
    );
  }

  /** Whether the rule that was just tried has helped. */
  private outcome({ findings }: Diagnosis): HTMLElement[] {
    if (this.tried?.revision !== this.revision - 1) return [];
    const { finding, rule } = this.tried;
    const result = findings.some((other) => isSame(other, finding)) ? "is still there" : "is gone";
    const text = `With the rule “${rule}”, this finding ${result}: `;
    const undo = button("Undo", () => this.attempt(() => this.source.ask("undo", {})));
    const said = html("p", { role: "status" }, html("b", text), `${finding.title}.`);
    return [html("section", said, html("div.gl-buttons", undo))];
  }

  private drawFinding(finding: FindingInfo, number: number): HTMLElement {
    const { severity, element } = finding;
    const details = html(
      "div.gl-details",
      html("p", finding.message),
      ...finding.consequences.map((text) => html("p.gl-quiet", `→ ${text}`)),
      ...(element ? [drawElement(element)] : []),
      html("p", html("b", "Fix: "), finding.fix),
      this.drawFixes(finding, number),
    );
    const buttons = html("div.gl-buttons.gl-live");
    if (element) {
      const show = () => {
        this.goTo(finding);
        this.tensors.openAt(element);
      };
      buttons.append(button("Show in the tensor viewer", show));
    }
    details.append(buttons);
    details.hidden = number > 0;
    const choose = () => {
      for (const other of this.element.querySelectorAll<HTMLElement>(".gl-details")) {
        other.hidden = other !== details;
      }
      this.goTo(finding);
    };
    const title = button(finding.title, choose, { class: "gl-finding", title: "Go there" });
    const link = new SourceLink().show(finding).element;
    const where = html("span.gl-quiet", `${severity} · `, link, " ");
    const line = html("p", where, html("code", finding.code));
    return html("section", { "data-severity": severity }, title, line, details);
  }

  /** Only fixes that were tried, and worked. On a large model, trying waits for a click. */
  private drawFixes(finding: FindingInfo, number: number): HTMLElement {
    const place = html("div.gl-fixes");
    const show = (fixes: FixInfo[]) =>
      place.replaceChildren(...fixes.flatMap((fix) => this.drawFix(finding, fix)));
    const ask = async () => {
      place.replaceChildren(html("p.gl-quiet", "Trying…"));
      try {
        finding.fixes = (await this.source.ask("fixes", { finding: number })).result;
      } catch (error) {
        place.replaceChildren(offer);
        throw error;
      }
      show(finding.fixes);
      if (!finding.fixes.length)
        place.append(html("p.gl-quiet", "No change that graphlab knows cures it."));
    };
    const offer = html(
      "div.gl-buttons.gl-live",
      button("Look for a fix that works", () => this.attempt(ask)),
    );
    if (finding.fixes) show(finding.fixes);
    else place.append(offer);
    return place;
  }

  private drawFix(finding: FindingInfo, { description, diff, remedy }: FixInfo): HTMLElement[] {
    if (remedy) {
      const { op_type, rule, at } = remedy;
      const place = at === finding.operation ? "this node" : (at ?? op_type);
      const use = () => {
        this.tried = { finding, rule, revision: this.revision };
        this.attempt(() => this.source.ask("choose", { op_type, name: rule, at }));
      };
      return [
        html("div.gl-buttons.gl-live", button(`Try rule “${rule}” on ${shortened(place)}`, use)),
      ];
    }
    const said = html("p", html("b", "Tried, and it works: "), description);
    if (!diff) return [said];
    const lines = diff.split("\n");
    const isNew = (line: string) => line.startsWith("+");
    const marked = lines.map((line) => html(isNew(line) ? "ins" : "del", line));
    const code = lines.filter(isNew).map((line) => line.slice(2));
    const copied = html("div.gl-copied");
    const copy = button(`Copy the new ${code.length > 1 ? "lines" : "line"}`, () =>
      copyCode(code.join("\n"), copied),
    );
    return [said, html("pre.gl-diff", ...marked), html("div.gl-buttons", copy), copied];
  }

  private goTo(finding: FindingInfo): void {
    const { view, source } = this;
    const origin = view.numberOf(finding.operation);
    if (finding.position !== null) source.seek(finding.position);
    if (origin === undefined) return;
    const label = `${shortened(finding.operation)} and the nodes that its fault affects`;
    view.highlight = { label, nodes: new Set([origin, ...finding.reached]), finding };
    view.reveal(origin);
    source.select(finding.operation);
    view.repaint();
  }
}

/** The element among its neighbours along the last axis. */
function drawElement({ node, index, first, values, gradients }: FaultyElement): HTMLElement {
  const isIt = (i: number) => first + i === index.at(-1);
  const cell = ({ text, role }: Term, i: number) =>
    html("td", { class: `gl-${role}`, "aria-current": String(isIt(i)) }, String(text));
  const place = (i: number) => (isIt(i) ? `[${index.join(", ")}]` : "");
  const head = values.map((_, i) => html("td.gl-quiet", place(i)));
  const row = (name: string, terms: Term[]) => html("tr", html("th", name), ...terms.map(cell));
  const body = [row("value", values), ...(gradients.length ? [row("∇", gradients)] : [])];
  const heading = html(
    "caption.gl-quiet",
    `${shortened(node, 30)}, at this element and its neighbours:`,
  );
  return html("table", heading, html("tr", html("th"), ...head), ...body);
}
