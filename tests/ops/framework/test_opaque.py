import numpy as np
import pytest

import graphlab as gl
from graphlab.core.spec import definitions
from graphlab.core.tensor_type import TensorType
from graphlab.ops.framework.opaque import is_opaque, opaque, users_types
from graphlab.runtime.opaque import refuse_opaque

VECTOR = TensorType(np.dtype(float), (2,))


@pytest.fixture(autouse=True)
def forget_users_ops():
    before = dict(definitions)
    yield
    definitions.clear()
    definitions.update(before)


@pytest.fixture
def graph():
    graph = gl.Graph()
    x = graph.placeholder("x", value=[1.0, 2.0])
    (y,) = opaque(graph, "Scale", [x], [VECTOR], {"by": 3.0, "T": "float64"}, name="y")
    gl.ops.sum(y * y, name="loss")
    return graph


def define_scale(shift=0.0):
    gl.define_op(
        "Scale",
        lambda x, by, more: x * by + more,
        inputs=["x"],
        attributes=["by", gl.Attribute("more", default=shift)],
        gradient=lambda op, grad: grad * op.by,
    )


def test_one_error_lists_every_type(graph):
    opaque(graph, "Scale", [graph["y"]], [VECTOR])
    opaque(graph, "Sum", [], [VECTOR, VECTOR], name="noise", reason="its axes vary")
    assert is_opaque(graph.operation("noise")) and graph.operation("noise").type == "Sum"
    with pytest.raises(gl.UnsupportedOpError) as caught:
        refuse_opaque(graph.operations)
    assert "Scale, at node 'y' and 1 more\n    Sum, at node 'noise': its axes" in str(caught.value)


def test_feeding_the_output_gets_past_it(graph):
    with pytest.raises(gl.UnsupportedOpError, match="Scale"):
        gl.Session(graph).run("loss")
    assert gl.Session(graph).run("loss", {"y": [3, 4]}) == 25


def test_a_kernel_supplied_later_runs_and_differentiates(graph):
    with pytest.raises(gl.MissingGradientError, match="Scale"):
        gl.gradients(graph["loss"], [graph["x"]])
    define_scale()
    refuse_opaque(graph.operations)
    (grad,) = gl.gradients(graph["loss"], [graph["x"]])
    np.testing.assert_array_equal(gl.Session(graph).run(grad), [18, 36])
    np.testing.assert_array_equal(gl.Debugger(graph, "loss").grad("x"), [18, 36])
    define_scale(shift=1.0)
    assert gl.Session(graph).run("loss") == 4**2 + 7**2


def test_a_kernel_may_have_outputs_that_the_file_did_not_tell_of(graph):
    gl.define_op("Scale", lambda x: (-x, x > 0), inputs=["x"], outputs=["y", "positive"])
    np.testing.assert_array_equal(gl.Session(graph).run("y"), [-1, -2])
    assert [t.dtype for t in users_types("Scale", [graph["x"]], {})] == [float, bool]


def test_a_kernel_that_asks_for_a_missing_attribute_is_told_so(graph):
    gl.define_op("Scale", lambda x, times: x, inputs=["x"], attributes=["times"])
    with pytest.raises(gl.OpError, match="no attribute 'times'"):
        gl.Session(graph).run("y")
