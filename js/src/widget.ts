// The one file that knows about anywidget: a live kernel as the views' Source.
import type { AnyModel, RenderProps } from "@anywidget/types";
import { mountExplorer } from "./explorer";
import type { Options, Source, State } from "./source/data";
import { decoder } from "./source/decode";
import { fromMessage } from "./source/deserialize";

interface Reply {
  id: string;
  result?: unknown;
  revision?: number;
  error?: string;
}

// biome-ignore format: one list
const OPTIONS: (keyof Options)[] =
  ["position", "selection", "height", "direction", "colour", "predict", "lecture", "controls"];
const TRAITS = ["_structure", "_numbers", "_explanations", "_status", ...OPTIONS];
/** A kernel is always briefly busy, as when it answers us. */
const LONG_BUSY = 1500;
const GONE = "The kernel has been restarted.";

interface Kernel {
  statusChanged: Record<"connect" | "disconnect", (slot: Slot) => void>;
}
type Slot = (sender: unknown, status: string) => void;

/** JupyterLab's widget manager has the kernel. Other front ends' may not. */
function watchKernel(model: AnyModel, signal: AbortSignal, tell: (is: State["kernel"]) => void) {
  const kernel = (model.widget_manager as { kernel?: Kernel | null } | undefined)?.kernel;
  let timer: number | undefined;
  const slot: Slot = (_, status) => {
    clearTimeout(timer);
    if (status === "busy") timer = window.setTimeout(() => tell("busy"), LONG_BUSY);
    else tell(["restarting", "autorestarting", "dead"].includes(status) ? "gone" : "ready");
  };
  kernel?.statusChanged.connect(slot);
  signal.addEventListener("abort", () => kernel?.statusChanged.disconnect(slot));
}

function kernelSource(model: AnyModel, signal: AbortSignal): Source {
  const decode = decoder();
  let kernel: State["kernel"] = "ready";
  const waiting = new Map<string, (reply: Reply, buffers: DataView[]) => void>();
  model.on("msg:custom", (reply: Reply, buffers: DataView[]) => {
    waiting.get(reply.id)?.(reply, buffers);
    waiting.delete(reply.id);
  });

  const ask: Source["ask"] = (kind, args, dragging = false) => {
    // Replies go to every view in every tab, so a counter would not tell them apart.
    const id = Math.random().toString(36).slice(2);
    return new Promise((resolve, reject) => {
      if (kernel === "gone") return reject(new Error(GONE));
      waiting.set(id, ({ error, result, revision = 0 }, buffers) => {
        if (error) reject(new Error(error));
        else resolve({ result: fromMessage(result, buffers) as never, revision });
      });
      model.send({ id, kind, arguments: args, dragging });
    });
  };

  function set(trait: string, value: unknown) {
    model.set(trait, value);
    if (kernel !== "gone") model.save_changes();
  }

  return {
    state: () => ({
      ...decode(model.get("_structure"), model.get("_numbers"), model.get("_explanations")),
      status: model.get("_status"),
      ...(Object.fromEntries(OPTIONS.map((name) => [name, model.get(name)])) as Options),
      kernel,
    }),
    onChange(listener) {
      for (const trait of TRAITS) model.on(`change:${trait}`, listener);
      watchKernel(model, signal, (is) => {
        if (kernel === "gone" || kernel === is) return;
        kernel = is;
        for (const [id, answer] of is === "gone" ? waiting : []) answer({ id, error: GONE }, []);
        listener();
      });
    },
    seek: (position) => set("position", position),
    select: (node) => set("selection", node),
    display(options) {
      for (const [trait, value] of Object.entries(options)) set(trait, value);
    },
    ask,
  };
}

export function render({ model, el, signal }: RenderProps): void {
  if (signal.aborted) return;
  const viewTensor = mountExplorer(el, kernelSource(model, signal), signal);
  if (!model.get("_opens_viewer")) return;
  const typingIn = document.activeElement as HTMLElement | null;
  viewTensor();
  typingIn?.focus({ preventScroll: true });
}
