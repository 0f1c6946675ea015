// From a node's source line to the cell or the file that has it.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import { Notification } from "@jupyterlab/apputils";
import type { ICodeCellModel } from "@jupyterlab/cells";
import type { CodeEditor } from "@jupyterlab/codeeditor";
import { PageConfig } from "@jupyterlab/coreutils";
import type { IDocumentWidget } from "@jupyterlab/docregistry";
import type { FileEditor } from "@jupyterlab/fileeditor";
import type { INotebookTracker, NotebookPanel } from "@jupyterlab/notebook";
import type { Opener, Place } from "../../src/common/host";
import { findCell, findLine, pathUnder } from "./find-line";
import { notebookOf } from "./notebooks";

function warn(message: string): void {
  Notification.warning(message, { autoClose: 5000 });
}

function select(editor: CodeEditor.IEditor, line: number): void {
  const text = editor.getLine(line) ?? "";
  const start = { line, column: text.length - text.trimStart().length };
  editor.setSelection({ start, end: { line, column: text.length } });
  editor.revealPosition(start);
  editor.focus();
}

async function showCell(app: JupyterFrontEnd, panel: NotebookPanel | undefined, place: Place) {
  if (!panel) return warn("That line is in a notebook, and this explorer is not.");
  const notebook = panel.content;
  const cells = notebook.widgets.map(({ model }) => ({
    text: model.type === "code" ? model.sharedModel.getSource() : "",
    count: (model as ICodeCellModel).executionCount,
  }));
  const found = findCell(cells, place);
  if (!found) return warn("That line is not in this notebook. Its cell may have been changed.");
  app.shell.activateById(panel.id);
  notebook.deselectAll();
  notebook.activeCellIndex = found.cell;
  await notebook.scrollToItem(found.cell);
  const cell = notebook.activeCell;
  await cell?.ready;
  if (!cell?.editor) return;
  cell.inputHidden = false;
  notebook.mode = "edit";
  select(cell.editor, found.line);
}

async function showFile(app: JupyterFrontEnd, path: string, place: Place, beside?: NotebookPanel) {
  try {
    await app.serviceManager.contents.get(path, { content: false });
  } catch {
    return warn(`${path} is not there.`);
  }
  // Jupyter Notebook opens it in another window, and returns nothing.
  const tab: IDocumentWidget<FileEditor> | undefined = await app.commands.execute(
    "docmanager:open",
    { path, factory: "Editor", options: { ref: beside?.id } }, // not over a docked explorer
  );
  if (!tab) return;
  await tab.revealed;
  const line = findLine(tab.context.model.toString(), place);
  if (line === undefined) warn(`That line is no longer in ${path}.`);
  else select(tab.content.editor, line);
}

/** Null for a file outside the folder that JupyterLab serves, which it cannot open. */
export function opener(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  place: Place,
): Opener | null {
  const home = (from: Element) => notebookOf(app, notebooks, from);
  if (place.cell !== null) return (from) => showCell(app, home(from), place);
  const path = pathUnder(PageConfig.getOption("rootUri"), place.file);
  return path === undefined ? null : (from) => showFile(app, path, place, home(from));
}
