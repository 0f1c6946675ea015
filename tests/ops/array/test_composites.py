"""NumPy functions that are made of other ops."""

import numpy as np
import pytest

import graphlab as gl
from graphlab.ops.array import composites as _composites
from tests.support.checks import assert_same, check_gradients, check_like_numpy, eager, uniform

V, M, T, S = (3,), (2, 3), (2, 3, 2), ()
CALLS = {
    "ravel": [(M,), (S,)],
    "moveaxis": [(T, 0, -1), (T, [0, 1], [2, 0])],
    "atleast_1d": [(S,), (M,)],
    "atleast_2d": [(S,), (V,), (T,)],
    "hstack": [([S, V],), ([M, (2, 1)],)],
    "vstack": [([V, M],), ([S, S],)],
    "column_stack": [([V, (3, 2)],)],
    "append": [(M, V), (M, M, 1), (V, 2.0)],
    "array_split": [((5,), 3), ((2,), 3), (M, [1], -1), (V, 1), (V, [-7, 9])],
    "tile": [(V, 2), (V, [2, 2]), (M, 2), (S, 3), (V, 0)],
    "repeat": [(M, 2), (M, [1, 0, 2], 1), (M, 2, -2), (S, 2)],
    "roll": [(M, 1), (M, -1, 1), (M, [1, 2], [0, -1]), (M, [1, 1], 1)],
    "fliplr": [(M,)],
    "flipud": [(M,)],
    "take_along_axis": [(M, np.array([[2, 2], [0, 1]]), 1), (M, np.array([5, 0]), None)],
    "sort": [(M,), (M, 0), (M, None)],
    "diff": [(M,), (M, 2), (M, 1, 0), (V, 0), (V, 4)],
    "diagonal": [(M,), (M, 1), (M, -1), (T, 1, 2, 1), (M, 0, 1, 0), (M, 7)],
    "diag": [(V,), (V, -1), (V, 2), (M, 1)],
    "trace": [(M,), (T, 1), (T, 0, 0, 2)],
    "tril": [(M,), (T, -1), (V,)],
    "triu": [(M,), (T, 1), (V, -1)],
    "outer": [(V, M)],
    "inner": [(V, V), (M, M), (V, M), (M, V), (S, M), (M, S)],
    "vdot": [(M, (3, 2))],
    "average": [(M,), (M, 1), (M, 1, V), (M, None, M), (M, 0, [1, 3])],
    "ptp": [(M,), (M, 0)],
    "count_nonzero": [(M,), (M, 1)],
    "isclose": [(M, V, 0.5, 0.5)],
    "allclose": [(M, V), (M, V, 0, 10)],
    "nan_to_num": [(M,)],
    "deg2rad": [(V,)],
    "rad2deg": [(V,)],
    "dot": [(V, V), (M, V), (V, T), (M, T), (T, M), (S, M), (M, 2.0)],
    "tensordot": [(M, M), (M, T, 0), (T, M, 1), (T, M, [[1, 0], [1, 0]]), (M, M, [0, 0])],
    "take": [(M, 4), (M, [[0, 0], [2, -1]], 1), (M, [], 0), (V, [True, False, True])],
    "matrix_transpose": [(T,)],
    "zeros_like": [(M,), (M, "int8")],
    "ones_like": [(M,)],
    "full_like": [(M, 2.5), (M, 2.5, int)],
}


def as_function(function, args):
    """The call as a function of its arrays, for each of which a tuple gives the shape."""

    def filled(value, fill):
        if type(value) is list:
            return [filled(item, fill) for item in value]
        return fill(value) if type(value) is tuple else value

    def call(*tensors):
        rest = iter(tensors)
        return function(*filled(list(args), lambda _: next(rest)))

    arrays = []
    filled(list(args), lambda shape: arrays.append(uniform(*shape, seed=len(arrays))))
    return call, arrays


def test_every_composite_is_called_here():
    defined = {f.__name__ for f in vars(gl.ops).values() if defined_in_composites(f)}
    assert len(defined) > 30 and defined <= CALLS.keys()


def defined_in_composites(function):
    return getattr(function, "__module__", None) == _composites.__name__


@pytest.mark.parametrize(
    ("name", "args"), [(name, args) for name in CALLS for args in CALLS[name]], ids=str
)
def test_against_numpy_and_slopes(name, args, backend):
    theirs, arrays = as_function(getattr(np, name), args)
    check_gradients(check_like_numpy(theirs, *arrays, backend=backend))
    ours, _ = as_function(getattr(gl.ops, name), args)
    assert_same(eager(ours, arrays, backend), theirs(*arrays))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("name", CALLS)
def test_other_dtypes(name, dtype):
    for args in CALLS[name]:
        function, arrays = as_function(getattr(np, name), args)
        check_like_numpy(function, *((abs(a) * 50 + 1).astype(dtype) for a in arrays))


def test_values_that_are_not_finite():
    x = np.array([np.nan, np.inf, -np.inf, 1], np.float32)
    check_like_numpy(lambda x: [np.nan_to_num(x), np.nan_to_num(x, nan=2, posinf=3, neginf=4)], x)
    check_like_numpy(lambda x: [np.isclose(x, x), np.isclose(x, -x), np.isclose(x, 1)], x)
    check_like_numpy(lambda x: [np.tril(x), np.triu(x), np.diag(x), np.sort(x)], x)


def test_bools():
    x = np.array([True, False, False])
    check_like_numpy(lambda x: [np.diff(x), np.isclose(x, ~x), np.tril(x), np.diag(x)], x)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.moveaxis(x, 5, 0),
        lambda x: np.diag(x),
        lambda x: np.diff(x, -1),
        lambda x: np.repeat(x, [1, 2, 3], 0),
        lambda x: np.roll(x, 1, 3),
        lambda x: np.array_split(x, 0),
        lambda x: np.average(x, weights=[1, 2]),
        lambda x: np.tensordot(x, x, [[0], [0, 1]]),
        lambda x: np.tensordot(x, x, [5, 0]),
        lambda x: np.tensordot(x, x[:1], [0, 0]),
    ],
)
def test_bad_arguments_name_the_line(call):
    with pytest.raises(gl.ShapeError, match=f"test_composites.py:{call.__code__.co_firstlineno}"):
        call(gl.Graph().constant(uniform(*T)))
