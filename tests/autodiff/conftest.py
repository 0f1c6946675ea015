import pytest

import graphlab as gl


def by_debugger(y, xs, rules=None, feeds=None):
    debugger = gl.Debugger(y.graph, y, feeds, xs, rules)
    return [debugger.grad(x) for x in xs]


def by_graph(y, xs, rules=None, feeds=None):
    return gl.Session(y.graph).run(gl.gradients(y, xs, rules=rules), feeds)


@pytest.fixture(params=[by_debugger, by_graph])
def differentiate(request):
    """Both ways of running a rule: on arrays, and on a graph's tensors."""
    return request.param


@pytest.fixture
def graph():
    return gl.Graph()


@pytest.fixture
def rules():
    return gl.GradientRegistry()
