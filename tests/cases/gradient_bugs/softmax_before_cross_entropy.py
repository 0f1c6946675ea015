"""The network ends in a softmax and the loss takes another, so the loss has a floor and the
gradients are small."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "loss-input"


def build():
    torch.manual_seed(0)

    class Activity(nn.Module):
        def __init__(self):
            super().__init__()
            self.features = nn.Sequential(
                nn.Conv1d(3, 8, 5),
                nn.ReLU(),
                nn.MaxPool1d(2),
                nn.Conv1d(8, 8, 3),
                nn.ReLU(),
                nn.MaxPool1d(2),
            )
            self.classify = nn.Sequential(nn.Linear(48, 16), nn.ReLU(), nn.Linear(16, 6))

        def forward(self, signal):
            out = self.classify(self.features(signal).flatten(1))
            out = F.softmax(out, dim=1)  # culprit
            return out

    model, criterion = Activity(), nn.CrossEntropyLoss()

    def fn(signal, labels):
        loss = criterion(model(signal), labels)  # culprit
        return loss

    return fn, (torch.randn(12, 3, 32), torch.randint(0, 6, (12,)))


def build_fixed():
    torch.manual_seed(0)

    class Activity(nn.Module):
        def __init__(self):
            super().__init__()
            self.features = nn.Sequential(
                nn.Conv1d(3, 8, 5),
                nn.ReLU(),
                nn.MaxPool1d(2),
                nn.Conv1d(8, 8, 3),
                nn.ReLU(),
                nn.MaxPool1d(2),
            )
            self.classify = nn.Sequential(nn.Linear(48, 16), nn.ReLU(), nn.Linear(16, 6))

        def forward(self, signal):
            out = self.classify(self.features(signal).flatten(1))
            return out

    model, criterion = Activity(), nn.CrossEntropyLoss()

    def fn(signal, labels):
        loss = criterion(model(signal), labels)
        return loss

    return fn, (torch.randn(12, 3, 32), torch.randint(0, 6, (12,)))
