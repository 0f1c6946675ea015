"""The reconstruction is averaged over pixels and the KL term is summed, so the encoder collapses
to the prior."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "loss-balance"


def train(fixed=False, steps=250):
    torch.manual_seed(0)
    basis = torch.randn(3, 64) / 3

    def draw():
        return (torch.randn(32, 3) @ basis,)

    model = nn.ModuleDict(
        {
            "encoder": nn.Sequential(nn.Linear(64, 32), nn.ELU(), nn.Linear(32, 8)),
            "decoder": nn.Sequential(nn.Linear(4, 32), nn.ELU(), nn.Linear(32, 64)),
        }
    )
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)

    def loss_fn(x):
        mean, log_variance = model["encoder"](x).chunk(2, dim=1)
        made = model["decoder"](mean + torch.randn_like(mean) * (log_variance / 2).exp())
        error = F.mse_loss(made, x, reduction="sum" if fixed else "mean")  # culprit
        divergence = 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).sum()  # culprit
        return error + divergence  # culprit

    yield model, optimizer
    for _ in range(steps):
        batch = draw()
        optimizer.zero_grad()
        loss = loss_fn(*batch)
        loss.backward()
        optimizer.step()
        yield loss.item()
