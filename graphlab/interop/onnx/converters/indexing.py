"""Reading and writing at indices."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.common.converters import one_of
from graphlab.interop.common.formulas import indices_along, rank, size
from graphlab.interop.onnx.converters.control import repeat
from graphlab.interop.onnx.node import OnnxNode, converts, widened


@converts("GatherND", "GatherNd")
def gather_nd(node: OnnxNode, x: Output, indices: Output, *, batch_dims: int = 0) -> Tensor:
    return ops.gather_nd(x, indices, batch_dims)


def _multiplied(node: OnnxNode, x: Output, places: Tensor, updates: Output) -> Tensor:
    """In rounds, each of which writes to a place at most once."""
    places, updates = ops.ravel(places), ops.ravel(updates)
    numbers = ops.positions(places)

    def step(i: Tensor, state: list[Tensor]) -> Any:
        _, y, is_left = state
        last = ops.scatter(
            ops.full_like(y, -1, "int64"), places, ops.where(is_left, numbers, -1), "max"
        )
        factors = ops.concatenate([updates, np.ones(1, x.dtype)])
        is_left = is_left & (ops.gather(ops.ravel(last), places) != numbers)
        return [ops.any(is_left), y * ops.gather(factors, last), is_left], []

    first = [node.graph.constant(True), x, ops.ones_like(places, bool)]
    return repeat(node, step, first, stops_early=True)[0][1]


@converts("Scatter ScatterElements ScatterND", "Scatter")
def scatter(
    node: OnnxNode,
    x: Output,
    at: Output,
    updates: Output,
    *,
    axis: int = 0,
    reduction: str = "none",
) -> Any:
    one_of("reduction", reduction, "none", "add", "mul", "max", "min", "mean")
    flat, is_nd = ops.positions(x), node.type == "ScatterND"
    places = ops.gather_nd(flat, at) if is_nd else ops.gather_elements(flat, at, axis)
    if reduction == "mul":
        return _multiplied(node, x, places, updates)
    if reduction != "mean":
        return ops.scatter(x, places, updates, "set" if reduction == "none" else reduction)
    counts = ops.scatter(ops.ones_like(x, "int64"), places, 1, "add")
    if not is_float(x):  # in 64 bits, where the sum of small integers does not overflow
        dtype = f"{x.dtype.kind}8"
        total = ops.scatter(ops.to_dtype(x, dtype), places, updates, "add")
        return ops.to_dtype(total // ops.to_dtype(counts, dtype), x.dtype)
    total = ops.scatter(ops.to_dtype(x, "float64"), places, widened(updates), "add")
    return ops.to_dtype(total / counts, x.dtype)


@converts("TensorScatter")
def tensor_scatter(
    node: OnnxNode, cache: Output, update: Output, starts: Any = None, *, axis: int, mode: str
) -> Tensor:
    axis = range(rank(cache))[axis]
    places = ops.on_axis(indices_along(update, axis), update, axis)
    if starts is not None:
        places = places + ops.on_axis(starts, update, 0)
    if one_of("mode", mode, "linear", "circular") == "circular":
        places = places % size(cache, axis)
    return ops.scatter_elements(cache, ops.broadcast_like(places, update), update, axis)


@converts("NonZero", "ArgWhere")
def non_zero(node: OnnxNode, x: Output) -> Tensor:
    return ops.transpose(ops.dynamic_argwhere(x))


@converts("Compress")
def compress(node: OnnxNode, x: Output, condition: Output, *, axis: int | None = None) -> Tensor:
    chosen = ops.dynamic_argwhere(ops.ravel(condition))[:, 0]
    return ops.gather(ops.ravel(x), chosen) if axis is None else ops.gather(x, chosen, axis)
