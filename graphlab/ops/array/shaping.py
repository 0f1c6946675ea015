"""Ops that rearrange elements without changing them."""

import functools
import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab import ops
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute, Formulas
from graphlab.core.tensor_type import Shape, Tensor, TensorType, as_shape
from graphlab.core.traits import Trait
from graphlab.ops.framework.attributes import ints
from graphlab.ops.framework.define import Op, builtin
from graphlab.ops.framework.samples import floats, sample

_view = functools.partial(builtin, view=True)  # NumPy's result shares the memory of x


def flat_shape(shape: Shape) -> tuple[int | None]:
    """The shape after flattening."""
    if shape is None or None in shape:
        return (None,)
    return (math.prod(size for size in shape if size is not None),)


def check_axes(x: TensorType, axis: Any) -> TensorType:
    """x, if it has these axes or its rank is unknown."""
    if axis is not None and x.shape is not None:
        normalize_axis_tuple(axis, len(x.shape))
    return x


def with_new_axis(shape: Shape, axis: int, size: int | None) -> Shape:
    if shape is None:
        return None
    axis = normalize_axis_index(axis, len(shape) + 1)
    return (*shape[:axis], size, *shape[axis:])


def infer_reshape(x: TensorType, shape: tuple[int, ...]) -> TensorType:
    if shape.count(-1) > 1 or any(size < -1 for size in shape):
        raise ShapeError(f"{shape} is not a shape; only one size can be -1")
    (total,), given = flat_shape(x.shape), math.prod(size for size in shape if size != -1)
    if total is not None and ((given == 0 or total % given) if -1 in shape else total != given):
        raise ShapeError(f"{total} elements do not fill the shape {shape}")
    rest = None if total is None or given == 0 else total // given
    return TensorType(x.dtype, tuple(rest if size == -1 else size for size in shape))


def _infer_expand_dims(x: TensorType, axis: Any) -> TensorType:
    axes = () if x.shape is None else normalize_axis_tuple(axis, len(x.shape) + len(ints(axis)))
    shape = functools.reduce(lambda s, new: with_new_axis(s, new, 1), sorted(axes), x.shape)
    return TensorType(x.dtype, shape)


def _infer_squeeze(x: TensorType, axis: Any) -> TensorType:
    if x.shape is None or (axis is None and None in x.shape):
        return TensorType(x.dtype, None)
    if axis is None:
        return TensorType(x.dtype, tuple(size for size in x.shape if size != 1))
    axes = normalize_axis_tuple(axis, len(x.shape))
    if any(x.shape[i] not in (1, None) for i in axes):
        raise ShapeError(f"only an axis of size 1 can be squeezed out, and axis is {axis}")
    return TensorType(x.dtype, tuple(size for i, size in enumerate(x.shape) if i not in axes))


@_view(
    "Reshape",
    "The same elements in another shape; one size may be -1.",
    forward=lambda x, shape: x.reshape(shape),
    infer=infer_reshape,
    required=[Attribute("shape", "ints", iterable=True)],
    traits=[Trait.PASS_THROUGH, Trait.REARRANGEMENT, Trait.AXIS_CHANGE],
    samples=[sample(floats(2, 3), (3, -1)), sample(floats(), 1), sample(floats(0, 2), (2, 0))],
)
@_view(
    "ExpandDims",
    "x with new axes of size 1.",
    infer=_infer_expand_dims,
    required=[Attribute("axis", "int or ints")],
    traits=[Trait.PASS_THROUGH, Trait.REARRANGEMENT, Trait.AXIS_CHANGE],
    samples=[sample(floats(), 0), sample(floats(2, 3), (-1, 1))],
)
@_view(
    "Squeeze",
    "x without axes of size 1.",
    infer=_infer_squeeze,
    optional=[Attribute("axis", "int or ints")],
    traits=[Trait.PASS_THROUGH, Trait.REARRANGEMENT],
    samples=[sample(floats(1, 3, 1)), sample(floats(1, 3, 1), -1)],
)
def reshape_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.reshape_like(grad, op.x)


def _infer_transpose(x: TensorType, axes: tuple[int, ...] | None) -> TensorType:
    if axes is None:
        return TensorType(x.dtype, None if x.shape is None else x.shape[::-1])
    shape = (None,) * len(axes) if x.shape is None else x.shape
    if len(axes) != len(shape):
        raise ShapeError(f"axes {axes} must name each of the {len(shape)} axes")
    return TensorType(x.dtype, tuple(shape[i] for i in normalize_axis_tuple(axes, len(shape))))


def _inverse(axes: tuple[int, ...]) -> tuple[int, ...]:
    order = [axis % len(axes) for axis in axes]
    return tuple(map(order.index, range(len(order))))


def _transpose_formula(op: Op) -> Formulas:
    return ("transpose(grad)" if op.axes is None else f"transpose(grad, {_inverse(op.axes)})",)


@_view(
    "Transpose",
    "x with its axes in another order, by default reversed.",
    endpoints="transpose permute_dims",
    infer=_infer_transpose,
    optional=[Attribute("axes", "ints", iterable=True)],
    traits=[Trait.PASS_THROUGH, Trait.REARRANGEMENT, Trait.AXIS_CHANGE],
    formula=_transpose_formula,
    samples=[sample(floats()), sample(floats(2, 3)), sample(floats(2, 3, 4), (1, -1, 0))],
)
def transpose_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.transpose(grad, None if op.axes is None else _inverse(op.axes))


def _infer_swapaxes(x: TensorType, axis1: int, axis2: int) -> TensorType:
    if x.shape is None:
        return TensorType(x.dtype, None)
    shape = list(x.shape)
    i, j = (normalize_axis_index(axis, len(shape)) for axis in (axis1, axis2))
    shape[i], shape[j] = shape[j], shape[i]
    return TensorType(x.dtype, tuple(shape))


@_view(
    "SwapAxes",
    "x with two axes exchanged.",
    endpoints="swapaxes",
    infer=_infer_swapaxes,
    required=[Attribute("axis1", "int"), Attribute("axis2", "int")],
    traits=[Trait.PASS_THROUGH, Trait.AXIS_CHANGE],
    samples=[sample(floats(2, 3, 4), 0, -1)],
)
def swapaxes_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.swapaxes(grad, op.axis1, op.axis2)


@_view(
    "Flip",
    "x, reversed along axes.",
    infer=check_axes,
    optional=[Attribute("axis", "int or ints")],
    traits=[Trait.REARRANGEMENT],
    formula=lambda op: ("flip(grad)" if op.axis is None else "flip(grad, axis)",),
    samples=[sample(floats()), sample(floats(2, 3)), sample(floats(2, 3), -1)],
)
def flip_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.flip(grad, op.axis)


def check_broadcasts_to(shape: Shape, target: Shape) -> None:
    if shape is None or target is None:
        return
    pairs = zip(shape[::-1], target[::-1], strict=False)
    if len(shape) > len(target) or any(m not in (1, None, n) for m, n in pairs if n is not None):
        raise ShapeError(f"shape {shape} does not broadcast to {target}")


def infer_broadcast_to(x: TensorType, shape: Shape) -> TensorType:
    check_broadcasts_to(x.shape, as_shape(shape))
    return TensorType(x.dtype, shape)


@_view(
    "BroadcastTo",
    "x, copied along new axes and axes of size 1.",
    infer=infer_broadcast_to,
    required=[Attribute("shape", "ints", iterable=True)],
    broadcast_shape=lambda _, output: output,
    traits=[Trait.GAIN_NEUTRAL],
    samples=[sample(floats(), (2,)), sample(floats(3, 1), (2, 3, 2)), sample(floats(1), (0,))],
)
def broadcast_to_grad(op: Op, grad: Tensor) -> Tensor:
    """The engine sums over the copies."""
    return grad
