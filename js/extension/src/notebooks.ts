// Which notebook an explorer belongs to, and docking it there.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { MainAreaWidget } from "@jupyterlab/apputils";
import type { CodeCell } from "@jupyterlab/cells";
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import type { Panel } from "@lumino/widgets";

/** JupyterLab's view of a cell's output in a tab. It follows the cell, and survives a reload. */
type OutputView = MainAreaWidget<Panel & { path: string; index: number }>;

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

/** The number of the cell that shows an explorer, also if that is docked. */
export function cellIndexOf(app: JupyterFrontEnd, notebook: NotebookPanel, explorer: Element) {
  const docked = outputViews(app).find((view) => view.node.contains(explorer));
  const cells = notebook.content.widgets;
  return docked?.content.index ?? cells.findIndex((cell) => cell.node.contains(explorer));
}

export async function dock(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  explorer: Element,
): Promise<void> {
  const notebook = notebookOf(app, notebooks, explorer);
  if (!notebook) return;
  const { path } = notebook.context;
  const index = cellIndexOf(app, notebook, explorer);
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

/** After a reload, JupyterLab draws a docked output before its notebook can show widgets. */
export async function reviveDocked(app: JupyterFrontEnd, notebooks: INotebookTracker) {
  await app.restored;
  const revive = async ({ content }: OutputView) => {
    const notebook = notebooks.find(({ context }) => context.path === content.path);
    await notebook?.sessionContext.ready;
    await notebook?.sessionContext.session?.kernel?.info;
    const cell = notebook?.content.widgets[content.index] as CodeCell | undefined;
    const outputs = cell?.model.outputs?.toJSON() ?? [];
    if (!cell || content.isDisposed || !JSON.stringify(outputs).includes("graphlab explorer"))
      return;
    for (const dead of [...content.widgets]) dead.dispose();
    content.addWidget(cell.cloneOutputArea());
  };
  await Promise.all(outputViews(app).map(revive));
}
