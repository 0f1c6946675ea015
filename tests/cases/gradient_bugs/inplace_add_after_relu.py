"""A feature pyramid adds into a ReLU's output, and backward raises that a saved tensor was
changed."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "in-place"


def build():
    torch.manual_seed(0)

    class Pyramid(nn.Module):
        def __init__(self):
            super().__init__()
            self.stages = nn.ModuleList(nn.Conv2d(c, 6, 3, stride=2, padding=1) for c in (3, 6, 6))
            self.sides = nn.ModuleList(
                nn.Sequential(nn.Conv2d(6, 6, 1), nn.ReLU()) for _ in range(3)
            )
            self.head = nn.Conv2d(6, 1, 3, padding=1)

        def forward(self, h, density):
            levels = []
            for stage, side in zip(self.stages, self.sides, strict=False):
                h = F.silu(stage(h))
                levels.append(side(h))
            for i in (1, 0):
                levels[i] += F.interpolate(levels[i + 1], scale_factor=2.0)  # culprit
            return F.mse_loss(self.head(levels[0]), density)

    return Pyramid(), (torch.randn(4, 3, 16, 16), torch.rand(4, 1, 8, 8))


def build_fixed():
    torch.manual_seed(0)

    class Pyramid(nn.Module):
        def __init__(self):
            super().__init__()
            self.stages = nn.ModuleList(nn.Conv2d(c, 6, 3, stride=2, padding=1) for c in (3, 6, 6))
            self.sides = nn.ModuleList(
                nn.Sequential(nn.Conv2d(6, 6, 1), nn.ReLU()) for _ in range(3)
            )
            self.head = nn.Conv2d(6, 1, 3, padding=1)

        def forward(self, h, density):
            levels = []
            for stage, side in zip(self.stages, self.sides, strict=False):
                h = F.silu(stage(h))
                levels.append(side(h))
            for i in (1, 0):
                levels[i] = levels[i] + F.interpolate(levels[i + 1], scale_factor=2.0)
            return F.mse_loss(self.head(levels[0]), density)

    return Pyramid(), (torch.randn(4, 3, 16, 16), torch.rand(4, 1, 8, 8))
