"""Python numbers take on the precision of the arrays that they meet, as in NumPy."""

import itertools
import operator

import numpy as np
import pytest

import graphlab as gl
from tests.support.checks import Built, assert_same, check_like_numpy, eager

DTYPES = ["bool", "uint8", "int8", "int64", "uint64", "float16", "float32", "float64"]
SCALARS = [True, 3, 2.5, np.float32(2.5), np.float64(2.5), np.int16(3), np.array(2.5)]
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge"


def like_numpy_or_refused(function, *arrays, backend="numpy"):
    try:
        with np.errstate(all="ignore"):
            function(*arrays)
    except TypeError:
        with pytest.raises(gl.DTypeError):
            Built(function, arrays)
    else:
        check_like_numpy(function, *arrays, backend=backend)


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators_with_scalars_on_either_side(name, backend):
    apply = getattr(operator, name)
    for dtype, scalar in itertools.product(DTYPES, SCALARS):
        x = np.array([1, 2, 5], dtype)
        like_numpy_or_refused(lambda x, s=scalar: [apply(x, s), apply(s, x)], x, backend=backend)


@pytest.mark.parametrize("dtype", DTYPES)
def test_where_and_maximum(dtype, backend):
    mask = np.array([True, False, True])
    for s in SCALARS:
        check_like_numpy(
            lambda x, s=s: [
                np.where(mask, x, s),
                np.where(x, s, 0),
                np.where(x, s, 0.5),
                np.maximum(x, s),
                np.minimum(s, x),
            ],
            np.array([0, 2, 5], dtype),
            backend=backend,
        )


@pytest.mark.parametrize("dtype", DTYPES)
def test_clip(dtype, backend):
    bounds = [None, True, 1, 2.5, np.uint8(2), np.float16(3), np.array([-500, 2, 500])]
    x = np.array([0, 2, 5], dtype)
    for low, high in list(itertools.product(bounds, bounds))[1:]:
        check_like_numpy(lambda x, a=low, b=high: np.clip(x, a, b), x, backend=backend)
        found = eager(lambda x, a=low, b=high: gl.ops.clip(x, a, b), [x], backend)
        assert_same(found, np.clip(x, low, high))


def test_clip_takes_bounds_outside_the_dtype():
    check_like_numpy(lambda x: np.clip(x, -1000, 1000), np.array([-128, 127], np.int8))
    check_like_numpy(lambda x: np.clip(x, -1000, 0.5), np.array([-128, 127], np.int8))


def test_a_python_number_is_compared_in_the_arrays_precision(backend):
    x = np.array([0.1, 0.2], np.float32)
    built = check_like_numpy(lambda x: [np.maximum(x, 0.1), x == 0.1], x, backend=backend)
    loss, tie = gl.ops.sum(built.ys[0]), np.array([0.5, 1], np.float32)
    assert_same(built.run(built.gradients(loss)), tie)
    assert_same(built.debugger_gradients(loss), tie)


def test_arithmetic_between_weak_constants_stays_weak():
    graph = gl.Graph()
    x, two = graph.constant(np.float32(3)), graph.constant(2.0)
    yes = graph.constant(True)
    assert_same(gl.Session(graph).run(x * (-two / 4 + 1)), np.float32(1.5))
    assert_same(gl.Session(graph).run(yes + yes), np.int64(2))
    assert (x * graph.constant(2.0, "float64")).dtype == np.float64
    assert (x * np.exp(two)).dtype == (np.float32(3) * np.exp(2.0)).dtype


def test_an_int_that_does_not_fit_is_refused_not_wrapped():
    x = np.array([1], np.int8)
    with pytest.raises(gl.GraphlabError, match="300"):
        Built(lambda x: x + 300, [x]).run()
    with pytest.raises(gl.DTypeError, match="300"):
        gl.ops.setitem(x, 0, 300)
    check_like_numpy(lambda x: x < 300, x)


def test_an_int_beyond_int64_works_with_floats():
    check_like_numpy(lambda x: x / 10**20, np.array([3e20]))


@pytest.mark.parametrize("name", ["fabs", "rint", "deg2rad", "rad2deg", "fix", "absolute"])
@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_aliases_have_numpys_dtype(name, dtype):
    check_like_numpy(getattr(np, name), np.array([0, 3], dtype))


def test_float16_gradients_are_summed_without_losing_terms(backend):
    x = np.ones(1, np.float16)
    for function in (lambda x: x + np.zeros((4096, 1), np.float16), lambda x: x[[0] * 4096]):
        built = Built(function, [x], backend=backend)
        assert_same(built.run(built.gradients(built.ys[0])), np.array([4096], np.float16))


def test_a_float16_mean_of_more_elements_than_float16_can_count(backend):
    built = Built(np.mean, [np.ones(2**17, np.float16)], backend=backend)
    (gradient,) = built.run(built.gradients(built.ys[0] * 1024))
    np.testing.assert_array_equal(gradient, np.float16(2**-7))
