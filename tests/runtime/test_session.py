"""Fetching and feeding."""

import collections
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from tests.support.checks import assert_same


@pytest.fixture
def graph():
    graph = gl.Graph()
    x, w = graph.placeholder("x", "float32", (None,)), graph.variable("w", np.float32(2))
    ops.sum(ops.multiply(x, w, name="h"), name="y")
    return graph


def test_fetches_keep_their_nesting(graph):
    pair = collections.namedtuple("Pair", "first second")
    fetches = {"a": [graph["y"], ("w", None)], "b": pair("y:0", {}), "c": []}
    found = gl.Session(graph).run(fetches, {"x": [1, 2]})
    assert found == {"a": [6, (2, None)], "b": (6, {}), "c": []} and found["b"].first == 6


def test_any_tensor_can_be_fed(graph, backend):
    session = gl.Session(graph, backend)
    assert_same(session.run("y", {graph["x"]: [1, 2]}), np.float32(6))
    assert_same(session.run("y", {"x:0": [1, 2, 3], "w": 10}), np.float32(60))
    assert_same(session.run(["y", "w"], {"h": [4, 5]}), [np.float32(9), np.float32(2)])
    assert_same(session.run("y", {"y": 1}), np.float32(1))


def test_one_of_several_outputs_can_be_fed():
    graph = gl.Graph()
    a, b = ops.split(graph.constant([1.0, 2.0]), 2)
    assert_same(gl.Session(graph).run([a + b, a], {a: [10]}), [np.array([12.0]), np.array([10.0])])


def test_an_example_is_used_unless_the_input_is_fed():
    graph = gl.Graph()
    y, session = graph.placeholder("x", value=3.0) * 2, gl.Session(graph)
    assert [session.run(y), session.run(y, {"x": 5}), session.run(y)] == [6, 10, 6]


def test_only_inputs_that_are_needed_must_be_fed(graph):
    session = gl.Session(graph)
    total = graph["y"] + graph.placeholder("bias")
    assert session.run("y", {"x": [1]}) == 2
    with pytest.raises(gl.FeedError, match="'x', 'bias'"):
        session.run(total)


@pytest.mark.parametrize(
    "value",
    [1.0, [[1.0]], "text", None, [1j], [[1], [2, 3]], gl.Graph().constant([1.0]), np.ma.ones(2)],
    ids=["scalar", "matrix", "text", "None", "complex", "ragged", "tensor", "masked"],
)
def test_a_wrong_feed_names_the_input(graph, value, backend):
    with pytest.raises(gl.FeedError, match="'x'"):
        gl.Session(graph, backend).run("y", {"x": value})


@pytest.mark.parametrize(
    ("dtype", "value"), [("int64", 1.5), ("int64", np.nan), ("int8", 300), ("uint8", -1), (bool, 2)]
)
def test_a_feed_is_never_truncated(dtype, value):
    graph = gl.Graph()
    n, session = graph.placeholder("n", dtype), gl.Session(graph)
    assert_same(session.run(n, {n: 1.0}), np.ones((), dtype))
    with pytest.raises(gl.FeedError, match=r"'n'.*cannot hold"):
        session.run(n, {n: value})


def test_other_mistakes(graph):
    session = gl.Session(graph)
    with pytest.raises(gl.UnknownNameError, match=r"'X'.*'x'"):
        session.run("y", {"X": [1]})
    with pytest.raises(gl.FeedError, match="fed twice"):
        session.run("y", {"x": [1], "x:0": [2]})
    with pytest.raises(gl.FeedError, match="dict"):
        session.run("y", [[1]])
    with pytest.raises(gl.GraphError, match="another graph"):
        session.run(gl.Graph().constant(1.0))
    with pytest.raises(gl.GraphError, match="Output"):
        session.run(3)
    with pytest.raises(gl.GraphError, match="Graph"):
        gl.Session(graph["y"])


def test_results_alias_nothing():
    graph = gl.Graph()
    x, w = graph.placeholder("x", shape=2), graph.variable("w", np.ones(2))
    fetches = [x, x[::-1], w, w, w.reshape(1, 2), ops.broadcast_to(w, (2, 2))]
    session, fed = gl.Session(graph), np.ones(2)
    results = [*session.run(fetches, {x: fed}), *session.run(fetches, {x: fed})]
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations([fed, *results], 2))
    for result in results:
        result[...] = 7
    assert_same(session.run(w), np.ones(2))


def test_control_inputs_run_first_and_other_nodes_do_not_run():
    graph, log = gl.Graph(), []
    note = gl.define_op(
        "Note",
        lambda x, text: (log.append(text), x)[1],
        inputs="x",
        attributes="text",
        infer=lambda x, text: x,
    )
    x = graph.constant(1.0)
    first, _ = note(x, "first"), note(x, "unused")
    with graph.control_dependencies([first]):
        second = note(x, "second")
    gl.Session(graph).run([second + second, second])
    assert log == ["first", "second"]


def test_values_are_freed_once_nothing_needs_them(monkeypatch):
    made, alive, exp = [], [], np.exp

    def watched(x):
        alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(y := exp(x)))
        return y

    y = gl.Graph().constant(np.zeros(3))
    for _ in range(10):
        y = -ops.exp(y)
    monkeypatch.setattr(np, "exp", watched)
    gl.Session(y.graph).run(y)
    assert alive == [0] * 10


@pytest.mark.filterwarnings("error")
def test_nan_and_inf_are_results_not_warnings():
    y = np.log(gl.Graph().constant([0.0, -1.0]))
    assert_same(gl.Session(y.graph).run(y), np.array([-np.inf, np.nan]))


def test_threads_share_a_session(graph):
    session = gl.Session(graph)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: session.run("y", {"x": np.ones(n)}), range(200)))
    assert found == list(range(0, 400, 2))


def test_a_long_chain_needs_no_recursion():
    graph = gl.Graph()
    y = x = graph.placeholder("x", shape=())
    for _ in range(5000):
        y = y + x
    assert gl.Session(graph).run([y, *gl.gradients(y, x)], {x: 2}) == [10002, 5001]


def test_an_interrupt_at_the_end_of_a_run_leaves_nothing_behind(monkeypatch):
    def interrupt(*exception):
        raise KeyboardInterrupt

    graph, errors = gl.trace(np.tanh, 0.5), np.geterr()
    (session := gl.Session(graph)).run(graph.outputs[0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(graph.running()), "__exit__", interrupt)
        session.run(graph.outputs[0])
    assert np.geterr() == errors
    graph.close()
    assert repr(graph) == "<Graph, closed>"
