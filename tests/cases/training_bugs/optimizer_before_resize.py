"""The embedding table is enlarged after the optimiser was built, which goes on holding the old
one."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "not-optimized"


def train(fixed=False, steps=150):
    torch.manual_seed(0)

    def draw():
        tokens = torch.randint(0, 60, (32,))
        return tokens, tokens % 7

    model = nn.Sequential(nn.Embedding(50, 4), nn.Linear(4, 16), nn.GELU(), nn.Linear(16, 7))
    optimizer = torch.optim.AdamW(model.parameters(), 2e-2)  # culprit
    larger = nn.Embedding(60, 4)
    larger.weight.data[:50] = model[0].weight.data
    model[0] = larger  # culprit
    if fixed:
        optimizer = torch.optim.AdamW(model.parameters(), 2e-2)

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
