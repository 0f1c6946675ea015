"""What several importers build in the same way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.common.conversion import Node
from graphlab.interop.common.converters import CannotRun


def rank(x: Output) -> int:
    if x.shape is None:
        raise CannotRun(f"the rank of {x.label!r} is unknown")
    return len(x.shape)


def size(x: Output, axis: int) -> Tensor:
    """An int if it is known, else an int64 tensor."""
    known = None if x.shape is None else x.shape[axis]
    return ops.count(x, axis) if known is None else known


def dims(x: Output) -> list[Tensor]:
    return [size(x, axis) for axis in range(rank(x))]


def reshaped(x: Tensor, sizes: Sequence[Tensor]) -> Tensor:
    """x in a shape whose sizes are ints or tensors."""
    known = [None if isinstance(n, Output) else int(n) for n in sizes]
    if None not in known or (known.count(None) == 1 and 0 not in known):
        return ops.reshape(x, [-1 if n is None else n for n in known])
    return ops.dynamic_reshape(x, ops.stack(list(sizes)), known)


def indices_along(x: Output, axis: int) -> Tensor:
    """0, 1, 2, ... for an axis of x."""
    return ops.dynamic_range(0, ops.count(x, axis), 1, (x.shape and x.shape[axis],))


def diagonal_offsets(x: Output) -> Tensor:
    """For each place in the last two axes, how far it lies above the main diagonal."""
    return indices_along(x, -1) - ops.expand_dims(indices_along(x, -2), 1)


def divide(a: Tensor, b: Tensor) -> Tensor:
    """As in C: integers are rounded towards 0."""
    return a / b if is_float(a) else a // b + (((a < 0) != (b < 0)) & (a % b != 0))


def running_total(x: Output, axis: int, is_sum: bool, exclusive: bool, reverse: bool) -> Tensor:
    y = ops.flip(x, axis) if reverse else x
    y = ops.shift(y, axis, 0 if is_sum else 1) if exclusive else y
    y = ops.to_dtype(ops.cumsum(y, axis) if is_sum else ops.cumprod(y, axis), x.dtype)
    return ops.flip(y, axis) if reverse else y


def tile(node: Node[Any], x: Output, repeats: Output) -> Tensor:
    counts, sizes = node.partial(repeats), None
    if counts is not None and x.shape is not None:
        pairs = zip(x.shape, counts, strict=True)
        sizes = [None if n is None or count is None else n * count for n, count in pairs]
    return ops.dynamic_tile(x, repeats, sizes)


def safe_softmax(x: Output, axis: int, stepwise: bool = False) -> Tensor:
    """A row that is all -inf gives zeros, and gets no NaN back."""
    is_masked = ops.all(x == -np.inf, axis, keepdims=True)
    return ops.where(is_masked, 0, ops.softmax(ops.where(is_masked, 0, x), axis, stepwise))


def nll_loss(log_p: Any, labels: Any, weights: Any, reduction: str, ignored: int | None) -> Tensor:
    """With the classes along axis 1, and a weight for each or None."""
    log_p = ops.moveaxis(log_p, 1, -1) if rank(log_p) > 2 else log_p
    if weights is None:
        return ops.nll_loss(log_p, labels, reduction, ignored)
    if ignored is None:
        shares = ops.gather(weights, labels)
    else:
        counted = labels != ignored
        shares = ops.where(counted, ops.gather(weights, ops.where(counted, labels, 0)), 0)
    losses = ops.nll_loss(log_p, labels, "none", ignored) * shares
    if reduction == "none":
        return losses
    return ops.sum(losses) / ops.sum(shares) if reduction == "mean" else ops.sum(losses)
