"""Padded positions are left out of the loss, which is finite, but the attention weights get
NaN gradients."""

import torch

KIND = "non-finite-gradient"


def build():
    torch.manual_seed(0)

    class Attention(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.project = torch.nn.Linear(4, 12, bias=False)

        def forward(self, tokens, real):
            q, k, v = self.project(tokens).chunk(3, dim=-1)
            scores = q @ k.T / 2.0
            allowed = real[:, None] & real[None, :]
            scores = scores.masked_fill(~allowed, float("-inf"))  # culprit
            weights = torch.softmax(scores, dim=-1)  # culprit
            mixed = weights @ v
            return mixed[real].pow(2).mean()

    real = torch.tensor([True, True, True, False])
    return Attention(), (torch.randn(4, 4), real)


def build_fixed():
    torch.manual_seed(0)

    class Attention(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.project = torch.nn.Linear(4, 12, bias=False)

        def forward(self, tokens, real):
            q, k, v = self.project(tokens).chunk(3, dim=-1)
            scores = q @ k.T / 2.0
            allowed = real[None, :]
            scores = scores.masked_fill(~allowed, float("-inf"))
            weights = torch.softmax(scores, dim=-1)
            mixed = weights @ v
            return mixed[real].pow(2).mean()

    real = torch.tensor([True, True, True, False])
    return Attention(), (torch.randn(4, 4), real)
