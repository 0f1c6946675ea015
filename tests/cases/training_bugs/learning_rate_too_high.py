"""A rate meant for a larger batch is kept; as warm-up ends the loss climbs for some steps and
becomes NaN."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "learning-rate"


def train(fixed=False, steps=120):
    torch.manual_seed(0)
    truth = torch.randn(10, 1)

    def draw():
        x = torch.randn(32, 10)
        return x, x @ truth + x[:, :1].sin()

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1)
    )
    rate = 0.02 if fixed else 0.32  # culprit
    optimizer = torch.optim.SGD(model.parameters(), rate, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 0.02, total_iters=60)

    def loss_fn(x, y):
        return F.mse_loss(model(x), y)

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        scheduler.step()
        yield loss.item()
