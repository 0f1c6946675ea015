"""A penalty on the gradients of several domains is in the loss, but they were taken without a
graph, so it trains nothing."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "disconnected"


def build():
    torch.manual_seed(0)

    class Aligned(nn.Module):
        def __init__(self):
            super().__init__()
            self.network = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 3))
            self.strength = 10.0

        def forward(self, domains, labels):
            weights = list(self.network.parameters())
            losses, slopes = [], []
            for x, y in zip(domains, labels, strict=False):
                losses.append(F.cross_entropy(self.network(x), y))
                parts = torch.autograd.grad(losses[-1], weights, retain_graph=True)  # culprit
                slopes.append(torch.cat([part.flatten() for part in parts]))
            slopes = torch.stack(slopes)
            penalty = (slopes - slopes.mean(dim=0)).square().sum()
            return torch.stack(losses).mean() + self.strength * penalty

    return Aligned(), (torch.randn(2, 8, 6), torch.randint(0, 3, (2, 8)))


def build_fixed():
    torch.manual_seed(0)

    class Aligned(nn.Module):
        def __init__(self):
            super().__init__()
            self.network = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 3))
            self.strength = 10.0

        def forward(self, domains, labels):
            weights = list(self.network.parameters())
            losses, slopes = [], []
            for x, y in zip(domains, labels, strict=False):
                losses.append(F.cross_entropy(self.network(x), y))
                parts = torch.autograd.grad(losses[-1], weights, create_graph=True)
                slopes.append(torch.cat([part.flatten() for part in parts]))
            slopes = torch.stack(slopes)
            penalty = (slopes - slopes.mean(dim=0)).square().sum()
            return torch.stack(losses).mean() + self.strength * penalty

    return Aligned(), (torch.randn(2, 8, 6), torch.randint(0, 3, (2, 8)))
