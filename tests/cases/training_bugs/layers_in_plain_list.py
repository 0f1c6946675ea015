"""Hidden layers kept in a Python list get gradients, but are not among the model's parameters
and never move."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "not-optimized"


def train(fixed=False, steps=150):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            hidden = [nn.Linear(10, 16), nn.Linear(16, 16)]
            self.hidden = nn.ModuleList(hidden) if fixed else hidden  # culprit
            self.head = nn.Linear(16, 4)

        def forward(self, h):
            for layer in self.hidden:
                h = layer(h).relu()  # culprit
            return self.head(h)

    model = Network()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)

    def loss_fn(x, y):
        return F.cross_entropy(model(x), y)

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        yield loss.item()
