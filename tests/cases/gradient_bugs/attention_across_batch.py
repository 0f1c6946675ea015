"""An encoder layer expects time first and gets the batch first, so samples attend to each other
and tokens do not."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "batch-mixing"


def build():
    torch.manual_seed(0)

    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(30, 16)
            self.position = nn.Parameter(0.02 * torch.randn(7, 16))
            self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0)  # culprit
            self.head = nn.Linear(16, 3)

        def predict(self, tokens):
            h = self.embed(tokens) + self.position
            h = self.layer(h)  # culprit
            return self.head(h.mean(dim=1))

        def forward(self, tokens, labels):
            return F.cross_entropy(self.predict(tokens), labels)

    return Classifier(), (torch.randint(0, 30, (5, 7)), torch.randint(0, 3, (5,)))


def build_fixed():
    torch.manual_seed(0)

    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(30, 16)
            self.position = nn.Parameter(0.02 * torch.randn(7, 16))
            self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
            self.head = nn.Linear(16, 3)

        def predict(self, tokens):
            h = self.embed(tokens) + self.position
            h = self.layer(h)
            return self.head(h.mean(dim=1))

        def forward(self, tokens, labels):
            return F.cross_entropy(self.predict(tokens), labels)

    return Classifier(), (torch.randint(0, 30, (5, 7)), torch.randint(0, 3, (5,)))
