"""Nothing is wrong: about half the ReLU outputs are 0, and a few units are off for this
whole small batch."""

import torch

KIND = None


def build():
    torch.manual_seed(0)

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first = torch.nn.Linear(6, 16)
            self.second = torch.nn.Linear(16, 16)
            self.head = torch.nn.Linear(16, 3)

        def forward(self, x, labels):
            h = torch.relu(self.first(x))
            h = torch.relu(self.second(h))
            return torch.nn.functional.cross_entropy(self.head(h), labels)

    return Network(), (torch.randn(8, 6), torch.randint(0, 3, (8,)))
