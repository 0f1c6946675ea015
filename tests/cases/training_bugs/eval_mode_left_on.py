"""Validation switches to eval mode and nothing switches back: dropout is off and batch norm's
statistics freeze."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "wrong-mode"


def train(fixed=False, steps=100):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.3), nn.Linear(32, 4)
    )
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)

    def loss_fn(x, y):
        return F.cross_entropy(model(x), y)

    yield model, optimizer
    for step in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        if step % 20 == 19:
            model.eval()  # culprit
            with torch.no_grad():
                loss_fn(*draw())
            if fixed:
                model.train()
        yield loss.item()
