"""Nothing is wrong: the backbone's batch norm stays in eval mode, and its weights join the
optimiser part of the way through."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def train(fixed=False, steps=120):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    backbone = (
        nn.Sequential(nn.Linear(10, 32), nn.BatchNorm1d(32), nn.ReLU()).requires_grad_(False).eval()
    )
    model = nn.Sequential(backbone, nn.Dropout(0.1), nn.Linear(32, 4))
    optimizer = torch.optim.Adam(model[2].parameters(), 1e-2)

    def loss_fn(x, y):
        return F.cross_entropy(model(x), y)

    yield model, optimizer
    for step in range(steps):
        if step == 40:
            optimizer.add_param_group(
                {"params": backbone.requires_grad_(True).parameters(), "lr": 3e-3}
            )
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        yield loss.item()
