// Commands that step an explorer from anywhere in JupyterLab.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { CommandRegistry } from "@lumino/commands";
import { STEP_EVENT, type StepCommand } from "../../src/common/host";

const EXPLORER = ".graphlab-explorer";
const LABELS: Record<StepCommand, string> = {
  "step-forward": "Step Forward",
  "step-back": "Step Back",
  "step-over": "Step Over",
  "step-into": "Step Into",
  "step-out": "Step Out",
  "to-start": "To Start",
  "to-end": "To End",
  play: "Play or Pause",
};

function isInView(element: Element): boolean {
  const { top, bottom, height } = element.getBoundingClientRect();
  // In a hidden tab an element still has its rectangle.
  const shown = element.checkVisibility() && !element.closest(".lm-mod-hidden");
  return shown && height > 0 && bottom > 0 && top < window.innerHeight;
}

/** Returns the commands' ids. */
export function addSteppingCommands({ commands, shell }: JupyterFrontEnd): string[] {
  let lastUsed: Element | null = null;
  const target = () => {
    const inCurrentTab = shell.currentWidget?.node.querySelectorAll(EXPLORER) ?? [];
    const explorers = [lastUsed, ...inCurrentTab, ...document.querySelectorAll(EXPLORER)];
    return explorers.find((explorer) => explorer && isInView(explorer));
  };
  const ids = Object.entries(LABELS).map(([name, label]) => {
    const id = `graphlab:${name}`;
    commands.addCommand(id, {
      label: `graphlab: ${label}`,
      isEnabled: () => Boolean(target()),
      execute: () => target()?.dispatchEvent(new CustomEvent(STEP_EVENT, { detail: name })),
    });
    return id;
  });

  document.addEventListener("focusin", (event) => {
    lastUsed = (event.target as Element).closest(EXPLORER) ?? lastUsed;
  });

  // An explorer shuts JupyterLab's shortcuts out, to keep its arrow keys. Ours go in all the same.
  const onKey = (event: KeyboardEvent) => {
    const element = event.target as Element;
    if (!element.closest?.(EXPLORER)) return;
    const plain = !(event.ctrlKey || event.metaKey || event.altKey);
    if (plain && element.closest(".cm-editor, input, select")) return;
    const pressed = CommandRegistry.keystrokeForKeydownEvent(event);
    const binding = commands.keyBindings.find(
      ({ command, keys, selector }) =>
        pressed && ids.includes(command) && keys.join() === pressed && element.closest(selector),
    );
    if (!binding) return;
    event.preventDefault();
    event.stopPropagation();
    void commands.execute(binding.command);
  };
  document.addEventListener("keydown", onKey, { capture: true });
  return ids;
}
