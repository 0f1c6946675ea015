"""Exponentials, logarithms and trigonometry."""

import math

import numpy as np

from graphlab import ops
from graphlab.backends import current_backend
from graphlab.core.spec import Formulas
from graphlab.core.tensor_type import Array, Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import NEAR_ZERO, POSITIVE, UNIT, elementwise, in_floats


@elementwise(
    "Exp",
    "eˣ.",
    traits=[Trait.PAIRWISE_SCORE, Trait.SATURATING, Trait.VANISHING, Trait.EXPONENTIAL],
)
def exp_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * op.y


@elementwise("Exp2", "2ˣ.", traits=[Trait.EXPONENTIAL])
def exp2_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * op.y * math.log(2)


@elementwise("Expm1", "eˣ - 1, exact near 0.", traits=[Trait.EXPONENTIAL])
def expm1_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.exp(op.x)


@elementwise("Log", "The natural logarithm.", traits=[Trait.PAIRWISE_SCORE], domain=POSITIVE)
def log_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / op.x


@elementwise("Log2", "The logarithm to base 2.", domain=POSITIVE)
def log2_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (op.x * math.log(2))


@elementwise("Log10", "The logarithm to base 10.", domain=POSITIVE)
def log10_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (op.x * math.log(10))


@elementwise(
    "Log1p",
    "log(1 + x), exact near 0.",
    sample_range=NEAR_ZERO,
    traits=[Trait.PAIRWISE_SCORE],
    domain=(-1, math.inf),
)
def log1p_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (1 + op.x)


@elementwise(
    "LogAddExp",
    "log(eᵃ + eᵇ), without overflow.",
    endpoints="logaddexp",
    inputs=("a", "b"),
    traits=[Trait.PAIRWISE_SCORE],
)
def logaddexp_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.sigmoid(op.a - op.b), grad * ops.sigmoid(op.b - op.a)


@elementwise("Sin", "The sine.", traits=[Trait.PAIRWISE_SCORE])
def sin_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.cos(op.x)


@elementwise("Cos", "The cosine.", traits=[Trait.PAIRWISE_SCORE])
def cos_grad(op: Op, grad: Tensor) -> Tensor:
    return -grad * ops.sin(op.x)


@elementwise("Tan", "The tangent.", sample_range=NEAR_ZERO)
def tan_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (1 + ops.square(op.y))


@elementwise("Asin", "The inverse sine.", endpoints="arcsin asin", domain=UNIT)
def asin_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / ops.sqrt(1 - ops.square(op.x))


@elementwise("Acos", "The inverse cosine.", endpoints="arccos acos", domain=UNIT)
def acos_grad(op: Op, grad: Tensor) -> Tensor:
    return -grad / ops.sqrt(1 - ops.square(op.x))


@elementwise("Atan", "The inverse tangent.", endpoints="arctan atan")
def atan_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (1 + ops.square(op.x))


def _atan2_formula(op: Op) -> Formulas:
    at_origin = op.attrs.get("convention") != "tensorflow" and ((op.a == 0) & (op.b == 0)).any()
    first = "0 if a == b == 0 else " if at_origin else ""
    return f"{first}grad * b / (a**2 + b**2)", f"{first}-grad * a / (a**2 + b**2)"


def tensorflow_atan2_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, NaN at the origin."""
    radius = ops.hypot(op.a, op.b)
    return grad * (op.b / radius / radius), -grad * (op.a / radius / radius)


@elementwise(
    "Atan2",
    "The angle of the point (b, a).",
    endpoints="arctan2 atan2",
    inputs=("a", "b"),
    singular=True,
    tensorflow_rule=tensorflow_atan2_grad,
    formula=_atan2_formula,
)
def atan2_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at the origin."""
    radius = ops.hypot(ops.where((op.a == 0) & (op.b == 0), 1, op.a), op.b)
    return grad * (op.b / radius / radius), -grad * (op.a / radius / radius)


@elementwise("Sinh", "The hyperbolic sine.", traits=[Trait.EXPONENTIAL])
def sinh_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.cosh(op.x)


@elementwise("Cosh", "The hyperbolic cosine.", traits=[Trait.EXPONENTIAL])
def cosh_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.sinh(op.x)


@elementwise(
    "Tanh",
    "The hyperbolic tangent.",
    traits=[Trait.PAIRWISE_SCORE, Trait.SATURATING],
    flat_beyond=3.0,
)
def tanh_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (1 - ops.square(op.y))


@elementwise(
    "Asinh",
    "The inverse hyperbolic sine.",
    endpoints="arcsinh asinh",
    formula=("grad / sqrt(x**2 + 1)",),
)
def asinh_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / ops.hypot(op.x, 1)


@elementwise(
    "Acosh",
    "The inverse hyperbolic cosine.",
    endpoints="arccosh acosh",
    domain=(1, math.inf),
    fix="Clamp the input to at least 1 + 1e-6.",
    formula=("grad / sqrt(x**2 - 1)",),
)
def acosh_grad(op: Op, grad: Tensor) -> Tensor:
    # √(x² - 1), without the square that could overflow.
    return grad / (ops.sqrt(ops.abs(op.x) - 1) * ops.sqrt(ops.abs(op.x) + 1))


@elementwise("Atanh", "The inverse hyperbolic tangent.", endpoints="arctanh atanh", domain=UNIT)
def atanh_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (1 - ops.square(op.x))


@elementwise(
    "Erf",
    "The error function.",
    forward=in_floats(lambda x: current_backend().special.erf(x)),
    traits=[Trait.SATURATING],
)
def erf_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (2 / math.sqrt(math.pi)) * ops.exp(-ops.square(op.x))


def _erfc(x: Array) -> Array:
    return 2 * current_backend().special.ndtr(-math.sqrt(2) * x.astype(np.float64))


@elementwise("Erfc", "1 - erf(x), exact for large x.", forward=in_floats(_erfc))
def erfc_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (-2 / math.sqrt(math.pi)) * ops.exp(-ops.square(op.x))
