"""A policy gradient scores a reparameterised action under its own distribution; the two paths to
the mean cancel, and it never learns."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "zero-gradient"


def build():
    torch.manual_seed(0)

    class ActorCritic(nn.Module):
        def __init__(self):
            super().__init__()
            self.mean = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 2))
            self.log_std = nn.Parameter(torch.zeros(2))
            self.value = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 1))

        def forward(self, state, returns):
            policy = torch.distributions.Normal(self.mean(state), self.log_std.exp())
            action = policy.rsample()  # culprit
            log_prob = policy.log_prob(action).sum(dim=-1)  # culprit
            value = self.value(state).squeeze(-1)
            advantage = returns - value.detach()
            return -(advantage * log_prob).mean() + 0.5 * F.mse_loss(value, returns)

    return ActorCritic(), (torch.randn(16, 6), torch.randn(16))


def build_fixed():
    torch.manual_seed(0)

    class ActorCritic(nn.Module):
        def __init__(self):
            super().__init__()
            self.mean = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 2))
            self.log_std = nn.Parameter(torch.zeros(2))
            self.value = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 1))

        def forward(self, state, returns):
            policy = torch.distributions.Normal(self.mean(state), self.log_std.exp())
            action = policy.sample()
            log_prob = policy.log_prob(action).sum(dim=-1)
            value = self.value(state).squeeze(-1)
            advantage = returns - value.detach()
            return -(advantage * log_prob).mean() + 0.5 * F.mse_loss(value, returns)

    return ActorCritic(), (torch.randn(16, 6), torch.randn(16))
