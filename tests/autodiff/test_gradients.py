"""gl.gradients: the backward pass as more nodes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlab as gl

X = np.array([1.0, -2.0, 3.0])


@pytest.fixture
def x(graph):
    return graph.variable("x", X)


def run(outputs, feeds=None):
    return gl.Session(outputs[0].graph).run(outputs, feeds)


def test_it_returns_a_list_of_outputs_for_outputs_or_names(x):
    h = gl.ops.square(x, name="h")
    y = h * 3
    grads = gl.gradients(y, ["h", x, y])
    assert type(grads) is list
    assert_array_equal(run(grads), [[3, 3, 3], 6 * X, [1, 1, 1]])
    assert_array_equal(run(grads, {x: X + 1})[1], 6 * (X + 1))


def test_higher_derivatives(x):
    y = np.exp(2 * x)
    for order in (1, 2, 3):
        (y,) = gl.gradients(y, [x])
        assert_allclose(run([y]), [2**order * np.exp(2 * X)])


def test_seed(graph):
    x = graph.placeholder("x", "float32", (None,), value=X)
    fed = graph.placeholder("seed", "float64", value=X)
    for seed, factor in [(2, 2), (X, X), (X.tolist(), X), (fed, X)]:
        (found,) = run(gl.gradients(x * x, [x], seed=seed))
        assert_array_equal(found, np.float32(2 * X * factor), strict=True)


def test_a_seed_of_the_wrong_shape(x):
    with pytest.raises(gl.ShapeError, match=r"seed has shape \(2,\)"):
        gl.gradients(x * x, [x], seed=[1, 2])


def test_unconnected(graph, x):
    other = graph.placeholder("other", "float32", (None, 2))
    y = x * (other.sum() > 0)
    assert gl.gradients(y, [other]) == [None]
    (zeros,) = run(gl.gradients(y, [other], unconnected="zero"), {other: np.ones((4, 2))})
    assert_array_equal(zeros, np.zeros((4, 2), np.float32), strict=True)
    with pytest.raises(gl.GraphlabError, match="Did you mean 'zero'"):
        gl.gradients(y, [other], unconnected="zeros")


def test_bad_input(graph, x):
    with pytest.raises(gl.GraphError, match=r"gl\.grad"):
        gl.gradients(np.sin, [x])
    with pytest.raises(gl.DTypeError, match="Only a float"):
        gl.gradients(x > 0, [x])
    with pytest.raises(gl.GraphError, match="another graph"):
        gl.gradients(x, [gl.Graph().variable("x", X)])
    graph.close()
    with pytest.raises(gl.GraphClosedError):
        gl.gradients(x, [x])


def test_each_rules_nodes_are_under_the_forward_operations_name(graph, x):
    with graph.scope("layer"):
        h = gl.ops.sin(x, name="h")
    y = gl.ops.exp(h, name="y")
    for scope in ("gradients", "gradients_1", "gradients_2"):
        count = len(graph.operations)
        gl.gradients(y, [x])
        added = graph.operations[count:]
        assert {op.name.rpartition("/")[0] for op in added} == {f"{scope}/y", f"{scope}/layer/h"}
        assert graph.operation(f"{scope}/layer/h/cos").inputs[0] is x


def test_no_nodes_are_left_for_inputs_that_were_not_asked_for(graph, x):
    gl.gradients(x ** graph.variable("power", 2.0), [x])
    assert "Log" not in {operation.type for operation in graph.operations}


def test_a_built_gradient_keeps_the_rules_of_its_time(x, rules):
    y = np.negative(x)
    before = gl.gradients(y, [x], rules=rules)
    rules.use("Neg", "reversed")
    assert_array_equal(run(before + gl.gradients(y, [x], rules=rules)), [[-1] * 3, [1] * 3])


@pytest.mark.parametrize("nested", [False, True])
def test_a_failed_call_leaves_the_graph_unchanged(graph, x, rules, nested):
    @rules.register("Sin")
    def faulty(op, grad):
        return (gl.grad(np.sum)(grad) if nested else grad)[:2]

    y = gl.ops.exp(np.sin(x), name="y")
    before = graph.operations, list(graph.nx.edges)
    with pytest.raises(gl.RuleError):
        gl.gradients(y, [x], rules=rules)
    assert (graph.operations, list(graph.nx.edges)) == before
    (grad,) = gl.gradients(y, [x])
    assert_allclose(run([grad]), [np.cos(X) * np.exp(np.sin(X))])
    assert nested or grad.name.startswith("gradients/")


def test_threads_differentiate_one_graph(graph, x):
    def work(k):
        y = x
        for _ in range(20):
            y = y * 1.0 + k * x
        return gl.gradients(y, [x])[0]

    with ThreadPoolExecutor(4) as pool:
        grads = list(pool.map(work, range(12)))
    assert [grad[0] for grad in run(grads)] == [1 + 20 * k for k in range(12)]
    assert len({grad.name.partition("/")[0] for grad in grads}) == 12


def test_a_long_chain_needs_no_recursion(x):
    y = x
    for _ in range(3001):
        y = -y
    assert_array_equal(run(gl.gradients(y, [x])), [[-1, -1, -1]])
