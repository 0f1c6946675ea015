"""Ops whose axes are tensors, and the lists of tensors that TensorFlow's loops fill."""

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import IndexRangeError, ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.ops._define import Op, builtin
from graphlab.ops._dynamic import _numbers, _one_size_each, _refined, _same_rank, dynamic
from graphlab.ops._gathering import COPIED, check_integers, copied_grad
from graphlab.ops._samples import floats, sample

dynamic(
    "DynamicTranspose",
    "dynamic_transpose",
    "x with its axes in another order.",
    inputs=("x", Port("axes", "integer")),
    forward=lambda x, axes: xp.transpose(x, normalize_axis_tuple(_numbers(axes), x.ndim)),
    infer=lambda x, axes: (x.dtype, _refined(_same_rank(x), _one_size_each(axes=axes))),
    formula=("{grad}, transposed back", None),
    samples=[sample(floats(2, 3, 4), [1, -1, 0], (3, 4, 2))],
)(copied_grad)


def _group_axes(x: Array, axes: Array, keepdims: bool) -> Array:
    chosen = sorted({normalize_axis_index(axis, x.ndim) for axis in _numbers(axes)})
    others = [axis for axis in range(x.ndim) if axis not in chosen]
    kept = [1 if i in chosen else n for i, n in enumerate(x.shape) if keepdims or i in others]
    return xp.transpose(x, others + chosen).reshape(*kept, math.prod(x.shape[i] for i in chosen))


def _infer_group_axes(x: TensorType, axes: TensorType, keepdims: bool) -> Any:
    gone = _one_size_each(axes=axes)
    if x.shape is None or not (keepdims or gone in ((), (None,))):  # two may be the same
        return x.dtype, None
    return x.dtype, (None,) * (len(x.shape) + 1 - (0 if keepdims else len(gone or ())))


dynamic(
    "GroupAxes",
    "dynamic_group_axes",
    "x with some axes joined into a new last one, so that reducing that reduces them.",
    inputs=("x", Port("axes", "integer")),
    forward=_group_axes,
    infer=_infer_group_axes,
    optional=(Attribute("keepdims", "bool", False),),
    formula=(COPIED, None),
    samples=[
        sample(floats(2, 3, 2), [-1, 0], False, (3, 4)),
        sample(floats(2, 3), 0, True, (1, 3, 2)),
    ],
)(copied_grad)


def _fit_like(x: Array, like: Array) -> Array:
    y = xp.zeros(like.shape, x.dtype)
    if x.size and y.size:
        if x.shape[1:] != y.shape[1:]:
            raise ShapeError(
                f"a list holds items of one shape, not {x.shape[1:]} and {y.shape[1:]}."
            )
        y[: len(x)] = x[: len(y)]
    return y


@builtin(
    "ListLike",
    "list_like",
    "The list x, cut short or filled up with zeros to the shape of `like`.",
    inputs=("x", "like"),
    forward=_fit_like,
    infer=lambda x, like: (x.dtype, like.shape),
    hidden=True,
    formula=("{grad}, for the items that {x} has", None),
    samples=[sample(floats(2, 2), floats(3, 2)), sample(floats(3, 0), floats(2, 2))],
)
def list_like_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.list_like(grad, op.x), None


def _list_set(x: Array, index: Array, item: Array, grow: bool) -> Array:
    at = index.item()
    if at < 0 or (at >= len(x) and not grow):
        raise IndexRangeError(f"index {at} is outside a list of {len(x)} items.")
    y = _fit_like(x, xp.broadcast_to(item, (max(len(x), at + 1), *item.shape)))
    y[at] = item
    return y


def _infer_list_set(x: TensorType, index: TensorType, item: TensorType, grow: bool) -> Any:
    check_integers(index=index)
    length = None if grow or not x.shape else x.shape[0]
    return x.dtype, None if item.shape is None else (length, *item.shape)


@builtin(
    "ListSet",
    "list_set",
    "A copy of the list x with one item replaced. A list is its items, stacked; while it holds "
    "no numbers, it takes on the shape of the first that is written.",
    inputs=("x", Port("index", "integer"), "item"),
    forward=_list_set,
    infer=_infer_list_set,
    optional=[Attribute("grow", "bool", False, description="Whether it may get longer.")],
    hidden=True,
    formula=("{grad}, with 0 at [{index}]", None, "{grad} at [{index}]"),
    samples=[sample(floats(3, 2), 1, floats(2)), sample(floats(2, 0), 1, floats(2, 3))],
)
def list_set_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.list_like(ops.setitem(grad, op.index, 0), op.x), None, ops.gather(grad, op.index)
