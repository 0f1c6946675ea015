"""Nothing is wrong: a diffusion transformer's gates and last layer start at 0, so only that
layer has a gradient at first."""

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

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(16, 2, batch_first=True)
            self.mlp = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
            self.modulate = nn.Sequential(nn.SiLU(), zero(nn.Linear(16, 96)))

        def forward(self, h, condition):
            shift1, scale1, gate1, shift2, scale2, gate2 = self.modulate(condition)[:, None].chunk(
                6, dim=-1
            )
            n = F.layer_norm(h, (16,)) * (1 + scale1) + shift1
            h = h + gate1 * self.attention(n, n, n, need_weights=False)[0]
            return h + gate2 * self.mlp(F.layer_norm(h, (16,)) * (1 + scale2) + shift2)

    class Denoiser(nn.Module):
        def __init__(self):
            super().__init__()
            self.patches, self.time = nn.Linear(4, 16), nn.Embedding(10, 16)
            self.blocks = nn.ModuleList(Block() for _ in range(2))
            self.modulate = nn.Sequential(nn.SiLU(), zero(nn.Linear(16, 32)))
            self.out = zero(nn.Linear(16, 4))

        def forward(self, noisy, steps, noise):
            h, condition = self.patches(noisy), self.time(steps)
            for block in self.blocks:
                h = block(h, condition)
            shift, scale = self.modulate(condition)[:, None].chunk(2, dim=-1)
            return F.mse_loss(self.out(F.layer_norm(h, (16,)) * (1 + scale) + shift), noise)

    noise = torch.randn(4, 5, 4)
    return Denoiser(), (noise + torch.randn(4, 5, 4), torch.randint(0, 10, (4,)), noise)
