"""Nothing is wrong: an argmin, three detaches and codes that this batch does not use are how a
VQ-VAE works."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    class Quantised(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Conv2d(1, 8, 4, 2, 1), nn.ReLU(), nn.Conv2d(8, 4, 1))
            self.codes = nn.Embedding(32, 4)
            nn.init.uniform_(self.codes.weight, -1 / 32, 1 / 32)
            self.decoder = nn.Sequential(
                nn.Conv2d(4, 8, 3, padding=1), nn.ReLU(), nn.ConvTranspose2d(8, 1, 4, 2, 1)
            )

        def forward(self, images):
            z = self.encoder(images).permute(0, 2, 3, 1)
            flat = z.reshape(-1, 4)
            distances = (
                flat.square().sum(1, keepdim=True)
                + self.codes.weight.square().sum(1)
                - 2 * flat @ self.codes.weight.T
            )
            nearest = self.codes(distances.argmin(dim=1)).view_as(z)
            pull = F.mse_loss(nearest, z.detach()) + 0.25 * F.mse_loss(z, nearest.detach())
            passed = z + (nearest - z).detach()
            return F.mse_loss(self.decoder(passed.permute(0, 3, 1, 2)), images) + pull

    return Quantised(), (torch.rand(4, 1, 8, 8),)
