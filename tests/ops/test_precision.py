"""Long float32 sums, and infinite gradients at elements that an op did not choose."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops

ROWS = 400_000
ZEROS, ONES = np.zeros((ROWS, 3), "float32"), np.ones((ROWS, 3), "float32")


@pytest.mark.parametrize(
    "spread",
    [
        lambda b: ZEROS + b,
        lambda b: ONES * b,
        lambda b: np.broadcast_to(b, ZEROS.shape),
        lambda b: np.tile(b, (ROWS, 1)),
        lambda b: b[None][np.zeros(ROWS, int)],
        lambda b: ops.embedding(b[None], np.zeros(ROWS, int)),
        lambda b: ops.linear(ZEROS, np.eye(3, dtype="float32"), b),
        lambda b: ops.layer_norm(ZEROS, 1.0, b),
        lambda b: ops.batch_norm(ZEROS, 1.0, b),
        lambda b: np.einsum("ij,j->ij", ONES, b),
        lambda b: np.concatenate([b[None], ZEROS[1:]]).cumsum(0),
    ],
)
def test_a_gradient_that_is_a_long_float32_sum_does_not_drift(spread):
    b, grad = np.zeros(3, "float32"), gl.grad(lambda b: spread(b).mean(), cache=True)
    for _ in range(3):  # traced, planned and optimised
        found = grad(b)
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, 1 / 3, rtol=1e-5)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "norm"])
def test_a_long_reduction_is_as_in_float64(name):
    x = np.random.default_rng(0).uniform(1, 1.1, (ROWS, 2)).astype("float32")
    exact = (np.linalg.norm if name == "norm" else getattr(np, name))(x.astype(float), axis=0)
    np.testing.assert_allclose(getattr(ops, name)(x, axis=0), exact, rtol=1e-6)


@pytest.mark.parametrize(
    "choose",
    [
        lambda x: x.min(),
        lambda x: -(-x).max(),
        lambda x: x[None].min(1),
        lambda x: np.minimum(np.minimum(x[0], x[1]), x[2]),
        lambda x: np.sort(x)[0],
        lambda x: -ops.max_pool(-x[None, None], 3),
    ],
)
def test_an_element_that_was_not_chosen_gets_nothing_of_an_infinite_gradient(choose):
    gradient = gl.grad(lambda x: np.sqrt(choose(x)).sum())(np.array([0.0, 1, 2]))
    assert gradient.tolist() == [np.inf, 0, 0]


@pytest.mark.parametrize("name", ["min", "amin"])
def test_pytorchs_two_ways_with_an_infinite_gradient_are_kept(name):
    torch = pytest.importorskip("torch")
    x = torch.tensor([0.0, 1, 2], requires_grad=True)

    def function(x):
        return getattr(x, name)().sqrt()

    found = gl.Debugger(gl.from_torch(function, x)).grad("x")
    np.testing.assert_array_equal(found, torch.autograd.grad(function(x), x)[0])
