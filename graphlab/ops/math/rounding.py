"""Ops that round."""

import functools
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


_staircase = functools.partial(elementwise, traits=[Trait.PIECEWISE_CONSTANT])


@_staircase("Sign", "-1, 0 or 1.")
@_staircase("Floor", "The whole number at or below x.", tensorflow_rule=tensorflow_staircase_grad)
@_staircase("Ceil", "The whole number at or above x.", tensorflow_rule=tensorflow_staircase_grad)
@_staircase("Trunc", "x without its fraction.", endpoints="trunc fix")
@_staircase(
    "Round",
    "The nearest number with this many decimals; a tie goes to the even one.",
    endpoints="round around",
    forward=lambda x, decimals: xp.round(x, decimals),
    optional=[Attribute("decimals", "int", 0)],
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
