"""What the samples cannot show of the ops that imported graphs need."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops


def test_one_graph_serves_every_batch_size():
    graph = gl.Graph()
    x = graph.placeholder("x", float, (None, 2, 3))
    flat = ops.dynamic_reshape(x, ops.stack([ops.shape(x)[0], -1]), (None, 6))
    assert flat.shape == (None, 6)
    for batch in (1, 4):
        assert gl.Session(graph).run(flat, {x: np.ones((batch, 2, 3))}).shape == (batch, 6)


def test_declared_sizes_are_checked_on_every_run():
    graph = gl.Graph()
    y = ops.dynamic_broadcast(1.0, graph.placeholder("shape", int, (2,)), (None, 3))
    with pytest.raises(gl.ShapeError, match=r"\(2, 4\), but \(None, 3\) was declared"):
        gl.Session(graph).run(y, {"shape": [2, 4]})


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ops.gather(x, [0, 3]),
        lambda x: ops.gather(x, -1, from_end=False),
        lambda x: ops.gather_nd(x, [[-4]]),
        lambda x: ops.gather_elements(x, [3]),
        lambda x: ops.scatter_nd(x, [[-1]], [1.0], from_end=False),
    ],
)
def test_an_index_out_of_range_is_an_error(call):
    with pytest.raises(gl.IndexRangeError, match="outside axis 0, of size 3"):
        call(np.zeros(3))


def test_scatters_write_where_gathers_read():
    x = np.zeros((2, 3))
    assert ops.scatter_nd(x, [[1], [1]], np.ones((2, 3)), "add").tolist() == [[0] * 3, [2] * 3]
    assert ops.scatter_elements(x, [[2], [0]], [[5.0], [6.0]], 1).tolist() == [[0, 0, 5], [6, 0, 0]]


def test_top_k_takes_the_first_of_a_tie():
    assert ops.dynamic_top_k([1, 3, 3, 1], 3)[1].tolist() == [1, 2, 0]
