"""Elementwise ops and products, and every op that is one of ours as it stands."""

import functools
import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.common.converters import CannotRun, one_of
from graphlab.interop.common.formulas import divide, rank
from graphlab.interop.onnx.node import OnnxNode, converts, scalar
from graphlab.ops.array.shaping import check_broadcasts_to
from graphlab.ops.nn.rectifiers import SELU_ALPHA, SELU_SCALE

_SAME_NAME = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Det "
    "Equal Exp Expm1 Floor Greater HardSwish Less Log Log1p MatMul Mish Mul Neg Reciprocal Relu "
    "Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh Where"
)
_OTHER_NAME = {
    "And": "LogicalAnd",
    "BitwiseNot": "Invert",
    "GreaterOrEqual": "GreaterEqual",
    "IsNaN": "IsNan",
    "LessOrEqual": "LessEqual",
    "Not": "LogicalNot",
    "Or": "LogicalOr",
    "Xor": "LogicalXor",
}
_WITH_ATTRIBUTES = {  # which our function of the same name takes in this order
    "Elu": "alpha",
    "Gather": "axis",
    "GatherElements": "axis",
    "HardSigmoid": "alpha beta",
    "LeakyRelu": "alpha",
    "Transpose": "perm",
}


def _direct(theirs: str, ours: str, function: Any = None) -> None:
    function = function or getattr(ops, built_in[ours].spec.endpoints[0])
    names = _WITH_ATTRIBUTES.get(theirs, "")

    @converts(theirs, ours, attributes=names)
    def convert(node: OnnxNode, *inputs: Output, **attributes: Any) -> Tensor:
        return function(*inputs, *map(attributes.get, names.split()))


for _name in (*_SAME_NAME.split(), *_WITH_ATTRIBUTES, *_OTHER_NAME):
    _direct(_name, _OTHER_NAME.get(_name, _name))
_direct("Div", "Div", divide)
_direct("Size", "Size", ops.count)


@converts("Erf", "Erf")
def erf(node: OnnxNode, x: Output) -> Tensor:
    return ops.to_dtype(ops.erf(x), x.dtype)


@converts("Mod", "Mod")
def mod(node: OnnxNode, a: Output, b: Output, *, fmod: int) -> Tensor:
    if not one_of("fmod", fmod, 0, 1) or a.dtype.kind == "u":
        return a % b
    # With a divisor of the sign of a, rounding down is rounding towards 0.
    return a % ops.where((a < 0) == (b < 0), b, -b)


@converts("Pow", "Pow")
def power(node: OnnxNode, a: Output, b: Output) -> Tensor:
    if is_float(a) or is_float(b):
        return ops.to_dtype(ops.power(a, b), a.dtype)
    # NumPy refuses negative powers of integers. All but those of 1 and -1 round to 0.
    whole = ops.power(a, ops.to_dtype(ops.abs(b), a.dtype))
    return ops.where((b < 0) & (ops.abs(a) != 1), 0, whole)


@converts("BitShift", "LeftShift RightShift")
def bit_shift(node: OnnxNode, a: Output, b: Output, *, direction: str) -> Tensor:
    is_left = one_of("direction", direction, "LEFT", "RIGHT") == "LEFT"
    return ops.left_shift(a, b) if is_left else ops.right_shift(a, b)


@converts("Max", "Maximum")
@converts("Min", "Minimum")
@converts("Sum", "Add")
@converts("Mean")
def combine(node: OnnxNode, *inputs: Output) -> Tensor:
    function: Any = {"Max": ops.maximum, "Min": ops.minimum}.get(node.type, ops.add)
    result = functools.reduce(function, inputs)
    return result / len(inputs) if node.type == "Mean" else result


@converts("Clip", "Clip")
def clip(node: OnnxNode, x: Output, min: Any = None, max: Any = None) -> Tensor:
    return ops.clip(x, *(scalar(b) if isinstance(b, Output) else b for b in (min, max)))


@converts("IsInf", "IsInf")
def is_inf(node: OnnxNode, x: Output, *, detect_negative: int, detect_positive: int) -> Tensor:
    if detect_negative and detect_positive:
        return ops.isinf(x)
    if detect_negative or detect_positive:
        return x == (math.inf if detect_positive else -math.inf)
    return ops.zeros_like(x, bool)


@converts("PRelu")
def prelu(node: OnnxNode, x: Output, slope: Output) -> Tensor:
    return ops.where(x > 0, x, x * slope)


@converts("Selu", "Selu")
def selu(node: OnnxNode, x: Output, *, alpha: float, gamma: float) -> Tensor:
    if np.allclose([alpha, gamma], [SELU_ALPHA, SELU_SCALE], rtol=1e-7, atol=0):
        return ops.selu(x)
    return ops.elu(x, alpha) * gamma


@converts("Gelu", "Gelu")
def gelu(node: OnnxNode, x: Output, *, approximate: str) -> Tensor:
    return ops.gelu(x, one_of("approximate", approximate, "none", "tanh"))


@converts("Swish", "Silu")
def swish(node: OnnxNode, x: Output, *, alpha: float) -> Tensor:
    return ops.silu(x) if alpha == 1 else x * ops.sigmoid(x * alpha)


@converts("Gemm", "Linear MatMul")
def gemm(
    node: OnnxNode,
    a: Output,
    b: Output,
    c: Any = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Tensor:
    a = ops.swapaxes(a, -1, -2) if transA and rank(a) > 1 else a
    c = c if beta else None
    is_bias = c is None or (beta == 1 and b.shape and b.shape[0] and c.shape == b.shape[:1])
    if transB and alpha == 1 and is_bias and is_float(a):
        return ops.linear(a, b, c)
    y = a @ (ops.transpose(b) if transB else b)
    y = y if alpha == 1 else y * alpha
    if c is not None:
        check_broadcasts_to(c.shape, y.shape)
        y = y + (c if beta == 1 else c * beta)
    return ops.to_dtype(y, a.dtype)


@converts("Einsum", "Einsum")
def einsum(node: OnnxNode, *operands: Output, equation: str) -> Tensor:
    if "..." in equation and any(x.shape is None for x in operands):
        raise CannotRun("the rank of an operand is unknown")
    return ops.einsum(equation.replace(" ", ""), *operands)


@converts("Cast", "Cast", any_dtype=True)
def cast(node: OnnxNode, x: Output, *, to: int, saturate: int = 1, round_mode: str = "") -> Tensor:
    """The other settings are for casts to 8-bit floats, which we lack."""
    return ops.cast(x, node.dtype(to))


@converts("CastLike", "Cast")
def cast_like(
    node: OnnxNode, x: Output, like: Output, saturate: int = 1, round_mode: str = ""
) -> Any:
    return ops.to_dtype(x, like.dtype)
