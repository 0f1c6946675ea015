"""Reading and writing with square brackets."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import current_backend, xp
from graphlab.core.errors import DTypeError, ShapeError
from graphlab.core.source import user_source
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.core.traits import Trait
from graphlab.ops.array.index_key import IndexKey, is_basic, join_key, selected_shape, split_key
from graphlab.ops.array.shaping import check_broadcasts_to
from graphlab.ops.framework.define import Op, builtin, endpoint, helper, no_gradient
from graphlab.ops.framework.dispatch import as_tensor, call
from graphlab.ops.framework.formulas import summed
from graphlab.ops.framework.samples import floats, sample

KEY = Attribute("key", iterable=True, description="The key; 'input' stands for the next index.")
KEYS = [
    1,
    np.s_[::-2, None, -1],
    np.s_[..., 1:],
    np.s_[2:2],
    np.s_[[0, 2, 0]],
    np.s_[[[0], [2]], [1, 1, -1]],
    np.s_[1, None, [0, 0]],
    np.s_[:, [True, False, True, True]],
]


def along(axis: int, index: Any) -> IndexKey:
    """The key that applies an index along one axis."""
    if axis >= 0:
        return (*[slice(None)] * axis, index)
    return (..., index, *[slice(None)] * (-axis - 1))


def size_along(x: Tensor, axis: int) -> int:
    """The size of an axis, for a function that cannot be built without it."""
    shape = x.shape
    if shape is not None and not -len(shape) <= axis < len(shape):
        raise ShapeError(f"There is no axis {axis} in shape {shape}, at {user_source()}.")
    if shape is None or shape[axis] is None:
        raise ShapeError(f"{user_source()} needs the size of axis {axis} of {x!r}; it is unknown.")
    return int(shape[axis])


def _real_key(x: Array, key: IndexKey, indices: list[Array]) -> IndexKey:
    # As in NumPy, an integer scalar selects a view.
    indices = [int(i) if i.ndim == 0 and i.dtype.kind != "b" else i for i in indices]
    key = join_key(key, indices)
    if all(map(is_basic, key)) and not indices:
        return key
    selected_shape(x.shape, key)  # CuPy would wrap an index that is out of range
    return tuple(part if is_basic(part) else current_backend().asarray(part) for part in key)


def _infer_getitem(x: TensorType, indices: list[TensorType], key: IndexKey) -> TensorType:
    return TensorType(x.dtype, selected_shape(x.shape, join_key(key, indices)))


@builtin(
    "GetItem",
    "x[key], with basic or advanced indexing.",
    endpoints="getitem",
    inputs=("x", "*indices"),
    forward=lambda x, indices, key: x[_real_key(x, key, indices)],
    infer=_infer_getitem,
    required=[KEY],
    view=True,
    traits=[Trait.REARRANGEMENT, Trait.AXIS_CHANGE, Trait.INDEXING],
    formula=("placed(grad, key)", None),
    samples=[sample(floats(3, 4), key) for key in KEYS],
)
def getitem_grad(op: Op, grad: Tensor) -> Tensor:
    """An element that was read twice gets both gradients."""
    return ops.add_at(ops.zeros_like(op.x), full_key(op), grad), None


def full_key(op: Op) -> IndexKey:
    """The key of an indexing node, as it would stand in square brackets."""
    return join_key(op.key, op.indices)


def _positions(x: Array, key: IndexKey) -> Array:
    """Where each element of x[key] lies in x, flattened."""
    return xp.asarray(xp.arange(x.size).reshape(x.shape)[key])


def last_writes_kernel(positions: Array) -> Array:
    """False wherever the same position comes again later."""
    backwards = positions.ravel()[::-1]
    last = xp.zeros(positions.size, bool)
    last[positions.size - 1 - xp.unique(backwards, return_index=True)[1]] = True
    return last.reshape(positions.shape)


def _spread(value: Array, shape: tuple[int, ...]) -> Array:
    """NumPy also drops leading axes of size 1 from a value that is assigned."""
    return xp.broadcast_to(value.reshape(value.shape[max(value.ndim - len(shape), 0) :]), shape)


def setitem_kernel(x: Array, value: Array, indices: list[Array], key: IndexKey) -> Array:
    key, y = _real_key(x, key, indices), x.copy(order="K")
    if all(map(is_basic, key)):
        y[key] = _spread(value, y[key].shape)
        return y
    # Spelled out because CuPy leaves open which of two writes to one place wins.
    positions = _positions(x, key)
    last = last_writes_kernel(positions)
    flat = y.ravel()
    flat[positions[last]] = _spread(value, positions.shape)[last]
    return flat.reshape(x.shape)


def add_at_kernel(x: Array, value: Array, indices: list[Array], key: IndexKey) -> Array:
    key, y = _real_key(x, key, indices), x.copy(order="K")
    if all(map(is_basic, key)):
        y[key] += _spread(value, y[key].shape).astype(x.dtype, copy=False)
        return y
    positions = _positions(x, key)
    # Many small terms would be lost in float16, and CuPy cannot add at short integers.
    flat = y.ravel().astype(np.float64 if x.dtype.kind == "f" else np.int64)
    xp.add.at(flat, positions.ravel(), _spread(value, positions.shape).ravel().astype(flat.dtype))
    return flat.reshape(x.shape).astype(x.dtype, copy=False)


def _infer_write(x: TensorType, value: TensorType, indices: list[TensorType], key: IndexKey) -> Any:
    target, shape = _infer_getitem(x, indices, key).shape, value.shape
    if target is not None and shape is not None:
        extra = max(len(shape) - len(target), 0)
        if math.prod(size or 1 for size in shape[:extra]) == 1:
            shape = shape[extra:]
    check_broadcasts_to(shape, target)
    return x.dtype, x.shape


def _infer_add_at(
    x: TensorType, value: TensorType, indices: list[TensorType], key: IndexKey
) -> Any:
    if value.dtype.kind == "f" and x.dtype.kind != "f":
        raise DTypeError("floats cannot be added into integers; cast one of them first")
    return _infer_write(x, value, indices, key)


_WRITES = [
    *(sample(floats(3, 4), key, floats()) for key in KEYS),
    sample(floats(3, 4), [0, 2, 0], floats(3, 4)),
    sample(floats(3, 4), 1, floats(1, 4)),
]
_write = partial(builtin, inputs=("x", "value", "*indices"), required=[KEY], samples=_WRITES)


@_write(
    "SetItem",
    "A copy of x after x[key] = value.",
    endpoints="setitem",
    forward=setitem_kernel,
    infer=_infer_write,
    traits=[Trait.INDEXING],
    formula=("zeroed(grad, key)", "routed(grad, value)", None),
)
def setitem_grad(op: Op, grad: Tensor) -> Tensor:
    """Of two writes to one place, only the last gets a gradient."""
    key = full_key(op)
    written = ops.getitem(grad, key)
    if not all(map(is_basic, key)):
        written = ops.where(ops.last_writes(op.x, key), written, 0)
    return ops.setitem(grad, key, 0), ops.sum_like(written, op.value), None


@_write(
    "AddAt",
    "A copy of x after np.add.at(x, key, value).",
    forward=add_at_kernel,
    infer=_infer_add_at,
    formula=lambda op: (
        "grad",
        summed("grad[key]", ops.getitem(op.y, full_key(op)), op.value),
        None,
    ),
)
def add_at_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, ops.sum_like(ops.getitem(grad, full_key(op)), op.value), None


helper(
    "LastWrites",
    "For each element of x[key], whether no later one is the same element of x.",
    inputs=("x", "*indices"),
    forward=lambda x, indices, key: last_writes_kernel(_positions(x, _real_key(x, key, indices))),
    infer=lambda x, indices, key: (np.dtype(bool), _infer_getitem(x, indices, key).shape),
    required=[KEY],
    samples=[sample(floats(3), [0, 2, 0])],
)(no_gradient)


def _call_with_key(op_type: str, key: Any, *operands: Any, name: str | None = None) -> Tensor:
    fixed, indices = split_key(key)
    return call(op_type, *operands, *indices, key=fixed, name=name)


@endpoint("getitem")
def getitem(x: Any, key: Any, *, name: str | None = None) -> Tensor:
    """x[key]. Use it where x is a NumPy array and the key holds a graph tensor."""
    return _call_with_key("GetItem", key, x, name=name)


@endpoint("setitem")
def setitem(x: Any, key: Any, value: Any, *, name: str | None = None) -> Tensor:
    """A copy of x after x[key] = value."""
    x = as_tensor(x)
    if type(value) is int and x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        if not limits.min <= value <= limits.max:  # the kernel would wrap it around
            raise DTypeError(f"{value} at {user_source()} does not fit into {x.dtype}.")
    return _call_with_key("SetItem", key, x, value, name=name)


@endpoint("add_at")
def add_at(x: Any, key: Any, value: Any, *, name: str | None = None) -> Tensor:
    """A copy of x with value added at key, once for each time that an index is given."""
    return _call_with_key("AddAt", key, x, value, name=name)


@endpoint("last_writes")
def last_writes(x: Any, key: Any) -> Tensor:
    """For each element of x[key], whether no later one is the same element of x."""
    return _call_with_key("LastWrites", key, x)


@endpoint("take")
def take(x: Any, indices: Any, axis: int | None = None, *, name: str | None = None) -> Tensor:
    """The slices at these indices along an axis, or the elements of the flattened x."""
    if axis is None:
        x, axis = ops.ravel(x), 0
    if as_tensor(indices).dtype == bool:  # np.take reads them as 0 and 1, not as a mask
        indices = ops.cast(indices, int)
    key = along(operator.index(axis), list(indices) if isinstance(indices, tuple) else indices)
    return getitem(x, key, name=name)
