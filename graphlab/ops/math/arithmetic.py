"""Sums, products and quotients.

Each op is a decorator on its default rule. A rule takes the node, `op`, and the gradient that
arrives at its output, `grad`, and returns the gradient to send to each input. The decorator's
keywords are explained in core/spec.py and core/traits.py.
"""

from typing import Any

from graphlab import ops
from graphlab.core.tensor_type import Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, endpoint
from graphlab.ops.framework.elementwise import ABOVE_ZERO, elementwise
from graphlab.ops.math.identity import to_float


@elementwise("Add", "a + b.", symbol="+", traits=[Trait.ADDITIVE, Trait.INTEGER_PRESERVING])
def add_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, grad


@elementwise(
    "Sub",
    "a - b.",
    endpoints="subtract",
    symbol="−",
    traits=[Trait.ADDITIVE, Trait.INTEGER_PRESERVING, Trait.TARGET_COMPARISON],
)
def sub_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, -grad


@elementwise(
    "Mul",
    "a * b.",
    endpoints="multiply",
    symbol="×",
    traits=[Trait.INTEGER_PRESERVING, Trait.ZERO_SLOPE_AT_ZERO],
)
def mul_grad(op: Op, grad: Tensor) -> Tensor:
    return grad * op.b, grad * op.a


@elementwise(
    "Div",
    "a / b.",
    endpoints="divide true_divide",
    symbol="÷",
    sample_range=ABOVE_ZERO,
    singular=True,
    traits=[Trait.DIVISION, Trait.INVERTING],
    formula=("grad / b", "-grad * a / b**2"),
)
def div_grad(op: Op, grad: Tensor) -> Tensor:
    # -y / b is -a / b², without the square that could overflow.
    return grad / op.b, -grad * (op.y / op.b)


@elementwise(
    "FloorDiv",
    "a // b.",
    endpoints="floor_divide",
    symbol="//",
    sample_range=ABOVE_ZERO,
    traits=[Trait.DIVISION, Trait.INTEGER_PRESERVING, Trait.PIECEWISE_CONSTANT],
)
def floor_div_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.zeros_like(grad), ops.zeros_like(grad)


@elementwise(
    "Mod",
    "a % b.",
    endpoints="remainder mod",
    symbol="%",
    sample_range=ABOVE_ZERO,
    traits=[Trait.DIVISION, Trait.INTEGER_PRESERVING],
)
def mod_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, -grad * (op.a // op.b)


@elementwise("Neg", "-x.", endpoints="negative", traits=[Trait.ADDITIVE, Trait.INTEGER_PRESERVING])
def neg_grad(op: Op, grad: Tensor) -> Tensor:
    return -grad


def slope_of_abs(x: Tensor) -> Tensor:
    """The sign of x; as in PyTorch, 0 for NaN."""
    return ops.where(ops.isnan(x), 0, ops.sign(x))


def tensorflow_abs_grad(op: Op, grad: Tensor) -> Tensor:
    """In TensorFlow, NaN at NaN."""
    return grad * ops.sign(op.x)


def jax_abs_grad(op: Op, grad: Tensor) -> Tensor:
    """In JAX, 1 at the kink."""
    return ops.where(op.x >= 0, grad, -grad)


@elementwise(
    "Abs",
    "|x|.",
    endpoints="abs absolute",
    traits=[Trait.INTEGER_PRESERVING, Trait.ZERO_SLOPE_AT_ZERO],
    tensorflow_rule=tensorflow_abs_grad,
    jax_rule=jax_abs_grad,
    formula=("grad * sign(x)",),
)
def abs_grad(op: Op, grad: Tensor) -> Tensor:
    """0 at the kink."""
    return grad * slope_of_abs(op.x)


@endpoint("fabs")
def fabs(x: Any, *, name: str | None = None) -> Tensor:
    """|x|, as a float."""
    return ops.abs(to_float(x), name=name)
