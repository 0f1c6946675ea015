"""An allocator averages over drawn scenarios, and the forecaster that sets their distribution
never gets a gradient."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "disconnected"


def build():
    torch.manual_seed(0)

    class Portfolio(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Linear(12, 16), nn.Tanh())
            self.mean = nn.Linear(16, 4)
            self.spread = nn.Linear(16, 4)
            self.allocate = nn.Linear(4, 4)

        def forward(self, history, returns):
            h = self.encoder(history.flatten(1))
            forecast = torch.distributions.Normal(self.mean(h), F.softplus(self.spread(h)) + 1e-3)
            scenarios = forecast.sample((5,))  # culprit
            shares = self.allocate(scenarios).softmax(dim=-1).mean(dim=0)
            gains = (returns * shares[:, None, :]).sum(dim=-1)
            return -(gains.mean(dim=1) / (gains.std(dim=1) + 1e-4)).mean()

    return Portfolio(), (torch.randn(8, 3, 4), 0.1 * torch.randn(8, 6, 4))


def build_fixed():
    torch.manual_seed(0)

    class Portfolio(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Linear(12, 16), nn.Tanh())
            self.mean = nn.Linear(16, 4)
            self.spread = nn.Linear(16, 4)
            self.allocate = nn.Linear(4, 4)

        def forward(self, history, returns):
            h = self.encoder(history.flatten(1))
            forecast = torch.distributions.Normal(self.mean(h), F.softplus(self.spread(h)) + 1e-3)
            scenarios = forecast.rsample((5,))
            shares = self.allocate(scenarios).softmax(dim=-1).mean(dim=0)
            gains = (returns * shares[:, None, :]).sum(dim=-1)
            return -(gains.mean(dim=1) / (gains.std(dim=1) + 1e-4)).mean()

    return Portfolio(), (torch.randn(8, 3, 4), 0.1 * torch.randn(8, 6, 4))
