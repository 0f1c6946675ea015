"""The rarer activations, and functions that other frameworks have as one op and NumPy has not."""

import math

import numpy as np

from graphlab import ops
from graphlab.backends import current_backend, xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.conventions import CONVENTION
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import POSITIVE, elementwise, in_floats
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.nn.activations import _sigmoid

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
WIDE = (-8.0, 8.0)


def _elu(x: Array, alpha: float) -> Array:
    return xp.where(x > 0, x, alpha * xp.expm1(x))


def _exp_below_zero(x: Tensor) -> Tensor:
    return ops.exp(ops.where(x > 0, 0, x))  # an overflow would reach the second derivative


@elementwise(
    "Elu",
    "elu",
    "x where it is positive, else alpha * (eˣ - 1).",
    forward=in_floats(_elu),
    optional=[Attribute("alpha", "float", 1.0)],
    traits=[Trait.SATURATING],
    formula=("grad if x > 0 else grad * alpha * exp(x)",),
    samples=[sample(floats()), sample(floats(0, 2)), sample(floats(2, 3), 0.5)],
)
def elu_grad(op: Op, grad: Tensor) -> Tensor:
    """alpha at the kink."""
    return ops.where(op.x > 0, grad, grad * op.alpha * _exp_below_zero(op.x))


@elementwise(
    "Selu",
    "selu",
    "1.0507 * elu(x, alpha=1.6733).",
    forward=in_floats(lambda x: SELU_SCALE * _elu(x, SELU_ALPHA)),
    optional=[CONVENTION],
    traits=[Trait.SATURATING],
    formula=("grad * 1.050701 if x > 0 else grad * 1.758099 * exp(x)",),
)
def selu_grad(op: Op, grad: Tensor) -> Tensor:
    """The left slope at the kink."""
    return SELU_SCALE * ops.where(op.x > 0, grad, grad * SELU_ALPHA * _exp_below_zero(op.x))


@elementwise(
    "Relu6",
    "relu6",
    "x, limited to the range from 0 to 6.",
    forward=lambda x: xp.minimum(xp.maximum(x, 0), 6),
    domain=WIDE,
    optional=[CONVENTION],
    traits=[Trait.CLAMPING],
    formula=("grad if 0 < x < 6 else 0",),
)
def relu6_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at both kinks."""
    return ops.where((op.x <= 0) | (op.x >= 6), 0, grad)


@elementwise(
    "Softsign", "softsign", "x / (1 + |x|).", forward=in_floats(lambda x: x / (1 + xp.abs(x)))
)
def softsign_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / ops.square(1 + ops.abs(op.x))


@elementwise(
    "Silu",
    "silu",
    "x * sigmoid(x).",
    forward=in_floats(lambda x: x * _sigmoid(x)),
    traits=[Trait.SATURATING],
)
def silu_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (ops.sigmoid(op.x) * (1 + op.x * ops.sigmoid(-op.x)))


@elementwise(
    "Mish",
    "mish",
    "x * tanh(softplus(x)).",
    forward=in_floats(lambda x: x * xp.tanh(xp.logaddexp(x, 0))),
    traits=[Trait.SATURATING],
    formula=("grad * (t + x * sigmoid(x) * (1 - t**2)); t = tanh(softplus(x))",),
)
def mish_grad(op: Op, grad: Tensor) -> Tensor:
    t = ops.tanh(ops.softplus(op.x))
    return grad * (t + op.x * ops.sigmoid(op.x) * (1 - t * t))


def _hard_sigmoid(x: Array, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    return xp.minimum(xp.maximum(alpha * x + beta, 0), 1)


@elementwise(
    "HardSigmoid",
    "hard_sigmoid",
    "alpha * x + beta, limited to the range from 0 to 1.",
    forward=in_floats(_hard_sigmoid),
    optional=[Attribute("alpha", "float", 1 / 6), Attribute("beta", "float", 0.5)],
    traits=[Trait.CLAMPING],
    formula=("grad * alpha if 0 < y < 1 else 0",),
    samples=[sample(floats()), sample(floats(2, 3, low=-4, high=4)), sample(floats(4), 0.5, 0.2)],
)
def hard_sigmoid_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at both kinks."""
    return ops.where((op.y > 0) & (op.y < 1), grad * op.alpha, 0)


@elementwise(
    "HardSwish",
    "hard_swish",
    "x * hard_sigmoid(x).",
    forward=in_floats(lambda x: x * _hard_sigmoid(x)),
    domain=(-4.0, 4.0),
    traits=[Trait.CLAMPING],
    formula=("0 if x <= -3 else grad if x >= 3 else grad * (x / 3 + 1 / 2)",),
)
def hard_swish_grad(op: Op, grad: Tensor) -> Tensor:
    """At a kink, the slope of the straight side."""
    return ops.where(op.x <= -3, 0, ops.where(op.x < 3, grad * (op.x / 3 + 0.5), grad))


@elementwise(
    "Rsqrt",
    "rsqrt",
    "1 / √x.",
    forward=in_floats(lambda x: 1 / xp.sqrt(x)),
    domain=POSITIVE,
    singular=True,
    optional=[CONVENTION],
    traits=[Trait.PAIRWISE_SCORE],
)
def rsqrt_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (-0.5 * op.y**3)


def _erfc(x: Array) -> Array:
    return 2 * current_backend().special.ndtr(-math.sqrt(2) * x.astype(np.float64))


@elementwise("Erfc", "erfc", "1 - erf(x), exact for large x.", forward=in_floats(_erfc))
def erfc_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (-2 / math.sqrt(math.pi)) * ops.exp(-ops.square(op.x))
