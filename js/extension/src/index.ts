// The JupyterLab extension. The explorer itself comes from the kernel, as it does in a notebook.
import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin,
} from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker } from "@jupyterlab/notebook";
import { IRenderMimeRegistry } from "@jupyterlab/rendermime";
import { page } from "../../src/common/host";
import { addModelFiles } from "./model-files";
import { dock, reviveDocked } from "./notebooks";
import { cellWriter } from "./rule-cells";
import { opener } from "./source-lines";
import { addSteppingCommands } from "./stepping";
import { addTutorial } from "./tutorial";

const plugin: JupyterFrontEndPlugin<void> = {
  id: "jupyter-graphlab:plugin",
  description: "Opens models in graphlab's explorer, and ties explorers to their notebooks.",
  autoStart: true,
  requires: [IRenderMimeRegistry, INotebookTracker],
  optional: [ILayoutRestorer, ICommandPalette, ILauncher],
  activate(
    app: JupyterFrontEnd,
    rendermime: IRenderMimeRegistry,
    notebooks: INotebookTracker,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
    launcher: ILauncher | null,
  ) {
    addModelFiles(app, rendermime, restorer);
    void reviveDocked(app, notebooks);
    for (const command of [...addSteppingCommands(app), addTutorial(app, launcher)]) {
      palette?.addItem({ command, category: "graphlab" });
    }
    page.graphlabHost = {
      opener: (place) => opener(app, notebooks, place),
      canDock: () => app.commands.hasCommand("notebook:create-output-view"),
      dock: (explorer) => dock(app, notebooks, explorer),
      cellWriter: (explorer) => cellWriter(app, notebooks, explorer),
    };
  },
};

export default plugin;
