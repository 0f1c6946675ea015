// The events of a real run, in order. A backward pass among them is a button that opens it.

import { button, html } from "../common/dom";
import type { Source, State } from "../source/data";

export function runBar(source: Source, attempt: (request: () => Promise<unknown>) => unknown) {
  const element = html("div.gl-run", { role: "group", "aria-label": "Run" });
  let drawn = "";
  let passes: HTMLElement[] = [];

  function paint({ status: { run } }: State): void {
    element.hidden = !run;
    if (!run) return;
    const text = JSON.stringify(run.events);
    if (text !== drawn) {
      [drawn, passes] = [text, []];
      const items = run.events.map(({ title, reading, details, isBad, opens }) => {
        const open = (number: number) => attempt(() => source.ask("show_pass", { number }));
        const item = opens === null ? html("span") : button("", () => open(opens));
        item.title = details;
        item.append(html("b", title), " ", html(isBad ? "span.gl-bad" : "span.gl-quiet", reading));
        if (opens !== null) passes.push(item);
        return item;
      });
      element.replaceChildren(...items);
    }
    for (const [number, item] of passes.entries()) item.ariaPressed = String(number === run.shown);
  }
  return { element, paint };
}
