"""Where the explorer is shown without JupyterLab: nbconvert, and a page of embedded widgets."""

import numpy as np
import pytest

import graphlab as gl

nbformat = pytest.importorskip("nbformat")
CELL = (
    "import graphlab as gl\ndef f(x):\n    for _ in range({}):\n        x = 3 * x\n    return x\n"
)


def test_nbconvert_shows_a_picture_or_else_a_table(tmp_path):
    from nbconvert import HTMLExporter
    from nbconvert.preprocessors import ExecutePreprocessor

    cells = [CELL.format(count) + "lab = gl.explore(f, 2.0); lab" for count in (1, 100)]
    cells.append("print(lab.debugger.loss.operation.source)")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    ExecutePreprocessor().preprocess(notebook, {"metadata": {"path": str(tmp_path)}})
    page = HTMLExporter().from_notebook_node(notebook)[0]
    assert page.count('data-mime-type="image/svg+xml"') == 1
    assert "and 161 more nodes" in page
    assert notebook.cells[2].outputs[0].text == "cell 2, line 4\n"


def test_embedding_an_explorer_takes_its_code_along():
    from ipywidgets.embed import dependency_state

    lab = gl.explore(np.tanh, 1.0)
    states = dependency_state(lab)
    bundle = states[states[lab.model_id]["state"]["_bundle"].removeprefix("anywidget:")]
    assert "graphlab-explorer" in bundle["state"]["code"]
