"""The graphs that TensorFlow ran: NaN or inf is reported where its own gradients have them."""

import json
from pathlib import Path

import numpy as np
import pytest

import graphlab as gl

FOLDER = Path(__file__).parents[2] / "interop/tensorflow/cases"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*custom gradient")
def test_recorded_runs():
    for path in sorted(FOLDER.glob("*/case.json")):
        case = json.loads(path.read_text())
        for run in map(np.load, path.parent.glob("run*.npz")) if case["loss"] else ():
            feeds = {name: run[f"feed{k}"] for k, name in enumerate(case["feeds"])}
            graph = gl.load(path.parent / case["graph"])
            report = gl.diagnose(gl.Debugger(graph, case["loss"], feeds, case["wrt"]))
            finite = all(np.isfinite(run[f"grad{k}"]).all() for k in range(len(case["wrt"])))
            assert any(f.kind.startswith("non-finite") for f in report.findings) != finite, path
