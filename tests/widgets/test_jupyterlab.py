"""The kernel's side of the extension, on y = x * w with w = 2."""

import numpy as np
import pytest

import graphlab as gl
from graphlab_widgets.jupyterlab import open_model


@pytest.fixture
def model(tmp_path):
    graph = gl.Graph()
    x = graph.placeholder("x", "float64", (2,))
    graph.outputs = [gl.ops.multiply(x, graph.variable("w", 2.0), name="y")]
    gl.save(graph, tmp_path / "my.model.graphlab")
    return tmp_path / "my.model.graphlab"


def notes(explorer):
    return "\n".join(explorer.get_state()["_status"]["notes"])


def test_without_inputs_it_says_where_to_put_them(model):
    assert "as my.model.npz beside the model" in notes(open_model(model))


def test_the_inputs_are_fed_and_a_saved_result_is_not(model):
    np.savez(model.with_suffix(".npz"), x=[1.0, 3.0], y=[0.0, 0.0])
    lab = open_model(model)
    assert lab.debugger.value("y").tolist() == [2, 6]
    assert lab.debugger.grad("w") == 4
    assert "from my.model.npz" in notes(lab)
    assert "'y', which the model does not take" in notes(lab)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [({"x": [1.0]}, "shape"), ({"X": [1.0, 3.0]}, "nothing for 'x'"), ({"x": None}, "pickled")],
)
def test_bad_inputs_leave_the_structure_and_give_their_cause(model, arrays, cause):
    np.savez(model.with_suffix(".npz"), **arrays)
    lab = open_model(model)
    assert "my.model.npz was not used" in notes(lab)
    assert cause in notes(lab)
    assert isinstance(lab.debugger.error, gl.FeedError)
