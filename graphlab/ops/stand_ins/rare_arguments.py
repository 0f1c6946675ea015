"""Calls of NumPy's functions with arguments that our ops of the same name do not take."""

from __future__ import annotations

import functools
import string
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.tensor_type import Tensor
from graphlab.ops.array.indexing import along
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.stand_in import refusal, standing_in

rare = standing_in("rare")


@rare()
def take(a: Tensor, indices: Tensor, axis: Any = None, *, mode: str) -> Tensor:
    size = a.size if axis is None else a.shape[axis]
    return ops.take(a, ops.clip(indices, 0, size - 1) if mode == "clip" else indices % size, axis)


@rare()
def reshape(a: Tensor, shape: Any, order: str = "C") -> Tensor:
    if order != "F":
        raise refusal(f"a reshape with order={order!r}")
    return ops.transpose(
        ops.reshape(ops.transpose(a), np.atleast_1d(setting(shape))[::-1].tolist())
    )


rare("ravel")(lambda a, order="C": reshape(as_tensor(a), -1, order))
rare("vstack")(lambda tup, casting: ops.vstack(tup))


@rare()
def average(
    a: Tensor,
    axis: Any = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    mean = ops.average(a, axis, weights, keepdims=keepdims)
    each = ops.ones_like(a) if weights is None else as_tensor(weights)
    total = ops.sum(each, axis if each.ndim == a.ndim else None, keepdims and each.ndim == a.ndim)
    return (mean, ops.broadcast_like(total, mean)) if returned else mean


@rare()
def var(
    a: Tensor, axis: Any = None, *, ddof: float = 0, keepdims: bool = False, mean: Tensor
) -> Tensor:
    total = ops.sum(ops.square(a - mean), axis, keepdims)
    return total / (a.size / total.size - ddof)


rare("std")(lambda a, *args, **kwargs: ops.sqrt(var(as_tensor(a), *args, **kwargs)))


@rare()
def einsum(*operands: Any, optimize: Any = None) -> Tensor:
    """With a list of axis numbers after each operand."""
    if isinstance(operands[0], str):
        raise refusal(f"einsum with the subscripts {operands[0]!r}")
    letters = string.ascii_uppercase + string.ascii_lowercase

    def term(axes: Any) -> str:
        return "".join("..." if axis is ... else letters[axis] for axis in axes)

    result = f"->{term(operands[-1])}" if len(operands) % 2 else ""
    tensors = operands[: len(operands) // 2 * 2 : 2]
    return ops.einsum(",".join(map(term, operands[1::2])) + result, *tensors)


@rare()
def pad(array: Tensor, pad_width: Any, mode: str, *, end_values: Any = 0) -> Tensor:
    statistics = {"mean": np.mean, "median": np.median, "maximum": np.max, "minimum": np.min}
    if mode not in (*statistics, "linear_ramp"):
        raise refusal(f"np.pad with mode={mode!r} and these arguments")
    widths, ends = (
        np.broadcast_to(setting(x), (array.ndim, 2)).tolist() for x in (pad_width, end_values)
    )
    for axis in range(array.ndim):
        borders = []
        for side, width, end in zip(np.s_[:1, -1:], widths[axis], ends[axis], strict=True):
            if mode in statistics:
                statistic: Any = statistics[mode]
                borders.append(ops.repeat(statistic(array, axis, keepdims=True), width, axis))
            else:
                shares = np.arange(width).reshape(-1, *[1] * (array.ndim - axis - 1)) / max(
                    width, 1
                )
                borders.append(end + (array[along(axis, side)] - end) * shares.astype(array.dtype))
        array = ops.concatenate([borders[0], array, ops.flip(borders[1], axis)], axis)
    return array


def folded(function: Any, x: Tensor, axis: Any = 0) -> Tensor:
    """ufunc.reduce, for one that has no reduction of its own."""
    x = as_tensor(x)
    return functools.reduce(function, ops.ravel(x) if axis is None else ops.moveaxis(x, axis, 0))


def reduced_in_parts(ufunc: np.ufunc, x: Tensor, indices: Any, axis: int = 0) -> Tensor:
    """ufunc.reduceat."""
    starts = np.asarray(setting(indices)).tolist()
    spans = zip(starts, [*starts[1:], x.shape[axis]], strict=True)
    return ops.stack(
        [ufunc.reduce(x[along(axis, slice(a, max(b, a + 1)))], axis=axis) for a, b in spans], axis
    )
