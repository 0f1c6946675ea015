"""Ops that make tensors."""

import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.common.formulas import diagonal_offsets, indices_along
from graphlab.interop.onnx.node import OnnxNode, converts, scalar
from graphlab.ops.array.dynamic import range_length


@converts("Constant", "Const")
def constant(
    node: OnnxNode,
    *,
    value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Tensor:
    if len(node.source.attributes) != 1:
        raise FormatError("it must have exactly one value")
    if value is not None:
        return node.constant(value)
    if value_float is not None or value_floats is not None:
        return node.graph.constant(value_floats if value_float is None else value_float, "float32")
    return node.graph.constant(value_ints if value_int is None else value_int, "int64")


@converts("ConstantOfShape", "BroadcastTo DynamicBroadcast")
def constant_of_shape(node: OnnxNode, shape: Output, *, value: Any = None) -> Tensor:
    fill = node.graph.constant(0, "float32") if value is None else node.constant(value)
    node.state.check_supported(fill)
    fill = node.graph.constant(node.graph.stored[fill].reshape(()))
    sizes: Any = node.partial(shape)
    if sizes is None or None in sizes:
        return ops.dynamic_broadcast(fill, shape, sizes)
    node.spend(max(math.prod(sizes), 0) * fill.dtype.itemsize, "filled")
    return ops.broadcast_to(fill, sizes)


@converts("Range", "Range")
def range_(
    node: OnnxNode, start: Output, limit: Output, delta: Output, *, stash_type: int = 1
) -> Any:
    bounds = [scalar(x) for x in (start, limit, delta)]
    if start.dtype == "float16":
        bounds = [ops.cast(x, node.dtype(stash_type)) for x in bounds]
    length = None
    if not is_float(start) and None not in (known := [node.numbers(x) for x in bounds]):
        length = range_length(*(number for (number,) in known))
    first, last, step = bounds
    steps = ops.dynamic_range(first, last, step, (length,))
    if is_float(start):  # again, in ops that have gradients
        steps = first + ops.cast(indices_along(steps, 0), steps.dtype) * step
    return ops.to_dtype(steps, start.dtype)


@converts("EyeLike")
def eye_like(node: OnnxNode, x: Output, *, k: int, dtype: int | None = None) -> Tensor:
    return ops.cast(diagonal_offsets(x) == k, x.dtype if dtype is None else node.dtype(dtype))


@converts("Trilu")
def trilu(node: OnnxNode, x: Output, k: Any = None, *, upper: int) -> Tensor:
    k, offsets = 0 if k is None else scalar(k), diagonal_offsets(x)
    return ops.where(offsets >= k if upper else offsets <= k, x, np.zeros((), x.dtype))


@converts("OneHot", "OneHot")
def one_hot(node: OnnxNode, indices: Output, depth: Output, values: Output, *, axis: int) -> Tensor:
    (known,) = node.numbers(depth) or [None]
    count = ops.to_dtype(scalar(depth), "int64") if known is None else int(known)
    places = ops.to_dtype(indices, "int64")
    if node.version >= 11:
        places = ops.where(places < 0, places + count, places)
    sizes = None
    if known is not None and indices.shape is not None:
        at = range(len(indices.shape) + 1)[axis]
        sizes = (*indices.shape[:at], count, *indices.shape[at:])
    return ops.where(ops.dynamic_one_hot(places, count, axis, sizes), values[1], values[0])
