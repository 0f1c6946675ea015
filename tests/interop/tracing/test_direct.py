"""With small tensors and the default rules, gl.grad builds no backward graph."""

from unittest.mock import patch

import numpy as np
import pytest

import graphlab as gl
from graphlab.interop.tracing import grad


def loss(x, unused):
    h = np.tanh(x * 2)
    return (h * x).sum()


@pytest.mark.parametrize(("size", "graphs"), [(3, 0), (10**6, 1)])
def test_both_ways_give_the_derivative(size, graphs):
    x = np.linspace(-1, 1, size, dtype="float32")
    with patch.object(grad, "gradients", wraps=grad.gradients) as building:
        found, zeros = gl.grad(loss, (0, 1))(x, np.ones(2))
    assert building.call_count == graphs and found.dtype == x.dtype and zeros.tolist() == [0, 0]
    np.testing.assert_allclose(found, np.tanh(2 * x) + 2 * x / np.cosh(2 * x) ** 2, 0, 2e-6)


def test_a_rule_at_a_variables_name_is_found_also_in_an_inner_gradient():
    rules = gl.GradientRegistry()
    rules.use("Tanh", "zero", at="h")
    inner = gl.grad(loss, rules=rules)
    assert inner(np.array(0.5), 0) == pytest.approx(np.tanh(1))
    assert gl.grad(lambda x: inner(x, 0))(np.array(0.5)) == pytest.approx(2 / np.cosh(1) ** 2)
