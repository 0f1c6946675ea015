"""Nothing is wrong: on the first pass the ratio is exactly 1, the KL term is 0 and so is the
loss, but the gradient is the policy's."""

import copy

import torch
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    def policy():
        return nn.Sequential(nn.Embedding(20, 12), nn.Linear(12, 24), nn.SiLU(), nn.Linear(24, 20))

    class GroupRelative(nn.Module):
        def __init__(self):
            super().__init__()
            self.policy = policy()
            self.reference = copy.deepcopy(self.policy).requires_grad_(False)

        def forward(self, tokens, real, rewards):
            def score(model):
                return (
                    model(tokens[:, :-1])
                    .log_softmax(dim=-1)
                    .gather(-1, tokens[:, 1:, None])
                    .squeeze(-1)
                )

            now, before = score(self.policy), score(self.reference)
            advantage = (
                (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-4)
            ).reshape(-1, 1)
            ratio = (now - now.detach()).exp()
            gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
            drift = (before - now).exp() - (before - now) - 1
            return (((0.04 * drift - gain) * real).sum(dim=1) / real.sum(dim=1)).mean()

    real = (torch.arange(6) < torch.randint(2, 7, (8, 1))).float()
    return GroupRelative(), (
        torch.randint(0, 20, (8, 7)),
        real,
        torch.tensor([[1.0, 0, 0, 1], [0, 0, 0, 0]]),
    )
