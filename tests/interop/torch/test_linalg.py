"""PyTorch's linear algebra becomes our ops, with PyTorch's values and gradients."""

import numpy as np
import pytest
import torch
from torch import linalg

import graphlab as gl

CALLS = {
    "Det": linalg.det,
    "Slogdet": lambda a: a.slogdet()[0] * linalg.slogdet(a).logabsdet,
    "Cholesky": linalg.cholesky,
    "Eigh": linalg.eigvalsh,
    "Svd": linalg.svdvals,
    "Qr": lambda a: linalg.qr(a[..., :2]).Q * linalg.qr(a).R[..., :2],
    "Pinv": lambda a: linalg.pinv(a[..., :2]),
}


@pytest.mark.parametrize("op_type", CALLS)
def test_a_call(op_type):
    def loss(a):
        return (CALLS[op_type](a) / 9).sin().sum()

    torch.manual_seed(0)
    a = (torch.randn(2, 3, 3, dtype=torch.float64) + 5 * torch.eye(3)).requires_grad_()
    graph = gl.from_torch(loss, a)
    types = {node.type for node in graph.operations}
    assert op_type in types and not any(name.startswith("Aten") for name in types)
    moved = (a.detach() * 1.1 + 0.1).requires_grad_()
    value, grad = gl.Session(graph).run(
        [graph.outputs[0], *gl.gradients(graph.outputs[0], ["a"])], {"a": moved.detach().numpy()}
    )
    np.testing.assert_allclose(value, loss(moved).item(), 1e-10)
    np.testing.assert_allclose(grad, torch.autograd.grad(loss(moved), moved)[0], 1e-8, 1e-12)
