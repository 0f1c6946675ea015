// The launcher's card. A kernel of its own copies the notebooks, since the package has them.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { showErrorMessage } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import type { ILauncher } from "@jupyterlab/launcher";
import type { ServiceManager } from "@jupyterlab/services";
import { UUID } from "@lumino/coreutils";
import { icon } from "./icon";
import { ask } from "./kernel";

const COMMAND = "graphlab:tutorial";
const FOLDER = "graphlab-tutorial";

/** Returns the path of the notebook to open. */
async function copy({ sessions }: ServiceManager.IManager, parent: string): Promise<string> {
  const path = PathExt.join(parent, UUID.uuid4());
  const session = await sessions.startNew({ path, name: FOLDER, type: "console", kernel: {} });
  try {
    if (!session.kernel) throw new Error("No kernel could be started.");
    // From the launcher of the tutorial's own folder, do not make another inside it.
    const tutorial = PathExt.basename(parent) === FOLDER ? "." : FOLDER;
    return PathExt.join(parent, await ask(session.kernel, { tutorial }));
  } finally {
    void session.shutdown();
  }
}

/** Returns the command's id. */
export function addTutorial(app: JupyterFrontEnd, launcher: ILauncher | null): string {
  app.commands.addCommand(COMMAND, {
    label: "graphlab Tutorial",
    caption: `Copy graphlab's tutorial into ${FOLDER}/ and open it. No file is overwritten`,
    icon,
    async execute({ cwd }) {
      try {
        const path = await copy(app.serviceManager, typeof cwd === "string" ? cwd : "");
        return await app.commands.execute("filebrowser:open-path", { path });
      } catch (error) {
        await showErrorMessage("The tutorial could not be copied", (error as Error).message);
      }
    },
  });
  launcher?.add({ command: COMMAND, category: "Other", rank: 10 });
  return COMMAND;
}
