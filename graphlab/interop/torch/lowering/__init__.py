"""PyTorch's ops as our own. A lowering takes the call's arguments, with nodes for tensors."""

from graphlab.interop.torch.lowering import arithmetic, calls, layers, linalg, shapes
from graphlab.interop.torch.lowering.table import ATEN, CALLS, lower, lowering_for

__all__ = [
    "ATEN",
    "CALLS",
    "arithmetic",
    "calls",
    "layers",
    "linalg",
    "lower",
    "lowering_for",
    "shapes",
]
