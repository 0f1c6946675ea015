"""Truncation leaves only the prompt, whose labels are all ignored: the mean over no tokens is
NaN."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "non-finite-value"


def build():
    torch.manual_seed(0)

    class Tuned(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16)
            self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
            self.head = nn.Linear(16, 20)

        def forward(self, tokens, labels):
            tokens, labels = tokens[:, :6], labels[:, :6]  # culprit
            h = self.layer(
                self.embed(tokens),
                nn.Transformer.generate_square_subsequent_mask(6),
                is_causal=True,
            )
            logits = self.head(h)[:, :-1]
            scores, targets = logits.flatten(0, 1), labels[:, 1:].flatten()
            loss = F.cross_entropy(scores, targets, ignore_index=-100)  # culprit
            return loss + 1e-4 * logits.logsumexp(dim=-1).square().mean()

    tokens = torch.randint(0, 20, (3, 10))
    labels = tokens.clone()
    labels[:, :7] = -100
    return Tuned(), (tokens, labels)


def build_fixed():
    torch.manual_seed(0)

    class Tuned(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16)
            self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
            self.head = nn.Linear(16, 20)

        def forward(self, tokens, labels):
            tokens, labels = tokens[:, -6:], labels[:, -6:]
            h = self.layer(
                self.embed(tokens),
                nn.Transformer.generate_square_subsequent_mask(6),
                is_causal=True,
            )
            logits = self.head(h)[:, :-1]
            loss = F.cross_entropy(logits.flatten(0, 1), labels[:, 1:].flatten(), ignore_index=-100)
            return loss + 1e-4 * logits.logsumexp(dim=-1).square().mean()

    tokens = torch.randint(0, 20, (3, 10))
    labels = tokens.clone()
    labels[:, :7] = -100
    return Tuned(), (tokens, labels)
