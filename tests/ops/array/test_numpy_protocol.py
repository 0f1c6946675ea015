"""Operators, methods and NumPy's functions on graph tensors."""

import numpy as np
import pytest
from scipy import special

import graphlab as gl
from tests.support.checks import Built, check_gradients, check_like_numpy, uniform

X = uniform(2, 3)
SMALL = np.array([[100, 90, 3], [120, 7, 0]], np.int8)


def each(expressions):
    """One test for each line, which is an expression in x."""
    lines = [line.strip() for line in expressions.strip().splitlines()]
    functions = [eval(f"lambda x: {line}", {"np": np, "X": X}) for line in lines]
    return pytest.mark.parametrize("function", functions, ids=lines)


@each("""
    [-x, +x, abs(x), x @ X.T, X.T @ x, [1.0, 2.0] @ x, X - x, [1, 2, 3] / x, 2**x]
    [*divmod(x, 0.7), *divmod(5, x)]
    [x.T, x.mT, x.real, x.conj(), x.flatten(), x.ravel(), x.copy(), x.swapaxes(0, 1)]
    [x.reshape(3, 2), x.reshape((3, 2)), x.reshape(-1), x.reshape([6]), x[None].squeeze(0)]
    [x.transpose(), x.transpose(1, 0), x.transpose((1, 0)), x.transpose(None)]
    [x.sum(), x.mean(1), x.max(0), x.min(axis=(0, 1)), x.prod(1), x.var(ddof=1), x.std(0)]
    [x.all(), x.any(0), x.argmax(), x.argmin(1), x.argsort(), x.argsort(None)]
    [x.cumsum(), x.cumprod(1), x.clip(0), x.clip(max=1), x.clip(-1, 1), x.round(1)]
    [x.dot(X.T), x.diagonal(), x.trace(), x.take([1], 1), x.repeat(2, 0), x.astype(int)]
    [*x, x * len(x) * x.ndim * x.size * np.size(x, 1) * np.ndim(x) * np.shape(x)[1]]
    [np.add.reduce(x), np.add.reduce(x, 1), np.multiply.reduce(x, None), np.maximum.reduce(x)]
    [np.logaddexp.reduce(x, axis=1), np.add.accumulate(x), np.multiply.accumulate(x, 1)]
    [np.subtract.outer(x, x[0]), np.multiply.outer(2.0, x), np.add.outer(x, 1)]
    [np.sum(a=x), np.sum(x, ()), np.dot(a=x, b=X.T), np.flip(m=x), np.tile(A=x, reps=2)]
    [np.clip(x, a_min=0, a_max=1), np.clip(x, min=0), np.var(x, correction=1)]
    [np.sum(x, out=None, dtype=None), np.sum(x, keepdims=True), np.exp(x, where=True)]
    [np.sum(x, 1, None, None, True), np.mean(x, 0, float), x.sum(0, None, None, True)]
    [np.max(x, 1, None, True), x.min(1, None), np.argmax(x, 1, None), np.any(x, 0, None, True)]
    [np.var(x, 1, None, None, 1), x.std(1, None, None, 1, True), np.ptp(x, 1, None, True)]
    [np.cumsum(x, 1, float), np.round(x, 1, None), np.clip(x, 0, 1, None), x.trace(0, 0, 1, float)]
    [np.sort(x, 0, "stable"), np.argsort(x, kind="stable"), np.take(x, 1, 0, None, "raise")]
    [np.reshape(x, 6, "C"), np.copy(x, "K"), np.zeros_like(x, None, "K", True, (4,))]
    [np.nan_to_num(x, True, 1.0), np.full_like(x, 2, int, "C"), x.astype(float, copy=False)]
    [np.linalg.norm(x), np.linalg.norm(x, 1, 1, True), np.linalg.norm(x, np.inf, (1, 0))]
    [np.stack([x, X], 1), np.concatenate((x, X), axis=None), np.stack(x), np.concatenate(x)]
    [np.pad(x, 1, constant_values=((1, 2), (3, 4))), np.pad(x, [[1], [2]]), np.pad(x, 4, "reflect")]
    [np.less(x, 0.5, dtype=bool), np.isnan(x, dtype=bool), np.equal.outer(x, X, dtype=bool)]
""")
def test_gives_what_numpy_gives(function):
    check_gradients(check_like_numpy(function, X))


@each("""
    [np.sum(x, dtype=np.int8), np.sum(x, 0, np.float32), x.prod(1, float), x.mean(dtype="float32")]
    [np.add(x, x, dtype=int), np.multiply(x, 3, dtype=np.float32), np.exp(x // 50, dtype=float)]
    [np.matmul(x, x.T, dtype=int), np.einsum("ij,ij", x, x, dtype=int), np.trace(x, dtype=float)]
    [np.cumsum(x, dtype=np.int8), np.var(x, dtype=np.float32), np.add.reduce(x, 0, np.int16)]
    [np.stack([x, x], dtype=float), np.concatenate([x, x], dtype=int), np.vstack([x], dtype=int)]
    [np.clip(x, 0, 50, dtype=float), np.sum(x, dtype=bool), np.sum(a=x, dtype=np.int8)]
    [np.linalg.norm(x), np.linalg.norm(x, 1), np.average(x, 1, x[0]), ~x, x % 7]
""")
def test_dtype_is_the_one_computed_in(function):
    check_like_numpy(function, SMALL)


@each("""
    np.exp(x, where=X > 0)
    x.T.ravel("K")
    np.isclose(x, x, equal_nan=True)
    np.nan_to_num(x, False)
    np.pad(x, 1, "reflect", reflect_type="odd")
    x.tobytes()
""")
def test_what_we_lack_is_refused_not_ignored(function):
    with pytest.raises(gl.UnsupportedOpError, match="<string>:1"):
        Built(function, [X])


@each("""
    np.average(x, 0, None, True)
    np.isclose(x, x, 0, 0, True)
""")
def test_positional_arguments_that_we_lack_are_refused(function):
    with pytest.raises(gl.GraphlabError, match="<string>:1"):
        Built(function, [X])


@each("""
    np.exp(x, out=np.empty((2, 3)))
    np.add(x, 1, np.empty((2, 3)))
    np.sum(x, 0, None, np.empty(3))
    np.clip(x, 0, 1, np.empty((2, 3)))
    X.copy().__iadd__(x)
    x.__setitem__(0, 1.0)
""")
def test_nothing_is_written_in_place_outside_tracing(function):
    with pytest.raises(gl.GraphError, match="graph tensor cannot be"):
        Built(function, [X])


@each("""
    np.sum(x, where=X > 0)
    np.sum(x, 0, None, None, False, 5.0)
    np.max(x, initial=5)
    x.reshape(3, 2, order="F")
    np.reshape(x, 6, "F")
    x.ravel("F")
    x.flatten("F")
    np.take(x, 9, mode="wrap")
    np.diff(x, prepend=0)
    np.pad(x, 1, "mean")
    np.linalg.norm(x, 2)
    np.linalg.norm(x, "nuc")
    np.subtract.reduce(x)
    np.average(x, 0, returned=True)[0]
    np.diff(x, 1, 0, 0.0)
""")
def test_rarer_arguments(function):
    check_like_numpy(function, X)


def test_a_missing_function_is_named_with_how_to_add_it():
    with pytest.raises(gl.UnsupportedOpError, match=r"(?s)np\.fft\.fft.*gl\.define_op"):
        Built(np.fft.fft, [X])


def test_scipys_ufuncs():
    check_like_numpy(lambda x: [special.erf(x), special.expit(x)], X)


def test_augmented_assignment_makes_a_new_tensor():
    graph = gl.Graph()
    y = x = graph.constant(X)
    y += 1
    np.testing.assert_array_equal(gl.Session(graph).run([x, y]), [X, X + 1])


def test_attributes_that_do_not_exist():
    x = gl.Graph().constant(X)
    assert not hasattr(x, "tobytes") and not hasattr(x, "nonsense")
    with pytest.raises(AttributeError, match="'relu'"):
        _ = gl.ops.rellu
    with pytest.raises(TypeError):
        x + "text"
