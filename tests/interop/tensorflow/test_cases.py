"""TensorFlow's own values and gradients."""

import io
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

import graphlab as gl
from tests.support.checks import assert_inferred

HERE = Path(__file__).parent
PUBLIC = HERE.parents[3] / "shared/cases/tensorflow-public"  # third-party, so not in the project
FOLDERS = [HERE / "cases", zipfile.Path(HERE / "more_cases.zip"), *filter(Path.exists, [PUBLIC])]
CASES = {case.name: case for folder in FOLDERS for case in folder.iterdir() if case.is_dir()}
ABSENT = pytest.param("public", marks=pytest.mark.skip(f"Needs the public graphs in {PUBLIC}."))


def load(name, tmp_path):
    case = json.loads((CASES[name] / "case.json").read_text())
    (tmp_path / case["graph"]).write_bytes((CASES[name] / case["graph"]).read_bytes())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*custom gradient")
        return case, gl.load(tmp_path / case["graph"])


def assert_close(found, wanted, name, short):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), name
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(found, wanted, name)
    else:
        tolerance = 1e-4 if short else 1e-9
        np.testing.assert_allclose(found, wanted, tolerance, tolerance / 2, err_msg=name)


def check(case, graph, runs):
    fetches, loss, wrt = case["fetches"], case["loss"], case["wrt"]
    short = any(x.dtype == "float32" for node in graph.operations for x in node.outputs)
    grads = gl.gradients(graph[loss], [graph[x] for x in wrt], unconnected="zero") if loss else []
    session = gl.Session(graph)
    for run in runs:
        feeds = {name: run[f"feed{k}"] for k, name in enumerate(case["feeds"])}
        for k, value in enumerate(session.run(fetches, feeds)):
            assert_close(value, run[f"fetch{k}"], fetches[k], short)
            assert_inferred(graph[fetches[k]], value)
        floats = [name for name in fetches if graph[name].dtype.kind == "f"]
        if not floats:
            continue
        debugger = gl.Debugger(graph, loss or floats[0], feeds, wrt if loss else None)
        assert debugger.error is None
        for k, name in enumerate(fetches):
            assert_close(np.asarray(debugger.value(name)), run[f"fetch{k}"], name, short)
        for k, value in enumerate(session.run(grads, feeds)):
            assert_close(value, run[f"grad{k}"], f"gl.gradients by {wrt[k]}", short)
            stepped = debugger.grad(wrt[k])
            stepped = np.zeros_like(value) if stepped is None else np.asarray(stepped)
            assert_close(stepped, run[f"grad{k}"], f"Debugger by {wrt[k]}", short)


@pytest.mark.parametrize("name", sorted(CASES) + ([] if PUBLIC.exists() else [ABSENT]))
def test_values_and_gradients_are_tensorflows_also_once_saved(name, tmp_path):
    case, graph = load(name, tmp_path)
    files = [file for file in CASES[name].iterdir() if file.name.endswith(".npz")]
    runs = [dict(np.load(io.BytesIO(file.read_bytes()))) for file in files]
    assert runs
    gl.save(graph, tmp_path / "saved.graphlab")
    check(case, graph, runs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*custom gradient")
        check(case, gl.load(tmp_path / "saved.graphlab"), runs)
