// The parts of the explorer that work through the JupyterLab extension. Without it they are absent.
import { button } from "../common/dom";
import { page, STEP_EVENT, type StepCommand } from "../common/host";
import type { Toolbar } from "./toolbar";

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
