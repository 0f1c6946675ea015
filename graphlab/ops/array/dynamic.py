"""Ops whose shapes, bounds or counts are tensors, known only when the graph is run.

Imported graphs need them. Inference sees no values, so each takes `sizes`: as much of the
result's shape as its maker knows, which is checked on every run.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import GraphError, ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, Shape, Tensor, TensorType, as_shape, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.array.gathering import added_at, check_integers, copied_grad
from graphlab.ops.array.indexing import along
from graphlab.ops.array.joining import _with_size
from graphlab.ops.array.shaping import _infer_broadcast_to, _infer_reshape
from graphlab.ops.framework.define import Function, Op, builtin, no_gradient
from graphlab.ops.framework.formulas import RESHAPED, ROUTED, summed
from graphlab.ops.framework.samples import floats, sample

SIZES = Attribute("sizes", iterable=True, description="The result's shape, as far as it is known.")


def dynamic(
    name: str,
    endpoint: str,
    description: str,
    *,
    forward: Callable[..., Any],
    infer: Callable[..., Any],
    optional: tuple[Attribute, ...] = (),
    **rest: Any,
) -> Callable[[Function], Function]:
    """Like `builtin`, for a hidden op with `sizes`, which `forward` and `infer` need not mind."""

    def checked_forward(*ports: Any, sizes: Shape, **attrs: Any) -> Any:
        result = forward(*ports, **attrs)
        _refined((result[0] if isinstance(result, list) else result).shape, sizes)
        return result

    def sized_infer(*ports: Any, sizes: Shape, **attrs: Any) -> Any:
        result = infer(*ports, **attrs)
        if isinstance(result, list):
            return [(dtype, _refined(shape, sizes)) for dtype, shape in result]
        return result[0], _refined(result[1], sizes)

    return builtin(
        name,
        endpoint,
        description,
        forward=checked_forward,
        infer=sized_infer,
        optional=(*optional, SIZES),
        hidden=True,
        **rest,
    )


def _refined(shape: Shape, sizes: Any) -> Shape:
    sizes = as_shape(sizes)
    if not shapes_fit(shape, sizes):
        raise ShapeError(f"the result has shape {shape}, but {sizes} was declared")
    if shape is None or sizes is None:
        return sizes if shape is None else shape
    return tuple(n if m is None else m for m, n in zip(shape, sizes, strict=True))


def _numbers(tensor: Array) -> tuple[int, ...]:
    return tuple(tensor.ravel().tolist())


def _one_size_each(**vector: TensorType) -> Shape:
    """The shape with an unknown size for each element of a vector of integers."""
    check_integers(**vector)
    ((what, (_, shape, _)),) = vector.items()
    if len(shape or ()) > 1:
        raise ShapeError(f"{what} must be a vector")
    length = None if shape is None else (shape or (1,))[0]
    if length is not None and length > 64:
        raise ShapeError(f"{what} is too long: an array has at most 64 axes")
    return None if length is None else (None,) * length


def _same_rank(x: TensorType) -> Shape:
    return None if x.shape is None else (None,) * len(x.shape)


builtin(
    "Shape",
    "shape",
    "The sizes of x, as a vector.",
    forward=lambda x, dtype: xp.asarray(x.shape, dtype),
    infer=lambda x, dtype: (dtype, (None if x.shape is None else len(x.shape),)),
    optional=[Attribute("dtype", "dtype", "int64")],
    traits=[Trait.INSPECTION],
    samples=[sample(floats()), sample(floats(2, 0), "int32")],
)(no_gradient)


def _reshape(x: Array, shape: Array) -> Array:
    return x.reshape(_infer_reshape(TensorType(x.dtype, x.shape), _numbers(shape)).shape)


@dynamic(
    "DynamicReshape",
    "dynamic_reshape",
    "The same elements in another shape; one size may be -1.",
    inputs=("x", Port("shape", "integer")),
    forward=_reshape,
    infer=lambda x, shape: (x.dtype, _one_size_each(shape=shape)),
    traits=[Trait.PASS_THROUGH],
    formula=(RESHAPED, None),
    samples=[sample(floats(2, 3), [3, -1], (3, 2))],
)
def dynamic_reshape_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.reshape_like(grad, op.x), None


def _broadcast(x: Array, shape: Array) -> Array:
    return xp.broadcast_to(x, _infer_broadcast_to(TensorType(x.dtype, x.shape), _numbers(shape))[1])


@dynamic(
    "DynamicBroadcast",
    "dynamic_broadcast",
    "x, broadcast to a shape. With a scalar, this fills it.",
    inputs=("x", Port("shape", "integer")),
    forward=_broadcast,
    infer=lambda x, shape: (x.dtype, _one_size_each(shape=shape)),
    formula=lambda op: (summed("grad", op.y, op.x), None),
    samples=[sample(floats(), [2, 0], (2, 0)), sample(floats(3, 1), [2, 3, 2], (2, 3, 2))],
)
def dynamic_broadcast_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.sum_like(grad, op.x), None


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
    "dynamic_range",
    "start, start + step, and so on, up to but without stop; in the dtype of start.",
    inputs=("start", "stop", "step"),
    forward=_range,
    infer=lambda start, stop, step: (start.dtype, (None,)),
    samples=[sample(1, 8, 3, (3,)), sample(2, -1, -2, (2,)), sample(2, 1, 1, (0,))],
)(no_gradient)


def _slice(x: Array, starts: Array, stops: Array, steps: Array, axes: Any) -> Array:
    bounds = [slice(*three) for three in zip(*map(_numbers, (starts, stops, steps)), strict=True)]
    key = [slice(None)] * x.ndim
    for axis, part in zip(axes or range(len(bounds)), bounds, strict=True):
        key[axis] = part
    return x[tuple(key)]


def _infer_slice(x: TensorType, starts: Any, stops: Any, steps: Any, axes: Any) -> Any:
    check_integers(starts=starts, stops=stops, steps=steps)
    if x.shape is None or axes is None:
        return x.dtype, _same_rank(x)
    cut = normalize_axis_tuple(axes, len(x.shape))
    return x.dtype, tuple(None if i in cut else size for i, size in enumerate(x.shape))


dynamic(
    "DynamicSlice",
    "dynamic_slice",
    "x[start:stop:step], as in Python, along each of the axes: by default the leading ones.",
    inputs=("x", Port("starts", "integer"), Port("stops", "integer"), Port("steps", "integer")),
    forward=_slice,
    infer=_infer_slice,
    optional=(Attribute("axes", "ints", iterable=True),),
    traits=[Trait.REARRANGEMENT],
    formula=(ROUTED, None, None, None),
    samples=[
        sample(floats(3, 4), [1, -1], [9, 0], [1, -2], None, (2, 2)),
        sample(floats(2, 4), 1, 3, 1, (-1,), (2, 2)),
    ],
)(copied_grad)


def _tile(x: Array, repeats: Array) -> Array:
    counts = _numbers(repeats)
    if len(counts) != x.ndim or min(counts, default=0) < 0:
        raise ShapeError(f"{counts} is not a count for each of {x.ndim} axes.")
    return xp.tile(x, counts)


dynamic(
    "Tile",
    "dynamic_tile",
    "x, repeated a number of times along each axis.",
    inputs=("x", Port("repeats", "integer")),
    forward=_tile,
    infer=lambda x, repeats: (x.dtype, _refined(_same_rank(x), _one_size_each(repeats=repeats))),
    traits=[Trait.REARRANGEMENT],
    formula=(ROUTED, None),
    samples=[sample(floats(2, 3), [2, 1], (4, 3)), sample(floats(2), [0], (0,))],
)(copied_grad)


def _pad(x: Array, widths: Array, fill: Array, mode: str) -> Array:
    if widths.shape != (x.ndim, 2):
        raise ShapeError(f"widths must have shape {(x.ndim, 2)}, not {widths.shape}.")
    pairs = widths.tolist()
    if any(size + sum(pair) < 0 for size, pair in zip(x.shape, pairs, strict=True)):
        raise ShapeError(f"widths of {pairs} cut more than there is.")
    cut = tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in pairs)
    pairs = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if not pairs:
        return x
    if mode == "constant":  # a cut may reach through x, into the border on its other side
        return xp.pad(x, pairs, constant_values=fill.astype(x.dtype).item())[cut]
    return xp.pad(x[cut], pairs, mode)


def _infer_pad(x: TensorType, widths: TensorType, fill: TensorType, mode: str) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise GraphError(f"{mode!r} is not one of the modes of gl.ops.pad")
    check_integers(widths=widths)
    return x.dtype, _same_rank(x)


@dynamic(
    "DynamicPad",
    "dynamic_pad",
    "x with a border of (before, after) per axis, in a mode of `pad`. A negative width cuts.",
    inputs=("x", Port("widths", "integer"), Port("fill", description="For the constant mode.")),
    forward=_pad,
    infer=_infer_pad,
    optional=(Attribute("mode", "string", "constant"),),
    formula=(ROUTED, None, "routed(grad, fill)"),
    samples=[
        sample(floats(2, 3), [[1, 0], [-1, 2]], floats(), "constant", (3, 4)),
        *(sample(floats(3), [[2, 1]], 0, mode, (6,)) for mode in ("edge", "reflect", "wrap")),
    ],
)
def dynamic_pad_grad(op: Op, grad: Tensor) -> Tensor:
    # Counted from 1, so that 0 stands for the fill.
    origins = ops.dynamic_pad(ops.positions(op.x) + 1, op.widths, 0, op.mode, op.sizes)
    parts = [ops.reshape(op.fill, 1), ops.ravel(op.x)]
    to_fill, to_x = ops.split_like(added_at(ops.concatenate(parts), origins, grad), parts)
    return ops.reshape_like(to_x, op.x), None, ops.reshape_like(to_fill, op.fill)


def _one_hot(indices: Array, depth: Array, axis: int) -> Array:
    if depth.item() < 0:
        raise ShapeError(f"the depth is {depth.item()}.")
    return xp.moveaxis(xp.expand_dims(indices, -1) == xp.arange(depth.item()), -1, axis)


def _infer_one_hot(indices: TensorType, depth: TensorType, axis: int) -> Any:
    check_integers(indices=indices, depth=depth)
    if indices.shape is None:
        return np.dtype(bool), None
    axis = normalize_axis_index(axis, len(indices.shape) + 1)
    return np.dtype(bool), (*indices.shape[:axis], None, *indices.shape[axis:])


dynamic(
    "OneHot",
    "dynamic_one_hot",
    "Along a new axis of size depth, true at each index. One outside [0, depth) marks nothing.",
    inputs=(Port("indices", "integer"), Port("depth", "integer")),
    forward=_one_hot,
    infer=_infer_one_hot,
    optional=(Attribute("axis", "int", -1),),
    samples=[sample([2, -1], 3, -1, (2, 3)), sample([[0, 3]], 3, 1, (1, 3, 2))],
)(no_gradient)


def _top_k(x: Array, k: Array, axis: int, largest: bool) -> list[Array]:
    size = x.shape[axis]
    if not 0 <= k.item() <= size:
        raise ShapeError(f"k is {k.item()}, but axis {axis} has size {size}.")
    if largest:  # a stable sort of the reversed axis, reversed, keeps the first of a tie first
        order = size - 1 - xp.flip(xp.argsort(xp.flip(x, axis), axis=axis, kind="stable"), axis)
    else:
        order = xp.argsort(x, axis=axis, kind="stable")
    order = order[along(axis, slice(k.item()))]
    return [xp.take_along_axis(x, order, axis), order]


def _infer_top_k(x: TensorType, k: TensorType, axis: int, largest: bool) -> Any:
    check_integers(k=k)
    return [(dtype, _with_size(x.shape, axis, None)) for dtype in (x.dtype, np.dtype(np.int64))]


@dynamic(
    "TopK",
    "dynamic_top_k",
    "The k largest or smallest elements along an axis, in order, and their indices.",
    inputs=("x", Port("k", "integer")),
    outputs=("values", "indices"),
    forward=_top_k,
    infer=_infer_top_k,
    optional=(Attribute("axis", "int", -1), Attribute("largest", "bool", True)),
    formula=(ROUTED, None),
    samples=[sample(floats(2, 4), 2, -1, True, (2, 2)), sample(floats(3, 2), 1, 0, False, (1, 2))],
)
def top_k_grad(op: Op, grad: Tensor) -> Tensor:
    """Of equal elements, the first are chosen."""
    return added_at(
        op.x, ops.gather_elements(ops.positions(op.x), op.indices, op.axis), grad[0]
    ), None


dynamic(
    "ArgWhere",
    "dynamic_argwhere",
    "The coordinates of the elements that are not 0, one row each.",
    forward=lambda x: xp.argwhere(x),
    infer=lambda x: (np.dtype(np.int64), (None, None if x.shape is None else len(x.shape))),
    samples=[sample([[0, 2], [1, 3]], (3, 2))],
)(no_gradient)
