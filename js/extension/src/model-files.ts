// Model files as documents: each opens in a tab, with a kernel that reads it.
import { registerWidgetManager } from "@jupyter-widgets/jupyterlab-manager";
import type { ILayoutRestorer, JupyterFrontEnd } from "@jupyterlab/application";
import { Toolbar, WidgetTracker } from "@jupyterlab/apputils";
import {
  ABCWidgetFactory,
  DocumentModel,
  type DocumentRegistry,
  DocumentWidget,
  TextModelFactory,
} from "@jupyterlab/docregistry";
import type { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { refreshIcon, ToolbarButton } from "@jupyterlab/ui-components";
import { icon } from "./icon";
import { ModelView } from "./model-view";

const NAME = "graphlab";
const FILE_TYPES = [
  { name: "onnx", displayName: "ONNX model", fileFormat: "base64" },
  { name: "pb", displayName: "TensorFlow graph", fileFormat: "base64" },
  { name: "pbtxt", displayName: "TensorFlow graph as text", fileFormat: "text" },
  { name: "graphlab", displayName: "graphlab graph", fileFormat: "base64" },
] as const;

type Context = DocumentRegistry.Context;
type ModelTab = DocumentWidget<ModelView>;

/** The browser holds nothing of the file. */
class EmptyModel extends DocumentModel {
  /** The widget manager looks here for saved widgets, as it does in a notebook. */
  getMetadata(): undefined {}
}

class EmptyModelFactory extends TextModelFactory {
  override get name() {
    return NAME;
  }
  /** With a format, JupyterLab would download the file. */
  override get fileFormat() {
    return null;
  }
  override preferredLanguage() {
    return "python";
  }
  override createNew(options: DocumentRegistry.IModelOptions<never> = {}) {
    return Object.assign(new EmptyModel(options), { readOnly: true });
  }
}

/** Call once for an open file, however many views it has. */
function prepare(context: Context, rendermime: IRenderMimeRegistry): void {
  // Saving would put the empty model in the file's place, and a checkpoint would copy the file.
  const nothing = async () => {};
  const checkpoints = { createCheckpoint: nothing, listCheckpoints: async () => [] };
  Object.assign(context, { save: nothing, saveAs: nothing, ...checkpoints });

  // A session that is disposed while it starts would leave its kernel running.
  const session = context.sessionContext;
  const dispose = session.dispose.bind(session);
  session.dispose = () => void session.ready.then(dispose);

  // The manager needs a kernel. Of a notebook's context, it uses no more than this one has.
  const manage = () => {
    if (context.isDisposed || !session.session?.kernel) return;
    session.kernelChanged.disconnect(manage);
    const manager = registerWidgetManager(context as never, rendermime, [].values());
    context.disposed.connect(() => manager.dispose());
  };
  void session.ready.then(() => {
    session.kernelChanged.connect(manage);
    manage();
  });
}

class ModelTabFactory extends ABCWidgetFactory<ModelTab> {
  private readonly renderers = new WeakMap<Context, IRenderMimeRegistry>();

  constructor(private readonly rendermime: IRenderMimeRegistry) {
    const fileTypes = FILE_TYPES.map(({ name }) => name);
    super({
      name: NAME,
      modelName: NAME,
      fileTypes,
      defaultFor: fileTypes,
      readOnly: true,
      canStartKernel: true,
      preferKernel: true,
      autoStartDefault: true,
      shutdownOnClose: true,
    });
  }

  protected createNewWidget(context: Context): ModelTab {
    let rendermime = this.renderers.get(context);
    if (!rendermime) {
      rendermime = this.rendermime.clone();
      this.renderers.set(context, rendermime);
      prepare(context, rendermime);
    }
    const content = new ModelView(context, rendermime);
    const tab = new DocumentWidget({ content, context });
    tab.title.icon = icon;
    const reload = new ToolbarButton({
      icon: refreshIcon,
      label: "Reload",
      tooltip: "Read the model and its inputs again, in a new kernel",
      onClick: () => void content.reload(),
    });
    tab.toolbar.addItem("reload", reload);
    tab.toolbar.addItem("spacer", Toolbar.createSpacerItem());
    tab.toolbar.addItem("kernelName", Toolbar.createKernelNameItem(context.sessionContext));
    tab.toolbar.addItem("kernelStatus", Toolbar.createKernelStatusItem(context.sessionContext));
    return tab;
  }
}

export function addModelFiles(
  app: JupyterFrontEnd,
  rendermime: IRenderMimeRegistry,
  restorer: ILayoutRestorer | null,
): void {
  const factory = new ModelTabFactory(rendermime);
  for (const type of FILE_TYPES) {
    app.docRegistry.addFileType({ ...type, extensions: [`.${type.name}`], icon });
  }
  app.docRegistry.addModelFactory(new EmptyModelFactory(false));
  app.docRegistry.addWidgetFactory(factory);

  const tabs = new WidgetTracker<ModelTab>({ namespace: NAME });
  factory.widgetCreated.connect((_, tab) => {
    void tabs.add(tab);
    tab.context.pathChanged.connect(() => void tabs.save(tab), tab);
  });
  void restorer?.restore(tabs, {
    command: "docmanager:open",
    args: (tab) => ({ path: tab.context.path, factory: NAME }),
    name: (tab) => tab.context.path,
  });
}
