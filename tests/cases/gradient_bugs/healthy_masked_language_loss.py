"""Nothing is wrong: padding is masked with -inf, most labels are ignored, and one row has none
at all."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def build():
    torch.manual_seed(0)

    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(30, 16, padding_idx=0)
            self.position = nn.Embedding(16, 16)
            nn.init.normal_(self.embed.weight, std=0.02)
            nn.init.normal_(self.position.weight, std=0.02)
            self.norm = nn.LayerNorm(16, eps=1e-12)
            self.layers = nn.ModuleList(
                nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
                for _ in range(2)
            )

        def forward(self, tokens, labels):
            h = self.norm(self.embed(tokens) + self.position(torch.arange(8)))
            for layer in self.layers:
                h = layer(h, src_key_padding_mask=tokens == 0)
            return F.cross_entropy(
                (h @ self.embed.weight.T).transpose(1, 2), labels, ignore_index=-100
            )

    tokens = torch.randint(2, 30, (4, 8))
    tokens[1, 5:], tokens[3, 2:] = 0, 0
    labels = torch.full((4, 8), -100)
    for row, column in [(0, 2), (0, 6), (1, 1), (2, 4)]:
        labels[row, column], tokens[row, column] = tokens[row, column], 1
    return Masked(), (tokens, labels)
