"""With weights held in bfloat16, a step is below half the spacing at 1, so the norms' scales
stay exactly 1."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "update-lost"


def train(fixed=False, steps=150):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32),
        nn.RMSNorm(32),
        nn.SiLU(),
        nn.Linear(32, 32),
        nn.RMSNorm(32),
        nn.Linear(32, 4),
    )
    dtype = torch.float32 if fixed else torch.bfloat16
    model.to(dtype)  # culprit
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4)

    def loss_fn(x, y):
        return F.cross_entropy(model(x.to(dtype)).float(), y)

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        yield loss.item()
