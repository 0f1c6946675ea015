"""Convolution and pooling."""

import math
from typing import Any, NamedTuple

import numpy as np

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, shapes_fit
from graphlab.interop.common.converters import CannotRun, one_of
from graphlab.interop.common.formulas import dims, rank, reshaped, size
from graphlab.interop.onnx.node import OnnxNode, converts, widened

WINDOW = "auto_pad dilations kernel_shape pads strides"
"""The attributes that all of these ops have."""


class _Window(NamedTuple):
    auto_pad: str = "NOTSET"
    dilations: Any = None
    kernel_shape: Any = None
    pads: Any = None
    strides: Any = None

    def padding(self) -> Any:
        """ONNX lists every axis's start, and then every axis's end."""
        auto_pad, pads = self.auto_pad, self.pads
        one_of("auto_pad", auto_pad, "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
        if auto_pad.startswith("SAME"):
            return auto_pad.lower()
        if auto_pad == "VALID" or not pads:
            return 0
        return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))

    def for_conv(self, weight: Output) -> tuple[Any, Any, Any]:
        """The stride, the padding and the dilation."""
        sizes = self.kernel_shape
        if sizes and not shapes_fit(weight.shape, (None, None, *sizes)):
            raise FormatError(f"its kernel_shape is {sizes}, but its weight {weight.shape}")
        return self.strides or 1, self.padding(), self.dilations or 1

    def for_pool(self, x: Output, ceil_mode: int) -> Any:
        """The arguments that our pooling ops take after x."""
        sizes = self.kernel_shape
        if not shapes_fit(x.shape, (None,) * (2 + len(sizes))):
            raise FormatError(f"its kernel_shape is {sizes}, but its input has shape {x.shape}")
        if ceil_mode and self.auto_pad == "VALID" and max(self.strides or [1]) > 1:
            raise CannotRun("runtimes differ on what ceil_mode does where auto_pad is VALID")
        return sizes, self.strides or 1, self.padding(), self.dilations or 1, bool(ceil_mode)


@converts("Conv", "Conv", attributes=WINDOW)
def conv(node: OnnxNode, x: Output, w: Output, b: Any = None, *, group: int, **window: Any) -> Any:
    return ops.conv(x, w, b, *_Window(**window).for_conv(w), group)


@converts("ConvTranspose", "ConvTranspose", attributes=WINDOW)
def conv_transpose(
    node: OnnxNode,
    x: Output,
    weight: Output,
    bias: Any = None,
    *,
    group: int,
    output_padding: Any = None,
    output_shape: Any = None,
    **attributes: Any,
) -> Tensor:
    how = _Window(**attributes)
    (_, padding, _), space = how.for_conv(weight), rank(weight) - 2
    steps, gaps = how.strides or (1,) * space, how.dilations or (1,) * space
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
            half = (max(total, 0) + (how.auto_pad != "SAME_UPPER")) // 2
            padding.append((half, total - half))
    return ops.conv_transpose(x, weight, bias, steps, padding, gaps, group, False, extras)


@converts("MaxPool", "MaxPool", attributes=WINDOW)
def max_pool(
    node: OnnxNode, x: Output, *, ceil_mode: int = 0, storage_order: int = 0, **window: Any
) -> Any:
    arguments = _Window(**window).for_pool(x, ceil_mode)
    y = ops.max_pool(x, *arguments)
    if not node.wants(1):
        return y
    # ONNX counts through the whole tensor; with storage_order, through space column by column.
    places = ops.positions(x)
    if one_of("storage_order", storage_order, 0, 1):
        order = (0, 1, *range(rank(x) - 1, 1, -1))
        places = ops.transpose(ops.positions(ops.transpose(x, order)), order)
    return y, ops.max_pool_pick(places, x, *arguments)


@converts("AveragePool", "AvgPool", attributes=WINDOW)
def average_pool(
    node: OnnxNode, x: Output, *, count_include_pad: int, ceil_mode: int = 0, **window: Any
) -> Tensor:
    """With ceil_mode a last window may stick out past the padding. ONNX's evaluator counts that
    part, and ONNX Runtime does not. Without dilations the op is PyTorch's, which does not."""
    if ceil_mode and count_include_pad and max(window.get("dilations") or [1]) > 1:
        raise CannotRun("runtimes differ on its divisor with dilations, ceil_mode and padding")
    arguments = [*_Window(**window).for_pool(x, ceil_mode), False, bool(count_include_pad)]
    return ops.avg_pool(x, *arguments)


@converts("LpPool", attributes=WINDOW)
def lp_pool(node: OnnxNode, x: Output, *, p: int, **window: Any) -> Tensor:
    arguments = _Window(**window).for_pool(x, ceil_mode=False)
    total = ops.avg_pool(ops.abs(widened(x)) ** p, *arguments) * math.prod(window["kernel_shape"])
    return ops.to_dtype(total ** (1 / p), x.dtype)


@converts("GlobalAveragePool", "Mean")
@converts("GlobalMaxPool", "Max")
def global_pool(node: OnnxNode, x: Output) -> Tensor:
    function = ops.max if node.type == "GlobalMaxPool" else ops.mean
    return function(x, tuple(range(2, rank(x))), keepdims=True)


@converts("GlobalLpPool")
def global_lp_pool(node: OnnxNode, x: Output, *, p: int) -> Tensor:
    batch, channels, *space = dims(x)
    rows = reshaped(x, [batch, channels, *[1] * len(space), math.prod(space)])
    return ops.norm(rows, p, -1)


@converts("MaxUnpool", attributes=WINDOW)
def max_unpool(
    node: OnnxNode, x: Output, indices: Output, output_shape: Any = None, **attributes: Any
) -> Tensor:
    if output_shape is not None:
        raise CannotRun("runtimes differ on what its indices mean beside an output_shape")
    batch, channels, *space = dims(x)
    how = _Window(**attributes)
    pairs = how.padding() or [(0, 0)] * len(space)
    axes = zip(space, how.strides or [1] * len(space), how.kernel_shape, pairs, strict=True)
    sizes = [batch, channels, *((n - 1) * step + k - sum(pair) for n, step, k, pair in axes)]
    known = [None if isinstance(n, Output) else n for n in sizes]
    zero = node.graph.constant(np.zeros((), x.dtype))
    return ops.scatter(ops.dynamic_broadcast(zero, ops.stack(sizes), known), indices, x)
