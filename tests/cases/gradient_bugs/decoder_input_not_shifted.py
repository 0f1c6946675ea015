"""The decoder is fed the very tokens that it must predict, so it learns to copy and the loss
falls to 0 on random text."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "future-leak"


def build():
    torch.manual_seed(0)

    class Translator(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16)
            self.encoder = nn.Sequential(nn.Linear(16, 16), nn.GELU())
            self.decoder = nn.TransformerDecoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
            self.head = nn.Linear(16, 20)

        def forward(self, source, target):
            memory = self.encoder(self.embed(source))
            given = self.embed(target)  # culprit
            h = self.decoder(
                given, memory, tgt_mask=nn.Transformer.generate_square_subsequent_mask(6)
            )
            loss = F.cross_entropy(self.head(h).flatten(0, 1), target.flatten())  # culprit
            return loss

    return Translator(), (torch.randint(1, 20, (4, 5)), torch.randint(1, 20, (4, 6)))


def build_fixed():
    torch.manual_seed(0)

    class Translator(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(20, 16)
            self.encoder = nn.Sequential(nn.Linear(16, 16), nn.GELU())
            self.decoder = nn.TransformerDecoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
            self.head = nn.Linear(16, 20)

        def forward(self, source, target):
            memory = self.encoder(self.embed(source))
            given = self.embed(F.pad(target, (1, -1)))
            h = self.decoder(
                given, memory, tgt_mask=nn.Transformer.generate_square_subsequent_mask(6)
            )
            loss = F.cross_entropy(self.head(h).flatten(0, 1), target.flatten())
            return loss

    return Translator(), (torch.randint(1, 20, (4, 5)), torch.randint(1, 20, (4, 6)))
