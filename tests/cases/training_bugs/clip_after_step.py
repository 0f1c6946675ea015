"""Clipping comes after the update, so one batch with a wild target wrecks the weights."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "clipping"


def train(fixed=False, steps=120):
    torch.manual_seed(0)
    truth = torch.randn(10, 1)

    def draw():
        x = torch.randn(32, 10)
        return x, x @ truth + x[:, :1].sin()

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1)
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.02)

    def loss_fn(x, y):
        return F.mse_loss(model(x), y)

    yield model, optimizer
    for step in range(steps):
        batch = draw()
        if step == 80:
            batch[1][0] = 1000.0
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        if fixed:
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()
        if not fixed:
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)  # culprit
        yield loss.item()
