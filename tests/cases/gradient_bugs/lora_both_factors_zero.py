"""Both low-rank factors start at 0, so neither ever gets a gradient and fine-tuning changes
nothing."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "zero-gradient"


def build():
    torch.manual_seed(0)

    class LowRank(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.base = nn.Linear(width, width).requires_grad_(False)
            self.down = nn.Parameter(torch.zeros(2, width))  # culprit
            self.up = nn.Parameter(torch.zeros(width, 2))

        def forward(self, x):
            return self.base(x) + 2.0 * (x @ self.down.T @ self.up.T)  # culprit

    class Block(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.norm = nn.LayerNorm(width).requires_grad_(False)
            self.query, self.value = LowRank(width), LowRank(width)
            self.key = nn.Linear(width, width).requires_grad_(False)

        def forward(self, h):
            n = self.norm(h)
            return h + F.scaled_dot_product_attention(
                self.query(n), self.key(n), self.value(n), is_causal=True
            )

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16).requires_grad_(False)
            self.blocks = nn.ModuleList(Block(16) for _ in range(2))
            self.head = nn.Linear(16, 20).requires_grad_(False)

        def forward(self, tokens):
            h = self.embed(tokens[:, :-1])
            for block in self.blocks:
                h = block(h)
            return F.cross_entropy(self.head(h).flatten(0, 1), tokens[:, 1:].flatten())

    return Model(), (torch.randint(0, 20, (4, 7)),)


def build_fixed():
    torch.manual_seed(0)

    class LowRank(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.base = nn.Linear(width, width).requires_grad_(False)
            self.down = nn.Parameter(torch.randn(2, width) / width**0.5)
            self.up = nn.Parameter(torch.zeros(width, 2))

        def forward(self, x):
            return self.base(x) + 2.0 * (x @ self.down.T @ self.up.T)

    class Block(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.norm = nn.LayerNorm(width).requires_grad_(False)
            self.query, self.value = LowRank(width), LowRank(width)
            self.key = nn.Linear(width, width).requires_grad_(False)

        def forward(self, h):
            n = self.norm(h)
            return h + F.scaled_dot_product_attention(
                self.query(n), self.key(n), self.value(n), is_causal=True
            )

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16).requires_grad_(False)
            self.blocks = nn.ModuleList(Block(16) for _ in range(2))
            self.head = nn.Linear(16, 20).requires_grad_(False)

        def forward(self, tokens):
            h = self.embed(tokens[:, :-1])
            for block in self.blocks:
                h = block(h)
            return F.cross_entropy(self.head(h).flatten(0, 1), tokens[:, 1:].flatten())

    return Model(), (torch.randint(0, 20, (4, 7)),)
