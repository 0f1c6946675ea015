"""gl.jvp, gl.jacobian and gl.hessian, against PyTorch's."""

import numpy as np
import pytest
import torch

import graphlab as gl

FUNCTIONS = [
    lambda m, a, b: m.tanh(a @ b) * b,
    lambda m, a, b: m.linalg.solve(a + 3 * m.diag(b * 0 + 1), b)[1:],
    lambda m, a, b: m.sqrt((a * a).sum(0) + m.exp(b)).cumsum(0),
    lambda m, a, b: a,
    lambda m, a, b: (a[a > 0] ** 3).sum() * m.sin(b[0]),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_against_pytorch(function):
    rng = np.random.default_rng(0)
    xs, ts = ([rng.standard_normal((3, 3)), rng.standard_normal(3)] for _ in "xt")
    given, theirs = tuple(map(torch.tensor, xs)), torch.autograd.functional
    ours, of_torch = (lambda a, b, m=m: function(m, a, b) for m in (np, torch))
    pairs = [
        (gl.jvp(ours, xs, ts), theirs.jvp(of_torch, given, tuple(map(torch.tensor, ts)))),
        (gl.jacobian(ours, (0, 1))(*xs), theirs.jacobian(of_torch, given)),
        *zip(
            gl.hessian(lambda a, b: (ours(a, b) ** 2).sum(), (0, 1))(*xs),
            theirs.hessian(lambda a, b: (of_torch(a, b) ** 2).sum(), given),
            strict=True,
        ),
    ]
    for found, wanted in pairs:
        for x, y in zip(found, wanted, strict=True):
            assert np.shape(x) == y.shape
            np.testing.assert_allclose(x, y, 1e-9, 1e-12)


def test_they_nest_and_take_nested_values(backend):
    def f(p):
        return {"y": p["a"] * p["b"] ** 2}

    assert gl.jvp(f, ({"a": 2.0, "b": 3.0},), ({"b": 1.0, "a": 0.0},)) == ({"y": 18}, {"y": 12})
    assert gl.jacobian(f)({"a": 2.0, "b": 3.0}) == {"y": {"a": 9, "b": 12}}
    x = np.array([1.0, 2])
    assert gl.grad(lambda x: gl.jacobian(lambda z: z**3)(x).sum())(x).tolist() == [6, 12]
    assert gl.jvp(gl.grad(lambda z: (z**3).sum()), (x,), (x,))[1].tolist() == [6, 24]
    assert gl.grad(lambda x: gl.jvp(np.square, (x,), (x,))[1].sum())(x).tolist() == [4, 8]


def test_a_swapped_rule_counts_once():
    rules = gl.GradientRegistry()
    rules.register("Mul", lambda op, grad: (2 * grad * op.b, None))
    assert gl.jvp(lambda x: x * 5, (1.0,), (1.0,), rules=rules)[1] == 10


def test_bad_input():
    with pytest.raises(gl.GraphError, match="tuples"):
        gl.jvp(np.sin, np.ones(2), np.ones(2))
    with pytest.raises(gl.ShapeError, match=r"tangent of shape \(2,\)"):
        gl.jvp(np.sin, (np.ones(2),), (np.ones(3),))
    with pytest.raises(gl.ShapeError, match="more than"):
        gl.jacobian(np.sin)(np.ones(20_000))
