"""Sweeps on a real Dask cluster, whose workers are other processes."""

import os
import threading

import distributed
import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.analysis.sweeping import cluster
from tests.support.checks import uniform


def notebook(code, **names):
    """Code that no worker can import, as in a notebook's cell."""
    names |= {"__name__": "__main__", "gl": gl, "np": np, "os": os, "torch": torch}
    exec(compile(code, "<cell>", "exec"), names)
    return names


def local_cluster(**options):
    return distributed.LocalCluster(
        **{"n_workers": 2, "threads_per_worker": 1, **options},
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=0,
    )


@pytest.fixture(scope="module")
def client():
    with local_cluster() as workers, distributed.Client(workers, set_as_default=False) as client:
        yield client
        assert not any("graphlab" in name for name in workers.scheduler.worker_plugins)


@pytest.fixture
def nearby():
    """Its worker is in this process, and so starts at once. Everything is still pickled."""
    with (
        local_cluster(processes=False, n_workers=1, threads_per_worker=2) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


def assert_alike(there, here):
    assert there.statistics == here.statistics and there.statistics
    assert str(there) == str(here)
    assert [f.batches for f in there.findings] == [f.batches for f in here.findings]


CELL = """
class Counted:
    '''It writes a line whenever it arrives somewhere.'''
    def __init__(self, path):
        self.path = path
    def __setstate__(self, state):
        self.path = state["path"]
        with open(self.path, "a") as file:
            print(os.getpid(), file=file)

counted = Counted(log)
double = gl.define_op("Double", lambda x: 2 * x, inputs=["x"], gradient=lambda op, g: 2 * g)
cube = gl.define_op("Cube", lambda x: x**3, inputs=["x"])
rules = gl.GradientRegistry()
gl.rules.use("Relu", "guided")

@rules.register("Cube")
def slope(op, grad):
    assert counted
    return 1.5 * double(grad) * gl.ops.square(op.x)

def loss(x):
    y = gl.ops.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, np.tanh(y)), (0, x))[1]
    return (gl.ops.relu(cube(y) - np.array([-2, 2.0])) + np.sqrt(x)).sum()
"""


def test_a_worker_ends_midway_and_the_result_is_that_of_a_local_sweep(client, tmp_path):
    names = notebook(CELL, log=str(tmp_path / "arrivals"))
    graph, pids = gl.trace(names["loss"], np.ones((3, 2))), client.run(os.getpid)
    victim = next(iter(pids))

    def batches(ending=False):
        for index in range(40):
            if ending and index == 20:
                os.kill(pids[victim], 9)  # a worker of this test's own cluster
            x = uniform(3, 2, seed=index, low=0.5) * (-1 if index in (7, 19, 33) else 1)
            yield {"wrong": x} if index == 11 else {"x": x}

    there = gl.sweep(graph, batches(ending=True), client, rules=names["rules"])
    assert victim not in client.nthreads()
    assert_alike(there, gl.sweep(graph, batches(), rules=names["rules"]))
    assert (there.count, list(there.failures)) == (40, [11])
    assert there.batches_with("non-finite") == [7, 19, 33]
    assert list(there.dead_units.values()) == [[1]]
    assert np.isnan(there.debugger(19).grad("x")).all()
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(set(arrivals)) == len(arrivals) >= 2 and str(os.getpid()) not in arrivals


def test_batches_are_read_only_a_little_ahead_and_an_interrupt_keeps_the_rest(nearby):
    def batches():
        yield from map(float, range(30))
        raise KeyboardInterrupt

    graph = gl.trace(lambda x: x * x, 1.0)
    result = gl.sweep(graph, batches(), nearby)
    assert 30 - 2 * cluster.AHEAD <= result.count < 30 and "interrupted" in result.stopped
    assert result.statistics["x"].mean == pytest.approx(result.count - 1)


def test_a_deep_chain_and_a_function_that_is_traced_again(nearby):
    loss = notebook("""
def loss(x):
    for _ in range(500 if x > 0 else 1):
        x = np.sin(x)
    return x
""")["loss"]
    data = [1.0, -2.0, 0.5]
    there = gl.sweep(loss, data, nearby)
    assert there.failures == {} and there.statistics["x"].max == pytest.approx(-np.cos(2))
    assert_alike(there, gl.sweep(loss, data))


def test_what_cannot_travel_is_refused_by_name(client, tmp_path, monkeypatch):
    graph, rules, lock = gl.trace(np.square, 1.0), gl.GradientRegistry(), threading.Lock()
    rules.register("Square", lambda op, grad: lock and grad, name="locked")
    with pytest.raises(gl.GraphError, match=r"rule 'locked' for Square cannot be sent.*lock"):
        gl.sweep(graph, [1.0], client, rules=rules)
    op = gl.define_op("Locked", lambda x: lock and x, inputs=["x"])
    with pytest.raises(gl.GraphError, match=r"Locked \(node .* cannot be sent"):
        gl.sweep(gl.trace(op, 1.0), [1.0], client)
    (tmp_path / "only_here.py").write_text("def rule(op, grad):\n    return grad\n")
    monkeypatch.syspath_prepend(tmp_path)
    rules.register("Square", __import__("only_here").rule, name="locked")
    with pytest.raises(gl.GraphError, match=r"workers cannot load.*only_here"):
        gl.sweep(graph, [1.0], client, rules=rules)


def test_workers_in_this_process_and_a_cluster_that_closes(nearby):
    op = gl.define_op("Mine", lambda x: x, inputs=["x"], gradient=lambda op, grad: grad)
    spec = gl.op_spec("Mine")

    def batches():
        yield from map(float, range(20))
        nearby.close()
        yield 20.0

    graph = gl.trace(lambda x: op(x) * x, 1.0)
    result = gl.sweep(graph, batches(), nearby)
    assert 14 <= result.count <= 20 and "cluster could not go on" in result.stopped
    assert result.statistics["x"].mean == pytest.approx(result.count - 1)
    assert gl.op_spec("Mine") is spec
    with pytest.raises(gl.GraphError, match="client is closed"):
        gl.sweep(graph, [1.0], nearby)


@pytest.mark.slow  # each worker imports PyTorch
@pytest.mark.parametrize("as_graph", [True, False])
def test_pytorchs_foreign_nodes_hooks_and_guards(client, as_graph):
    names = notebook("""
class Halved(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()
    @staticmethod
    def backward(ctx, grad):
        return grad / 2

layer = torch.nn.Linear(3, 3)

def loss(x):
    h = Halved.apply(layer(x))
    h.register_hook(lambda grad: grad * 3)
    y = torch.special.i0(h).sum() + torch.nn.functional.rrelu(h, training=True).sum()
    return y if x.sum() > 0 else -y
""")
    data = [torch.ones(2, 3) * scale for scale in (1, 2, -1, 0.5)]
    thing = gl.from_torch(names["loss"], data[0]) if as_graph else names["loss"]
    there, here = gl.sweep(thing, data, client), gl.sweep(thing, data)
    assert list(there.failures) == ([2] if as_graph else [])
    if as_graph:
        assert sum(bool(op.definition.foreign) for op in thing.operations) >= 3
        assert_alike(there, here)
    else:  # another trace draws other random numbers
        assert there.statistics.keys() == here.statistics.keys()


@pytest.mark.slow  # workers start again and again
def test_only_the_batch_that_ends_its_workers_is_blamed():
    op = notebook("""
op = gl.define_op(
    "Fatal", lambda x: os._exit(1) if x == 3 else x, inputs=["x"], gradient=lambda op, grad: grad
)
""")["op"]
    with (
        local_cluster(n_workers=1) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        workers.scheduler.allowed_failures = 0
        result = gl.sweep(gl.trace(op, 1.0), [1.0, 2.0, 3.0, 4.0, 5.0], client)
    assert (result.count, list(result.failures)) == (5, [2])
    assert "worker that ran it ended" in result.failures[2]
