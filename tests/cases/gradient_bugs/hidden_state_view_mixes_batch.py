"""The two directions of a GRU's last state are joined by a view, which hands each sample the
states of others."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "batch-mixing"


def build():
    torch.manual_seed(0)

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(30, 8)
            self.gru = nn.GRU(8, 10, batch_first=True, bidirectional=True)
            self.head = nn.Sequential(nn.Linear(20, 12), nn.Tanh(), nn.Linear(12, 3))

        def predict(self, tokens):
            _, last = self.gru(self.embed(tokens))
            joined = last.view(len(tokens), 20)  # culprit
            return self.head(joined)

        def forward(self, tokens, labels):
            return F.cross_entropy(self.predict(tokens), labels)

    return Encoder(), (torch.randint(0, 30, (6, 4)), torch.randint(0, 3, (6,)))


def build_fixed():
    torch.manual_seed(0)

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(30, 8)
            self.gru = nn.GRU(8, 10, batch_first=True, bidirectional=True)
            self.head = nn.Sequential(nn.Linear(20, 12), nn.Tanh(), nn.Linear(12, 3))

        def predict(self, tokens):
            _, last = self.gru(self.embed(tokens))
            joined = last.transpose(0, 1).reshape(len(tokens), 20)
            return self.head(joined)

        def forward(self, tokens, labels):
            return F.cross_entropy(self.predict(tokens), labels)

    return Encoder(), (torch.randint(0, 30, (6, 4)), torch.randint(0, 3, (6,)))
