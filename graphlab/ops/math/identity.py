"""Ops that pass a value on: as a copy, in another dtype, or with another gradient."""

from typing import Any

from graphlab import ops
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Tensor, TensorType, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, endpoint, helper
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.elementwise import elementwise, float_dtype
from graphlab.ops.framework.samples import floats, sample


@elementwise(
    "Copy",
    "A copy of x.",
    endpoints="copy positive",
    forward=lambda x: x.copy(order="C"),
    traits=[Trait.PASS_THROUGH, Trait.INTEGER_PRESERVING],
)
@elementwise(
    "Identity",
    "x: a place to put a rule of your own.",
    forward=lambda x: x.copy(),
    traits=[Trait.PASS_THROUGH],
)
@elementwise(
    "Cast",
    "x in another dtype. No gradient passes through integers or bools.",
    endpoints="cast astype",
    forward=lambda x, dtype: x.astype(dtype),
    required=[Attribute("dtype", "dtype")],
    traits=[Trait.PASS_THROUGH],
    samples=[sample(floats(2, 3), "float64"), sample(floats(3), "int32"), sample(floats(), bool)],
)
def identity_grad(op: Op, grad: Tensor) -> Tensor:
    return grad


@elementwise(
    "StopGradient",
    "x, treated as a constant.",
    forward=lambda x: x.copy(),
    not_derivative="It stops the gradient on purpose.",
)
def stop_gradient_grad(op: Op, grad: Tensor) -> None:
    return None


def _infer_overwrite(x: TensorType, value: TensorType) -> TensorType:
    if not shapes_fit(x.shape, value.shape):
        raise ShapeError("they differ in shape")
    return TensorType(value.dtype, value.shape)


@helper(
    "Overwrite",
    "value, with the gradient of x: what PyTorch makes of a write that autograd does not see.",
    inputs=("x", "value"),
    forward=lambda x, value: value,
    infer=_infer_overwrite,
    not_derivative="PyTorch does not see this write, and sends the gradient to the old value.",
    samples=[sample(floats(2, 3), floats(2, 3))],
)
def overwrite_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, None


def to_float(x: Any) -> Tensor:
    """x in the dtype that np.exp would give."""
    x = as_tensor(x)
    return to_dtype(x, float_dtype(x.dtype))


@endpoint("to_dtype")
def to_dtype(x: Any, dtype: Any) -> Tensor:
    """Like `cast`, but adds no node if x has that dtype already."""
    x = as_tensor(x)
    return x if x.dtype == dtype else ops.cast(x, dtype)
