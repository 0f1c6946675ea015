"""Seeded random graphs: PyTorch, gl.gradients and the debugger give the same gradients."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphlab as gl

SHAPES = [(3, 3), (3,), (3, 1), (1, 3), (), (2, 3, 3)]
MASK = np.array([[True, False, True]] * 3)

# Each entry takes NumPy or PyTorch as `m`; a pair is spelled differently in the two.
ANY_SHAPE = [
    lambda m, a, b: a + b,
    lambda m, a, b: a - 0.5 * b,
    lambda m, a, b: m.tanh(a * b),
    lambda m, a, b: a / (1.5 + m.cos(b)),
    lambda m, a, b: (m.abs(a) + 1) ** m.sin(b),
    lambda m, a, b: m.maximum(a, b) - m.minimum(a, -b),
    lambda m, a, b: m.where(a > 0.1, b, a * 2),
    lambda m, a, b: m.logaddexp(a, b),
    lambda m, a, b: m.arctan2(a, b * b + 1),
    lambda m, a, b: m.log1p(m.square(a)) * m.exp(-m.abs(b)),
    lambda m, a, b: m.sqrt(a * a + 1),
    lambda m, a, b: m.clip(a, -0.7, 0.9),
    lambda m, a, b: a.mean() + m.sin(b.sum()),
    (lambda m, a, b: gl.ops.relu(a), lambda m, a, b: m.relu(a)),
    (lambda m, a, b: gl.ops.sigmoid(a), lambda m, a, b: m.sigmoid(a)),
    (lambda m, a, b: gl.ops.gelu(a), lambda m, a, b: m.nn.functional.gelu(a)),
    (lambda m, a, b: gl.ops.softplus(a), lambda m, a, b: m.nn.functional.softplus(a)),
    (lambda m, a, b: gl.ops.stop_gradient(a) * m.sin(b), lambda m, a, b: a.detach() * m.sin(b)),
]
SQUARE = [
    lambda m, a, b: m.tanh(a @ b.T),
    lambda m, a, b: m.sin(m.einsum("ij,kj->ik", a, b)),
    lambda m, a, b: m.sum(a, axis=1, keepdims=True) / 3,
    lambda m, a, b: m.amax(a, 0) + m.amin(b, 1),
    lambda m, a, b: m.cumsum(a, 1) / 2,
    lambda m, a, b: m.prod(m.cos(a), 0),
    lambda m, a, b: a[[0, 2, 0]] + b[1],
    lambda m, a, b: m.concatenate([a[:1], b[1:]]),
    lambda m, a, b: m.stack([a, b]),
    lambda m, a, b: a.reshape(9)[1::3] + a[MASK].sum() / 6,
    lambda m, a, b: m.diagonal(a) + m.roll(b, 1, 0),
    (lambda m, a, b: m.var(a, 0), lambda m, a, b: m.var(a, 0, correction=0)),
    (lambda m, a, b: m.split(a, 3, 1)[1], lambda m, a, b: m.split(a, 1, 1)[1]),
    (lambda m, a, b: gl.ops.softmax(a, -1), lambda m, a, b: m.softmax(a, -1)),
    (lambda m, a, b: gl.ops.log_softmax(a, 0), lambda m, a, b: m.log_softmax(a, 0)),
    (lambda m, a, b: gl.ops.logsumexp(a, 1), lambda m, a, b: m.logsumexp(a, 1)),
]


def leaves(seed, dtype):
    rng = np.random.default_rng(seed)
    return [np.asarray(rng.normal(size=shape), dtype) for shape in SHAPES]


def program(m, seed, inputs):
    """The loss, and the tensors on the way. Any of them may be used again and again."""
    rng, tensors = random.Random(seed), list(inputs)
    for _ in range(14):
        entry = rng.choice(ANY_SHAPE + SQUARE)
        function = entry[m is not np] if isinstance(entry, tuple) else entry
        usable = [t for t in tensors if entry in ANY_SHAPE or tuple(t.shape) == (3, 3)]
        tensors.append(function(m, rng.choice(usable[-4:]), rng.choice(usable)))
    return sum(m.sin(t).sum() for t in tensors[-5:]), tensors[len(inputs) :]


def build(seed, dtype):
    graph = gl.Graph()
    inputs = [graph.variable(f"x{i}", value) for i, value in enumerate(leaves(seed, dtype))]
    return inputs, *program(np, seed, inputs)


def assert_same(found, expected, tolerance):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours is None) == (theirs is None)
        if ours is not None:
            assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
@pytest.mark.parametrize("seed", range(60))
def test_agreement_with_pytorch(seed, dtype, tolerance):
    torch = pytest.importorskip("torch")
    theirs = [torch.tensor(value, requires_grad=True) for value in leaves(seed, dtype)]
    their_loss, _ = program(torch, seed, theirs)
    their_loss.backward()
    expected = [
        their_loss.detach().numpy(),
        *(x.grad if x.grad is None else x.grad.numpy() for x in theirs),
    ]

    inputs, loss, _ = build(seed, dtype)
    debugger = gl.Debugger(loss.graph, loss)
    assert_same([debugger.value(loss), *map(debugger.grad, inputs)], expected, tolerance)
    built = gl.Session(loss.graph).run([loss, *gl.gradients(loss, inputs)])
    assert_same(built, expected, tolerance)
    assert_same(map(debugger.grad, inputs), built[1:], tolerance / 100)


@pytest.mark.parametrize("seed", range(30))
def test_after_swaps_and_feeds_a_debugger_is_as_a_fresh_one(seed):
    rng, feeds = random.Random(seed), {}
    inputs, loss, between = build(seed, "float64")
    graph, tensors = loss.graph, inputs + between
    debugger = gl.Debugger(graph, loss, memory_budget=rng.choice([0, 200, 2**28]))
    for _ in range(8):
        operation = rng.choice(debugger.steps).operation
        if rng.random() < 0.6:
            name = rng.choice(debugger.rules.names(operation.type))
            debugger.rules.use(operation.type, name, at=rng.choice([None, operation]))
        else:
            tensor = rng.choice(inputs if seed % 2 else tensors)
            feeds[tensor] = np.random.default_rng(rng.randrange(99)).normal(size=tensor.shape)
            debugger.feed({tensor: feeds[tensor]})
        fresh = gl.Debugger(graph, loss, feeds, rules=debugger.rules)
        for position in (rng.randrange(len(fresh.steps)), len(fresh.steps)):
            debugger.position = fresh.position = position
            assert_same(map(debugger.value, tensors), map(fresh.value, tensors), 0)
            assert_same(map(debugger.grad, tensors), map(fresh.grad, tensors), 0)
    if seed % 2:  # a backward graph is not cut where an intermediate is fed
        built = gl.Session(graph).run(gl.gradients(loss, inputs, rules=debugger.rules), feeds)
        assert_same(map(debugger.grad, inputs), built, 1e-12)
