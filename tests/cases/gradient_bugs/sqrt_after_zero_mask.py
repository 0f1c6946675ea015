"""Switching terms off by multiplying with 0 leaves the loss finite and turns their
gradients into NaN."""

import torch

KIND = "non-finite-gradient"


def build():
    torch.manual_seed(0)

    def fn(variance, active):
        kept = variance * active
        spread = torch.sqrt(kept)  # culprit
        return spread.sum()

    variance = (torch.rand(5) + 0.5).requires_grad_()
    return fn, (variance, torch.tensor([1.0, 0.0, 1.0, 1.0, 0.0]))


def build_fixed():
    torch.manual_seed(0)

    def fn(variance, active):
        spread = torch.sqrt(variance)
        spread = spread * active
        return spread.sum()

    variance = (torch.rand(5) + 0.5).requires_grad_()
    return fn, (variance, torch.tensor([1.0, 0.0, 1.0, 1.0, 0.0]))
