"""The last step of the noise schedule has no signal, so its loss weight is 0 / 0 whenever a
batch draws it."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "non-finite-value"


def build():
    torch.manual_seed(0)

    class Diffusion(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("kept", torch.linspace(0.99, 0.0, 20).square())
            self.time = nn.Embedding(20, 16)
            self.enter = nn.Linear(6, 16)
            self.rest = nn.Sequential(nn.SiLU(), nn.Linear(16, 16), nn.SiLU(), nn.Linear(16, 6))

        def forward(self, clean, noise, steps):
            kept = self.kept[steps]
            signal, sigma = kept.sqrt()[:, None], (1 - kept).sqrt()[:, None]
            snr = kept / (1 - kept)
            weight = snr.clamp(max=5.0) / snr  # culprit
            found = self.rest(self.enter(signal * clean + sigma * noise) + self.time(steps))
            errors = F.mse_loss(found, signal * noise - sigma * clean, reduction="none").mean(dim=1)
            return (weight * errors).mean()

    return Diffusion(), (torch.randn(6, 6), torch.randn(6, 6), torch.tensor([3, 11, 19, 0, 7, 15]))


def build_fixed():
    torch.manual_seed(0)

    class Diffusion(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("kept", torch.linspace(0.99, 0.0, 20).square())
            self.time = nn.Embedding(20, 16)
            self.enter = nn.Linear(6, 16)
            self.rest = nn.Sequential(nn.SiLU(), nn.Linear(16, 16), nn.SiLU(), nn.Linear(16, 6))

        def forward(self, clean, noise, steps):
            kept = self.kept[steps]
            signal, sigma = kept.sqrt()[:, None], (1 - kept).sqrt()[:, None]
            snr = kept / (1 - kept)
            weight = snr.clamp(max=5.0) / (snr + 1)
            found = self.rest(self.enter(signal * clean + sigma * noise) + self.time(steps))
            errors = F.mse_loss(found, signal * noise - sigma * clean, reduction="none").mean(dim=1)
            return (weight * errors).mean()

    return Diffusion(), (torch.randn(6, 6), torch.randn(6, 6), torch.tensor([3, 11, 19, 0, 7, 15]))
