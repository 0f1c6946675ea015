"""A norm over a single feature returns its bias whatever comes in, so the scoring layers before
it never learn."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "zero-gradient"


def build():
    torch.manual_seed(0)

    class Pool(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Sequential(nn.Linear(5, 12), nn.GELU(), nn.Linear(12, 12))
            self.score = nn.Sequential(nn.Linear(12, 8), nn.Tanh(), nn.Linear(8, 1))
            self.norm = nn.LayerNorm(1)  # culprit
            self.head = nn.Linear(12, 3)

        def forward(self, items, labels):
            h = self.embed(items)
            scores = self.score(h)
            gate = self.norm(scores).sigmoid()  # culprit
            pooled = (gate * h).sum(dim=1) / 6
            return F.cross_entropy(self.head(pooled), labels)

    return Pool(), (torch.randn(8, 6, 5), torch.randint(0, 3, (8,)))


def build_fixed():
    torch.manual_seed(0)

    class Pool(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Sequential(nn.Linear(5, 12), nn.GELU(), nn.Linear(12, 12))
            self.score = nn.Sequential(nn.Linear(12, 8), nn.Tanh(), nn.Linear(8, 1))
            self.norm = nn.LayerNorm(6)
            self.head = nn.Linear(12, 3)

        def forward(self, items, labels):
            h = self.embed(items)
            scores = self.score(h)
            gate = self.norm(scores.squeeze(-1)).unsqueeze(-1).sigmoid()
            pooled = (gate * h).sum(dim=1) / 6
            return F.cross_entropy(self.head(pooled), labels)

    return Pool(), (torch.randn(8, 6, 5), torch.randint(0, 3, (8,)))
