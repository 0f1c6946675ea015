"""A fused add-and-norm sends the residual's gradient through the norm's Jacobian as well, where
it should only be added."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "wrong-rule"


def build():
    torch.manual_seed(0)

    class AddNorm(torch.autograd.Function):  # culprit
        @staticmethod
        def forward(ctx, x, residual):
            total = x + residual
            inverse = (total.square().mean(dim=-1, keepdim=True) + 1e-6).rsqrt()
            ctx.save_for_backward(total, inverse)
            return total * inverse, total

        @staticmethod
        def backward(ctx, from_normed, from_total):
            total, inverse = ctx.saved_tensors
            unit = total * inverse
            g = from_normed + from_total  # culprit
            g = inverse * (g - unit * (g * unit).mean(dim=-1, keepdim=True))  # culprit
            return g, g

    class Stack(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 12)
            self.mixers = nn.ModuleList(
                nn.Sequential(nn.Linear(12, 24), nn.SiLU(), nn.Linear(24, 12)) for _ in range(3)
            )
            self.head = nn.Linear(12, 20)

        def forward(self, tokens, labels):
            h = self.embed(tokens)
            residual = torch.zeros_like(h)
            for mixer in self.mixers:
                h, residual = AddNorm.apply(h, residual)  # culprit
                h = mixer(h)
            return F.cross_entropy(self.head(h + residual), labels)

    return Stack(), (torch.randint(0, 20, (10,)), torch.randint(0, 20, (10,)))


def build_fixed():
    torch.manual_seed(0)

    class AddNorm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, residual):
            total = x + residual
            inverse = (total.square().mean(dim=-1, keepdim=True) + 1e-6).rsqrt()
            ctx.save_for_backward(total, inverse)
            return total * inverse, total

        @staticmethod
        def backward(ctx, from_normed, from_total):
            total, inverse = ctx.saved_tensors
            unit = total * inverse
            g = (
                inverse * (from_normed - unit * (from_normed * unit).mean(dim=-1, keepdim=True))
                + from_total
            )
            return g, g

    class Stack(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 12)
            self.mixers = nn.ModuleList(
                nn.Sequential(nn.Linear(12, 24), nn.SiLU(), nn.Linear(24, 12)) for _ in range(3)
            )
            self.head = nn.Linear(12, 20)

        def forward(self, tokens, labels):
            h = self.embed(tokens)
            residual = torch.zeros_like(h)
            for mixer in self.mixers:
                h, residual = AddNorm.apply(h, residual)
                h = mixer(h)
            return F.cross_entropy(self.head(h + residual), labels)

    return Stack(), (torch.randint(0, 20, (10,)), torch.randint(0, 20, (10,)))
