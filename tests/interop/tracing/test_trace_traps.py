"""Code on which a tracer can silently give a wrong number, against what it does untraced."""

import dataclasses
import threading
import tracemalloc
import types
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.spatial.distance
import scipy.special
import scipy.stats

import graphlab as gl
from graphlab.interop.tracing import sources

X = np.array([[1.0, 2], [3, 5], [4, 1]])
W = np.array([0.5, -1.5])
SERIES = pd.Series([1.0, 2, 9])
SHUFFLED = pd.Series([1.0, 2, 9], index=[2, 0, 1])
WITH_A_GAP = pd.Series([1.0, np.nan, 9])
FRAME = pd.DataFrame(X)


def assert_as_untraced(function, w=W):
    value, gradient = gl.value_and_grad(function)(w)
    steps = 1e-6 * np.eye(w.size).reshape(-1, *w.shape)
    slopes = [(function(w + step) - function(w - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(value, function(w))
    np.testing.assert_allclose(gradient.ravel(), slopes, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "function",
    [
        lambda w: ((X @ w - SERIES) ** 2).mean(),
        lambda w: np.abs(SHUFFLED - X @ w).sum(),
        lambda w: np.std(X @ w - SERIES),
        lambda w: (X @ w - SERIES).std(ddof=0),
        lambda w: np.dot(FRAME, w).std(),
        lambda w: sum(r * r for r in X @ w - SHUFFLED),
        lambda w: (X @ w - SERIES.to_numpy()).std(),
    ],
)
def test_pandas_objects_work_where_they_mean_what_arrays_do(function):
    assert_as_untraced(function)


def subtract_in_place(w):
    residual = X @ w - SERIES
    residual -= 1
    return residual.var()


@pytest.mark.parametrize(
    "function",
    [
        lambda w: (X @ w - SERIES).std(),
        lambda w: np.exp(SERIES * (X @ w) / 50).var(),
        lambda w: (X @ w - WITH_A_GAP).sum(),
        lambda w: np.mean(X @ w - WITH_A_GAP),
        lambda w: (X @ w - SHUFFLED)[0],
        lambda w: ((X @ w - SHUFFLED) * SERIES).sum(),
        lambda w: ((r := X @ w - SERIES)[1:] - r[:-1]).sum(),
        lambda w: np.square((d := w * FRAME) - d.mean()).sum().sum(),
        subtract_in_place,
    ],
)
def test_pandas_own_meaning_is_refused_at_its_line(function):
    with pytest.raises(gl.UnsupportedOpError, match=r"test_trace_traps.py:\d+ .* \.to_numpy"):
        gl.grad(function)(W)


@dataclasses.dataclass
class Config:
    l2: float = 1.0


class Slotted:
    __slots__ = ("l2",)


def with_a_lock():
    return types.SimpleNamespace(lock=threading.Lock())


@pytest.mark.parametrize(
    "make", [Config, Slotted, types.SimpleNamespace, lambda: type("Settings", (), {}), with_a_lock]
)
def test_the_cache_follows_what_an_object_holds(make):
    config = make()
    grad = gl.grad(lambda w, config: config.l2 * (w**2).sum(), cache=True)
    for config.l2 in (1.0, 1.0, 10.0, 1.0):
        np.testing.assert_allclose(grad(W, config), 2 * config.l2 * W)


def test_the_cache_follows_an_array_in_an_object_and_is_kept_while_nothing_changes():
    data, traces = types.SimpleNamespace(inner=[Config(np.ones(2))], act=np.tanh), []
    grad = gl.grad(lambda w, d: traces.append(1) or w @ d.act(d.inner[0].l2), cache=True)
    grad(W, data), grad(W, data)
    assert len(traces) == 1
    data.inner[0].l2[0] = 0
    np.testing.assert_allclose(grad(W, data), np.tanh([0, 1]))


@pytest.mark.parametrize(
    "part",
    [
        lambda p: p[..., 0],
        lambda p: p[1, ...],
        lambda p: p[0],
        lambda p: p[:1].reshape(()),
        lambda p: p[1:].squeeze(),
        lambda p: p[..., 0][...],
        lambda p: p[..., 0][()],
        lambda p: p[..., 0][None],
        lambda p: p[..., 0].T,
        lambda p: p[..., 0].reshape(1),
        lambda p: p[..., 0].copy(),
    ],
)
def test_a_part_with_no_axes_is_a_view_where_it_is_in_numpy(part):
    def write_to_the_part(p):
        p = p.copy()
        taken = part(p)
        taken *= 3
        return (p**2).sum() + np.sum(taken)

    def write_to_the_whole(p):
        p = p.copy()
        taken = part(p)
        p *= 3
        return np.sum(taken**2)

    assert_as_untraced(write_to_the_part)
    assert_as_untraced(write_to_the_whole)


STAMPS = np.array([1_700_000_000_000_000_123, 5])


@pytest.mark.parametrize(
    ("integers", "compute"),
    [
        (STAMPS, lambda t, n: t % n),
        (STAMPS, lambda t, n: t // n % 7),
        (STAMPS, lambda t, n: (t + n) - t),
        (STAMPS, lambda t, n: np.maximum(t, n - 1) % 10),
        (np.array([10**14 + 1, 5]), lambda t, n: (t * n + 1) % 7),
        (np.array([2**31 - 5, 5], "int32"), lambda t, n: t + n),
        (np.array([3, 5]), lambda t, n: t * n / 7),
    ],
)
def test_an_int_argument_meets_integers_as_an_int(integers, compute):
    graph = gl.trace(lambda w, t, n: (w * compute(t, n)).sum(), W, integers, 1000)
    np.testing.assert_array_equal(gl.Debugger(graph).grad("w"), compute(integers, 1000))


def test_an_int_argument_that_loses_no_digit_keeps_its_gradient():
    assert gl.Debugger(gl.trace(lambda n, t: (n * t).sum(), 2, np.array([3, 5]))).grad("n") == 8


@pytest.mark.parametrize(
    "read",
    [
        lambda w: np.arange(3.0).searchsorted(w),
        lambda w: scipy.spatial.distance.braycurtis(X[0], w) > 0,
        lambda w: np.random.default_rng(0).normal(w) > 0,
    ],
)
def test_a_written_array_is_never_read_as_nan(read):
    kept = []

    def function(v):
        w = np.zeros(2)
        kept.append(early_view := w[:])
        w[:] = v
        return (v[0] * read(early_view)).sum()

    with pytest.raises(gl.GraphlabError, match=r"test_trace_traps.py:\d+"):
        gl.grad(function)(W)
    np.testing.assert_array_equal(np.asarray(kept[0]), W)


@pytest.mark.parametrize(
    "call",
    [
        scipy.special.dawsn,
        scipy.stats.skew,
        scipy.stats.laplace.cdf,
        lambda w: scipy.linalg.logm(X[:2] * w),
    ],
)
def test_an_error_inside_scipy_names_the_users_line(call):
    with pytest.raises(gl.GraphlabError, match=r"test_trace_traps.py:\d+"):
        gl.grad(lambda w: call(w).sum())(W)


@pytest.mark.parametrize(
    "read",
    [
        lambda w: X.dot(w),
        lambda w: X[0].dot(w),
        lambda w: scipy.spatial.distance.cdist(X, w[None]),
        scipy.special.logsumexp,
        scipy.stats.norm.logpdf,
    ],
)
def test_a_written_array_is_followed_into_scipy(read):
    def function(v):
        early_view = (w := np.zeros(2))[:]
        w[:] = v
        return np.sum(read(early_view))

    slopes = [(function(W + step) - function(W - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(gl.grad(function)(W), slopes, 1e-6)
    assert gl.grad(scipy.special.logsumexp)(np.zeros(2)).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("read", [lambda h, i: h[i], lambda h, i: h[i].reshape(10, 10).T.ravel()])
@pytest.mark.parametrize("make", [np.zeros, lambda shape: np.zeros(shape[::-1]).T])
def test_filling_a_history_takes_linear_memory(make, read):
    def filled(w, steps):
        history = make((steps, 100)) + 0 * w
        history[0] = w
        for i in range(1, steps):
            history[i] = np.tanh(read(history, i - 1) * w)
        return history.sum()

    def peak(steps):
        tracemalloc.start()
        gl.grad(filled)(np.ones(100), steps)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert_as_untraced(lambda w: filled(np.tile(w, 50), 4))
    assert peak(160) < 5 * peak(40)


def test_a_rule_still_sees_the_old_values_of_a_history():
    def function(w):
        history = np.zeros((3, 2))
        for i in range(3):
            history[i] = w + history[i - 1]
        return history.sum()

    rules = gl.GradientRegistry()
    rules.register("SetItem", lambda op, grad: (grad, op.x.sum(0), None))
    expected = gl.Debugger(gl.trace(function, W), rules=rules).grad("w")
    np.testing.assert_allclose(gl.grad(function, rules=rules)(W), expected)


def test_a_look_up_in_a_loop_visits_each_node_once():
    def function(w):
        x = w
        for _ in range(100):
            x = np.sin(x * w)
            x = x + w[int(np.floor(x[0]))]
        return x.sum()

    visited, upstream = [], sources.upstream

    def counting(*args):
        visited.extend(found := upstream(*args))
        return found

    with mock.patch.object(sources, "upstream", counting):
        graph = gl.trace(function, np.ones(4))
    assert 0 < len(visited) <= len(graph.operations)
