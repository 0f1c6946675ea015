"""Reading and writing at indices that are tensors.

These ops, like many that rearrange, only copy elements. One rule serves them all: run the op on
the elements' positions to see where each came from, and add its gradient there.
"""

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import DTypeError, GraphError, IndexRangeError, ShapeError
from graphlab.core.spec import Attribute, Formulas, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.array.indexing import add_at_kernel, setitem_kernel
from graphlab.ops.array.shaping import check_broadcasts_to
from graphlab.ops.framework.define import Op, builtin, endpoint, helper, no_gradient
from graphlab.ops.framework.dispatch import call
from graphlab.ops.framework.formulas import ROUTED, summed
from graphlab.ops.framework.samples import floats, sample

AXIS = Attribute("axis", "int", 0)
BATCH = Attribute("batch_dims", "int", 0, description="Leading axes that x and indices share.")
FROM_END = Attribute(
    "from_end", "bool", True, description="A negative index counts from the end, or is an error."
)
INDICES = Port("indices", "integer")
_gathering = functools.partial(builtin, inputs=("x", INDICES), formula=(ROUTED, None))


def check_range(ids: Array, count: int, what: str, among: str) -> None:
    if (outside := ids[(ids < 0) | (ids >= count)]).size:
        raise IndexRangeError(f"{what} {int(outside[0])} is not one of the {count} {among}.")


helper(
    "Positions",
    "For each element of x, its index in the flattened x.",
    forward=lambda x: xp.arange(x.size, dtype=np.int64).reshape(x.shape),
    infer=lambda x: (np.dtype(np.int64), x.shape),
    traits=[Trait.INSPECTION],
    samples=[sample(floats()), sample(floats(2, 3))],
)(no_gradient)


def added_at(x: Tensor, positions: Tensor, values: Tensor) -> Tensor:
    """In the shape of x, the sum of the values that belong to each position."""
    return ops.scatter(ops.zeros_like(x, values.dtype), positions, values, "add")


def copied_grad(op: Op, grad: Tensor) -> Tensor:
    """An element that was copied twice gets both gradients."""
    x, *settings = op.inputs
    origins = call(op.type, ops.positions(x), *settings, **op.attrs)
    return added_at(x, origins, grad), *[None] * len(settings)


def _checked(indices: Array, size: int, axis: int, from_end: bool) -> Array:
    """Indices from 0. CuPy would wrap one that is out of range."""
    for extreme in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not -size * from_end <= extreme < size:
            raise IndexRangeError(f"index {extreme} is outside axis {axis}, of size {size}.")
    indices = indices.astype(np.int64)
    return xp.where(indices < 0, indices + size, indices)


def _counting(shape: tuple[int, ...], axis: int, rank: int) -> Array:
    """0, 1, 2, ... along one axis of an index with this many axes."""
    return xp.arange(shape[axis]).reshape([shape[axis] if i == axis else 1 for i in range(rank)])


def _gather(x: Array, indices: Array, axis: int, batch_dims: int, from_end: bool) -> Array:
    axis %= x.ndim
    indices = _checked(indices, x.shape[axis], axis, from_end)
    if not batch_dims:
        return xp.take(x, indices, axis=axis)
    own = indices.shape[batch_dims:]
    indices = indices.reshape(x.shape[:batch_dims] + (1,) * (axis - batch_dims) + own)
    return x[(*(_counting(x.shape, i, indices.ndim) for i in range(axis)), indices)]


def _shared_batch(x: Any, indices: Any, batch_dims: int) -> tuple[int | None, ...]:
    ours, theirs = x[:batch_dims], indices[:batch_dims]
    if not 0 <= batch_dims <= min(len(x), len(indices)) or not shapes_fit(ours, theirs):
        raise ShapeError(f"x and indices do not share {batch_dims} leading axes")
    return tuple(n if m is None else m for m, n in zip(ours, theirs, strict=True))


def _infer_gather(x: TensorType, indices: TensorType, axis: int, batch_dims: int, **_: Any) -> Any:
    if x.shape is None or indices.shape is None:
        return x.dtype, None
    axis = normalize_axis_index(axis, len(x.shape))
    if axis < batch_dims:
        raise ShapeError(f"axis {axis} is one of the {batch_dims} batch axes")
    before = _shared_batch(x.shape, indices.shape, batch_dims) + x.shape[batch_dims:axis]
    return x.dtype, before + indices.shape[batch_dims:] + x.shape[axis + 1 :]


_gathering(
    "Gather",
    "The slices of x at these indices along an axis.",
    forward=_gather,
    infer=_infer_gather,
    optional=[AXIS, BATCH, FROM_END],
    traits=[Trait.REARRANGEMENT, Trait.INDEXING],
    samples=[
        sample(floats(3, 2), [[2, 0], [-1, 2]]),
        sample(floats(2, 3), 1, -1),
        sample(floats(2, 2, 3, 2), [[2, 2, 0], [1, 0, 1]], 2, 1),
        sample(floats(2, 3), [2, 0], 1, 1),
    ],
)(copied_grad)


def _gather_nd(x: Array, indices: Array, batch_dims: int, from_end: bool) -> Array:
    rows, depth = indices.shape[:-1], indices.shape[-1]
    key = [_counting(x.shape, i, len(rows)) for i in range(batch_dims)]
    for i, axis in enumerate(range(batch_dims, batch_dims + depth)):
        key.append(_checked(indices[..., i], x.shape[axis], axis, from_end))
    return xp.broadcast_to(x[tuple(key)], rows + x.shape[batch_dims + depth :])


def _infer_gather_nd(x: TensorType, indices: TensorType, batch_dims: int, **_: Any) -> Any:
    if indices.shape == ():
        raise ShapeError("indices needs a last axis that holds the coordinates")
    if x.shape is None or indices.shape is None or indices.shape[-1] is None:
        return x.dtype, None
    batch, used = _shared_batch(x.shape, indices.shape[:-1], batch_dims), indices.shape[-1]
    if batch_dims + used > len(x.shape):
        raise ShapeError(f"{used} coordinates are too many")
    return x.dtype, batch + indices.shape[batch_dims:-1] + x.shape[batch_dims + used :]


_gathering(
    "GatherNd",
    "The slices of x at the coordinates that lie along the last axis of indices.",
    forward=_gather_nd,
    infer=_infer_gather_nd,
    optional=[BATCH, FROM_END],
    samples=[
        sample(floats(2, 3), [[1, 2], [0, -1], [1, 2]]),
        sample(floats(2, 3), [1]),
        sample(floats(2, 3, 2), [[[2], [2]], [[0], [1]]], 1),
    ],
)(copied_grad)


def _gather_elements(x: Array, indices: Array, axis: int) -> Array:
    key = [_counting(indices.shape, i, x.ndim) for i in range(x.ndim)]
    key[axis] = _checked(indices, x.shape[axis], axis, from_end=True)
    return x[tuple(key)]


def _infer_gather_elements(x: TensorType, indices: TensorType, axis: int) -> Any:
    if x.shape is not None and indices.shape is not None:
        axis = normalize_axis_index(axis, len(x.shape))
        pairs = [p for i, p in enumerate(zip(indices.shape, x.shape, strict=False)) if i != axis]
        too_long = any(m is not None and n is not None and m > n for m, n in pairs)
        if too_long or len(x.shape) != len(indices.shape):
            raise ShapeError(f"indices needs x's rank, and no larger sizes off axis {axis}")
    return x.dtype, indices.shape


_gathering(
    "GatherElements",
    "y[i, j] = x[indices[i, j], j] for axis 0, and so on. The result has the shape of indices.",
    forward=_gather_elements,
    infer=_infer_gather_elements,
    optional=[AXIS],
    samples=[sample(floats(3, 2), [[2, 0], [2, -1]]), sample(floats(3, 2), [[1, 1, 0]], -1)],
)(copied_grad)


def _scatter(x: Array, positions: Array, updates: Array, reduction: str) -> Array:
    flat, places = x.ravel(), _checked(positions, x.size, 0, from_end=False).ravel()
    values = xp.broadcast_to(updates, positions.shape).ravel()
    if reduction in ("set", "add"):
        write = setitem_kernel if reduction == "set" else add_at_kernel
        return write(flat, values, [places], ("input",)).reshape(x.shape)
    # In this order the extreme, or a NaN, is written last.
    opposite = -values if values.dtype.kind == "f" else ~values
    order = xp.argsort(values if reduction == "max" else opposite)
    written = setitem_kernel(flat, values[order], [places[order]], ("input",))
    return (xp.maximum if reduction == "max" else xp.minimum)(flat, written).reshape(x.shape)


def _infer_scatter(
    x: TensorType, positions: TensorType, updates: TensorType, reduction: str
) -> Any:
    if reduction not in ("set", "add", "max", "min"):
        raise GraphError(f"reduction is 'set', 'add', 'max' or 'min', not {reduction!r}")
    check_broadcasts_to(updates.shape, positions.shape)
    if not np.can_cast(updates.dtype, x.dtype, "same_kind"):
        raise DTypeError(f"{updates.dtype} cannot be written into {x.dtype}; cast it first")
    return x.dtype, x.shape


def _scatter_formula(op: Op) -> Formulas:
    if op.reduction == "add":
        return "grad", None, summed("ravel(grad)[positions]", op.positions, op.updates)
    return ROUTED, None, "routed(grad, updates)"


@builtin(
    "Scatter",
    "A copy of x with updates written at positions in the flattened x, or combined with what is "
    "there.",
    inputs=("x", Port("positions", "integer"), "updates"),
    forward=_scatter,
    infer=_infer_scatter,
    optional=[Attribute("reduction", "string", "set", description="'set', 'add', 'max' or 'min'.")],
    formula=_scatter_formula,
    samples=[
        *(sample(floats(2, 3), [4, 0, 4], floats(3), how) for how in ("set", "add", "max", "min")),
        sample(floats(3), [[0, 2]], floats(), "add"),
    ],
)
def scatter_grad(op: Op, grad: Tensor) -> Tensor:
    """Of two writes to one place, only the last gets a gradient. A tie is split evenly."""

    def at_positions(tensor: Tensor) -> Tensor:
        return ops.gather(ops.ravel(tensor), op.positions)

    if op.reduction == "add":
        to_x, to_updates = grad, at_positions(grad)
    elif op.reduction == "set":
        last = ops.last_writes(ops.ravel(op.x), op.positions)
        to_x = ops.scatter(grad, op.positions, False)
        to_updates = ops.where(last, at_positions(grad), 0)
    else:
        kept = op.x == op.y
        chosen = ops.to_dtype(op.updates, op.y.dtype) == at_positions(op.y)
        ties = ops.scatter(ops.cast(kept, grad.dtype), op.positions, chosen, "add")
        share = grad / ops.maximum(ties, 1)
        to_x, to_updates = ops.where(kept, share, 0), ops.where(chosen, at_positions(share), 0)
    return to_x, None, ops.sum_like(to_updates, op.updates)


@endpoint("scatter_nd")
def scatter_nd(
    x: Any,
    indices: Any,
    updates: Any,
    reduction: str = "set",
    *,
    from_end: bool = True,
    name: str | None = None,
) -> Tensor:
    """A copy of x with updates written where `gather_nd` would read."""
    positions = ops.gather_nd(ops.positions(x), indices, from_end=from_end)
    return ops.scatter(x, positions, updates, reduction, name=name)


@endpoint("scatter_elements")
def scatter_elements(
    x: Any,
    indices: Any,
    updates: Any,
    axis: int = 0,
    reduction: str = "set",
    *,
    name: str | None = None,
) -> Tensor:
    """A copy of x with updates written where `gather_elements` would read."""
    positions = ops.gather_elements(ops.positions(x), indices, axis)
    return ops.scatter(x, positions, updates, reduction, name=name)
