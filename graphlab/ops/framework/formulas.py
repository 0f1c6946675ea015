"""How an op writes its default rule for the explorer, where the rule's own code reads poorly.

A formula is a Python expression for what one input is sent. In it stand `grad`, and the op's
ports and attributes; `values_1` is one tensor of a list, and `grad_1` the gradient of one of
several outputs. Definitions may follow: "grad / n; n = 6". Functions are NumPy's, `gl.ops`'s, or
the phrases below. tests/explain/test_formulas.py evaluates each formula against its rule.
"""

from collections.abc import Sequence

from graphlab.core.tensor_type import Array

ROUTING_PHRASES = {
    "routed": "{0}, back to the elements taken from {1}",
    "to_largest": "{0}, to the largest element of each window of {1}",
    "placed": "{0} at [{1}], 0 elsewhere",
    "to_rows": "{0}, added to the rows that {1} names",
}
PHRASES = {
    **ROUTING_PHRASES,
    "copied": "{0}, copied to each element",
    "reshaped": "{0}, in the shape of {1}",
    "zeroed": "{0}, with 0 at [{1}]",
    "joined": "the parts of {0}, joined along axis {1}",
    "items": "{0}, for the items that {1} has",
    "others": "the product of the other elements of {0}",
    "sums_to_end": "the running sum of {0}, from the far end",
    "cofactors": "Σ {0} × the other factors, over the products that hold each element of {1}",
    "spread": "{0} × {1}, spread over each window",
    "windowed": "Σ {0} × each window of {1}",
    "shared": "{0} / n, to each of the n elements of its window",
    "at_largest": "{0} at the largest element of each window of {1}",
}
WEIGHING = ("others", "cofactors", "spread", "windowed", "shared", "conv", "avg_pool", "indexed")
"""These multiply the gradient by something, where the other phrases only move or add it."""
FOR_FUNCTIONS = {"reshape_like": "reshaped", "concatenate": "joined", "sum": "sum", "exp": "exp"}
"""How a formula that is read off a built-in rule writes these functions of `gl.ops`."""
ROUTED = "routed(grad, x)"


def broadcast_axes(wide: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """The axes of `wide` along which a tensor of this shape is repeated."""
    padded = (None,) * (len(wide) - len(shape)) + tuple(shape)[max(len(shape) - len(wide), 0) :]
    return tuple(axis for axis, size in enumerate(wide) if size != padded[axis])


def summed(formula: str, wide: Array, receiver: Array) -> str:
    """A formula with the shape of `wide`, summed down to the receiver's."""
    axes = broadcast_axes(wide.shape, receiver.shape)
    return f"sum({formula}, {axes})" if axes else formula


def by_channel(formula: str, wide: Array, receiver: Array, axis: int) -> str:
    """The same, for a receiver with one number per channel, or one for all."""
    kept = axis % wide.ndim if receiver.size > 1 else None
    return f"sum({formula}, {tuple(i for i in range(wide.ndim) if i != kept)})"


def sliced(axis: int, rank: int, part: object) -> str:
    """grad[:, 2:5]"""
    return f"grad[{':, ' * (axis % rank)}{part}]"
