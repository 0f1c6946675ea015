"""Ops that round."""

from typing import Any

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, endpoint
from graphlab.ops.framework.elementwise import elementwise
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.math.identity import to_float


def tensorflow_staircase_grad(op: Op, grad: Tensor) -> None:
    """TensorFlow sends nothing, not zeros."""
    return None


@elementwise("Sign", "sign", "-1, 0 or 1.", traits=[Trait.PIECEWISE_CONSTANT])
@elementwise(
    "Floor",
    "floor",
    "The whole number at or below x.",
    traits=[Trait.PIECEWISE_CONSTANT],
    tensorflow_rule=tensorflow_staircase_grad,
)
@elementwise(
    "Ceil",
    "ceil",
    "The whole number at or above x.",
    traits=[Trait.PIECEWISE_CONSTANT],
    tensorflow_rule=tensorflow_staircase_grad,
)
@elementwise("Trunc", "trunc fix", "x without its fraction.", traits=[Trait.PIECEWISE_CONSTANT])
@elementwise(
    "Round",
    "round around",
    "The nearest number with this many decimals; a tie goes to the even one.",
    forward=lambda x, decimals: xp.round(x, decimals),
    optional=[Attribute("decimals", "int", 0)],
    traits=[Trait.PIECEWISE_CONSTANT],
    tensorflow_rule=tensorflow_staircase_grad,
    samples=[sample(floats()), sample(floats(2, 3)), sample(floats(3), 1)],
)
def staircase_grad(op: Op, grad: Tensor) -> Tensor:
    """Flat between the steps, and taken as flat on them."""
    return ops.zeros_like(grad)


@endpoint("rint")
def rint(x: Any, *, name: str | None = None) -> Tensor:
    """The nearest whole number, as a float."""
    return ops.round(to_float(x), name=name)
