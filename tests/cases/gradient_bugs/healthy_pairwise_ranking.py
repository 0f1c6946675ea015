"""Nothing is wrong: a ranking loss compares every item with every other, (n, 1) against
(n,), on purpose."""

import torch

KIND = None


def build():
    torch.manual_seed(0)

    def fn(weight, x, relevance):
        scores = x @ weight
        margin = scores.unsqueeze(1) - scores
        better = (relevance.unsqueeze(1) > relevance).float()
        cost = torch.nn.functional.softplus(-margin) * better
        return cost.sum() / better.sum()

    weight = torch.randn(3, requires_grad=True)
    return fn, (weight, torch.randn(6, 3), torch.rand(6))
