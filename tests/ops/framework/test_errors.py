"""Mistakes are found when the node is built, and name the user's line."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from tests.support.checks import Built, uniform

MISTAKES = [
    (gl.ShapeError, lambda x: ops.add(x, np.ones(4))),
    (gl.ShapeError, lambda x: ops.matmul(x, x)),
    (gl.ShapeError, lambda x: ops.matmul(x, 2.0)),
    (gl.ShapeError, lambda x: ops.sum(x, 2)),
    (gl.ShapeError, lambda x: ops.sum(x, (0, 0))),
    (gl.ShapeError, lambda x: ops.max(x[:0], 0)),
    (gl.ShapeError, lambda x: ops.count(x, 2)),
    (gl.ShapeError, lambda x: ops.softmax(x, 2)),
    (gl.ShapeError, lambda x: ops.cumsum(x, -3)),
    (gl.ShapeError, lambda x: ops.reshape(x, (4, -1))),
    (gl.ShapeError, lambda x: ops.reshape(x, (-1, -1))),
    (gl.ShapeError, lambda x: ops.reshape_like(x, x[0])),
    (gl.ShapeError, lambda x: ops.broadcast_like(x, x[0])),
    (gl.ShapeError, lambda x: ops.split_like(x, [x, x])),
    (gl.ShapeError, lambda x: ops.transpose(x, (0, 0))),
    (gl.ShapeError, lambda x: ops.squeeze(x, 0)),
    (gl.ShapeError, lambda x: ops.broadcast_to(x, (3, 3))),
    (gl.ShapeError, lambda x: ops.concatenate([x, x.T])),
    (gl.ShapeError, lambda x: ops.stack([x, x[0]])),
    (gl.ShapeError, lambda x: ops.split(x, 2, 1)),
    (gl.ShapeError, lambda x: ops.split(x, [2, 1], 1)),
    (gl.ShapeError, lambda x: ops.pad(x, -1)),
    (gl.ShapeError, lambda x: ops.setitem(x, 0, np.ones(2))),
    (gl.ShapeError, lambda x: ops.cross_entropy(x, [0, 1, 2])),
    (gl.IndexRangeError, lambda x: ops.getitem(x, 2)),
    (gl.DTypeError, lambda x: ops.bitwise_and(x, 1)),
    (gl.DTypeError, lambda x: ops.negative(x > 0)),
    (gl.DTypeError, lambda x: ops.add(x, 1j)),
    (gl.DTypeError, lambda x: ops.add(x, "text")),
    (gl.DTypeError, lambda x: ops.add(x, [[1], [2, 3]])),
    (gl.DTypeError, lambda x: ops.add(x, np.ma.ones(3))),
    (gl.DTypeError, lambda x: ops.add(x)),
    (gl.DTypeError, lambda x: ops.cast(x, complex)),
    (gl.DTypeError, lambda x: ops.sum(x, 0.5)),
    (gl.DTypeError, lambda x: ops.sum(x, 0, np.float32)),
    (gl.DTypeError, lambda x: ops.reshape(x, None)),
    (gl.DTypeError, lambda x: ops.cross_entropy(x, [True, False])),
    (gl.GraphError, lambda x: ops.gelu(x, "fast")),
    (gl.GraphError, lambda x: ops.cross_entropy(x, [0, 1], "median")),
]


@pytest.mark.parametrize("symbolic", [True, False])
@pytest.mark.parametrize(("error", "mistake"), MISTAKES)
def test_a_mistake_names_its_line(error, mistake, symbolic):
    x = gl.Graph().placeholder("x", shape=(2, 3)) if symbolic else uniform(2, 3)
    with pytest.raises(error, match=rf"test_errors\.py:{mistake.__code__.co_firstlineno}\b"):
        mistake(x)


def test_the_message_shows_the_types_and_the_code_and_leaves_no_node():
    graph = gl.Graph()
    x = graph.placeholder("x", "float32", (None, 3))
    with pytest.raises(gl.ShapeError) as caught:
        x @ np.ones((4, 2))
    for part in ("MatMul", "float32 (None, 3)", "float64 (4, 2)", "x @ np.ones((4, 2))"):
        assert part in str(caught.value)
    assert graph.operations == (x.operation,)


def test_a_mistake_that_only_sizes_show_names_the_node(backend):
    arrays = [uniform(2), uniform(3)]
    built = Built(lambda a, b: ops.add(a, b, name="total"), arrays, "unknown sizes", backend)
    with pytest.raises(gl.ShapeError, match=r"node 'total', made at test_errors\.py"):
        built.run()


@pytest.mark.parametrize("label", [-1, 3])
def test_a_label_that_is_no_class(label, backend):
    built = Built(ops.cross_entropy, [uniform(2, 3), np.array([0, label])], backend=backend)
    with pytest.raises(gl.IndexRangeError, match=f"label {label} is not one of the 3 classes"):
        built.run()


def test_tensors_of_two_graphs_do_not_mix():
    with pytest.raises(gl.GraphError, match="different graphs"):
        gl.Graph().constant(1.0) + gl.Graph().constant(1.0)


@pytest.mark.parametrize(
    ("port", "call"),
    [
        ("indices", lambda x: gl.ops.gather(x, x)),
        ("stops", lambda x: gl.ops.dynamic_slice(x, [0], [1.0], [1])),
        ("ids", lambda x: gl.ops.embedding(x[None], x)),
        (r"indices\[1\]", lambda x: gl.ops.dynamic_stitch([[0, 1], [2.0, 3.0]], [x, x])),
    ],
)
def test_an_integer_port_refuses_floats(port, call):
    for x in (np.ones(2), gl.Graph().placeholder("x", "float64", (2,))):
        with pytest.raises(gl.DTypeError, match=f"{port} must be integers, not float64"):
            call(x)
