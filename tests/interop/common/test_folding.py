import numpy as np

import graphlab as gl
from graphlab import ops
from graphlab.interop.common.folding import Folder


def test_a_shape_is_known_but_for_its_batch():
    graph, folder = gl.Graph(), Folder()
    shape = ops.shape(graph.placeholder("x", float, (None, 3, 4)), "int32")
    target = ops.concatenate([shape[:1] * 2, ops.stack([shape[1] * shape[2], ops.prod(shape)])])
    assert folder.partial(target) == (None, 12, None)
    assert folder.value(target) is None
    assert folder.value(ops.gather(shape, [2, 1])).tolist() == [4, 3]


def test_only_constants_shapes_and_integer_variables_are_known():
    graph, folder = gl.Graph(), Folder()
    x = graph.placeholder("x", value=[1, 2])
    assert folder.partial(x + 1) == folder.partial(graph.variable("w", [1.0, 2.0])) == (None, None)
    assert folder.partial(graph.variable("axes", [1, 2])) == (1, 2)
    assert folder.partial(ops.shape(graph.placeholder("any"))) is None
    assert folder.value(ops.count(x)) == 2
    assert folder.value(ops.gather(graph.constant([1, 2]), 5)) is None


def test_it_tells_which_tensors_the_answers_rest_on():
    graph, folder = gl.Graph(), Folder()
    n, two = graph.placeholder("n", int, ()), graph.constant(np.int64(2))
    pair = ops.stack([n, two])
    folder.value(pair)
    assert not folder.relied_on
    folder.partial(pair)
    assert folder.relied_on == {pair, two}


def test_a_long_chain_needs_no_recursion():
    graph = gl.Graph()
    x = graph.constant(np.int64(1))
    for _ in range(1500):
        x = -x
    assert Folder().value(x) == 1
