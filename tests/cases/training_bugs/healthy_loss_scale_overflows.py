"""Nothing is wrong: the scaler starts too high and grows often, so some steps overflow and are
skipped."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = None


def train(fixed=False, steps=100):
    torch.manual_seed(0)
    truth = torch.randn(10, 4)

    def draw():
        x = torch.randn(32, 10)
        return x, (x @ truth).argmax(dim=1)

    model = nn.Sequential(
        nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**22, growth_interval=10)

    def loss_fn(x, y):
        with torch.autocast("cpu", dtype=torch.float16):
            return F.cross_entropy(model(x), y)

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        yield loss.item()
