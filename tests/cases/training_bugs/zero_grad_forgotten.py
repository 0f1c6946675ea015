"""Gradients are never cleared, so each step follows the sum of all so far, and the loss swings."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "stale-gradient"


def train(fixed=False, steps=200):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)
    )
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)

    def loss_fn(x, y):
        return F.cross_entropy(model(x), y)

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        if fixed:
            optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()  # culprit
        optimizer.step()  # culprit
        yield loss.item()
