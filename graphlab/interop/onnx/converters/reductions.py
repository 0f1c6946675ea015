"""Ops that work along axes: reductions, running totals, softmax and sorting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import DType, Tensor
from graphlab.interop.common.converters import one_of
from graphlab.interop.common.formulas import indices_along, rank, running_total, safe_softmax, size
from graphlab.interop.onnx.node import OnnxNode, converts, scalar, widened
from graphlab.ops.array.joining import with_size


def _limit(dtype: DType, largest: bool) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if largest else np.iinfo(dtype).min
    return largest if dtype.kind == "b" else (np.inf if largest else -np.inf)


def _extreme(function: Callable[..., Tensor], largest: bool) -> Callable[..., Tensor]:
    """Of no elements, ONNX's largest is the least number that there is."""

    def reduce(x: Output, axis: Any, keepdims: bool) -> Tensor:
        axes = range(len(x.shape or ())) if axis is None else axis
        if x.shape is not None and 0 in [x.shape[a] for a in axes]:
            empty = ops.sum(x, axis, keepdims)
            return ops.full_like(empty, _limit(x.dtype, not largest), x.dtype)
        return function(x, axis, keepdims)

    return reduce


_REDUCTIONS: dict[str, tuple[str, Callable[..., Tensor]]] = {
    "ReduceSum": ("Sum", ops.sum),
    "ReduceMean": ("Mean", ops.mean),
    "ReduceProd": ("Prod", ops.prod),
    "ReduceMax": ("Max", _extreme(ops.max, True)),
    "ReduceMin": ("Min", _extreme(ops.min, False)),
    "ReduceLogSumExp": ("LogSumExp", ops.logsumexp),
    "ReduceL2": ("Norm", lambda x, *how: ops.norm(x, None, *how)),
    "ReduceL1": ("", lambda x, *how: ops.sum(ops.abs(x), *how)),
    "ReduceLogSum": ("", lambda x, *how: ops.log(ops.sum(x, *how))),
    "ReduceSumSquare": ("", lambda x, *how: ops.sum(ops.square(x), *how)),
}


def reduce(
    node: OnnxNode, x: Output, axes: Any = (), *, keepdims: int, noop_with_empty_axes: int = 0
) -> Tensor:
    function, keep = _REDUCTIONS[node.type][1], bool(keepdims)
    if (known := node.numbers(axes)) is not None:
        known = sorted({a + rank(x) if a < 0 and x.shape and known[1:] else a for a in known})
        y = function(x, tuple(known) if known or noop_with_empty_axes else None, keep)
    else:
        kept = rank(x) - (0 if keep else node.length(axes, "axes"))
        rows = ops.dynamic_group_axes(x, axes, keep, (None,) * (kept + 1))
        if node.type in ("ReduceMax", "ReduceMin"):  # the rows may be empty
            fill = np.array(_limit(x.dtype, node.type == "ReduceMin"), x.dtype)
            rows = ops.dynamic_pad(rows, [(0, 0)] * kept + [(0, 1)], fill)
        y = function(rows, (-1,), False)
    return ops.to_dtype(y, x.dtype)


for _theirs, (_ours, _) in _REDUCTIONS.items():
    converts(_theirs, _ours)(reduce)


@converts("ArgMax", "ArgMax")
@converts("ArgMin", "ArgMin")
def arg_extreme(
    node: OnnxNode, x: Output, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Any:
    function = ops.argmax if node.type == "ArgMax" else ops.argmin
    if select_last_index:
        return size(x, axis) - 1 - function(ops.flip(x, axis), axis, bool(keepdims))
    return function(x, axis, bool(keepdims))


@converts("CumSum", "Cumsum")
@converts("CumProd", "Cumprod")
def running(node: OnnxNode, x: Output, axis: Output, *, exclusive: int, reverse: int) -> Tensor:
    def along(x: Output, axis: int) -> Tensor:
        return running_total(x, axis, node.type == "CumSum", bool(exclusive), bool(reverse))

    if (known := node.numbers(axis)) is not None:
        return along(x, *known)
    # Exchange that axis with the first, and back.
    order = np.arange(rank(x))
    chosen = ops.gather(order, scalar(axis))
    order = ops.where(chosen == order, 0, ops.where(order == 0, chosen, order))
    return ops.dynamic_transpose(along(ops.dynamic_transpose(x, order), 0), order, x.shape)


def _axes(node: OnnxNode, x: Output, axis: int) -> Any:
    """Before opset 13, all axes from this one on count as one."""
    if node.version >= 13 or axis == -1:
        return axis
    axes = tuple(range(range(rank(x))[axis], rank(x)))
    return axes if axes[1:] else axis


@converts("Softmax", "Softmax")
def softmax(node: OnnxNode, x: Output, *, axis: int) -> Tensor:
    stepwise = x.dtype == np.float16
    if node.walk.defines == "Attention":
        # Its definition replaces the NaNs of a row that is all masked, which repairs the values and
        # not the gradients.
        return safe_softmax(x, axis, stepwise)
    return ops.softmax(x, _axes(node, x, axis), stepwise)


@converts("LogSoftmax", "LogSoftmax")
def log_softmax(node: OnnxNode, x: Output, *, axis: int) -> Tensor:
    return ops.log_softmax(x, _axes(node, x, axis), precise=True)


@converts("Hardmax")
def hardmax(node: OnnxNode, x: Output, *, axis: int) -> Tensor:
    rows: Tensor = x
    if isinstance(axes := _axes(node, x, axis), tuple):
        rows, axis = ops.dynamic_group_axes(x, axes), -1
    first = ops.dynamic_one_hot(ops.argmax(rows, axis), size(rows, axis), axis, rows.shape)
    return ops.cast(ops.reshape_like(first, x), x.dtype)


@converts("LpNormalization")
def lp_normalization(node: OnnxNode, x: Output, *, axis: int, p: int) -> Tensor:
    norm = ops.norm(widened(x), one_of("p", p, 1, 2), axis, keepdims=True)
    return ops.to_dtype(x / ops.where(norm == 0, 1, norm), x.dtype)


@converts("TopK", "TopK")
def top_k(
    node: OnnxNode, x: Output, k: Any, *, axis: int, largest: int = 1, sorted: int = 1
) -> Any:
    """Unsorted results may come in any order, so also in this one."""
    (count,) = node.numbers(k) or [None]
    return ops.dynamic_top_k(x, k, axis, bool(largest), with_size(x.shape, axis, count))


@converts("ReverseSequence")
def reverse_sequence(
    node: OnnxNode, x: Output, lengths: Output, *, batch_axis: int, time_axis: int
) -> Tensor:
    one_of("batch_axis and time_axis", (batch_axis, time_axis), (0, 1), (1, 0))
    return reversed_steps(x, lengths, time_axis)


def reversed_steps(x: Output, lengths: Output, time_axis: int) -> Tensor:
    """The first two axes are time and batch, in either order. What is past a length stays."""
    steps = ops.expand_dims(indices_along(x, time_axis), 1 - time_axis)
    lengths = ops.expand_dims(lengths, time_axis)
    order = ops.where(steps < lengths, lengths - 1 - steps, steps)
    order = ops.expand_dims(order, tuple(range(2, rank(x))))
    return ops.gather_elements(x, ops.broadcast_like(order, x), time_axis)
