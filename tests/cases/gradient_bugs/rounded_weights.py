"""After weights are quantised in the forward pass they stop learning, while the bias still
learns."""

import torch

KIND = "disconnected"


def build():
    torch.manual_seed(0)

    def fn(weight, bias, x, y):
        steps = weight * 8.0
        levels = torch.round(steps)  # culprit
        predicted = x @ (levels / 8.0) + bias
        return (predicted - y).pow(2).mean()

    weight = torch.randn(4, requires_grad=True)
    bias = torch.zeros((), requires_grad=True)
    return fn, (weight, bias, torch.randn(8, 4), torch.randn(8))


def build_fixed():
    torch.manual_seed(0)

    def fn(weight, bias, x, y):
        steps = weight * 8.0
        levels = steps + (torch.round(steps) - steps).detach()
        predicted = x @ (levels / 8.0) + bias
        return (predicted - y).pow(2).mean()

    weight = torch.randn(4, requires_grad=True)
    bias = torch.zeros((), requires_grad=True)
    return fn, (weight, bias, torch.randn(8, 4), torch.randn(8))
