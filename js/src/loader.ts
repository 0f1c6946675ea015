// The only script that each explorer carries. It takes the real one from a shared widget.
import type { RenderProps } from "@anywidget/types";

type Bundle = { render(props: RenderProps): void };
const page = globalThis as { graphlabBundles?: Map<string, Promise<Bundle>> };

async function evaluate(code: string): Promise<Bundle> {
  const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
  try {
    return await import(url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

export default {
  async render(props: RenderProps) {
    const { model } = props;
    const reference: string = model.get("_bundle");
    // Before 0.11, as on Colab, anywidget gives neither a host nor a signal.
    const { host, signal }: Partial<RenderProps> = props;
    const id = reference.slice("anywidget:".length);
    const holder = await (host?.getModel(reference) ?? model.widget_manager.get_model(id));
    const code: string = holder.get("code");
    page.graphlabBundles ??= new Map();
    const bundle = page.graphlabBundles.get(code) ?? evaluate(code);
    page.graphlabBundles.set(code, bundle);
    const removed = new AbortController();
    (await bundle).render({ ...props, signal: signal ?? removed.signal });
    return () => removed.abort();
  },
};
