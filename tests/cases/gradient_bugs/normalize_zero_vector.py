"""A missing sample is filled with zeros, its embedding is exactly 0, and normalising it
multiplies the gradient by 1e12."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "exploding"


def build():
    torch.manual_seed(0)

    class TwoTowers(nn.Module):
        def __init__(self):
            super().__init__()
            self.sound = nn.Sequential(nn.Linear(6, 16), nn.GELU(), nn.Linear(16, 8))
            self.text = nn.Sequential(nn.Linear(10, 16), nn.GELU(), nn.Linear(16, 8))
            for layer in self.modules():
                if isinstance(layer, nn.Linear):
                    nn.init.zeros_(layer.bias)

        def forward(self, sound, text):
            a = F.normalize(self.sound(sound), dim=-1)  # culprit
            b = F.normalize(self.text(text), dim=-1)
            logits = a @ b.T / 0.1
            pairs = torch.arange(len(logits))
            return (F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)) / 2

    sound = torch.randn(8, 6)
    sound[5] = 0
    return TwoTowers(), (sound, torch.randn(8, 10))


def build_fixed():
    torch.manual_seed(0)

    class TwoTowers(nn.Module):
        def __init__(self):
            super().__init__()
            self.sound = nn.Sequential(nn.Linear(6, 16), nn.GELU(), nn.Linear(16, 8))
            self.text = nn.Sequential(nn.Linear(10, 16), nn.GELU(), nn.Linear(16, 8))
            for layer in self.modules():
                if isinstance(layer, nn.Linear):
                    nn.init.zeros_(layer.bias)

        def forward(self, sound, text):
            present = sound.abs().sum(dim=1) > 0
            sound, text = sound[present], text[present]
            a = F.normalize(self.sound(sound), dim=-1)
            b = F.normalize(self.text(text), dim=-1)
            logits = a @ b.T / 0.1
            pairs = torch.arange(len(logits))
            return (F.cross_entropy(logits, pairs) + F.cross_entropy(logits.T, pairs)) / 2

    sound = torch.randn(8, 6)
    sound[5] = 0
    return TwoTowers(), (sound, torch.randn(8, 10))
