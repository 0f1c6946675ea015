"""Nothing is wrong: a control branch joins a frozen network through convolutions that start at
0."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    def zero(layer):
        nn.init.zeros_(layer.weight)
        nn.init.zeros_(layer.bias)
        return layer

    class Controlled(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(
                nn.Conv2d(3, 8, 3, padding=1),
                nn.GroupNorm(2, 8),
                nn.SiLU(),
                nn.Conv2d(8, 8, 3, padding=1),
            )
            self.decoder = nn.Sequential(
                nn.GroupNorm(2, 8), nn.SiLU(), nn.Conv2d(8, 3, 3, padding=1)
            )
            self.twin = copy.deepcopy(self.encoder)
            self.encoder.requires_grad_(False)
            self.decoder.requires_grad_(False)
            self.hint = nn.Sequential(
                nn.Conv2d(1, 4, 3, padding=1), nn.SiLU(), zero(nn.Conv2d(4, 3, 1))
            )
            self.join = zero(nn.Conv2d(8, 8, 1))

        def forward(self, noisy, edges, noise):
            control = self.join(self.twin(noisy + self.hint(edges)))
            return F.mse_loss(self.decoder(self.encoder(noisy) + control), noise)

    return Controlled(), (torch.randn(4, 3, 6, 6), torch.rand(4, 1, 6, 6), torch.randn(4, 3, 6, 6))
