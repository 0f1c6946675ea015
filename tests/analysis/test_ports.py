"""Equal ports agree, and a difference that is planted in one is found at its line."""

import runpy

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch import nn

import graphlab as gl

PORT = """
import {library} as m

def norm(x, w, b):
    mean = x.mean(-1, keepdims=True)
    var = ((x - mean) ** 2).mean(-1, keepdims=True)
    return (x - mean) / m.sqrt(var + 1e-5) * w + b

def loss(p, x):
    qkv = x @ p["self_attn.in_proj_weight"].T + p["self_attn.in_proj_bias"]
    q, k, v = (qkv[..., i : i + 8].reshape(3, 5, 2, 4).swapaxes(1, 2) for i in (0, 8, 16))
    scores = q @ k.swapaxes(-1, -2) / 2
    weights = m.exp(scores) / m.exp(scores).sum(-1, keepdims=True)
    mixed = (weights @ v).swapaxes(1, 2).reshape(3, 5, 8)
    out = mixed @ p["self_attn.out_proj.weight"].T + p["self_attn.out_proj.bias"]
    h = norm(x + out, p["norm1.weight"], p["norm1.bias"])
    wide = h @ p["linear1.weight"].T + p["linear1.bias"]
    active = m.where(wide > 0, wide, 0)
    back = active @ p["linear2.weight"].T + p["linear2.bias"]
    y = norm(h + back, p["norm2.weight"], p["norm2.bias"])
    return (y**3).mean()
"""
FAULTS = [
    ("/ 2\n", "/ 4\n"),
    ("m.exp(scores).sum(-1,", "m.exp(scores).sum(-2,"),
    ('p["self_attn.out_proj.weight"].T', 'p["self_attn.out_proj.weight"] * 1'),
    ("wide, 0)", "wide, 0.1 * wide)"),
    ("var + 1e-5", "var + 1e-2"),
    (' + p["linear1.bias"]', ' - p["linear1.bias"]'),
    ("(y**3).mean()", "(y**3).sum()"),
]


class Model(nn.TransformerEncoderLayer):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(8, 2, 12, dropout=0, batch_first=True)
        for weight in self.parameters():
            weight.data += 0.3 * torch.randn_like(weight)

    def forward(self, x):
        return (super().forward(x) ** 3).mean()


@pytest.fixture(scope="module")
def original():
    model = Model()
    return model, (x := torch.randn(3, 5, 8)), gl.explore(model, x).debugger


def port(text, library, original, path):
    (path := path / f"port{len(text)}.py").write_text(text.format(library=library))
    convert = {
        "numpy": np.array,
        "jax.numpy": jnp.array,
        "torch": lambda x: torch.tensor(x).requires_grad_(),
    }[library]
    params = {name: convert(x.numpy()) for name, x in original[0].state_dict().items()}
    return gl.explore(
        runpy.run_path(str(path))["loss"], params, convert(original[1].numpy())
    ).debugger


@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_equal_ports_agree(library, original, tmp_path):
    ported = port(PORT, library, original, tmp_path)
    for pair in ((original[2], ported), (ported, original[2])):
        comparison = gl.compare(*pair)
        assert comparison.first_step is None and any(comparison.unpaired), comparison
        assert "They agree. Values may differ by 1e−5" in str(comparison)


@pytest.mark.parametrize(("old", "new"), FAULTS)
def test_a_difference_in_the_values(old, new, original, tmp_path):
    step = (
        found := gl.compare(original[2], port(PORT.replace(old, new), "numpy", original, tmp_path))
    ).first_step
    assert step.phase == "forward" and new.strip() in step.operation.source.text, found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(x - mean) / m.sqrt(var", "(x - mean) / m.sqrt(var.detach()"),
        ("weights @ v", "weights.detach() @ v"),
    ],
)
def test_a_difference_in_the_gradients(old, new, original, tmp_path):
    step = (
        found := gl.compare(original[2], port(PORT.replace(old, new), "torch", original, tmp_path))
    ).first_step
    assert step.phase == "backward" and new in step.operation.source.text, found
    assert len(found.explore().children) == 4


def test_an_export_and_autocast(original, tmp_path):
    model, x, debugger = original
    torch.onnx.export(model, (x,), tmp_path / "model.onnx", verbose=False)
    assert gl.compare(debugger, gl.explore(tmp_path / "model.onnx", x).debugger).first_step is None

    def halved(x, dtype=torch.bfloat16, scale=1):
        with torch.autocast("cpu", dtype or torch.bfloat16, enabled=bool(dtype)):
            hidden = model.linear1(x * scale)
            return model.linear2(hidden.tanh()).float().square().mean()

    def compared(dtype, scale):
        return gl.compare(*(gl.explore(halved, x, d, scale).debugger for d in (None, dtype)))

    assert (
        compared(torch.bfloat16, 1).first_step is None
        and compared(torch.bfloat16, 1).tolerance == 0.04
    )
    assert "hidden =" in compared(torch.float16, 1e5).source.text


def test_two_that_share_nothing():
    with pytest.raises(gl.GraphError, match="no tensor in common"):
        gl.compare(gl.trace(np.sin, np.arange(3.0)), gl.trace(lambda x: x * x, np.ones(2)))
