"""One computation gets the same findings, however it is written."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import graphlab as gl
from tests.support.faults import serious

RELU = [
    F.relu,
    lambda z: torch.maximum(z, torch.zeros_like(z)),
    lambda z: z.clamp(min=0),
    lambda z: torch.where(z > 0, z, 0),
    lambda z: z * (z > 0),
    lambda z: (z + z.abs()) / 2,
    lambda z: z.masked_fill(z < 0, 0),
    lambda z: -(-z).clamp(max=0),
]
SIGMOID = [
    torch.sigmoid,
    lambda z: 1 / (1 + (-z).exp()),
    lambda z: z.exp() / (z.exp() + 1),
    lambda z: (torch.tanh(z / 2) + 1) / 2,
    lambda z: (1 + torch.exp(-z)).reciprocal(),
]
TANH = [torch.tanh, lambda z: 2 * torch.sigmoid(2 * z) - 1, lambda z: 1 - 2 / ((2 * z).exp() + 1)]
CLAMP = [
    lambda z, low: z.clamp(min=low),
    lambda z, low: torch.maximum(z, torch.tensor(low)),
    lambda z, low: torch.where(z < low, low, z),
]


def shifted(z):
    e = (z - z.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)


SOFTMAX = [
    lambda z: z.softmax(-1),
    shifted,
    lambda z: z.log_softmax(-1).exp(),
    lambda z: (z - z.logsumexp(-1, keepdim=True)).exp(),
]
CROSS_ENTROPY = [
    F.cross_entropy,
    lambda z, y: F.nll_loss(z.log_softmax(1), y),
    lambda z, y: (z.logsumexp(1) - z.gather(1, y[:, None])[:, 0]).mean(),
    lambda z, y: -(F.one_hot(y, 4) * shifted(z).log()).sum(1).mean(),
    lambda z, y: -torch.distributions.Categorical(logits=z).log_prob(y).mean(),
]
BINARY = [
    F.binary_cross_entropy_with_logits,
    lambda z, y: (F.softplus(z) - y * z).mean(),
    lambda z, y: F.binary_cross_entropy(z.sigmoid(), y),
    lambda z, y: (z.clamp(min=0) - z * y + torch.log1p(torch.exp(-z.abs()))).mean(),
]


def dead(faulty, relu):
    body, head = nn.Linear(4, 40), nn.Linear(40, 1)
    nn.init.constant_(body.bias[2:], -9.0 * faulty), nn.init.ones_(body.bias[:2])
    return (lambda x: (head(relu(body(x))) - 1).square().mean()), torch.randn(16, 4)


def saturated(faulty, curve):
    body, head, labels = nn.Linear(4, 32), nn.Linear(32, 3), torch.randint(3, (8,))
    signs = 2 * torch.rand(32).round() - 1
    body.bias.data = faulty * 9 * signs
    return (lambda x, y: F.cross_entropy(head(curve(body(x))), y)), torch.randn(8, 4), labels


def deep(faulty, sigmoid):
    layers = [nn.Linear(16, 16) for _ in range(10 if faulty else 2)]

    def loss(h, y):
        for layer in layers:
            h = sigmoid(layer(h))
        return F.mse_loss(h, y)

    return loss, torch.randn(8, 16), torch.randn(8, 16)


def peaked(faulty, softmax):
    def loss(q, k, v):
        return (softmax(q @ k.T * (1 if faulty else 1 / 32)) @ v - 1).square().mean()

    return loss, *(
        torch.randn(shape, requires_grad=True) for shape in ((32, 999), (6, 999), (6, 4))
    )


def stuck(faulty, clamp):
    w = nn.Parameter(torch.tensor([-0.5 if faulty else 0.3, 0.2, 0.7]))
    return (lambda y: F.mse_loss(clamp(w, 0.1), y)), torch.full((3,), 0.5)


def floored(faulty, softmax, clamp):
    z = nn.Parameter(torch.tensor([[30.0 if faulty else 2.0, 0.0], [0.0, 1.0], [1.0, 0.0]]))
    return (lambda y: F.nll_loss(clamp(softmax(z), 1e-7).log(), y)), torch.tensor([1, 0, 0])


def twice(faulty, softmax, cross_entropy):
    layer, first = nn.Linear(5, 4), softmax if faulty else (lambda z: z)
    return (lambda x, y: cross_entropy(first(layer(x)), y)), torch.randn(9, 5), torch.arange(9) % 4


def twice_binary(faulty, sigmoid, loss):
    layer, first = nn.Linear(5, 1), sigmoid if faulty else (lambda z: z)
    return (lambda x, y: loss(first(layer(x))[:, 0], y)), torch.randn(9, 5), torch.rand(9).round()


def down_the_batch(faulty, softmax):
    gate, head = nn.Linear(5, 4), nn.Linear(4, 1)

    def loss(x, y):
        shares = softmax(gate(x).T).T if faulty else softmax(gate(x))
        return F.mse_loss(head(shares), y)

    return loss, torch.randn(9, 5), torch.randn(9, 1)


CASES = [
    (dead, "zero-gradient", [RELU]),
    (saturated, "vanishing", [SIGMOID + TANH]),
    (deep, "vanishing", [SIGMOID]),
    (peaked, "vanishing", [SOFTMAX]),
    (stuck, "zero-gradient", [CLAMP]),
    (floored, "zero-gradient", [SOFTMAX, CLAMP]),
    (twice, "loss-input", [SOFTMAX, CROSS_ENTROPY]),
    (twice_binary, "loss-input", [SIGMOID, BINARY]),
    (down_the_batch, "batch-mixing", [SOFTMAX]),
]


@pytest.mark.parametrize(
    "build, kind, spellings, seed",
    [
        pytest.param(build, kind, tables, seed, id=f"{build.__name__}-{seed}", marks=marks)
        for build, kind, tables in CASES
        for seed in range(40)
        for marks in [[pytest.mark.slow] * (seed >= max(map(len, tables)))]
    ],
)
def test_the_same_findings(build, kind, spellings, seed):
    chosen = [
        table[(seed + i * seed // len(table)) % len(table)] for i, table in enumerate(spellings)
    ]
    for faulty in (True, False):
        torch.manual_seed(seed)
        assert [found.kind for found in serious(*build(faulty, *chosen))] == [kind] * faulty


@pytest.mark.parametrize(
    "relu", [gl.ops.relu, lambda z: np.maximum(z, 0), lambda z: z * (z > 0), lambda z: z.clip(0)]
)
def test_dead_units_in_numpy_and_in_a_sweep(relu):
    draw = np.random.default_rng(0).standard_normal
    w, v, bias = draw((4, 40)), draw(40), np.where(np.arange(40) < 2, 1.0, -30.0)

    def loss(w, bias, x):
        return np.square(relu(bias + x @ w) @ v - 1).mean()

    assert [found.kind for found in serious(loss, w, bias, draw((16, 4)))] == ["zero-gradient"]
    graph = gl.trace(loss, w, bias, draw((16, 4)))
    (units,) = gl.sweep(graph, [{"x": draw((16, 4))}]).dead_units.values()
    assert units == list(range(2, 40))


def test_a_comment_changes_nothing():
    def loss(w, x, y):
        return F.mse_loss(x @ w, y)  # expand

    with pytest.warns(UserWarning, match="target size"):
        found = serious(
            loss, torch.randn(3, 1, requires_grad=True), torch.randn(5, 3), torch.randn(5)
        )
    assert [finding.kind for finding in found] == ["broadcast"]
