"""Nothing is wrong: the rate starts and ends at 0, gradients are accumulated on purpose, and
clipping bites."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def train(fixed=False, steps=60):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)
    )
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda n: min(n / 10, (steps - n) / max(steps - 10, 1))
    )

    def loss_fn(x, y):
        return F.cross_entropy(model(x), y) / 4

    yield model, optimizer
    for _ in range(steps):
        total = 0.0
        for _ in range(4):
            batch = draw()
            loss = loss_fn(*batch)
            loss.backward()
            total += loss.item()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        yield total
