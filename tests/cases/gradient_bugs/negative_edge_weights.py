"""Signed edge weights give a node a negative degree; its inverse root is NaN, which the guard
against inf lets through."""

import torch
import torch.nn.functional as F
from torch import nn

KIND = "non-finite-value"


def build():
    torch.manual_seed(0)

    class GraphConv(nn.Module):
        def __init__(self, given, made):
            super().__init__()
            self.linear = nn.Linear(given, made)

        def forward(self, h, edges, weight):
            source, target = edges
            degree = torch.zeros(len(h)).index_add(0, target, weight)  # culprit
            scale = degree.pow(-0.5)  # culprit
            scale = scale.masked_fill(scale.isinf(), 0.0)
            h = self.linear(h)
            messages = (scale[source] * weight * scale[target])[:, None] * h[source]
            return h + torch.zeros_like(h).index_add(0, target, messages)

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = GraphConv(5, 8), GraphConv(8, 3)

        def forward(self, nodes, edges, weight, labels):
            h = self.first(nodes, edges, weight).relu()
            return F.cross_entropy(self.second(h, edges, weight), labels)

    return Network(), (
        torch.randn(10, 5),
        torch.randint(0, 10, (2, 24)),
        torch.randn(24) + 0.5,
        torch.randint(0, 3, (10,)),
    )


def build_fixed():
    torch.manual_seed(0)

    class GraphConv(nn.Module):
        def __init__(self, given, made):
            super().__init__()
            self.linear = nn.Linear(given, made)

        def forward(self, h, edges, weight):
            source, target = edges
            degree = torch.zeros(len(h)).index_add(0, target, weight.abs())
            scale = degree.pow(-0.5)
            scale = scale.masked_fill(scale.isinf(), 0.0)
            h = self.linear(h)
            messages = (scale[source] * weight * scale[target])[:, None] * h[source]
            return h + torch.zeros_like(h).index_add(0, target, messages)

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = GraphConv(5, 8), GraphConv(8, 3)

        def forward(self, nodes, edges, weight, labels):
            h = self.first(nodes, edges, weight).relu()
            return F.cross_entropy(self.second(h, edges, weight), labels)

    return Network(), (
        torch.randn(10, 5),
        torch.randint(0, 10, (2, 24)),
        torch.randn(24) + 0.5,
        torch.randint(0, 3, (10,)),
    )
