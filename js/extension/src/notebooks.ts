// Which notebook an explorer belongs to, and docking it there.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { MainAreaWidget } from "@jupyterlab/apputils";
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import type { Widget } from "@lumino/widgets";

/** JupyterLab's view of a cell's output in a tab. It follows the cell, and survives a reload. */
type OutputView = MainAreaWidget<Widget & { path: string; index: number }>;

const outputViews = (app: JupyterFrontEnd) =>
  [...app.shell.widgets("main")].filter((tab): tab is OutputView =>
    Boolean((tab as MainAreaWidget).content?.hasClass?.("jp-LinkedOutputView")),
  );

export function notebookOf(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  element: Element,
): NotebookPanel | undefined {
  const docked = outputViews(app).find((view) => view.node.contains(element));
  return notebooks.find(
    ({ node, context }) => node.contains(element) || context.path === docked?.content.path,
  );
}

export async function dock(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  explorer: Element,
): Promise<void> {
  const notebook = notebookOf(app, notebooks, explorer);
  if (!notebook) return;
  const { path } = notebook.context;
  const index = notebook.content.widgets.findIndex((cell) => cell.node.contains(explorer));
  const find = () =>
    outputViews(app).find(({ content }) => content.path === path && content.index === index);
  let view = find();
  if (!view) {
    await app.commands.execute("notebook:create-output-view", { path, index });
    view = find();
    if (!view) return;
    app.shell.add(view, "main", { mode: "split-right", ref: notebook.id });
  }
  app.shell.activateById(view.id);
}
