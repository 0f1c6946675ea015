"""Switch, Merge and cond, on cases worked out by hand."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops


@pytest.fixture
def graph():
    return gl.Graph()


def both_ways(y, xs, feeds=None, rules=None, backend="numpy"):
    """The gradients, on which gl.gradients and the debugger must agree. None counts as 0."""
    built = gl.gradients(y, xs, rules=rules, unconnected="zero")
    found = [grad.tolist() for grad in gl.Session(y.graph, backend).run(built, feeds)]
    debugger = gl.Debugger(y.graph, y, feeds, xs, rules, backend)
    for x, expected in zip(xs, found, strict=True):
        grad = debugger.grad(x)
        np.testing.assert_array_equal(0 if grad is None else grad.tolist(), expected)
    return found


def test_switch_has_a_false_and_a_true_port_and_the_other_is_dead(graph, backend):
    x, p = graph.variable("x", np.float32([1, 2])), graph.placeholder("p", bool, ())
    false, true = ops.switch(x, p)
    assert [(y.dtype, y.shape) for y in (false, true)] == [(np.float32, (2,))] * 2
    value, index = ops.merge([-false, true * 10])
    session = gl.Session(graph, backend)
    assert [v.tolist() for v in session.run([value, index], {p: True})] == [[10, 20], 1]
    assert [v.tolist() for v in session.run([value, index], {p: False})] == [[-1, -2], 0]
    with pytest.raises(gl.DeadTensorError, match=r"'switch:0'.*not taken"):
        session.run(false, {p: True})
    assert both_ways(value, [x], {p: True}, backend=backend) == [[10, 10]]


def test_the_predicate_is_a_bool_scalar(graph):
    x = graph.variable("x", [1.0])
    with pytest.raises(gl.DTypeError, match=r"test_branches\.py.*must be a bool"):
        ops.switch(x, x[0])
    with pytest.raises(gl.ShapeError, match=r"scalar.*where"):
        ops.cond(x > 0, lambda: x, lambda: x)
    _, true = ops.switch(x, graph.placeholder("p", bool))
    with pytest.raises(gl.ShapeError, match=r"'switch'.*scalar"):
        gl.Session(graph).run(true, {"p": [True]})


def test_on_plain_arrays_they_compute():
    assert ops.switch(3.0, True) == (None, 3.0)
    assert ops.merge([None, 3.0]) == (3.0, 1)
    assert ops.cond(np.float32(1) > 2, lambda: 1 / 0, lambda: 5) == 5
    with pytest.raises(gl.DeadTensorError):
        ops.merge([None])


def test_an_untaken_branch_is_not_run_even_if_it_needs_only_constants(graph):
    calls = []
    spy = gl.define_op("Spy", lambda x: calls.append(x) or x, inputs=["x"], infer=lambda x: x)
    p = graph.placeholder("p", bool, ())
    y = ops.cond(p, lambda: spy(graph.constant(np.float64(2))), lambda: 7)
    assert (gl.Session(graph).run(y, {p: False}), len(calls)) == (7, 0)
    assert (gl.Session(graph).run(y, {p: True}), len(calls)) == (2, 1)


@pytest.mark.parametrize("inside", [ops.identity, ops.round])
def test_no_nan_comes_from_a_tensor_that_only_the_untaken_branch_uses(graph, inside):
    x = graph.variable("x", 0.0)
    root = ops.sqrt(x)
    y = ops.cond(x > 0, lambda: inside(root), lambda: 3 * x)
    assert both_ways(y, [x]) == [3]


def test_a_weight_of_the_untaken_branch_gets_zeros_in_a_graph_and_none_in_the_debugger(graph):
    x, w = graph.variable("x", 1.0), graph.variable("w", [1.0, 2.0])
    false, true = ops.switch(x, x > 0)
    y, _ = ops.merge([ops.sum(false * w, name="untaken"), true])
    assert gl.Session(graph).run(gl.gradients(y, [w]))[0].tolist() == [0, 0]
    debugger = gl.Debugger(graph, y)
    assert [debugger.grad(w), debugger.value("untaken"), debugger.grad("untaken")] == [None] * 3
    assert "untaken" not in [step.operation.name for step in debugger.steps]


def test_control_edges_follow_tensorflow(graph):
    x, no = graph.variable("x", 1.0), graph.constant(False)
    false, true = ops.switch(x, no)
    pivot = ops.identity(true)
    with graph.control_dependencies([true]):  # a Switch itself has run
        after_switch = x + 1
    with graph.control_dependencies([pivot]):
        after_pivot, constant, merged = x + 2, graph.constant(5.0), ops.merge([false, true])[0]
    session = gl.Session(graph)
    assert session.run([after_switch, merged]) == [2, 1]
    for tensor in (after_pivot, constant, ops.merge([true, pivot])[0]):
        with pytest.raises(gl.DeadTensorError):
            session.run(tensor)


def test_of_two_live_inputs_only_the_first_gets_the_gradient(graph):
    a, b = graph.variable("a", 1.0), graph.variable("b", [2.0, 3.0])
    assert both_ways(ops.merge([a, b, a])[0], [a, b]) == [1, [0, 0]]


def test_a_dead_loss_is_an_error_not_a_zero(graph):
    x = graph.variable("x", 1.0)
    y = ops.switch(x, x < 0)[1] + 1
    with pytest.raises(gl.DeadTensorError):
        gl.Session(graph).run(gl.gradients(y, [x]))
    debugger = gl.Debugger(graph, y)
    assert debugger.value(x) == 1
    with pytest.raises(gl.DeadTensorError):
        debugger.grad(x)
    debugger.feed({x: -1})
    assert debugger.grad(x) == 1


@pytest.mark.parametrize(("start", "expected"), [(1.0, 2 * 10 * 3), (-1.0, 2 * 100 * 5)])
def test_rules_can_be_swapped_and_never_see_a_dead_tensor(graph, start, expected):
    x, rules = graph.variable("x", start), gl.GradientRegistry()
    y = ops.cond(x > 0, lambda: 3 * x, lambda: 5 * x)

    @rules.register("Switch")
    def by_port(op, grad):
        return 100 * grad[0] + 10 * grad[1] + 0 * op.output_false * op.output_true, None

    @rules.register_raw("Merge")
    def doubled(op, grads):
        return [2 * grads[0] + 0 * tensor for tensor in op.inputs]

    assert both_ways(y, [x], rules=rules) == [expected]


def test_a_rule_that_ignores_its_gradient_sends_nothing_from_an_untaken_branch(graph):
    x, rules = graph.variable("x", -1.0), gl.GradientRegistry()
    rules.register("Tanh", lambda op, grad: 7.0, name="seven")
    outside = ops.tanh(x)
    assert both_ways(ops.cond(x > 0, lambda: outside, lambda: x), [x], rules=rules) == [1]


def test_results_may_be_nested_and_differ_in_shape(graph):
    x = graph.placeholder("x", "float32", (3,))
    out = ops.cond(x[0] > 0, lambda: {"a": x[:2], "b": 1}, lambda: {"b": x[1], "a": x})
    assert (out["a"].shape, out["b"].dtype) == ((None,), np.float32)
    feeds = {x: [-1, 2, 3]}
    assert gl.Session(graph).run(out["b"], feeds) == 2
    assert gl.gradients(out["a"], [x])[0].shape == (3,)
    assert both_ways(out["a"], [x], {x: [1, 2, 3]}) == [[1, 1, 0]]


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (lambda x: lambda: (x, x), gl.GraphError, "same nesting"),
        (lambda x: lambda: x.astype("float32"), gl.DTypeError, "one dtype"),
        (lambda x: lambda: None, gl.DTypeError, "must give tensors"),
        (lambda x: x, gl.GraphError, "lambda"),
        (lambda x: lambda: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_refused_cond_leaves_nothing_behind(graph, other, error, message):
    x = graph.variable("x", 1.0)
    predicate, before = x > 0, graph.operations
    with pytest.raises(error, match=message):
        ops.cond(predicate, lambda: x * graph.variable("w", 2.0), other(x))
    assert (graph.operations, list(graph.variables)) == (before, ["x"])


def test_a_feed_in_the_untaken_branch_is_refused_and_does_not_win(graph):
    x = graph.variable("x", -1.0)
    y = ops.cond(x > 0, lambda: x, lambda: ops.negative(x, name="minus"))
    assert gl.Session(graph).run(y, {"minus": 9}) == 9
    with pytest.raises(gl.FeedError, match=r"'minus'.*not taken"):
        gl.Session(graph).run(y, {"minus": 9, x: 1})


def test_a_traced_cond_takes_either_way_and_keeps_float32():
    def function(x, scale):
        y = ops.cond(x.sum() > 0, lambda: x * scale, lambda: -x)
        return y.sum()

    debugger = gl.Debugger(gl.trace(function, np.float32([1, 2]), 3.0))
    assert (debugger.value("y").dtype, debugger.grad("scale")) == (np.float32, 3)
    debugger.feed({"x": [-1, -2]})
    assert (debugger.grad("x").tolist(), debugger.grad("scale")) == ([-1, -1], None)
    assert debugger.position == len(debugger.steps)


def test_tracing_refuses_what_a_branch_cannot_do():
    def writes(x):
        return ops.cond(x[0] > 0, lambda: x.fill(0) or x, lambda: x)

    def looks(x):
        return ops.cond(x[0] > 0, lambda: x if x[1] > 0 else -x, lambda: x)

    with pytest.raises(gl.GraphError, match="setitem"):
        gl.trace(writes, np.ones(2))
    with pytest.raises(gl.SymbolicValueError):
        gl.trace(looks, np.ones(2))


def test_raw_routing_can_be_traced():
    def function(x):
        false, true = ops.switch(x, x > 0)
        return ops.merge([np.sqrt(-false), true**2])[0]

    assert [gl.grad(function)(x) for x in (3.0, -4.0)] == [6, -0.25]


def test_a_weight_that_dies_with_its_branch_gets_zeros(graph):
    x = graph.variable("x", 1.0)
    false, true = ops.switch(x, x > 0)
    with graph.control_dependencies(ops.identity(false)):
        w, unused = graph.variable("w", [1.0, 2.0]), graph.variable("unused", 1.0)
    assert both_ways(ops.merge([ops.sum(w), true])[0], [w, unused, x]) == [[0, 0], 0, 1]


def test_the_picture_greys_the_untaken_branch(graph):
    x = graph.variable("x", 1.0)
    y = ops.cond(x > 0, lambda: ops.sin(x), lambda: ops.cos(x))
    greyed = [line for line in gl.to_graphviz(y).body if "label=<" in line and "fontcolor" in line]
    assert ["cos" in line for line in greyed] == [True]
