"""Adam's epsilon is 0 in float16, so the first step makes weights NaN or inf although every
gradient is finite."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "non-finite-update"


def train(fixed=False, steps=60):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)
    )
    model.half()
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, eps=1e-3 if fixed else 1e-8)  # culprit

    def loss_fn(x, y):
        return F.cross_entropy(model(x.half()).float(), y)

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()  # culprit
        yield loss.item()
