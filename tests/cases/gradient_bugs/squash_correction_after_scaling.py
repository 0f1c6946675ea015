"""The tanh correction of a policy's log-probability uses the action after it was scaled past 1,
and takes the log of a negative."""

import torch
from torch import nn

KIND = "non-finite-value"


def build():
    torch.manual_seed(0)

    class Actor(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 4))
            self.critic = nn.Sequential(
                nn.Linear(7, 16), nn.ReLU(), nn.Linear(16, 1)
            ).requires_grad_(False)

        def forward(self, state):
            mean, log_std = self.body(state).chunk(2, dim=-1)
            policy = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
            raw = policy.rsample()
            action = 2.0 * torch.tanh(raw)
            correction = torch.log(1 - action.square() + 1e-6)  # culprit
            log_prob = (policy.log_prob(raw) - correction).sum(dim=-1)
            value = self.critic(torch.cat([state, action], dim=-1)).squeeze(-1)
            return (0.2 * log_prob - value).mean()

    return Actor(), (torch.randn(16, 5),)


def build_fixed():
    torch.manual_seed(0)

    class Actor(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 4))
            self.critic = nn.Sequential(
                nn.Linear(7, 16), nn.ReLU(), nn.Linear(16, 1)
            ).requires_grad_(False)

        def forward(self, state):
            mean, log_std = self.body(state).chunk(2, dim=-1)
            policy = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
            raw = policy.rsample()
            action = 2.0 * torch.tanh(raw)
            correction = torch.log(1 - torch.tanh(raw).square() + 1e-6)
            log_prob = (policy.log_prob(raw) - correction).sum(dim=-1)
            value = self.critic(torch.cat([state, action], dim=-1)).squeeze(-1)
            return (0.2 * log_prob - value).mean()

    return Actor(), (torch.randn(16, 5),)
