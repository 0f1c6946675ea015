"""Activations with kinks: ReLU and its kin."""

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import elementwise, in_floats
from graphlab.ops.framework.samples import floats, sample

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def tensorflow_relu_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow multiplies, so inf at an inactive unit becomes NaN."""
    return grad * (op.x > 0)


def guided(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: only positive gradients, only through active units."""
    return ops.where((op.x <= 0) | (grad <= 0), 0, grad)


def deconvnet(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: only positive gradients, whatever the input was."""
    return ops.where(grad <= 0, 0, grad)


@elementwise(
    "Relu",
    "max(x, 0).",
    forward=lambda x: xp.maximum(x, 0),
    traits=[Trait.PAIRWISE_SCORE, Trait.CLAMPING],
    tensorflow_rule=tensorflow_relu_grad,
    surrogates={"guided": guided, "deconvnet": deconvnet},
    formula=("grad if x > 0 else 0",),
)
def relu_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at the kink. It selects, since inf × 0 would be NaN."""
    return ops.where(op.x <= 0, 0, grad)


@elementwise(
    "LeakyRelu",
    "x where it is positive, else negative_slope * x.",
    forward=lambda x, negative_slope: xp.where(x > 0, x, negative_slope * x),
    optional=[Attribute("negative_slope", "float", 0.01)],
    samples=[sample(floats()), sample(floats(0, 2)), sample(floats(2, 3), 0.2)],
)
def leaky_relu_grad(op: Op, grad: Tensor) -> Tensor:
    """The negative slope at the kink."""
    return ops.where(op.x > 0, grad, grad * op.negative_slope)


def tensorflow_relu6_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow multiplies, so inf at an inactive unit becomes NaN."""
    return grad * ((op.x > 0) & (op.x < 6))


def guided_relu6(op: Op, grad: Tensor) -> Tensor:
    """Surrogate: only positive gradients, only through active units."""
    return ops.where(grad <= 0, 0, op.default_rule(grad))


@elementwise(
    "Relu6",
    "x, limited to the range from 0 to 6.",
    forward=lambda x: xp.minimum(xp.maximum(x, 0), 6),
    sample_range=(-8.0, 8.0),
    traits=[Trait.CLAMPING],
    tensorflow_rule=tensorflow_relu6_grad,
    surrogates={"guided": guided_relu6, "deconvnet": deconvnet},
    formula=("grad if 0 < x < 6 else 0",),
)
def relu6_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at both kinks."""
    return ops.where((op.x <= 0) | (op.x >= 6), 0, grad)


def _elu(x: Array, alpha: float) -> Array:
    return xp.where(x > 0, x, alpha * xp.expm1(x))


def _exp_below_zero(x: Tensor) -> Tensor:
    return ops.exp(ops.where(x > 0, 0, x))  # an overflow would reach the second derivative


@elementwise(
    "Elu",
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


def tensorflow_selu_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow takes the right slope at the kink."""
    scale, alpha = 1.0507009873554805, 1.6732632423543772  # as numbers, for the formula
    return grad * ops.where(op.y < 0, op.y + scale * alpha, scale)


@elementwise(
    "Selu",
    "1.0507 * elu(x, alpha=1.6733).",
    forward=in_floats(lambda x: SELU_SCALE * _elu(x, SELU_ALPHA)),
    traits=[Trait.SATURATING],
    tensorflow_rule=tensorflow_selu_grad,
    formula=("grad * 1.050701 if x > 0 else grad * 1.758099 * exp(x)",),
)
def selu_grad(op: Op, grad: Tensor) -> Tensor:
    """The left slope at the kink."""
    return SELU_SCALE * ops.where(op.x > 0, grad, grad * SELU_ALPHA * _exp_below_zero(op.x))


def _hard_sigmoid(x: Array, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    return xp.minimum(xp.maximum(alpha * x + beta, 0), 1)


@elementwise(
    "HardSigmoid",
    "alpha * x + beta, limited to the range from 0 to 1.",
    forward=in_floats(_hard_sigmoid),
    optional=[Attribute("alpha", "float", 1 / 6), Attribute("beta", "float", 0.5)],
    traits=[Trait.CLAMPING],
    samples=[sample(floats()), sample(floats(2, 3, low=-4, high=4)), sample(floats(4), 0.5, 0.2)],
)
def hard_sigmoid_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at both kinks."""
    return ops.where((op.y > 0) & (op.y < 1), grad * op.alpha, 0)


@elementwise(
    "HardSwish",
    "x * hard_sigmoid(x).",
    forward=in_floats(lambda x: x * _hard_sigmoid(x)),
    sample_range=(-4.0, 4.0),
    traits=[Trait.CLAMPING],
)
def hard_swish_grad(op: Op, grad: Tensor) -> Tensor:
    """At a kink, the slope of the straight side."""
    return ops.where(op.x <= -3, 0, ops.where(op.x < 3, grad * (op.x / 3 + 0.5), grad))
