"""Ops that select or repeat elements, by bounds and counts that are tensors. See dynamic.py."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import GraphError, ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.core.traits import Trait
from graphlab.ops.array.dynamic import as_ints, dynamic, one_size_each, refined_shape, same_rank
from graphlab.ops.array.gathering import added_at, copied_grad
from graphlab.ops.array.indexing import along
from graphlab.ops.array.joining import with_size
from graphlab.ops.array.shaping import with_new_axis
from graphlab.ops.framework.define import Op, no_gradient
from graphlab.ops.framework.formulas import ROUTED
from graphlab.ops.framework.samples import floats, sample


def _slice(x: Array, starts: Array, stops: Array, steps: Array, axes: Any) -> Array:
    bounds = [slice(*three) for three in zip(*map(as_ints, (starts, stops, steps)), strict=True)]
    key = [slice(None)] * x.ndim
    for axis, part in zip(axes or range(len(bounds)), bounds, strict=True):
        key[axis] = part
    return x[tuple(key)]


def _infer_slice(x: TensorType, starts: Any, stops: Any, steps: Any, axes: Any) -> Any:
    if x.shape is None or axes is None:
        return x.dtype, same_rank(x)
    cut = normalize_axis_tuple(axes, len(x.shape))
    return x.dtype, tuple(None if i in cut else size for i, size in enumerate(x.shape))


dynamic(
    "DynamicSlice",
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
    counts = as_ints(repeats)
    if len(counts) != x.ndim or min(counts, default=0) < 0:
        raise ShapeError(f"{counts} is not a count for each of {x.ndim} axes.")
    return xp.tile(x, counts)


dynamic(
    "Tile",
    "x, repeated a number of times along each axis.",
    inputs=("x", Port("repeats", "integer")),
    forward=_tile,
    infer=lambda x, repeats: (x.dtype, refined_shape(same_rank(x), one_size_each(repeats=repeats))),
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
    return x.dtype, same_rank(x)


@dynamic(
    "DynamicPad",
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


dynamic(
    "OneHot",
    "Along a new axis of size depth, true at each index. One outside [0, depth) marks nothing.",
    inputs=(Port("indices", "integer"), Port("depth", "integer")),
    forward=_one_hot,
    infer=lambda indices, depth, axis: (np.dtype(bool), with_new_axis(indices.shape, axis, None)),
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
    return [(dtype, with_size(x.shape, axis, None)) for dtype in (x.dtype, np.dtype(np.int64))]


@dynamic(
    "TopK",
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
    origins = ops.gather_elements(ops.positions(op.x), op.indices, op.axis)
    return added_at(op.x, origins, grad[0]), None


dynamic(
    "ArgWhere",
    "The coordinates of the elements that are not 0, one row each.",
    endpoints="dynamic_argwhere",
    forward=lambda x: xp.argwhere(x),
    infer=lambda x: (np.dtype(np.int64), (None, None if x.shape is None else len(x.shape))),
    samples=[sample([[0, 2], [1, 3]], (3, 2))],
)(no_gradient)
