"""Quantised ops. No gradient passes through their integers."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import DType, Tensor, is_float
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.formulas import indices_along
from graphlab.interop.onnx.converters.windows import WINDOW, conv
from graphlab.interop.onnx.node import OnnxNode, converts, widened


def _spread(values: Output, x: Output, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point: one for all of x, one per slice along the axis, or per block."""
    if block_size:
        return ops.gather(values, indices_along(x, axis) // block_size, axis)
    if values.shape in ((), (1,)):
        return ops.reshape(values, ()) if values.shape else values
    return ops.on_axis(values, x, axis)


def _rounded(x: Tensor, zero: Any, dtype: DType) -> Tensor:
    if dtype.kind == "f":
        raise CannotRun(f"it quantises to {dtype}")
    limits, whole = np.iinfo(dtype), widened(ops.round(x))
    return ops.cast(ops.clip(whole + zero, limits.min, limits.max), dtype)


@converts("QuantizeLinear")
def quantize(
    node: OnnxNode,
    x: Output,
    scale: Output,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """`saturate` is for 8-bit floats, which we lack."""
    dtype = node.dtype(output_dtype or 2) if zero is None else zero.dtype
    exact = node.dtype(precision) if precision else scale.dtype
    ratio = ops.to_dtype(x, exact) / ops.to_dtype(_spread(scale, x, axis, block_size), exact)
    return _rounded(ratio, 0 if zero is None else _spread(zero, x, axis, block_size), dtype)


@converts("DequantizeLinear", any_dtype=True)
def dequantize(
    node: OnnxNode,
    x: Output,
    scale: Output,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    if not output_dtype:
        node.state.check_supported(scale)
    y = ops.to_dtype(x, "float32")
    if zero is not None:
        y = y - ops.to_dtype(_spread(zero, x, axis, block_size), "float32")
    y = y * _spread(scale, x, axis, block_size)
    return ops.to_dtype(y, node.dtype(output_dtype) if output_dtype else scale.dtype)


def _centred(x: Output, zero: Any, axis: int) -> Tensor:
    """In float64, which holds these sums exactly and multiplies much faster than integers."""
    if is_float(x):
        raise CannotRun(f"its input is {x.dtype}")
    return ops.cast(x, "float64") - (0 if zero is None else _per(zero, x, axis))


def _per(values: Output, x: Output, axis: int) -> Tensor:
    return values if len(values.shape or ()) > 1 else _spread(values, x, axis)


@converts("MatMulInteger")
def matmul_integer(
    node: OnnxNode, a: Output, b: Output, a_zero: Any = None, b_zero: Any = None
) -> Any:
    return ops.cast(_centred(a, a_zero, -2) @ _centred(b, b_zero, -1), "int32")


@converts("QLinearMatMul")
def quantized_matmul(node: OnnxNode, *inputs: Output) -> Tensor:
    a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
    y = _centred(a, a_zero, -2) @ _centred(b, b_zero, -1)
    scale = _per(a_scale, y, -2) * _per(b_scale, y, -1) / _per(y_scale, y, -2)
    return _rounded(y * scale, _per(y_zero, y, -2), y_zero.dtype)


@converts("ConvInteger QLinearConv", attributes=WINDOW)
def quantized_conv(node: OnnxNode, *inputs: Any, group: int, **window: Any) -> Tensor:
    def convolved(x: Any, w: Any, x_zero: Any = None, w_zero: Any = None, b: Any = None) -> Any:
        x, w = _centred(x, x_zero, 1), _centred(w, w_zero, 0)
        return conv(node, x, w, b, group=group, **window)

    if node.type == "ConvInteger":
        return ops.cast(convolved(*inputs), "int32")
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias = inputs
    y = convolved(x, w, x_zero, w_zero, *bias)
    scale = _spread(x_scale, y, 1) * _spread(w_scale, y, 1) / _spread(y_scale, y, 1)
    return _rounded(y * scale, _spread(y_zero, y, 1), y_zero.dtype)
