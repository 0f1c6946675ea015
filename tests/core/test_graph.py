"""Building a graph: leaves, names, scopes, look-up and threads."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops


@pytest.fixture
def graph():
    return gl.Graph()


def names(graph):
    return [operation.name for operation in graph.operations]


def test_a_small_layer(graph):
    x = graph.placeholder("x", "float64", (None, 3))
    w = graph.variable("w", np.ones((3, 2)))
    with graph.scope("layer"):
        h = ops.relu(x @ w, name="h")
    assert names(graph) == ["x", "w", "layer/matmul", "layer/h"]
    assert graph["layer/h"] is graph["layer/h:0"] is h
    assert graph.operation("layer/h") is h.operation
    assert (h.operation.type, h.name, h.index) == ("Relu", "layer/h:0", 0)
    assert (h.dtype, h.shape) == (np.float64, (None, 2))
    assert graph.inputs == [x] and list(graph.variables) == ["w"] and graph.variables["w"] is w


def test_a_placeholder_takes_what_is_left_out_from_its_example(graph):
    example = np.ones((2, 3), np.float32)
    made = [
        graph.placeholder("a"),
        graph.placeholder("b", value=example),
        graph.placeholder("c", float, (None, 3), value=example),
        graph.placeholder("d", int, 4),
    ]
    assert [x.dtype for x in made] == [np.float64, np.float32, np.float64, np.int64]
    assert [x.shape for x in made] == [None, (2, 3), (None, 3), (4,)]


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (gl.ShapeError, lambda g: g.placeholder("x", shape=(-1, 3))),
        (gl.ShapeError, lambda g: g.placeholder("x", shape=(1.5,))),
        (gl.ShapeError, lambda g: g.placeholder("x", shape=(2,), value=np.ones(3))),
        (gl.DTypeError, lambda g: g.placeholder("x", "complex64")),
        (gl.DTypeError, lambda g: g.placeholder("x", "flaot")),
        (gl.DTypeError, lambda g: g.variable("w", "text")),
        (gl.DTypeError, lambda g: g.variable("w", None)),
        (gl.DTypeError, lambda g: g.variable("w", [[1], [2, 3]])),
        (gl.DTypeError, lambda g: g.variable("w", np.ma.masked_less([1.0, 2.0], 2))),
        (gl.GraphError, lambda g: g.variable("", 1.0)),
        (gl.GraphError, lambda g: g.scope(3)),
    ],
)
def test_a_bad_leaf_names_its_line_and_is_not_added(graph, error, make):
    with pytest.raises(error, match=f"test_graph.py:{make.__code__.co_firstlineno}"):
        make(graph)
    assert graph.operations == ()


def test_leaves_hold_copies(graph):
    value = np.ones(2)
    leaves = [
        graph.variable("w", value),
        graph.constant(value),
        graph.placeholder("x", value=value),
    ]
    value[:] = 5
    np.testing.assert_array_equal(gl.Session(graph).run(leaves), np.ones((3, 2)))


def test_a_repeated_name_gets_a_suffix_but_a_leafs_is_an_error(graph):
    x = graph.placeholder("x")
    for name in ("h", "h_1", "h", "h", "x"):
        ops.exp(x, name=name)
    assert names(graph) == ["x", "h", "h_1", "h_2", "h_3", "x_1"]
    for again in (lambda: graph.placeholder("x"), lambda: graph.variable("h", 1.0)):
        with pytest.raises(gl.GraphError, match="already taken"):
            again()


def test_scopes_nest_and_end_with_an_exception(graph):
    with graph.scope("a"), pytest.raises(KeyError), graph.scope("b/"):
        graph.placeholder("x")
        raise KeyError
    graph.placeholder("x")
    assert names(graph) == ["a/b/x", "x"]


@pytest.mark.parametrize("name", ['a "b"', "<script>", "{x}", "вес", "a:b", "a:0"])
def test_any_text_is_a_name(graph, name):
    x = graph.placeholder(name)
    assert graph[name] is x and graph[x.name] is x


def test_looking_up(graph):
    first, second = ops.split(graph.placeholder("x", shape=4), 2, name="halves")
    assert graph["halves"] is first and graph["halves:1"] is second
    assert "halves:1" in graph and "halves:2" not in graph and gl.Graph().constant(1) not in graph
    with pytest.raises(gl.UnknownNameError, match="Did you mean 'halves'"):
        graph["halfs"]
    with pytest.raises(gl.UnknownNameError, match="'halves:1'"):
        graph["halves:2"]


def test_outputs_are_assigned_by_tensor_or_name(graph):
    x, y = graph.placeholder("x"), graph.placeholder("y")
    assert len(graph.outputs) == 0
    graph.outputs = [y, "x"]
    assert graph.outputs == [y, x]
    graph.outputs = x
    assert graph.outputs == [x]
    with pytest.raises(gl.GraphError, match="another graph"):
        graph.outputs = [gl.Graph().constant(1.0)]


def test_control_dependencies_nest(graph):
    x = graph.placeholder("x")
    a, b = ops.exp(x), ops.sin(x)
    with graph.control_dependencies([a.operation]):
        with graph.control_dependencies([b, a]):
            inner = -x
        outer = -x
    assert inner.operation.control_inputs == (a.operation, b.operation)
    assert outer.operation.control_inputs == (a.operation,)
    assert inner.operation.inputs == [x] and (-x).operation.control_inputs == ()
    with pytest.raises(gl.GraphError, match="another graph"):
        gl.Graph().control_dependencies([a.operation])


def test_threads_add_nodes_each_in_its_own_scope(graph):
    x, together = graph.constant(0.0, name="x"), Barrier(4, timeout=60)

    def build(number):
        with graph.scope(f"thread{number % 2}"):
            together.wait()
            y = x
            for _ in range(200):
                y = ops.add(y, number)
                assert y.name.startswith(f"thread{number % 2}/add")
            return y

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(build, range(4)))
    assert len(set(names(graph))) == len(graph.nx) == 1 + 4 * 400
    assert gl.Session(graph).run(results) == [0, 200, 400, 600]


def test_gradient_nodes_that_are_dropped_keep_no_values(graph):
    x = graph.placeholder("x", shape=3)
    gl.gradients(x**2.0, x)  # the exponent's gradient is built, and then not wanted
    constants = [op.outputs[0] for op in graph.operations if op.type == "Const"]
    assert set(graph.stored) == set(constants)
