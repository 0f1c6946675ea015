"""Missing labels are stored as NaN and dropped from the loss, which is finite, but the
weights get NaN gradients."""

import torch

KIND = "non-finite-gradient"


def build():
    torch.manual_seed(0)

    class Regressor(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(3, 2)

        def forward(self, x, labels):
            known = ~torch.isnan(labels)
            predicted = self.head(x)
            error = predicted - labels  # culprit
            squared = error.pow(2)  # culprit
            return squared[known].mean()

    labels = torch.randn(6, 2)
    labels[4, 1] = float("nan")
    return Regressor(), (torch.randn(6, 3), labels)


def build_fixed():
    torch.manual_seed(0)

    class Regressor(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(3, 2)

        def forward(self, x, labels):
            known = ~torch.isnan(labels)
            predicted = self.head(x)
            error = predicted[known] - labels[known]
            squared = error.pow(2)
            return squared.mean()

    labels = torch.randn(6, 2)
    labels[4, 1] = float("nan")
    return Regressor(), (torch.randn(6, 3), labels)
