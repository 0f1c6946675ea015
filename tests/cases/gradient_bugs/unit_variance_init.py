"""With weights drawn from a standard normal, a deep network's gradients are enormous from
the first step."""

import torch

KIND = "exploding"


def build():
    torch.manual_seed(0)

    class Stack(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(12))
            self.head = torch.nn.Linear(32, 3)
            for layer in self.layers:
                torch.nn.init.normal_(layer.weight)  # culprit

        def forward(self, h, labels):
            for layer in self.layers:
                h = layer(h)  # culprit
                h = torch.relu(h)
            return torch.nn.functional.cross_entropy(self.head(h), labels)

    return Stack(), (torch.randn(8, 32), torch.randint(0, 3, (8,)))


def build_fixed():
    torch.manual_seed(0)

    class Stack(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(12))
            self.head = torch.nn.Linear(32, 3)
            for layer in self.layers:
                torch.nn.init.kaiming_normal_(layer.weight)

        def forward(self, h, labels):
            for layer in self.layers:
                h = layer(h)
                h = torch.relu(h)
            return torch.nn.functional.cross_entropy(self.head(h), labels)

    return Stack(), (torch.randn(8, 32), torch.randint(0, 3, (8,)))
