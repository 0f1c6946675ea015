"""Nothing is wrong: no token of this small batch is routed to some of the experts, so they are
skipped."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    class Mixture(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 12)
            self.router = nn.Linear(12, 8, bias=False)
            self.experts = nn.ModuleList(
                nn.Sequential(nn.Linear(12, 16), nn.SiLU(), nn.Linear(16, 12)) for _ in range(8)
            )
            self.head = nn.Linear(12, 20)

        def forward(self, tokens, labels):
            h = self.embed(tokens)
            weight, chosen = self.router(h).softmax(dim=-1).topk(2, dim=-1)
            weight = weight / weight.sum(dim=-1, keepdim=True)
            mixed = torch.zeros_like(h)
            for number in chosen.unique().tolist():
                rows, slots = torch.where(chosen == number)
                mixed.index_add_(0, rows, weight[rows, slots, None] * self.experts[number](h[rows]))
            return F.cross_entropy(self.head(h + mixed), labels)

    return Mixture(), (torch.randint(0, 20, (5,)), torch.randint(0, 20, (5,)))
