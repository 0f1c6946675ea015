"""Tracing, importing, checking and diagnosing leave the arrays on the GPU."""

import functools

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.backends import backend_of
from graphlab.core.tensor_type import on_host
from tests.analysis.gradcheck.test_gradcheck import LARGEST
from tests.interop.tracing import test_trace_programs as programs
from tests.interop.tracing.test_trace_random_programs import inputs, random_program
from tests.support import stand_in_cupy
from tests.support.checks import Built, assert_same, uniform
from tests.support.planted import verdicts

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
W, X = uniform(6, 6), uniform(20, 6)


@pytest.fixture
def cupy():
    with stand_in_cupy.installed() as module:
        stand_in_cupy.transfers.clear()
        yield module


def arrays_fetched():
    """The sizes of the transfers of more than one tensor's summary, which has 9 numbers."""
    return [size for size in stand_in_cupy.transfers if size > 9]


def network(w, x):
    for _ in range(5):
        x = x + gl.ops.relu(x @ w) / 5
    return np.square(x).mean() if x.sum() < 1e9 else x.sum()


# CuPy has no scalars, and its arrays are not NumPy's. Such code is held against plain calls below.
OF_NUMPY_ALONE = ("a_scalar_is_not_changed_in_place", "a_scalar_has_no_views", "isinstance_checks")


@pytest.mark.parametrize(
    "function", [f for f in programs.PROGRAMS if f.__name__ not in OF_NUMPY_ALONE]
)
def test_a_program_traces_on_the_device(move, function):
    x = programs.example(3)
    loss = functools.wraps(function)(lambda x: programs.weighted(function(x)))
    grad = gl.grad(loss)(move(x))
    assert backend_of([grad]).on_device
    expected = programs.finite_differences(function, x)
    np.testing.assert_allclose(on_host(grad), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_views_and_writes_mean_what_they_do_in_numpy(move, seed):
    function, source = random_program(seed)
    graph = gl.trace(function, *map(move, inputs(0)))
    found = gl.Session(graph).run(list(graph.outputs))
    for value, expected in zip(found, function(*inputs(0)), strict=True):
        np.testing.assert_allclose(on_host(value), expected, 1e-11, 1e-12, err_msg=source)


def test_a_trace_moves_to_the_device_midway_and_keeps_its_views(move):
    table = move(X[:6])

    def f(w):
        turned = (2 * w).T
        total = (turned * table).sum()
        turned.reshape(-1)[0] = 100  # a copy, since it is not contiguous
        return total + turned.sum()

    assert_same(gl.grad(f)(W), 2 * X[:6].T + 2)


def test_cupys_own_functions_trace(move):
    cp = backend_of([move(X)]).library
    namespace = {"cp": cp}
    exec("def f(w, x): return cp.tanh(x @ w).sum() + cp.linalg.norm(w) * cp.ones(1)[0]", namespace)
    expected = X.T @ (1 - np.tanh(X @ W) ** 2) + W / np.linalg.norm(W)
    assert_same(gl.grad(namespace["f"])(move(W), move(X)), expected)
    assert namespace["cp"] is cp


@pytest.mark.parametrize(
    "body",
    [
        "return w.sum() * (2 if isinstance(w, cp.ndarray) else 1)",
        "return w.sum() * (2 if isinstance(w, np.ndarray) else 1)",
        "s = w.sum(); t = s; t += 1; return s * s",
        "s = w.sum(); t = s.reshape(1); t *= 2; return s * s",
        "return (w[0] * cp.tanh(cp.ones(n)) + (cp.arange(n) + cp.full(n, 2.0))).sum()",
        "return np.take(w, cp.asarray([2, 2]), 0).sum() + np.add(cp.ones(n), w).sum()",
    ],
)
def test_a_trace_has_the_value_of_the_plain_call(move, body):
    namespace = {"cp": backend_of([move(X)]).library, "np": np}
    exec(f"def f(w, n): {body}", namespace)
    f, w = namespace["f"], move(W)
    for cache in (False, True):
        assert_same(gl.value_and_grad(f, cache=cache)(w, 6)[0], on_host(f(w, 6)))


def test_a_number_as_an_argument_is_not_fetched(cupy):
    grad, w = gl.grad(lambda w, k: (w * k).sum(), cache=True), cupy.asarray(W)
    for _ in range(4):
        stand_in_cupy.transfers.clear()
        grad(w, 0.5)
    assert stand_in_cupy.transfers == []


def test_a_graph_keeps_a_copy_of_its_own_and_saves_it(move, tmp_path):
    graph, w = gl.Graph(), move(W.copy())
    graph.outputs = [leaf := graph.variable("w", w)]
    w[...] = 0
    gl.Session(graph).run(leaf)[...] = 0
    gl.Debugger(graph).value("w")[...] = 0
    gl.save(graph, tmp_path / "w.graphlab")
    assert_same(gl.Session(gl.load(tmp_path / "w.graphlab")).run("w"), W)


def test_tracing_fetches_only_what_python_asks_for(cupy):
    w, x = cupy.asarray(W), cupy.asarray(X)
    gl.grad(network)(w, x)
    gl.Debugger(gl.trace(network, w, x))
    assert arrays_fetched() == []


def test_a_diagnosis_fetches_only_tables_and_checks_fetch_no_array(cupy):
    debugger = gl.Debugger(gl.trace(network, cupy.asarray(W), cupy.asarray(X)))
    debugger.rules.register("Square", lambda op, grad: grad * op.x, name="halved")
    assert verdicts(debugger).count("wrong") == 1
    assert str(gl.compare(gl.Debugger(debugger.graph), debugger))
    assert arrays_fetched() == []
    assert [finding.kind for finding in gl.diagnose(debugger).findings] == ["wrong-rule"]
    _, *curves = arrays_fetched()  # each at fixed numbers, whatever the tensors' sizes
    assert set(curves) == {183}


@pytest.mark.parametrize(
    "op_type",
    [pytest.param(name, marks=[pytest.mark.slow] * bool(i % 10)) for i, name in enumerate(LARGEST)],
)
def test_a_check_on_the_device_finds_a_wrong_sign(move, op_type):
    built = Built(LARGEST[op_type], LARGEST[op_type].arrays("float32"))
    there, here = (
        gl.Debugger(built.graph, built.ys[0], built.feeds(), backend=b) for b in ("cupy", "numpy")
    )

    def negated(op, grad):
        return op.default_rule([-g for g in grad] if isinstance(grad, list | tuple) else -grad)

    assert verdicts(there) == verdicts(here)
    for debugger in (there, here):
        debugger.rules.register(op_type, negated)
    assert verdicts(there) == verdicts(here)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(6, 4).double()

    def forward(self, x):
        return torch.lgamma(self.layer(x).square() + 1).sum()  # PyTorch runs lgamma


def test_an_import_for_cupy_runs_there_with_pytorchs_gradients(move):
    model, x = Model(), torch.tensor(X)
    if torch.cuda.is_available() and backend_of([move(X)]).library.__spec__:
        model, x = model.cuda(), x.cuda()
    with gl.torch_options(backend="cupy"):
        graph = gl.from_torch(model, x)
    model(x).backward()
    grad = gl.Debugger(graph).grad("layer.weight")
    assert backend_of([grad]).on_device
    assert_same(grad, on_host(model.layer.weight.grad))


def test_nodes_that_pytorch_runs_get_their_arrays_by_dlpack(cupy):
    with gl.torch_options(backend="cupy", check=False):
        graph = gl.from_torch(Model(), torch.tensor(X))
    assert gl.Debugger(graph).error is None
    assert arrays_fetched() == []


def test_the_option_says_that_cupy_is_missing():
    with stand_in_cupy.replacing({"cupy": None}), pytest.raises(gl.BackendError, match="not inst"):
        gl.torch_options(backend="cupy").__enter__()
