"""Ports of other kinds of model: other layouts, loops in place of fused ops, other formulas."""

import re
import runpy

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import graphlab as gl

CONV = """
from jax import lax, nn, numpy as m

def loss(p, x):
    images, kernel = x.transpose(0, 2, 3, 1), p["conv.weight"].transpose(2, 3, 1, 0)
    layout = ("NHWC", "HWIO", "NHWC")
    h = lax.conv_general_dilated(images, kernel, (1, 1), "SAME", dimension_numbers=layout)
    h = h + p["conv.bias"]
    h = (h - h.mean((0, 1, 2))) / m.sqrt(h.var((0, 1, 2)) + 1e-5)
    h = nn.gelu(h * p["norm.weight"] + p["norm.bias"], approximate=False)
    h = h.reshape(4, 3, 2, 3, 2, 5).max((2, 4))
    flat = h.transpose(0, 3, 1, 2).reshape(4, -1)
    logits = flat @ p["head.weight"].T + p["head.bias"]
    return -nn.log_softmax(logits)[m.arange(4), m.array([0, 1, 2, 0])].mean()
"""
LSTM = """
import numpy as m

def sigmoid(z):
    return 1 / (1 + m.exp(-z))

def loss(p, x):
    h = c = m.zeros((3, 5), "float32")
    for row in x:
        gates = row @ p["rnn.weight_ih_l0"].T + h @ p["rnn.weight_hh_l0"].T
        gates = gates + p["rnn.bias_ih_l0"] + p["rnn.bias_hh_l0"]
        i, f, g, o = m.split(gates, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * m.tanh(g)
        h = sigmoid(o) * m.tanh(c)
    y = h @ p["head.weight"].T + p["head.bias"]
    return ((y - 1) ** 2).mean()
"""
GATED = """
import torch as m

def loss(p, x):
    normed = x / (x.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt() * p["norm.weight"]
    gate = m.einsum("bti,oi->bto", normed, p["gate.weight"])
    up = normed @ p["up.weight"].T
    mixed = gate * m.sigmoid(gate) * up
    logits = x + mixed @ p["down.weight"].T
    return (m.logsumexp(logits, -1) - logits[..., 0]).mean()
"""


def conv(m, x):
    h = functional.max_pool2d(functional.gelu(m.norm(m.conv(x))), 2)
    return functional.cross_entropy(m.head(h.flatten(1)), torch.tensor([0, 1, 2, 0]))


def lstm(m, x):
    return functional.mse_loss(m.head(m.rnn(x)[0][-1]), torch.ones(3, 2))


def gated(m, x):
    h = m.norm(x)
    logits = x + m.down(functional.silu(m.gate(h)) * m.up(h))
    return functional.cross_entropy(logits.flatten(0, 1), torch.zeros(6, dtype=int))


def layers(function):
    if function is conv:
        parts = {"conv": nn.Conv2d(2, 5, 3, padding=1), "norm": nn.BatchNorm2d(5)}
        return parts | {"head": nn.Linear(45, 3)}, (4, 2, 6, 6)
    if function is lstm:
        return {"rnn": nn.LSTM(4, 5), "head": nn.Linear(5, 2)}, (6, 3, 4)
    sizes = {"gate": (6, 9), "up": (6, 9), "down": (9, 6)}
    parts = {name: nn.Linear(*size, bias=False) for name, size in sizes.items()}
    return parts | {"norm": nn.RMSNorm(6, 1e-6)}, (2, 3, 6)


PORTS = {
    conv: (CONV, jnp.array),
    lstm: (LSTM, np.array),
    gated: (GATED, lambda x: torch.tensor(x).requires_grad_()),
}


def compared(function, path, old="", new=""):
    torch.manual_seed(0)
    parts, shape = layers(function)
    model, x, (text, convert) = nn.ModuleDict(parts), torch.randn(shape), PORTS[function]
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    assert old in text
    (path := path / "port.py").write_text(text.replace(old, new))
    params = {name: convert(w.detach().numpy()) for name, w in model.named_parameters()}
    ported = gl.explore(runpy.run_path(str(path))["loss"], params, convert(x.numpy()))
    return gl.compare(gl.explore(function, model, x).debugger, ported.debugger)


@pytest.mark.parametrize("function", PORTS)
def test_equal_ports_agree(function, tmp_path):
    found = compared(function, tmp_path)
    assert found.first_step is None, found


@pytest.mark.parametrize(
    ("function", "old", "new", "phase"),
    [
        (conv, "approximate=False", "approximate=True", "forward"),
        (conv, ".max((2, 4))", ".mean((2, 4))", "forward"),
        (conv, "h.mean((0, 1, 2))", "lax.stop_gradient(h.mean((0, 1, 2)))", "backward"),
        (lstm, "sigmoid(o) * m.tanh(c)", "sigmoid(o) * c", "forward"),
        (gated, "m.sigmoid(gate)", "m.sigmoid(1.702 * gate)", "forward"),
        (gated, "x.pow(2).mean(", "x.pow(2).sum(", "forward"),
        (gated, "m.sigmoid(gate)", "m.sigmoid(gate).detach()", "backward"),
    ],
)
def test_a_planted_difference(function, old, new, phase, tmp_path):
    found = compared(function, tmp_path, old, new)
    assert found.first_step.phase == phase and new in found.source.text, str(found)[:600]


@pytest.mark.parametrize(
    ("function", "old", "new"),
    [
        (conv, "h.var((0, 1, 2))", "h.var((0, 1, 2), ddof=1)"),
        (conv, "transpose(2, 3, 1, 0)", "transpose(3, 2, 1, 0)"),
        (conv, "h.transpose(0, 3, 1, 2).reshape", "h.reshape"),
        (lstm, ' + p["rnn.bias_hh_l0"]', " + 0"),
        (lstm, "sigmoid(f) * c", "sigmoid(f + 1) * c"),
        (gated, "x + mixed @", "1 * mixed @"),
    ],
)
def test_a_difference_that_shows_only_later_has_its_line_named_too(function, old, new, tmp_path):
    found = compared(function, tmp_path, old, new)
    line = PORTS[function][0].partition(old)[0].count("\n") + 1
    assert re.search(rf"port\.py:{line}\b", str(found).partition("Values may")[0]), found


def test_gates_in_another_order_part_where_they_are_combined(tmp_path):
    assert compared(lstm, tmp_path, "i, f, g, o", "i, g, f, o").source.text.startswith("c = ")
