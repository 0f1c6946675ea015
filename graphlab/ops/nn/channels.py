"""What the layers of a network share: their precision, and one number for each channel."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, DType, Tensor, TensorType, is_float, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, helper
from graphlab.ops.framework.elementwise import float_dtype
from graphlab.ops.framework.probe import promoted
from graphlab.ops.framework.samples import floats, sample


def layer_dtype(*types: TensorType) -> DType:
    return float_dtype(promoted(*types))


def widened(*arrays: Array) -> list[Array]:
    """The arrays in one dtype, float32 at least. A bias of 0.0 does not widen floats."""
    deciding = [a for a in arrays if a.ndim or not is_float(arrays[0])]
    dtype = np.result_type(np.float32, arrays[0].dtype, *(a.dtype for a in deciding))
    return [array.astype(dtype, copy=False) for array in arrays]


def check_per_channel(what: str, values: TensorType, channels: int | None) -> None:
    if values.shape != () and not shapes_fit(values.shape, (channels,)):
        raise ShapeError(f"{what} needs one number for each of the {channels or 'N'} channels")


def on_axis(x: Array, like: Array, axis: int) -> Array:
    shape = [1] * like.ndim
    shape[axis] = like.shape[axis]
    return xp.broadcast_to(x, (like.shape[axis],)).reshape(shape)


def _infer_on_axis(x: TensorType, like: TensorType, axis: int) -> TensorType:
    if like.shape is None:
        return TensorType(x.dtype, None)
    axis = normalize_axis_index(axis, len(like.shape))
    check_per_channel("x", x, like.shape[axis])
    return TensorType(x.dtype, tuple(n if i == axis else 1 for i, n in enumerate(like.shape)))


@helper(
    "OnAxis",
    "A vector, laid so that it broadcasts along one axis of `like`.",
    inputs=("x", "like"),
    forward=on_axis,
    infer=_infer_on_axis,
    required=[Attribute("axis", "int")],
    traits=[Trait.PASS_THROUGH],
    formula=lambda op: ("reshaped(grad, x)" if op.x.size == op.y.size else "sum(grad, None)", None),
    samples=[sample(floats(3), floats(2, 3, 2), 1), sample(floats(), floats(2, 3), -1)],
)
def on_axis_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.sum_like(ops.ravel(grad), op.x), None


def sum_per_channel(grad: Tensor, values: Tensor, axis: Any) -> Tensor:
    """The gradient of per-channel values, each of which was used all over its channel."""
    return ops.sum_like(ops.ravel(ops.sum_like(grad, ops.on_axis(values, grad, axis))), values)
