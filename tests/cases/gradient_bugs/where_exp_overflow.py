"""The loss is finite and the overflowing branch is never selected, yet one gradient entry
is NaN."""

import torch

KIND = "non-finite-gradient"


def build():
    torch.manual_seed(0)

    def fn(x):
        curved = torch.exp(x)  # culprit
        straight = x + 1.0
        y = torch.where(x < 0, curved, straight)
        return y.mean()

    x = torch.tensor([-1.5, -0.2, 3.0, 120.0], requires_grad=True)
    return fn, (x,)


def build_fixed():
    torch.manual_seed(0)

    def fn(x):
        curved = torch.exp(x.clamp(max=0.0))
        straight = x + 1.0
        y = torch.where(x < 0, curved, straight)
        return y.mean()

    x = torch.tensor([-1.5, -0.2, 3.0, 120.0], requires_grad=True)
    return fn, (x,)
