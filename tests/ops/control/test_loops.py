"""while_loop, on cases worked out by hand."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from tests.ops.control.test_branches import both_ways
from tests.support.saved import reloaded


@pytest.fixture
def power():
    """y = x × wⁿ, at x = 3 and w = 2."""
    graph = gl.Graph()
    x, w = graph.variable("x", 3.0), graph.variable("w", 2.0)
    n = graph.placeholder("n", int, (), value=3)
    _, y = ops.while_loop(
        lambda i, y: i < n, lambda i, y: (i + 1, ops.multiply(y, w, name="times")), (0, x)
    )
    graph.outputs = [y]
    return graph


@pytest.mark.parametrize(("n", "expected"), [(0, [1, 0]), (1, [2, 3]), (4, [16, 96])])
def test_the_data_decide_the_trip_count(power, n, expected, backend):
    (y,) = power.outputs
    assert gl.Session(power, backend).run(y, {"n": n}) == 3 * 2**n
    assert both_ways(y, [power["x"], power["w"]], {"n": n}, backend=backend) == expected


def test_it_is_made_of_the_routing_ops_and_its_only_cycles_are_back_edges(power):
    types = {operation.type for operation in power.operations}
    assert types >= {"Enter", "Merge", "LoopCond", "Switch", "NextIteration", "Exit"}
    cut = power.nx.copy()
    assert not nx.is_directed_acyclic_graph(cut)
    cut.remove_nodes_from(["next_i", "next_y"])
    assert nx.is_directed_acyclic_graph(cut)


def test_the_debugger_steps_through_the_iterations_and_back(power):
    debugger = gl.Debugger(power)
    seen = []
    debugger.seek(0)
    debugger.break_on("times")
    while step := debugger.run():
        seen.append((step.phase, step.iteration, debugger.value("times"), debugger.grad("enter_w")))
    assert seen == [
        ("forward", (0,), 6, None),
        ("forward", (1,), 12, None),
        ("forward", (2,), 24, None),
        ("backward", (2,), 24, 12),
        ("backward", (1,), 12, 24),
        ("backward", (0,), 6, 36),
    ]
    assert [debugger.grad("times", iteration=i) for i in range(4)] == [4, 2, 1, None]
    with pytest.raises(gl.GraphError, match="1 loop"):
        debugger.value("times", iteration=-1)


@pytest.mark.parametrize(
    ("op_type", "expected"),
    [("NextIteration", [1, 12 * (1 / 2 + 1 / 4 + 1 / 8)]), ("Enter", [4, 18]), ("Exit", [4, 18])],
)
def test_a_swapped_rule_applies_at_each_visit(power, op_type, expected):
    rules = gl.GradientRegistry()
    rules.register(op_type, lambda op, grad: grad / 2 + 0 * op.x * op.y, name="half")
    assert both_ways(power.outputs[0], [power["x"], power["w"]], rules=rules) == expected


def test_a_swap_keeps_the_steps_and_a_feed_changes_them(power):
    debugger = gl.Debugger(power)
    count = len(debugger.steps)
    debugger.rules.use("Mul", "zero")
    assert (len(debugger.steps), debugger.grad("w")) == (count, None)
    debugger.rules.reset("Mul")
    debugger.feed({"n": 5})
    assert debugger.position == len(debugger.steps) > count
    assert debugger.grad("w") == 3 * 5 * 16


def test_a_shape_may_grow():
    graph = gl.Graph()
    x = graph.variable("x", [[1.0, 2.0]])
    grown = ops.while_loop(lambda v: ops.count(v) < 8, lambda v: np.concatenate([v, 2 * v]), x)
    assert grown.shape == (None, 2)
    assert gl.Session(graph).run(grown).tolist() == [[1, 2], [2, 4], [2, 4], [4, 8]]
    assert both_ways(grown, [x]) == [[[9, 9]]]
    assert "merge_v" in graph and "merge_v_1" not in graph  # nothing is left of the first try


def test_python_numbers_take_the_dtype_that_the_body_gives_them():
    graph = gl.Graph()
    x = graph.variable("x", np.float32([1, 2, 4]))
    i, total = ops.while_loop(lambda i, s: i < 3, lambda i, s: (i + 1, s + x[i] * i), (0, 0))
    assert (i.dtype, total.dtype) == (np.int64, np.float32)
    assert gl.Session(graph).run(total) == 10
    assert both_ways(total, [x]) == [[0, 1, 2]]


def test_a_result_that_ignores_the_loop_variables_still_lets_the_loop_end():
    graph = gl.Graph()
    w, n = graph.variable("w", 4.0), graph.placeholder("n", int, ())
    _, a, b = ops.while_loop(lambda i, *_: i < n, lambda i, *_: (i + 1, w * w, 5.0), [0, 1.0, 1.0])
    assert [gl.Session(graph).run([a, b], {n: k}) for k in (0, 3)] == [[1, 1], [16, 5]]
    assert [both_ways(a, [w], {n: k}) for k in (0, 3)] == [[0], [8]]


def test_a_gradient_can_be_taken_inside_the_body():
    def descend(start, rate):  # each step multiplies x by 1 − 2 × rate
        def step(i, x):
            return i + 1, x - rate * gl.grad(lambda v: v * v)(x)

        return ops.while_loop(lambda i, x: i < 3, step, (0, start))[1]

    value, (by_start, by_rate) = gl.value_and_grad(descend, (0, 1))(8.0, 0.25)
    assert (value, by_start, by_rate) == (1, 0.125, -12)


def test_higher_derivatives(power, tmp_path):
    derivatives = [power.outputs[0]]
    for _ in range(4):
        derivatives += gl.gradients(derivatives[-1], ["w"], unconnected="zero")
    power.outputs = derivatives
    for graph in (power, reloaded(power, tmp_path)):
        assert gl.Session(graph).run(list(graph.outputs)) == [24, 36, 36, 18, 0]


@pytest.mark.parametrize(
    ("use", "error"),
    [
        (lambda graph: gl.Session(graph).run("times"), gl.GraphError),
        (lambda graph: gl.Session(graph).run(graph.outputs[0], {"times": 1}), gl.FeedError),
        (lambda graph: gl.gradients(graph.outputs[0], ["times"]), gl.GraphError),
        (lambda graph: gl.Debugger(graph, "times"), gl.GraphError),
    ],
)
def test_a_tensor_of_the_loop_cannot_be_used_outside(power, use, error):
    with pytest.raises(error, match=r"'times' cannot be .* inside the loop 'while'"):
        use(power)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda i, x: i + 1, gl.GraphError, "must return its loop variables"),
        (lambda i, x: (i + 1, x.astype("float32")), gl.DTypeError, "'x'.*one dtype"),
        (lambda i, x: (i + 1, x if i else -x), gl.SymbolicValueError, "`if`"),
    ],
)
def test_a_refused_loop_leaves_nothing_behind(body, error, message):
    graph = gl.Graph()
    x = graph.variable("x", 1.0)
    with pytest.raises(error, match=message):
        ops.while_loop(lambda i, x: i < 3, body, (0, x))
    assert graph.operations == (x.operation,)


def test_loops_nest_only_so_deep():
    def nested(x):
        return ops.while_loop(lambda v: v < 1, nested, x)

    with pytest.raises(gl.GraphError, match="at most 32"):
        nested(gl.Graph().variable("x", 0.0))


def endless(step=ops.identity):
    graph = gl.Graph()
    y = ops.while_loop(lambda x: x >= 0, lambda x: step(x) + 1, graph.variable("x", 0.0))
    return graph, y


def test_the_debugger_stops_recording_an_endless_loop():
    debugger = gl.Debugger(*endless(), max_steps=100)
    assert "more max_steps" in str(debugger.error)
    assert (len(debugger.steps), debugger.value("add", iteration=9)) == (102, 10)
    for ask in (lambda: debugger.grad("x"), lambda: debugger.value(debugger.loss)):
        with pytest.raises(gl.GraphError, match="after 100 steps"):
            ask()


def test_an_endless_loop_can_be_interrupted():
    def stop(x):
        if x == 50:
            raise KeyboardInterrupt
        return x

    graph, y = endless(gl.define_op("Stop", stop, inputs=["x"], infer=lambda x: x))
    with pytest.raises(KeyboardInterrupt):
        gl.Session(graph).run(y)
    assert gl.Session(graph).run(y, {"x": -1}) == -1
    graph.close()  # it would wait for a run that had not ended


def test_a_session_keeps_an_iteration_only_for_a_backward_loop():
    graph = gl.Graph()
    x = graph.variable("x", np.ones(12_500))  # 100 kB
    _, y = ops.while_loop(lambda i, y: i < 200, lambda i, y: (i + 1, np.sin(y + 1) - 1), (0, x))
    peaks = []
    for fetch in (y, gl.gradients(y, [x])):
        tracemalloc.start()
        gl.Session(graph).run(fetch)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < 1e6
    assert 20e6 < peaks[1] < 65e6


def test_partial_sums_are_right_in_any_order_of_asking(power):
    debugger = gl.Debugger(power, feeds={"n": 4}, memory_budget=0)
    steps = enumerate(debugger.steps, 1)
    stops = [i for i, step in steps if (step.operation.name, step.phase) == ("times", "backward")]
    for done in (1, 3, 3, 2, 4, 1, 2):
        debugger.seek(stops[done - 1])
        assert debugger.grad("enter_w") == 24 * done


def test_the_picture_names_the_iteration_and_dashes_the_back_edges(power):
    debugger = gl.Debugger(power)
    debugger.seek(0)
    debugger.break_on("times")
    debugger.run(), debugger.run()
    body = gl.to_graphviz(debugger).body
    (times,) = (line for line in body if "times" in line)
    assert ">12<" in times and ">iteration 1<" in times
    assert sum("dashed" in line for line in body) == 2
