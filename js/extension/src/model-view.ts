// What a model's tab shows: the explorer that its kernel has made, or why there is none.
import { PathExt } from "@jupyterlab/coreutils";
import type { DocumentRegistry } from "@jupyterlab/docregistry";
import { type IRenderMimeRegistry, MimeModel } from "@jupyterlab/rendermime";
import { Panel, Widget } from "@lumino/widgets";
import { ask } from "./kernel";

const WIDGET = "application/vnd.jupyter.widget-view+json";
const STOPPED = "The kernel has stopped. Press Reload to start another.";

export class ModelView extends Panel {
  /** Counts what has been shown, so that a late answer does not replace something newer. */
  private shown = 0;

  constructor(
    private readonly context: DocumentRegistry.Context,
    private readonly rendermime: IRenderMimeRegistry,
  ) {
    super();
    this.addClass("graphlab-tab");
    this.node.tabIndex = -1;
    this.say("Starting a kernel…", "status");
    const session = context.sessionContext;
    session.statusChanged.connect((_, status) => {
      if (["restarting", "autorestarting", "dead"].includes(status)) this.say(STOPPED, "alert");
    }, this);
    void session.ready.then(() => {
      if (this.isDisposed) return;
      session.kernelChanged.connect(this.open, this);
      return this.open();
    });
  }

  /** A new kernel and not a restart, since a kernel stays in the folder where the file first was. */
  async reload(): Promise<void> {
    const session = this.context.sessionContext;
    this.say("Starting a kernel…", "status");
    const name = session.session?.kernel?.name ?? session.specsManager.specs?.default;
    await session.changeKernel({ name });
  }

  protected override onActivateRequest(): void {
    (this.node.querySelector<HTMLElement>(".graphlab-explorer") ?? this.node).focus();
  }

  private async open(): Promise<void> {
    const kernel = this.context.sessionContext.session?.kernel;
    if (!kernel) return this.say(STOPPED, "alert");
    const model = PathExt.basename(this.context.localPath);
    this.say(`Reading ${model}…`, "status");
    const mine = this.shown;
    try {
      const id = await ask(kernel, { model });
      if (mine !== this.shown || this.isDisposed) return;
      const view = this.rendermime.createRenderer(WIDGET);
      this.display(view);
      this.focusWhenDrawn(view);
      await view.renderModel(new MimeModel({ data: { [WIDGET]: { model_id: id } } }));
    } catch (error) {
      if (mine === this.shown && !this.isDisposed) this.say((error as Error).message, "alert");
    }
  }

  /** So that the arrow keys step at once, unless the user has gone on to something else. */
  private focusWhenDrawn(view: Widget): void {
    const observer = new MutationObserver(() => {
      if (!view.node.querySelector(".graphlab-explorer")) return;
      observer.disconnect();
      if (this.parent?.node.contains(document.activeElement)) this.activate();
    });
    observer.observe(view.node, { childList: true, subtree: true });
  }

  private say(text: string, role: "status" | "alert"): void {
    const node = Object.assign(document.createElement("p"), { role, textContent: text });
    node.className = "graphlab-message";
    this.display(new Widget({ node }));
  }

  private display(widget: Widget): void {
    this.shown++;
    for (const old of [...this.widgets]) old.dispose();
    this.addWidget(widget);
  }
}
