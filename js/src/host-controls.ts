// The parts of the explorer that work through the JupyterLab extension. Without it they are absent.
import { button, html, setText } from "./dom";
import { type Opener, type Place, page, STEP_EVENT, type StepCommand } from "./host";
import type { Toolbar } from "./toolbar";

/** Where a line is: a link if it can be opened, and otherwise text. */
export class SourceLink {
  private opener: Opener | null = null;
  private readonly text = html("span");
  private readonly link = button("", () => this.opener?.(this.element), {
    class: "gl-link",
    title: "Go to this line",
  });
  readonly element = html("span", { class: "gl-quiet" });

  show(place: Place): this {
    this.opener = (place.line > 0 && page.graphlabHost?.opener(place)) || null;
    const shown = this.opener ? this.link : this.text;
    setText(shown, place.where);
    if (this.element.firstChild !== shown) this.element.replaceChildren(shown);
    return this;
  }
}

/** The style sheet shows it only inside a notebook. */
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

export function listenToCommands(root: HTMLElement, toolbar: Toolbar): void {
  const commands: Record<StepCommand, () => void> = {
    "step-forward": () => toolbar.move(1),
    "step-back": () => toolbar.move(-1),
    "step-over": () => toolbar.byScope("over"),
    "step-into": () => toolbar.byScope("into"),
    "step-out": () => toolbar.byScope("out"),
    "to-start": () => toolbar.move(-Infinity),
    "to-end": () => toolbar.move(Infinity),
    play: () => toolbar.togglePlay(),
  };
  root.addEventListener(STEP_EVENT, (event) =>
    commands[(event as CustomEvent<StepCommand>).detail](),
  );
}
