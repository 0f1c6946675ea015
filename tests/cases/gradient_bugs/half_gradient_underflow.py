"""Under float16 autocast with no loss scale, a lightly weighted dense term's gradients round to
0, and its head stops learning."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "underflow"


def build():
    torch.manual_seed(0)

    class Dense(nn.Module):
        def __init__(self):
            super().__init__()
            self.trunk = nn.Sequential(nn.Linear(6, 16), nn.GELU(), nn.Linear(16, 16), nn.GELU())
            self.depth = nn.Linear(16, 1)
            self.rays = nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 3))

        def forward(self, pixels, depth, rays):
            with torch.autocast("cpu", dtype=torch.float16):  # culprit
                h = self.trunk(pixels)
                found_depth, found_rays = self.depth(h), self.rays(h)  # culprit
            direction = F.mse_loss(found_rays.float(), rays)  # culprit
            distance = F.mse_loss(found_depth.float(), depth)
            return distance + 1e-4 * direction

    return Dense(), (
        torch.randn(4, 512, 6),
        1 + torch.rand(4, 512, 1),
        F.normalize(torch.randn(4, 512, 3) + 1, dim=-1),
    )


def build_fixed():
    torch.manual_seed(0)

    class Dense(nn.Module):
        def __init__(self):
            super().__init__()
            self.trunk = nn.Sequential(nn.Linear(6, 16), nn.GELU(), nn.Linear(16, 16), nn.GELU())
            self.depth = nn.Linear(16, 1)
            self.rays = nn.Sequential(nn.Linear(16, 16), nn.GELU(), nn.Linear(16, 3))

        def forward(self, pixels, depth, rays):
            with torch.autocast("cpu", dtype=torch.bfloat16):
                h = self.trunk(pixels)
                found_depth, found_rays = self.depth(h), self.rays(h)
            direction = F.mse_loss(found_rays.float(), rays)
            distance = F.mse_loss(found_depth.float(), depth)
            return distance + 1e-4 * direction

    return Dense(), (
        torch.randn(4, 512, 6),
        1 + torch.rand(4, 512, 1),
        F.normalize(torch.randn(4, 512, 3) + 1, dim=-1),
    )
