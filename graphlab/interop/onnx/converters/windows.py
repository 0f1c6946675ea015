"""Convolution and pooling."""

import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, shapes_fit
from graphlab.interop.onnx.node import (
    CannotRun,
    Node,
    converts,
    dims,
    one_of,
    rank,
    reshaped,
    size,
    wide,
)


def _padding(auto_pad: str, pads: Any) -> Any:
    """ONNX lists every axis's start, and then every axis's end."""
    one_of("auto_pad", auto_pad, "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
    if auto_pad.startswith("SAME"):
        return auto_pad.lower()
    if auto_pad == "VALID" or not pads:
        return 0
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))


def _check_window(weight: Output, kernel_shape: Any) -> None:
    if kernel_shape and not shapes_fit(weight.shape, (None, None, *kernel_shape)):
        raise FormatError(f"its kernel_shape is {kernel_shape}, but its weight {weight.shape}")


@converts("Conv", "Conv")
def conv(
    node: Node,
    x: Output,
    weight: Output,
    bias: Any = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Any = None,
    kernel_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Tensor:
    _check_window(weight, kernel_shape)
    return ops.conv(x, weight, bias, strides or 1, _padding(auto_pad, pads), dilations or 1, group)


@converts("ConvTranspose", "ConvTranspose")
def conv_transpose(
    node: Node,
    x: Output,
    weight: Output,
    bias: Any = None,
    *,
    auto_pad: str,
    group: int,
    dilations: Any = None,
    kernel_shape: Any = None,
    output_padding: Any = None,
    output_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Tensor:
    _check_window(weight, kernel_shape)
    padding, space = _padding(auto_pad, pads), rank(weight) - 2
    steps, gaps = strides or (1,) * space, dilations or (1,) * space
    extras = output_padding or (0,) * space
    if output_shape or isinstance(padding, str):
        padding = []
        for axis in range(-space, 0):
            window, length = size(weight, axis), size(x, axis) if output_shape else 1
            if isinstance(window, Output) or isinstance(length, Output):
                raise CannotRun("its padding depends on sizes that are not known")
            full = steps[axis] * (length - 1) + extras[axis] + (window - 1) * gaps[axis] + 1
            total = full - (output_shape[axis] if output_shape else steps[axis])
            # A result that is longer than the windows reach grows at its end.
            half = max(total, 0) // 2 if auto_pad == "SAME_UPPER" else (max(total, 0) + 1) // 2
            padding.append((half, total - half))
    return ops.conv_transpose(x, weight, bias, steps, padding, gaps, group, False, extras)


def _pooling(x: Output, window: Any, strides: Any, auto_pad: str, pads: Any, *rest: Any) -> Any:
    """The arguments of our pooling ops."""
    if not shapes_fit(x.shape, (None,) * (2 + len(window))):
        raise FormatError(f"its kernel_shape is {window}, but its input has shape {x.shape}")
    dilations, ceil_mode = rest
    if ceil_mode and auto_pad == "VALID" and max(strides or [1]) > 1:
        raise CannotRun("runtimes differ on what ceil_mode does where auto_pad is VALID")
    return x, window, strides or 1, _padding(auto_pad, pads), dilations or 1, bool(ceil_mode)


@converts("MaxPool", "MaxPool")
def max_pool(
    node: Node,
    x: Output,
    *,
    kernel_shape: Any,
    auto_pad: str,
    ceil_mode: int = 0,
    dilations: Any = None,
    pads: Any = None,
    storage_order: int = 0,
    strides: Any = None,
) -> Any:
    arguments = _pooling(x, kernel_shape, strides, auto_pad, pads, dilations, ceil_mode)
    y = ops.max_pool(*arguments)
    if not node.wants(1):
        return y
    # ONNX counts through the whole tensor; with storage_order, through space column by column.
    places = ops.positions(x)
    if one_of("storage_order", storage_order, 0, 1):
        order = (0, 1, *range(rank(x) - 1, 1, -1))
        places = ops.transpose(ops.positions(ops.transpose(x, order)), order)
    return y, ops.max_pool_pick(places, *arguments)


@converts("AveragePool", "AvgPool")
def average_pool(
    node: Node,
    x: Output,
    *,
    kernel_shape: Any,
    auto_pad: str,
    count_include_pad: int,
    ceil_mode: int = 0,
    dilations: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Tensor:
    """With ceil_mode a last window may stick out past the padding. ONNX's evaluator counts that
    part, and ONNX Runtime does not. Without dilations the op is PyTorch's, which does not."""
    if ceil_mode and count_include_pad and max(dilations or [1]) > 1:
        raise CannotRun("runtimes differ on its divisor with dilations, ceil_mode and padding")
    arguments = _pooling(x, kernel_shape, strides, auto_pad, pads, dilations, ceil_mode)
    settings = [*arguments, False, bool(count_include_pad)]
    return ops.avg_pool(*settings)


@converts("LpPool")
def lp_pool(
    node: Node,
    x: Output,
    *,
    kernel_shape: Any,
    auto_pad: str,
    p: int,
    dilations: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Tensor:
    _, *how = _pooling(x, kernel_shape, strides, auto_pad, pads, dilations, False)
    total = ops.avg_pool(ops.abs(wide(x)) ** p, *how) * math.prod(kernel_shape)
    return ops.to_dtype(total ** (1 / p), x.dtype)


def _space(x: Output) -> tuple[int, ...]:
    return tuple(range(2, rank(x)))


@converts("GlobalAveragePool", "Mean")
def global_average_pool(node: Node, x: Output) -> Tensor:
    return ops.mean(x, _space(x), keepdims=True)


@converts("GlobalMaxPool", "Max")
def global_max_pool(node: Node, x: Output) -> Tensor:
    return ops.max(x, _space(x), keepdims=True)


@converts("GlobalLpPool")
def global_lp_pool(node: Node, x: Output, *, p: int) -> Tensor:
    batch, channels, *space = dims(x)
    rows = reshaped(x, [batch, channels, *[1] * len(space), math.prod(space)])
    return ops.norm(rows, p, -1)


@converts("MaxUnpool")
def max_unpool(
    node: Node,
    x: Output,
    indices: Output,
    output_shape: Any = None,
    *,
    kernel_shape: Any,
    pads: Any = None,
    strides: Any = None,
) -> Tensor:
    if output_shape is not None:
        raise CannotRun("runtimes differ on what its indices mean beside an output_shape")
    batch, channels, *space = dims(x)
    pairs = _padding("NOTSET", pads) or [(0, 0)] * len(space)
    axes = zip(space, strides or [1] * len(space), kernel_shape, pairs, strict=True)
    sizes = [batch, channels, *((n - 1) * step + k - sum(pair) for n, step, k, pair in axes)]
    known = [None if isinstance(n, Output) else n for n in sizes]
    zero = node.graph.constant(np.zeros((), x.dtype))
    return ops.scatter(ops.dynamic_broadcast(zero, ops.stack(sizes), known), indices, x)
