"""The lists of tensors that TensorFlow's loops fill, each as one tensor of its stacked items."""

from typing import Any

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import IndexRangeError, ShapeError
from graphlab.core.spec import Attribute, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.ops.framework.define import Op, helper
from graphlab.ops.framework.formulas import ROUTED
from graphlab.ops.framework.samples import floats, sample


def _fit_like(x: Array, like: Array) -> Array:
    y = xp.zeros(like.shape, x.dtype)
    if x.size and y.size:
        if x.shape[1:] != y.shape[1:]:
            raise ShapeError(
                f"a list holds items of one shape, not {x.shape[1:]} and {y.shape[1:]}."
            )
        y[: len(x)] = x[: len(y)]
    return y


@helper(
    "ListLike",
    "The list x, cut short or filled up with zeros to the shape of `like`.",
    inputs=("x", "like"),
    forward=_fit_like,
    infer=lambda x, like: (x.dtype, like.shape),
    formula=("items(grad, x)", None),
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
    length = None if grow or not x.shape else x.shape[0]
    return x.dtype, None if item.shape is None else (length, *item.shape)


@helper(
    "ListSet",
    "A copy of the list x with one item replaced. A list is its items, stacked; while it holds "
    "no numbers, it takes on the shape of the first that is written.",
    inputs=("x", Port("index", "integer"), "item"),
    forward=_list_set,
    infer=_infer_list_set,
    optional=[Attribute("grow", "bool", False, description="Whether it may get longer.")],
    formula=(ROUTED, None, "grad[index]"),
    samples=[sample(floats(3, 2), 1, floats(2)), sample(floats(2, 0), 1, floats(2, 3))],
)
def list_set_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.list_like(ops.setitem(grad, op.index, 0), op.x), None, ops.gather(grad, op.index)
