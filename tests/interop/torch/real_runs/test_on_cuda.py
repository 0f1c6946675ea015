"""A recording, a watch and applied rules in bfloat16, on CUDA. They need nothing but PyTorch.

Each also runs on the CPU, so that the test itself is known to work where there is no GPU.
"""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

import graphlab as gl
from graphlab.analysis.training.watch import Watch

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a GPU.")
pytestmark = [
    pytest.mark.parametrize(
        "device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, NO_GPU])]
    ),
    pytest.mark.parametrize("autocast", [False, True], ids=["bfloat16 weights", "autocast"]),
]


class Model(nn.Module):
    def __init__(self, device, autocast):
        torch.manual_seed(0)
        super().__init__()
        self.first, self.norm, self.head = nn.Linear(8, 32), nn.LayerNorm(32), nn.Linear(32, 4)
        self.register_buffer("x", torch.randn(16, 8))
        self.autocast = autocast
        self.to(device, torch.float32 if autocast else torch.bfloat16)

    def forward(self, activation=torch.tanh):
        with torch.autocast(self.x.device.type, torch.bfloat16, enabled=self.autocast):
            hidden = nn.functional.dropout(activation(self.norm(self.first(self.x))), 0.1)
            return self.head(hidden).float().square().mean()


def trained(model, block, steps=1, loss=lambda model, step: model()):
    torch.manual_seed(1)
    optimizer = torch.optim.AdamW(model.parameters(), fused=model.x.is_cuda)
    with block as entered:
        for step in range(steps):
            optimizer.zero_grad()
            loss(model, step).backward()
            optimizer.step()
    return entered


def assert_same_weights(a, b):
    for mine, theirs in zip(a.parameters(), b.parameters(), strict=True):
        assert torch.equal(mine, theirs) and torch.equal(mine.grad, theirs.grad)


@pytest.mark.parametrize("budget", [2**30, 1])
def test_a_recording_changes_nothing_and_has_pytorchs_gradients(device, autocast, budget):
    plain = copy.deepcopy(model := Model(device, autocast))
    trained(plain, nullcontext())
    run = trained(model, gl.record(memory_budget=budget, keep="head"))
    assert_same_weights(model, plain)
    found = run.debuggers[0].grad("head.weight")
    np.testing.assert_array_equal(found, plain.head.weight.grad.float().cpu().numpy())
    assert all(finding.severity == "note" for finding in gl.diagnose(run).findings)


def test_a_watch_changes_nothing(device, autocast):
    plain = copy.deepcopy(model := Model(device, autocast))
    trained(plain, nullcontext(), 6)
    trained(model, Watch(), 6)
    assert_same_weights(model, plain)


def test_a_watch_finds_the_first_nan(device, autocast):
    with pytest.raises(gl.NonFiniteError, match="at step 3") as raised:
        trained(Model(device, autocast), Watch(), 5, lambda m, step: (m() * (step != 3)).sqrt())
    assert raised.value.report.findings[0].operation.type == "Sqrt"


def test_an_applied_rule_trains_as_the_same_rule_in_pytorch(device, autocast):
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.sign())
        backward = staticmethod(lambda context, grad: 2 * grad)

    plain, rules = copy.deepcopy(model := Model(device, autocast)), gl.GradientRegistry()
    rules.register("Sign", lambda op, grad: 2 * grad)
    trained(plain, nullcontext(), 3, lambda m, step: m(Doubled.apply))
    trained(model, rules.applied(), 3, lambda m, step: m(torch.sign))
    assert_same_weights(model, plain)
