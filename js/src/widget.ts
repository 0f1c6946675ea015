// The one file that knows about anywidget: a live kernel as the views' Source.
import type { AnyModel, RenderProps } from "@anywidget/types";
import type { Source } from "./data";
import { mountExplorer } from "./explorer";

interface Reply {
  id: string;
  result?: unknown;
  error?: string;
}

const TRAITS = ["_structure", "_numbers", "_status", "_position", "_selection", "height"];

function kernelSource(model: AnyModel): Source {
  const waiting = new Map<string, (reply: Reply, buffers: DataView[]) => void>();
  model.on("msg:custom", (reply: Reply, buffers: DataView[]) => {
    waiting.get(reply.id)?.(reply, buffers);
    waiting.delete(reply.id);
  });

  function exchange<T>(kind: string, args: object): Promise<[T, DataView[]]> {
    // Replies go to every view in every tab, so a counter would not tell them apart.
    const id = Math.random().toString(36).slice(2);
    return new Promise((resolve, reject) => {
      waiting.set(id, (reply, buffers) =>
        reply.error ? reject(new Error(reply.error)) : resolve([reply.result as T, buffers]),
      );
      model.send({ id, kind, arguments: args });
    });
  }
  const ask = async <T>(kind: string, args = {}) => (await exchange<T>(kind, args))[0];

  function set(trait: string, value: unknown) {
    model.set(trait, value);
    model.save_changes();
  }

  return {
    state: () => ({
      structure: model.get("_structure"),
      numbers: model.get("_numbers"),
      status: model.get("_status"),
      position: model.get("_position"),
      selection: model.get("_selection"),
      height: model.get("height"),
    }),
    onChange(listener) {
      for (const trait of TRAITS) model.on(`change:${trait}`, listener);
    },
    seek: (position) => set("_position", position),
    select: (node) => set("_selection", node),
    askTensor: (args) => exchange("tensors", args),
    use: (node, name) => ask("use", { node, name }),
    pin: (node, only_here) => ask("pin", { node, only_here }),
    apply: (node, code) => ask("apply", { node, code }),
    undo: () => ask("undo"),
    restore: () => ask("restore"),
    feedRandom: () => ask("feed_random"),
    toggleBreakpoint: (node) => ask("toggle_breakpoint", { node }),
    python: (node) => ask("python", { node }),
  };
}

export function render({ model, el, signal }: RenderProps): void {
  if (!signal.aborted) mountExplorer(el, kernelSource(model), signal);
}
