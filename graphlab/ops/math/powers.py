"""Powers and roots."""

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Formulas
from graphlab.core.tensor_type import Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op
from graphlab.ops.framework.elementwise import ABOVE_ZERO, POSITIVE, elementwise, in_floats
from graphlab.ops.framework.samples import floats, sample

_ROOT_FIX = (
    "Add a small epsilon under the root, or use a norm op, whose gradient at 0 is 0. "
    "If a mask makes the zeros, apply it after the root."
)


def _pow_formula(op: Op) -> Formulas:
    by_a, by_b = "grad * b * a**(b - 1)", "grad * y * log(a)"
    if op.attrs.get("convention") == "tensorflow":
        return by_a, by_b if (op.a > 0).all() else f"{by_b} if a > 0 else 0"
    if (op.a == 0).any():
        by_a = f"0 if b == 0 else {by_a}" if (op.b == 0).any() else by_a
        return by_a, f"0 if a == 0 and b >= 0 else {by_b}"
    return by_a, by_b


def tensorflow_pow_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, the gradient of a is NaN at 0⁰; and log(a) counts as 0 for every a ≤ 0."""
    a, b = ops.to_dtype(op.a, op.y.dtype), ops.to_dtype(op.b, op.y.dtype)
    return grad * b * a ** (b - 1), grad * op.y * ops.log(ops.where(a > 0, a, 1))


def jax_pow_grad(op: Op, grad: Tensor) -> Tensor:
    """In JAX, the gradient of a is NaN at 0⁰; and log(a) counts as 0 at a = 0."""
    return grad * op.b * op.a ** (op.b - 1), grad * op.y * ops.log(ops.where(op.a == 0, 1, op.a))


@elementwise(
    "Pow",
    "a ** b.",
    endpoints="power pow",
    symbol="^",
    singular=True,
    traits=[Trait.INTEGER_PRESERVING, Trait.INVERTING, Trait.ZERO_SLOPE_AT_ZERO],
    tensorflow_rule=tensorflow_pow_grad,
    jax_rule=jax_pow_grad,
    fix="Keep the base positive: clamp it from below, or take its abs and add an epsilon.",
    formula=_pow_formula,
    samples=[
        sample(floats(2, 1, low=0.3), floats(3)),
        sample(floats(low=0.3), floats()),
        sample(floats(3), 3),
        sample(2.0, floats(0, 2)),
    ],
)
def pow_grad(op: Op, grad: Tensor) -> Tensor:
    """At a = 0, a⁰ is flat in a, and 0ᵇ is flat in b."""
    a, b = ops.to_dtype(op.a, op.y.dtype), ops.to_dtype(op.b, op.y.dtype)
    exponent = ops.where((b == 0) & ~ops.isfinite(1 / a), 0, b - 1)  # else 0 × inf
    log_a = ops.log(ops.where((a == 0) & (b >= 0), 1, a))
    return grad * (b * a**exponent), grad * (op.y * log_a)


@elementwise("Square", "x².", traits=[Trait.ZERO_SLOPE_AT_ZERO])
def square_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (2 * op.x)


def nonsingular(y: Tensor, grad: Tensor) -> Tensor:
    """y, but 1 where a gradient of 0 would meet an infinite slope."""
    return ops.where((grad == 0) & ((y == 0) | ~ops.isfinite(y)), 1, y)


def tensorflow_sqrt_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow a gradient of 0 stays 0, even against an infinite slope."""
    return grad / (2 * nonsingular(op.y, grad))


@elementwise(
    "Sqrt",
    "√x.",
    tensorflow_rule=tensorflow_sqrt_grad,
    domain=POSITIVE,
    fix=_ROOT_FIX,
    formula=("grad / (2 * sqrt(x))",),
)
def sqrt_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (2 * op.y)


def tensorflow_rsqrt_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow a gradient of 0 stays 0, even against an infinite slope."""
    return grad * (-0.5 * nonsingular(op.y, grad) ** 3)


@elementwise(
    "Rsqrt",
    "1 / √x.",
    forward=in_floats(lambda x: 1 / xp.sqrt(x)),
    traits=[Trait.PAIRWISE_SCORE, Trait.INVERTING],
    tensorflow_rule=tensorflow_rsqrt_grad,
    domain=POSITIVE,
)
def rsqrt_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (-0.5 * op.y**3)


@elementwise("Cbrt", "∛x.", sample_range=ABOVE_ZERO, singular=True, fix=_ROOT_FIX)
def cbrt_grad(op: Op, grad: Tensor) -> Tensor:
    return grad / (3 * ops.square(op.y))


def tensorflow_reciprocal_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow a gradient of 0 stays 0, even against an infinite slope."""
    return -grad * ops.square(nonsingular(op.y, grad))


@elementwise(
    "Reciprocal",
    "1 / x.",
    sample_range=ABOVE_ZERO,
    singular=True,
    traits=[Trait.DIVISION, Trait.INVERTING],
    tensorflow_rule=tensorflow_reciprocal_grad,
    formula=("-grad / x**2",),
)
def reciprocal_grad(op: Op, grad: Tensor) -> Tensor:
    return -grad * ops.square(op.y)


@elementwise("Hypot", "√(a² + b²).", inputs=("a", "b"), singular=True)
def hypot_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * (op.a / op.y), grad * (op.b / op.y)
