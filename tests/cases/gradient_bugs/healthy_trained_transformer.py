"""Nothing is wrong: a small transformer has learnt to reverse its input, so its attention is
sharp and its answers are sure."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    class Reverser(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.position = nn.Embedding(8, 16), nn.Embedding(6, 16)
            self.norm1, self.norm2 = nn.LayerNorm(16), nn.LayerNorm(16)
            self.qkv, self.out = nn.Linear(16, 48), nn.Linear(16, 16)
            self.mlp = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 16))
            self.head = nn.Linear(16, 8)

        def forward(self, tokens):
            h = self.embed(tokens) + self.position(torch.arange(6))
            q, k, v = self.qkv(self.norm1(h)).chunk(3, dim=-1)
            h = h + self.out((q @ k.transpose(1, 2) / 4).softmax(dim=-1) @ v)
            h = h + self.mlp(self.norm2(h))
            return F.cross_entropy(self.head(h).transpose(1, 2), tokens.flip(1))

    model = Reverser()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    for _ in range(300):
        model(torch.randint(0, 8, (32, 6))).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model, (torch.randint(0, 8, (8, 6)),)
