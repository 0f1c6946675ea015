"""A schedule counted in epochs is stepped on every batch, so the rate is all but 0 within the
first epoch."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "learning-rate"


def train(fixed=False, steps=150):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)
    )
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    epochs, batches = 6, 25
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, epochs // 2, 0.1)

    def loss_fn(x, y):
        return F.cross_entropy(model(x), y)

    yield model, optimizer
    for step in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        if not fixed or step % batches == batches - 1:
            scheduler.step()  # culprit
        yield loss.item()
