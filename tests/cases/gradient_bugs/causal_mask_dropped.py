"""A decoder masks padding but not the future, so each position can read its own label."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "future-leak"


def build():
    torch.manual_seed(0)

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16, padding_idx=0)
            self.position = nn.Embedding(8, 16)
            self.norm1, self.norm2 = nn.LayerNorm(16), nn.LayerNorm(16)
            self.qkv = nn.Linear(16, 48, bias=False)
            self.mlp = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
            self.head = nn.Linear(16, 20)

        def predict(self, tokens):
            h = self.embed(tokens) + self.position(torch.arange(8))
            q, k, v = self.qkv(self.norm1(h)).chunk(3, dim=-1)
            visible = (tokens != 0)[:, None, :]  # culprit
            h = h + F.scaled_dot_product_attention(q, k, v, attn_mask=visible)  # culprit
            h = h + self.mlp(self.norm2(h))
            return self.head(h)

        def forward(self, tokens):
            logits = self.predict(tokens)
            return F.cross_entropy(
                logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten(), ignore_index=0
            )

    tokens = torch.randint(1, 20, (4, 8))
    tokens[1, 6:] = 0
    return Decoder(), (tokens,)


def build_fixed():
    torch.manual_seed(0)

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16, padding_idx=0)
            self.position = nn.Embedding(8, 16)
            self.norm1, self.norm2 = nn.LayerNorm(16), nn.LayerNorm(16)
            self.qkv = nn.Linear(16, 48, bias=False)
            self.mlp = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 16))
            self.head = nn.Linear(16, 20)

        def predict(self, tokens):
            h = self.embed(tokens) + self.position(torch.arange(8))
            q, k, v = self.qkv(self.norm1(h)).chunk(3, dim=-1)
            visible = (tokens != 0)[:, None, :] & torch.ones(8, 8, dtype=torch.bool).tril()
            h = h + F.scaled_dot_product_attention(q, k, v, attn_mask=visible)
            h = h + self.mlp(self.norm2(h))
            return self.head(h)

        def forward(self, tokens):
            logits = self.predict(tokens)
            return F.cross_entropy(
                logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten(), ignore_index=0
            )

    tokens = torch.randint(1, 20, (4, 8))
    tokens[1, 6:] = 0
    return Decoder(), (tokens,)
