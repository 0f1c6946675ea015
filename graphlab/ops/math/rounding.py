"""Ops that round, convert or pass a value on unchanged."""

from typing import Any

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Tensor
from graphlab.core.traits import Trait
from graphlab.ops.framework.conventions import CONVENTION
from graphlab.ops.framework.define import Op, endpoint
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.elementwise import elementwise, float_dtype
from graphlab.ops.framework.samples import floats, sample


@elementwise("Sign", "sign", "-1, 0 or 1.", traits=[Trait.PIECEWISE_CONSTANT])
@elementwise(
    "Floor",
    "floor",
    "The whole number at or below x.",
    optional=[CONVENTION],
    traits=[Trait.PIECEWISE_CONSTANT],
)
@elementwise(
    "Ceil",
    "ceil",
    "The whole number at or above x.",
    optional=[CONVENTION],
    traits=[Trait.PIECEWISE_CONSTANT],
)
@elementwise("Trunc", "trunc fix", "x without its fraction.", traits=[Trait.PIECEWISE_CONSTANT])
@elementwise(
    "Round",
    "round around",
    "The nearest number with this many decimals; a tie goes to the even one.",
    forward=lambda x, decimals: xp.round(x, decimals),
    optional=[Attribute("decimals", "int", 0), CONVENTION],
    traits=[Trait.PIECEWISE_CONSTANT],
    samples=[sample(floats()), sample(floats(2, 3)), sample(floats(3), 1)],
)
def staircase_grad(op: Op, grad: Tensor) -> Tensor:
    """Flat between the steps, and taken as flat on them."""
    return ops.zeros_like(grad)


@elementwise(
    "Copy",
    "copy positive",
    "A copy of x.",
    forward=lambda x: x.copy(order="C"),
    traits=[Trait.PASS_THROUGH, Trait.INTEGER_PRESERVING],
)
@elementwise(
    "Identity",
    "identity",
    "x: a place to put a rule of your own.",
    forward=lambda x: x.copy(),
    traits=[Trait.PASS_THROUGH],
)
@elementwise(
    "Cast",
    "cast astype",
    "x in another dtype. No gradient passes through integers or bools.",
    forward=lambda x, dtype: x.astype(dtype),
    required=[Attribute("dtype", "dtype")],
    traits=[Trait.PASS_THROUGH],
    samples=[sample(floats(2, 3), "float64"), sample(floats(3), "int32"), sample(floats(), bool)],
)
def identity_grad(op: Op, grad: Tensor) -> Tensor:
    return grad


@elementwise(
    "StopGradient", "stop_gradient", "x, treated as a constant.", forward=lambda x: x.copy()
)
def stop_gradient_grad(op: Op, grad: Tensor) -> None:
    return None


@endpoint("rint")
def rint(x: Any, *, name: str | None = None) -> Tensor:
    """The nearest whole number, as a float."""
    return ops.round(to_float(x), name=name)


@endpoint("fabs")
def fabs(x: Any, *, name: str | None = None) -> Tensor:
    """|x|, as a float."""
    return ops.abs(to_float(x), name=name)


def to_float(x: Any) -> Tensor:
    """x in the dtype that np.exp would give."""
    x = as_tensor(x)
    return to_dtype(x, float_dtype(x.dtype))


@endpoint("to_dtype")
def to_dtype(x: Any, dtype: Any) -> Tensor:
    """Like `cast`, but adds no node if x has that dtype already."""
    x = as_tensor(x)
    return x if x.dtype == dtype else ops.cast(x, dtype)
