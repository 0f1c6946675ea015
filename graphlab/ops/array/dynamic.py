"""Ops whose shapes, axes or bounds are tensors, known only when the graph is run.

Imported graphs need them. Inference sees no values, so each takes `sizes`: as much of the
result's shape as its maker knows, which is checked on every run.
"""

import math
from collections.abc import Callable
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab.backends import xp
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import (
    Array,
    Shape,
    TensorType,
    as_shape,
    broadcast_shapes,
    shapes_fit,
)
from graphlab.core.traits import Trait
from graphlab.ops.array.gathering import copied_grad
from graphlab.ops.array.like import broadcast_like_grad, reshape_like_grad
from graphlab.ops.array.shaping import infer_broadcast_to, infer_reshape
from graphlab.ops.framework.define import Function, builtin, endpoint_names, helper, no_gradient
from graphlab.ops.framework.formulas import ROUTED, summed
from graphlab.ops.framework.samples import floats, sample

SIZES = Attribute("sizes", iterable=True, description="The result's shape, as far as it is known.")


def dynamic(
    name: str,
    description: str,
    *,
    forward: Callable[..., Any],
    infer: Callable[..., Any],
    optional: tuple[Attribute, ...] = (),
    **rest: Any,
) -> Callable[[Function], Function]:
    """Like `helper`, for an op with `sizes`, which `forward` and `infer` need not mind.
    Its function's name starts with "dynamic_"."""

    def checked_forward(*ports: Any, sizes: Shape, **attrs: Any) -> Any:
        result = forward(*ports, **attrs)
        refined_shape((result[0] if isinstance(result, list) else result).shape, sizes)
        return result

    def sized_infer(*ports: Any, sizes: Shape, **attrs: Any) -> Any:
        result = infer(*ports, **attrs)
        if isinstance(result, list):
            return [(dtype, refined_shape(shape, sizes)) for dtype, shape in result]
        return result[0], refined_shape(result[1], sizes)

    rest.setdefault("endpoints", f"dynamic_{endpoint_names(name.removeprefix('Dynamic'))[0]}")
    return helper(
        name,
        description,
        forward=checked_forward,
        infer=sized_infer,
        optional=(*optional, SIZES),
        **rest,
    )


def refined_shape(shape: Shape, sizes: Any) -> Shape:
    sizes = as_shape(sizes)
    if not shapes_fit(shape, sizes):
        raise ShapeError(f"the result has shape {shape}, but {sizes} was declared")
    if shape is None or sizes is None:
        return sizes if shape is None else shape
    return tuple(n if m is None else m for m, n in zip(shape, sizes, strict=True))


def as_ints(tensor: Array) -> tuple[int, ...]:
    return tuple(tensor.ravel().tolist())


def one_size_each(**vector: TensorType) -> Shape:
    """The shape with an unknown size for each element of a vector of integers."""
    ((what, (_, shape, _)),) = vector.items()
    if len(shape or ()) > 1:
        raise ShapeError(f"{what} must be a vector")
    length = None if shape is None else (shape or (1,))[0]
    if length is not None and length > 64:
        raise ShapeError(f"{what} is too long: an array has at most 64 axes")
    return None if length is None else (None,) * length


def same_rank(x: TensorType) -> Shape:
    return None if x.shape is None else (None,) * len(x.shape)


builtin(
    "Shape",
    "The sizes of x, as a vector.",
    forward=lambda x, dtype: xp.asarray(x.shape, dtype),
    infer=lambda x, dtype: (dtype, (None if x.shape is None else len(x.shape),)),
    optional=[Attribute("dtype", "dtype", "int64")],
    traits=[Trait.INSPECTION],
    samples=[sample(floats()), sample(floats(2, 0), "int32")],
)(no_gradient)


def _reshape(x: Array, shape: Array) -> Array:
    return x.reshape(infer_reshape(TensorType(x.dtype, x.shape), as_ints(shape)).shape)


dynamic(
    "DynamicReshape",
    "The same elements in another shape; one size may be -1.",
    inputs=("x", Port("shape", "integer")),
    forward=_reshape,
    infer=lambda x, shape: (x.dtype, one_size_each(shape=shape)),
    traits=[Trait.PASS_THROUGH],
    samples=[sample(floats(2, 3), [3, -1], (3, 2))],
)(reshape_like_grad)


def _broadcast(x: Array, shape: Array) -> Array:
    return xp.broadcast_to(x, infer_broadcast_to(TensorType(x.dtype, x.shape), as_ints(shape))[1])


def _expand(x: Array, shape: Array) -> Array:
    return xp.broadcast_to(x, broadcast_shapes(x.shape, as_shape(as_ints(shape))))


dynamic(
    "DynamicBroadcast",
    "x, broadcast to a shape. With a scalar, this fills it.",
    inputs=("x", Port("shape", "integer")),
    forward=_broadcast,
    infer=lambda x, shape: (x.dtype, one_size_each(shape=shape)),
    formula=lambda op: (summed("grad", op.y, op.x), None),
    samples=[sample(floats(), [2, 0], (2, 0)), sample(floats(3, 1), [2, 3, 2], (2, 3, 2))],
)(broadcast_like_grad)
dynamic(
    "Expand",
    "x, broadcast against a shape: where that has a 1, x keeps its own size.",
    inputs=("x", Port("shape", "integer")),
    forward=_expand,
    infer=lambda x, shape: (x.dtype, broadcast_shapes(x.shape, one_size_each(shape=shape))),
    formula=lambda op: (summed("grad", op.y, op.x), None),
    samples=[sample(floats(3, 1), [2, 1, 2], (2, 3, 2)), sample(floats(2, 3), [1], (2, 3))],
)(broadcast_like_grad)


def _fill_sizes(shape: Array, like: Array) -> Array:
    sizes = [like.shape[i] if n == 0 else n for i, n in enumerate(as_ints(shape))]
    return xp.asarray(sizes, shape.dtype).reshape(shape.shape)


def _infer_fill_sizes(shape: TensorType, like: TensorType) -> Any:
    one_size_each(shape=shape)
    return shape.dtype, shape.shape


helper(
    "FillSizes",
    "A shape, with each 0 replaced by the size that `like` has along that axis.",
    inputs=(Port("shape", "integer"), "like"),
    forward=_fill_sizes,
    infer=_infer_fill_sizes,
    samples=[sample([0, -1, 0], floats(2, 3, 4))],
)(no_gradient)


dynamic(
    "DynamicTranspose",
    "x with its axes in another order.",
    inputs=("x", Port("axes", "integer")),
    forward=lambda x, axes: xp.transpose(x, normalize_axis_tuple(as_ints(axes), x.ndim)),
    infer=lambda x, axes: (x.dtype, refined_shape(same_rank(x), one_size_each(axes=axes))),
    formula=(ROUTED, None),
    samples=[sample(floats(2, 3, 4), [1, -1, 0], (3, 4, 2))],
)(copied_grad)


def _group_axes(x: Array, axes: Array, keepdims: bool) -> Array:
    chosen = sorted({normalize_axis_index(axis, x.ndim) for axis in as_ints(axes)})
    others = [axis for axis in range(x.ndim) if axis not in chosen]
    kept = [1 if i in chosen else n for i, n in enumerate(x.shape) if keepdims or i in others]
    return xp.transpose(x, others + chosen).reshape(*kept, math.prod(x.shape[i] for i in chosen))


def _infer_group_axes(x: TensorType, axes: TensorType, keepdims: bool) -> Any:
    gone = one_size_each(axes=axes)
    if x.shape is None or not (keepdims or gone in ((), (None,))):  # two may be the same
        return x.dtype, None
    return x.dtype, (None,) * (len(x.shape) + 1 - (0 if keepdims else len(gone or ())))


dynamic(
    "GroupAxes",
    "x with some axes joined into a new last one, so that reducing that reduces them.",
    inputs=("x", Port("axes", "integer")),
    forward=_group_axes,
    infer=_infer_group_axes,
    optional=(Attribute("keepdims", "bool", False),),
    formula=(ROUTED, None),
    samples=[
        sample(floats(2, 3, 2), [-1, 0], False, (3, 4)),
        sample(floats(2, 3), 0, True, (1, 3, 2)),
    ],
)(copied_grad)


def range_length(start: float, stop: float, step: float) -> int:
    if step == 0:
        raise ShapeError("the step is 0")
    whole = all(isinstance(number, int) for number in (start, stop, step))
    return max(int(-((start - stop) // step)) if whole else math.ceil((stop - start) / step), 0)


def _range(start: Array, stop: Array, step: Array) -> Array:
    if start.dtype.kind == "f":  # in their own precision, where 0.3 / 0.1 may be a whole number
        length = range_length(0, ((stop - start) / step).item(), 1 if step.item() else 0)
    else:
        length = range_length(start.item(), stop.item(), step.item())
    return start.reshape(()) + xp.arange(length).astype(start.dtype) * step.reshape(())


dynamic(
    "Range",
    "start, start + step, and so on, up to but without stop; in the dtype of start.",
    inputs=("start", "stop", "step"),
    forward=_range,
    infer=lambda start, stop, step: (start.dtype, (None,)),
    samples=[sample(1, 8, 3, (3,)), sample(2, -1, -2, (2,)), sample(2, 1, 1, (0,))],
)(no_gradient)
