// Writing a rule from the editor into a cell, so that it is saved with the notebook.
import type { JupyterFrontEnd } from "@jupyterlab/application";
import type { INotebookTracker } from "@jupyterlab/notebook";
import { cellIndexOf, notebookOf } from "./notebooks";

/** In the metadata of a cell that was written here. */
interface Mark {
  /** The id of the explorer's cell. */
  under: string;
  key: string;
  /** If the cell now says something else, someone has edited it, and it is left alone. */
  code: string;
}

export function cellWriter(app: JupyterFrontEnd, notebooks: INotebookTracker, explorer: Element) {
  const notebook = notebookOf(app, notebooks, explorer);
  const model = notebook?.model?.sharedModel;
  if (!notebook || !model) return null;
  return (code: string, key: string) => {
    const { cells } = model;
    const home = cellIndexOf(app, notebook, explorer);
    const mark: Mark = { under: cells[home]?.id ?? "", key, code };
    const marks = cells.map((cell) => cell.getMetadata("graphlab") as Mark | undefined);
    // The last one decides when the notebook is run again.
    const last = marks.findLastIndex((old) => old?.under === mark.under && old.key === key);
    const written = cells[last];
    if (written && written.getSource() === marks[last]?.code) {
      written.setSource(code);
      written.setMetadata("graphlab", { ...mark });
      return;
    }
    let after = Math.max(home, last);
    while (marks[after + 1]?.under === mark.under) after++;
    const metadata = { graphlab: { ...mark }, trusted: true };
    model.insertCell(after + 1, { cell_type: "code", source: code, metadata });
  };
}
