"""Training steps as people write them, each of which can be run with and without a recording."""

import contextlib

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import graphlab as gl


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.up = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.act, self.down = nn.ReLU(), nn.Linear(2 * width, width)

    def forward(self, x):
        return x + self.down(self.act(self.up(self.norm(x))))


class Stack(nn.Module):
    def __init__(self, width=16, depth=3, reentrant=None):
        super().__init__()
        self.layers = nn.ModuleList(Block(width) for _ in range(depth))
        self.head, self.reentrant = nn.Linear(width, 3), reentrant
        self.first, self.drop = nn.Linear(width, width), nn.Dropout(0.2)

    def forward(self, x):
        x = self.drop(self.first(x))
        for layer in self.layers:
            is_plain = self.reentrant is None
            x = layer(x) if is_plain else checkpoint(layer, x, use_reentrant=self.reentrant)
        return self.head(x)


def batch(rows=12, width=16):
    generator = torch.Generator().manual_seed(rows)
    return torch.randn(rows, width, generator=generator), torch.arange(rows) % 3


def loss_of(model, x, y):
    return functional.cross_entropy(model(x), y)


def assert_same_bits(found, tensor):
    wanted = tensor.detach().to_dense().cpu()
    wanted = wanted.float() if wanted.dtype == torch.bfloat16 else wanted
    np.testing.assert_array_equal(found, wanted.numpy(), strict=True)


def trained_twice(train, make=Stack, **options):
    """Asserts that a recording changes no bit of the model, nor the random state."""
    ends = []
    for recorded in (False, True):
        torch.manual_seed(3)
        model = make()
        with gl.record(**options) if recorded else contextlib.nullcontext() as run:
            train(model)
        grads = [x.grad for x in model.parameters() if x.grad is not None]
        ends.append([*model.state_dict().values(), *grads, torch.get_rng_state()])
    for plain, recorded in zip(*ends, strict=True):
        torch.testing.assert_close(recorded, plain, rtol=0, atol=0, equal_nan=True)
    assert not run.passes.problem
    return run, model


def errors_in(thing, *args):
    return [f for f in gl.diagnose(thing, *args).findings if f.severity != "note"]
