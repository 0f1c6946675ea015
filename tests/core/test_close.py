"""Closing a graph."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphlab as gl


@pytest.mark.parametrize(
    "use",
    [
        *(
            lambda x, name=name: getattr(x.operation, name)
            for name in [
                "name",
                "type",
                "inputs",
                "control_inputs",
                "outputs",
                "attrs",
                "num_outputs",
                "source",
            ]
        ),
        *(
            lambda x, name=name: getattr(x.graph, name)
            for name in ["operations", "inputs", "outputs", "variables", "nx"]
        ),
        lambda x: x.operation.input_list_length("x"),
        lambda x: x.operation.output_list_length("y"),
        lambda x: x.graph["x"],
        lambda x: x.graph.constant(1.0),
        lambda x: -x,
        lambda x: gl.Session(x.graph).run(x),
    ],
)
def test_a_closed_graph_refuses_use(use):
    with gl.Graph() as graph:
        x = graph.variable("x", 1.0)
    with pytest.raises(gl.GraphClosedError):
        use(x)


def test_hash_equality_and_repr_survive():
    graph = gl.Graph()
    a, b = graph.constant(1.0).operation, graph.constant(1.0).operation
    before = hash(a), repr(a)
    graph.close()
    graph.close()
    assert (hash(a), repr(a)) == before and a in [b, a] and a != b
    assert "closed" in repr(graph)


def test_results_can_be_printed_after_their_graph_is_closed():
    with gl.trace(lambda x: np.sum(np.log(gl.ops.relu(x))), np.array([1.0, 0.0])) as graph:
        debugger, other = gl.Debugger(graph), gl.Debugger(graph, feeds={"x": [1.0, 2.0]})
        report, comparison = gl.diagnose(debugger), gl.compare(debugger, other)
        steps, checks = debugger.steps, gl.check_gradients(debugger)

        def printed():
            results = debugger, steps, report, report.findings, comparison, checks
            return repr(results), report.to_dict(), [step.starts_non_finite for step in steps]

        before = printed()
    assert printed() == before


def calling(action):
    """A graph whose run does something halfway, and then needs a stored value."""
    graph = gl.Graph()
    halfway = gl.define_op("Halfway", lambda x: (action(), x)[1], inputs="x", infer=lambda x: x)
    return graph, halfway(graph.constant(2.0)) * graph.variable("w", 3.0)


def test_a_run_in_another_thread_finishes_first():
    started, go_on = threading.Event(), threading.Event()
    graph, y = calling(lambda: (started.set(), go_on.wait(60)))
    with ThreadPoolExecutor(2) as pool:
        run = pool.submit(gl.Session(graph).run, y)
        assert started.wait(60)
        closing = pool.submit(graph.close)
        with pytest.raises(gl.GraphClosedError):
            while not run.done():  # until the other thread has begun to close it
                gl.Session(graph).run("w")
        waited = not closing.done()
        go_on.set()
    assert waited and run.result() == 6 and "closed" in repr(graph)


def test_closing_from_inside_a_run_takes_effect_at_its_end():
    graph, y = calling(lambda: graph.close())
    assert gl.Session(graph).run(y) == 6
    assert "closed" in repr(graph)
