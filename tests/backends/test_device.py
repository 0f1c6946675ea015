"""The tools on arrays that live on a GPU: on the stand-in, and with `-m gpu` on CuPy."""

import numpy as np
import pytest
import torch

import graphlab as gl
from graphlab.autodiff.library import library
from graphlab.backends import backend_of, get_backend
from graphlab.debug import statistics as survey
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.statistics import norm_of, zeros_in
from graphlab.explain.summary import summarize
from tests.ops.test_samples import OPS, SLOPED
from tests.support import stand_in_cupy
from tests.support.checks import Built, assert_same, uniform

W, X = uniform(3, 3), uniform(5, 3)


def on_device(*arrays):
    return all(backend_of([array]).on_device for array in arrays)


def loss(w, x):
    h = gl.ops.relu(x @ w)
    y = np.tanh(h) + h * x
    return np.sqrt(y * y).sum() if x.sum() < 100 else y.mean()


def smooth(w, x):
    return np.tanh(x @ w).sum()


def test_device_inputs_select_the_device(move):
    expected, w, x = gl.grad(smooth)(W, X), move(W), move(X)
    graph, cached = gl.trace(smooth, W, X), gl.grad(smooth, cache=True)
    session, (grad,) = gl.Session(graph), gl.gradients(graph.outputs[0], "w")
    fed_later = gl.Debugger(graph)
    fed_later.feed({"x": x})
    found = [
        gl.grad(smooth)(w, x),
        gl.grad(smooth)(W, x),
        gl.grad(lambda w: smooth(w, x))(W),
        *(cached(w, x) for _ in range(4)),
        *(session.run(grad, {"x": x}) for _ in range(3)),
        gl.Debugger(graph, feeds={"x": x}).grad("w"),
        fed_later.grad("w"),
        as_debugger(smooth, w, x).grad("w"),
    ]
    assert [on_device(array) for array in found] == [True] * len(found)
    assert_same(found, [expected] * len(found))
    for array in (session.run(grad, {"x": X}), cached(W, X)):
        assert type(array) is np.ndarray
    assert type(gl.Debugger(graph, feeds={"x": x}, backend="numpy").grad("w")) is np.ndarray


def test_a_stored_array_selects_it_and_another_trace_keeps_it(move):
    graph = gl.Graph()
    y = graph.variable("w", move(W)).sum()
    assert on_device(gl.Session(graph).run(y), gl.Debugger(graph).grad("w"))
    debugger = as_debugger(loss, move(W), move(X))
    debugger.feed({"x": np.abs(X) * 100})
    assert on_device(debugger.grad("w"))
    assert_same(debugger.grad("w"), gl.grad(loss)(W, np.abs(X) * 100))


def test_every_rule_of_the_library(move):
    for op_type, case in {case.op_type: case for case in reversed(SLOPED)}.items():
        names = set(library(OPS[op_type])) - {"default", "zero"}
        if names:
            built = Built(case, case.arrays())
            y, feeds = built.weighted_sum(built.ys), built.feeds()
            there, here = (gl.Debugger(built.graph, y, feeds, backend=b) for b in ("cupy", "numpy"))
        for name in names:
            there.rules.use(op_type, name)
            here.rules.use(op_type, name)
            assert_same(there.grad(built.floats[0]), here.grad(built.floats[0]))


ARRAYS = [
    *(uniform(4, 5).astype(dtype) for dtype in ("float16", "float32", "int8", "bool")),
    *(uniform(7) * scale for scale in (0, 1e-300, 1e300)),
    *(np.array(x) for x in (2.5, True, -3, [1.0, np.nan], [2**62, 1], [], [True, False])),
    np.array([np.nan, np.inf, -np.inf, -np.inf, 0]),
    np.array([1, 2, 3, -np.inf]),
    np.full(4, 1.5e308),
    np.full(4, -128, np.int8),
    2**62 + np.arange(4),
    np.zeros((0, 3)),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}")
def test_a_summary_is_the_one_that_numpy_gives(move, array, monkeypatch):
    monkeypatch.setattr(survey, "_CHUNK", 3)
    assert summarize(move(array))[:3] == summarize(array)[:3]
    assert zeros_in(move(array)) == (array == 0).sum()
    assert norm_of(move(array)) == pytest.approx(norm_of(array), rel=1e-12, abs=0, nan_ok=True)


def test_the_reports_are_those_of_numpy(move):
    rules = gl.GradientRegistry()
    rules.register("Tanh", lambda op, grad: grad * np.cosh(op.x), name="wrong")

    def reports(w, x):
        debugger = gl.Debugger(gl.trace(loss, w, x))
        swapped = gl.Debugger(gl.trace(smooth, w, x), rules=rules)
        return (
            str(gl.diagnose(debugger)),
            [check.verdict for check in gl.check_gradients(swapped)],
            str(gl.compare(gl.Debugger(swapped.graph), swapped)),
            str(gl.sweep(debugger, [(w, x), (w, -x)])),
        )

    assert reports(move(W), move(X)) == reports(W, X)


def test_a_cuda_tensor_arrives_by_dlpack_with_no_copy():
    class OnGpu(torch.Tensor):
        is_cuda = True

        def numpy(self, **options):
            raise AssertionError("It went through main memory.")

    tensor, graph = torch.tensor(X, requires_grad=True).as_subclass(OnGpu), gl.trace(smooth, W, X)
    with stand_in_cupy.installed():
        assert np.shares_memory(
            get_backend("cupy").asarray(tensor)._data, np.from_dlpack(tensor.detach())
        )
        for x in (tensor, torch.tensor(X, requires_grad=True)):
            assert_same(gl.Session(graph, "cupy").run(graph.outputs[0], {"x": x}), smooth(W, X))


@pytest.mark.gpu
def test_a_real_cuda_tensor_shares_its_memory():
    if not torch.cuda.is_available():
        pytest.skip("Needs a GPU, and PyTorch built for it.")
    tensor = torch.tensor(X, device="cuda", requires_grad=True)
    assert get_backend("cupy").asarray(tensor).data.ptr == tensor.data_ptr()


@pytest.mark.parametrize("index", [5, -6])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x[i],
        lambda x, i: x[i, i],
        lambda x, i: np.take(x, i, axis=0),
        lambda x, i: np.take_along_axis(x, i[:, None], axis=0),
        lambda x, i: gl.ops.setitem(x, i, 0.0),
        lambda x, i: gl.ops.embedding(x, i),
        lambda x, i: gl.ops.cross_entropy(x[:2], i),
        lambda x, i: gl.ops.dynamic_partition(x[:2], i, 2)[0],
    ],
)
def test_an_index_out_of_range_is_numpys_error(move, function, index):
    arrays, errors = [X, np.array([0, 1])], []
    for backend in ("numpy", "cupy"):
        built = Built(function, arrays, backend=backend)
        for _ in range(3):  # the later runs are optimised
            built.run()
            with pytest.raises(gl.GraphlabError) as raised:
                built.run(arrays=[X, np.array([0, index])])
            errors.append((raised.type, str(raised.value)))
    assert len(set(errors)) == 1
