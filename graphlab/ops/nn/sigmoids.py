"""Smooth activations: S-shaped curves, and the soft rectifiers that are made of them."""

import math

from graphlab import ops
from graphlab.backends import current_backend, xp
from graphlab.core.errors import GraphError
from graphlab.core.spec import Attribute, Formulas
from graphlab.core.tensor_type import Array, Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import elementwise, in_floats
from graphlab.ops.framework.samples import floats, sample


def _sigmoid(x: Array) -> Array:
    small = xp.exp(-xp.abs(x))  # at most 1, so nothing overflows
    return xp.where(x >= 0, 1, small) / (1 + small)


@elementwise(
    "Sigmoid",
    "1 / (1 + e⁻ˣ).",
    endpoints="sigmoid expit",
    forward=in_floats(_sigmoid),
    traits=[Trait.PAIRWISE_SCORE, Trait.SATURATING],
    flat_beyond=6.0,
)
def sigmoid_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * op.y * (1 - op.y)


@elementwise("Softsign", "x / (1 + |x|).", forward=in_floats(lambda x: x / (1 + xp.abs(x))))
def softsign_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / ops.square(1 + ops.abs(op.x))


@elementwise(
    "Softplus",
    "log(1 + eˣ).",
    forward=in_floats(lambda x: xp.logaddexp(x, 0)),
    traits=[Trait.PAIRWISE_SCORE, Trait.SATURATING, Trait.VANISHING],
)
def softplus_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * ops.sigmoid(op.x)


@elementwise(
    "Silu",
    "x * sigmoid(x).",
    forward=in_floats(lambda x: x * _sigmoid(x)),
    traits=[Trait.SATURATING],
)
def silu_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (ops.sigmoid(op.x) * (1 + op.x * ops.sigmoid(-op.x)))


@elementwise(
    "Mish",
    "x * tanh(softplus(x)).",
    forward=in_floats(lambda x: x * xp.tanh(xp.logaddexp(x, 0))),
    traits=[Trait.SATURATING],
    formula=("grad * (t + x * sigmoid(x) * (1 - t**2)); t = tanh(softplus(x))",),
)
def mish_grad(op: Op, grad: Tensor) -> Tensor:
    t = ops.tanh(ops.softplus(op.x))
    return grad * (t + op.x * ops.sigmoid(op.x) * (1 - t * t))


def _gelu(x: Array, approximate: str) -> Array:
    if approximate == "tanh":
        return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    if approximate != "none":
        raise GraphError(f"approximate is 'none' or 'tanh', not {approximate!r}")
    return x * current_backend().special.ndtr(x)


def _gelu_formula(op: Op) -> Formulas:
    if op.approximate == "tanh":
        slope = "(1 + t + x * (1 - t**2) * c * (1 + 0.134145 * x**2)) / 2"
        return (f"grad * ({slope}); t = tanh(c * (x + 0.044715 * x**3)); c = sqrt(2 / π)",)
    normal = "Φ = (1 + erf(x / sqrt(2))) / 2; φ = exp(-x**2 / 2) / sqrt(2 * π)"
    return (f"grad * (Φ + x * φ); {normal}",)


@elementwise(
    "Gelu",
    "x Φ(x), where Φ is the normal distribution function, or with 'tanh' an estimate of it.",
    forward=in_floats(_gelu),
    optional=[Attribute("approximate", "string", "none")],
    traits=[Trait.SATURATING],
    formula=_gelu_formula,
    samples=[sample(floats()), sample(floats(2, 3)), sample(floats(2, 3), approximate="tanh")],
)
def gelu_grad(op: Op, grad: Tensor) -> Tensor:
    x = ops.to_dtype(op.x, "float32") if op.x.dtype == "float16" else op.x  # x³ would overflow
    if op.approximate == "tanh":
        scale = math.sqrt(2 / math.pi)
        t = ops.tanh(scale * (x + 0.044715 * x * x * x))
        cdf, density = (1 + t) / 2, (1 - t * t) / 2 * scale * (1 + 3 * 0.044715 * x * x)
    else:
        cdf = (1 + ops.erf(x / math.sqrt(2))) / 2
        density = ops.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return grad * (cdf + x * density)
