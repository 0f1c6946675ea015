"""With one expert per token, renormalising makes every weight 1: the task loss cannot reach the
router, and only the balancing term trains it."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "zero-gradient"


def build():
    torch.manual_seed(0)

    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 12)
            self.router = nn.Linear(12, 3, bias=False)
            self.experts = nn.ModuleList(
                nn.Sequential(nn.Linear(12, 16), nn.SiLU(), nn.Linear(16, 12)) for _ in range(3)
            )
            self.head = nn.Linear(12, 20)
            self.balance = 5e-4

        def forward(self, tokens, labels):
            h = self.embed(tokens)
            shares = self.router(h).softmax(dim=-1)
            weight, chosen = shares.topk(1, dim=-1)
            weight = weight / (weight.sum(dim=-1, keepdim=True) + 1e-20)  # culprit
            mixed = torch.zeros_like(h)
            for number, expert in enumerate(self.experts):
                rows = (chosen[:, 0] == number).nonzero()[:, 0]
                mixed = mixed.index_add(0, rows, weight[rows] * expert(h[rows]))
            load = F.one_hot(chosen[:, 0], 3).float().mean(dim=0)
            return (
                F.cross_entropy(self.head(h + mixed), labels)
                + self.balance * 3 * (load * shares.mean(dim=0)).sum()
            )

    return Mixture(), (torch.randint(0, 20, (32,)), torch.randint(0, 20, (32,)))


def build_fixed():
    torch.manual_seed(0)

    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 12)
            self.router = nn.Linear(12, 3, bias=False)
            self.experts = nn.ModuleList(
                nn.Sequential(nn.Linear(12, 16), nn.SiLU(), nn.Linear(16, 12)) for _ in range(3)
            )
            self.head = nn.Linear(12, 20)
            self.balance = 5e-4

        def forward(self, tokens, labels):
            h = self.embed(tokens)
            shares = self.router(h).softmax(dim=-1)
            weight, chosen = shares.topk(1, dim=-1)
            mixed = torch.zeros_like(h)
            for number, expert in enumerate(self.experts):
                rows = (chosen[:, 0] == number).nonzero()[:, 0]
                mixed = mixed.index_add(0, rows, weight[rows] * expert(h[rows]))
            load = F.one_hot(chosen[:, 0], 3).float().mean(dim=0)
            return (
                F.cross_entropy(self.head(h + mixed), labels)
                + self.balance * 3 * (load * shares.mean(dim=0)).sum()
            )

    return Mixture(), (torch.randint(0, 20, (32,)), torch.randint(0, 20, (32,)))
