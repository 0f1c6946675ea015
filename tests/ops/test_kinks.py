"""Values and gradients where a slope says nothing: kinks, ties, poles, inf and NaN."""

import itertools
from math import inf, nan

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from graphlab import ops
from tests.support.checks import Built, assert_same

POINTS = [-inf, -800.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 800.0, inf, nan]


def ours(function, *arrays, upstream=1.0):
    """The value and the gradients, on which the graph and the debugger must agree."""
    built = Built(function, [np.asarray(array) for array in arrays])
    loss = ops.sum(built.ys[0] * upstream)
    gradients = built.run(built.gradients(loss))
    assert_same(built.debugger_gradients(loss), gradients)
    return [*built.run(), *gradients]


def pytorchs(function, *arrays, upstream=1.0):
    tensors = [torch.tensor(np.asarray(array), requires_grad=True) for array in arrays]
    y = function(*tensors)
    gradients = torch.autograd.grad(y, tensors, torch.full_like(y, upstream))
    return [tensor.detach().numpy() for tensor in (y, *gradients)]


UNARY = """negative abs square sqrt reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan
arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh erf sigmoid sign floor ceil trunc
round relu leaky_relu softplus gelu"""


@pytest.mark.parametrize("upstream", [1.0, 0.0, inf])
@pytest.mark.parametrize("name", UNARY.split())
def test_one_input(name, upstream):
    theirs = getattr(F if name in ("leaky_relu", "softplus", "gelu") else torch, name)
    found = ours(getattr(ops, name), POINTS, upstream=upstream)
    expected = pytorchs(theirs, POINTS, upstream=upstream)
    if name == "sign":
        expected[0][-1] = nan  # values are NumPy's, and PyTorch's sign of NaN is 0
    assert_same(found, expected)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "subtract",
        "multiply",
        "divide",
        "remainder",
        "pow",
        "hypot",
        "maximum",
        "minimum",
        "logaddexp",
        "atan2",
    ],
)
def test_two_inputs(name):
    a, b = np.array(list(itertools.product(POINTS, POINTS))).T
    assert_same(ours(getattr(ops, name), a, b), pytorchs(getattr(torch, name), a, b))


ROWS = [
    [1.0, 3.0, 3.0],
    [2.0, 2.0, 2.0],
    [0.1, 0.1, 0.1],
    [0.0, 0.0, 0.0],
    [0.0, 2.0, -3.0],
    [0.0, 2.0, 0.0],
    [-3.0, 1.0, 3.0],
    [1.0, -inf, 2.0],
    [1.0, inf, 2.0],
    [1.0, nan, 2.0],
    [-inf, -inf, -inf],
    [1000.0, 0.0, -1000.0],
]
REDUCTIONS = {
    "sum": (ops.sum, torch.sum),
    "mean": (ops.mean, torch.mean),
    "max": (ops.max, torch.max),
    "min": (ops.min, torch.min),
    "amax": (lambda x: ops.max(x, convention="tensorflow"), torch.amax),
    "amin": (lambda x: ops.min(x, convention="tensorflow"), torch.amin),
    "prod": (ops.prod, torch.prod),
    "var": (ops.var, lambda x: torch.var(x, correction=0)),
    "std": (ops.std, lambda x: torch.std(x, correction=0)),
    "cumsum": (ops.cumsum, lambda x: torch.cumsum(x, 0)),
    "cumprod": (ops.cumprod, lambda x: torch.cumprod(x, 0)),
    "logsumexp": (ops.logsumexp, lambda x: torch.logsumexp(x, 0)),
    "softmax": (lambda x: ops.softmax(x)[0], lambda x: torch.softmax(x, 0)[0]),
    "log_softmax": (lambda x: ops.log_softmax(x)[0], lambda x: torch.log_softmax(x, 0)[0]),
    "sort": (lambda x: ops.sort(x)[1], lambda x: torch.sort(x, stable=True)[0][1]),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, 0),
        lambda x: F.cross_entropy(x, torch.tensor(0)),
    ),
    **{
        f"norm {p}": (lambda x, p=p: ops.norm(x, p), lambda x, p=p: torch.linalg.vector_norm(x, p))
        for p in (0.5, 1, 2, 3, inf, -inf)
    },
}


# PyTorch divides the product by each element, and takes a rounded mean for a spread.
TRUER_THAN_PYTORCH = {
    ("prod", "[1.0, -inf, 2.0]"): [-inf, 2, -inf],
    ("prod", "[1.0, inf, 2.0]"): [inf, 2, inf],
    ("prod", "[1.0, nan, 2.0]"): [nan, 2, nan],
    ("prod", "[-inf, -inf, -inf]"): [inf, inf, inf],
    ("cumprod", "[1.0, -inf, 2.0]"): [-inf, 3, -inf],
    ("cumprod", "[1.0, inf, 2.0]"): [inf, 3, inf],
    ("cumprod", "[1.0, nan, 2.0]"): [nan, 3, nan],
    ("cumprod", "[-inf, -inf, -inf]"): [inf, inf, inf],
    ("std", "[0.1, 0.1, 0.1]"): [0.0, 0.0, 0.0],
}


@pytest.mark.parametrize("row", ROWS, ids=str)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_along_an_axis(name, row):
    function, theirs = REDUCTIONS[name]
    value, gradient = pytorchs(theirs, row)
    gradient = np.array(TRUER_THAN_PYTORCH.get((name, str(row)), gradient))
    assert_same(ours(function, row), [value, gradient])


def test_clip_at_and_between_its_bounds():
    x, low, high = np.array(list(itertools.product([-1.0, 0.0, 1.0, inf, nan], repeat=3))).T
    expected = pytorchs(torch.clamp, x, low, high)
    # Between equal bounds PyTorch sends nothing anywhere, though moving both moves the result.
    expected[2][(x < low) & (low == high)] = 1
    assert_same(ours(ops.clip, x, low, high), expected)


def test_a_zeroth_power_is_flat_where_the_reciprocal_overflows():
    x = np.array([1e-6, 0], np.float16)
    assert_same(ours(lambda x: x**0, x), [np.ones_like(x), np.zeros_like(x)])


def test_logsumexp_shares_its_gradient_between_huge_equals():
    # PyTorch gives 1 to each.
    assert_same(ours(ops.logsumexp, [1e17, 1e17])[1], np.array([0.5, 0.5]))


def test_a_nan_that_where_discards_still_poisons_the_gradient():
    x = [-1.0, 0.0, 4.0]
    found = ours(lambda x: ops.where(x > 0, ops.sqrt(x), 0), x)
    assert_same(found, pytorchs(lambda x: torch.where(x > 0, x.sqrt(), 0), x))
    assert_same(found[1], np.array([nan, nan, 0.25]))


def test_stop_gradient_sends_nothing_rather_than_zeros():
    found = ours(lambda x: x * ops.stop_gradient(ops.sqrt(x)), [0.0, 4.0])
    assert_same(found[1], np.array([0.0, 2.0]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("x", [np.empty(0), np.array([1.0]), np.array([1.0, 3.0])], ids=len)
def test_spreads_with_too_few_elements(x):
    assert_same(ours(lambda x: ops.var(x, ddof=2), x)[0], np.var(x, ddof=2))
    assert not np.isfinite(ours(lambda x: ops.var(x, ddof=3), x)[1]).any()
    assert_same(ours(ops.std, x), pytorchs(lambda x: torch.std(x, correction=0), x))
