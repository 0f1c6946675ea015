"""NumPy functions that are made of other ops, and so need no rule of their own."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from graphlab import ops
from graphlab.core.errors import ShapeError
from graphlab.core.source import user_source
from graphlab.core.tensor_type import Tensor
from graphlab.ops.array.indexing import along, size_along
from graphlab.ops.framework.attributes import ints, setting
from graphlab.ops.framework.define import endpoint
from graphlab.ops.framework.dispatch import as_operand, as_tensor, type_of
from graphlab.ops.math.identity import to_float


def composite(function: Any) -> Any:
    function.__doc__ = f"As np.{function.__name__}, made of other ops."
    return endpoint(function.__name__)(function)


def _flat_if_none(x: Any, axis: Any) -> tuple[Tensor, int]:
    return (ravel(x), 0) if axis is None else (as_tensor(x), operator.index(axis))


@composite
def ravel(x: Any) -> Tensor:
    return ops.reshape(x, -1)


@composite
def moveaxis(x: Any, source: Any, destination: Any) -> Tensor:
    x = as_tensor(x)
    # NumPy moves the axes of an empty array whose sizes are the axes' numbers.
    order = np.moveaxis(np.empty(range(x.ndim)), ints(source), ints(destination)).shape
    return ops.transpose(x, order)


@composite
def atleast_1d(x: Any) -> Tensor:
    x = as_tensor(x)
    return x if x.ndim >= 1 else ops.expand_dims(x, 0)


@composite
def atleast_2d(x: Any) -> Tensor:
    x = as_tensor(x)
    return x if x.ndim >= 2 else ops.expand_dims(x, tuple(range(2 - x.ndim)))


@composite
def hstack(values: Any) -> Tensor:
    values = [atleast_1d(value) for value in values]
    return ops.concatenate(values, 0 if values[0].ndim == 1 else 1)


@composite
def vstack(values: Any) -> Tensor:
    return ops.concatenate([atleast_2d(value) for value in values])


@composite
def column_stack(values: Any) -> Tensor:
    return ops.concatenate([ops.as_matrix(atleast_1d(value), 1) for value in values], 1)


@composite
def append(x: Any, values: Any, axis: Any = None) -> Tensor:
    return ops.concatenate([x, values], axis)


@composite
def array_split(x: Any, indices_or_sections: Any, axis: int = 0) -> Tensor:
    x, cuts = as_tensor(x), setting(indices_or_sections)
    if np.ndim(cuts) == 0:
        parts = np.array_split(np.arange(size_along(x, axis)), cuts)
        cuts = np.cumsum([len(part) for part in parts[:-1]], dtype=int)
    return ops.split(x, cuts, axis)


@composite
def tile(x: Any, reps: Any) -> Tensor:
    x, reps = as_tensor(x), ints(setting(reps))
    if len(reps) > x.ndim:
        x = ops.expand_dims(x, tuple(range(len(reps) - x.ndim)))
    reps = (1,) * (x.ndim - len(reps)) + reps
    rows = [np.tile(np.arange(size_along(x, axis)), count) for axis, count in enumerate(reps)]
    return ops.getitem(x, np.ix_(*rows))


@composite
def repeat(x: Any, repeats: Any, axis: Any = None) -> Tensor:
    x, axis = _flat_if_none(x, axis)
    return ops.take(x, np.repeat(np.arange(size_along(x, axis)), setting(repeats)), axis)


@composite
def roll(x: Any, shift: Any, axis: Any = None) -> Tensor:
    x = as_tensor(x)
    if axis is None:
        return ops.reshape_like(roll(ravel(x), shift, 0), x)
    for count, one_axis in np.broadcast(setting(shift), setting(axis)):
        x = ops.take(x, np.roll(np.arange(size_along(x, one_axis)), count), one_axis)
    return x


@composite
def fliplr(x: Any) -> Tensor:
    return ops.flip(x, 1)


@composite
def flipud(x: Any) -> Tensor:
    return ops.flip(x, 0)


@composite
def take_along_axis(x: Any, indices: Any, axis: Any = -1) -> Tensor:
    (x, axis), indices = _flat_if_none(x, axis), as_tensor(indices)
    if indices.ndim != x.ndim:
        raise ShapeError(f"take_along_axis at {user_source()} needs indices with {x.ndim} axes.")
    axis = normalize_axis_index(axis, x.ndim)
    key = list(np.ix_(*(range(1 if i == axis else size_along(x, i)) for i in range(x.ndim))))
    key[axis] = indices
    return ops.getitem(x, tuple(key))


@composite
def sort(x: Any, axis: Any = -1) -> Tensor:
    x, axis = _flat_if_none(x, axis)
    return take_along_axis(x, ops.argsort(x, axis), axis)


@composite
def diff(x: Any, n: int = 1, axis: int = -1) -> Tensor:
    x, axis = as_tensor(x), operator.index(axis)
    if operator.index(n) < 0:
        raise ValueError("n cannot be negative.")
    for _ in range(n):
        later, earlier = (ops.getitem(x, along(axis, part)) for part in np.s_[1:, :-1])
        x = later != earlier if x.dtype == bool else later - earlier
    return x


@composite
def diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    x = as_tensor(x)
    if normalize_axis_tuple((axis1, axis2), x.ndim) != (x.ndim - 2, x.ndim - 1):
        x = moveaxis(x, (axis1, axis2), (-2, -1))
    eye = np.eye(size_along(x, -2), size_along(x, -1), setting(offset))
    return ops.getitem(x, (..., *np.nonzero(eye)))


@composite
def diag(x: Any, k: int = 0) -> Tensor:
    x, k = as_tensor(x), setting(k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError("it takes a vector or a matrix.")
    eye = np.eye(size_along(x, 0) + abs(k), k=k)
    return ops.setitem(np.zeros(eye.shape, x.dtype), np.nonzero(eye), x)


@composite
def trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return ops.sum(diagonal(x, offset, axis1, axis2), -1)


def _triangle(x: Tensor, k: int) -> Any:
    return np.tri(size_along(x, -min(x.ndim, 2)), size_along(x, -1), setting(k), bool)


@composite
def tril(x: Any, k: int = 0) -> Tensor:
    x = as_tensor(x)
    return ops.where(_triangle(x, k), x, x.dtype.type(0))


@composite
def triu(x: Any, k: int = 0) -> Tensor:
    x = as_tensor(x)
    return ops.where(_triangle(x, setting(k) - 1), x.dtype.type(0), x)


@composite
def outer(a: Any, b: Any) -> Tensor:
    return ops.multiply(ops.reshape(a, (-1, 1)), ops.reshape(b, (1, -1)))


@composite
def inner(a: Any, b: Any) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    return ops.tensordot(a, b, (-1, -1)) if a.ndim and b.ndim > 1 else ops.dot(a, b)


@composite
def vdot(a: Any, b: Any) -> Tensor:
    return ops.matmul(ravel(a), ravel(b))


@composite
def average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Tensor:
    if weights is None:
        return ops.mean(x, axis, keepdims)
    x, weights = as_tensor(x), as_tensor(weights)
    dtype = np.result_type(x.dtype, weights.dtype, x.dtype if x.dtype.kind == "f" else float)
    x, weights = ops.to_dtype(x, dtype), ops.to_dtype(weights, dtype)
    if weights.ndim != x.ndim:  # one weight for each place along the axis
        if axis is None or weights.ndim != 1:
            raise ShapeError(f"average at {user_source()} needs an axis for these weights.")
        axis = normalize_axis_index(operator.index(axis), x.ndim)
        weights = ops.expand_dims(weights, [i for i in range(x.ndim) if i != axis])
    total = ops.sum(ops.broadcast_like(weights, x), axis, keepdims)
    return ops.sum(ops.multiply(x, weights), axis, keepdims) / total


@composite
def ptp(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return ops.max(x, axis, keepdims) - ops.min(x, axis, keepdims)


@composite
def count_nonzero(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return ops.sum(ops.not_equal(x, 0), axis, keepdims)


@composite
def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Tensor:
    b = as_operand(b)
    if type_of(b).dtype.kind != "f":  # integers would wrap around when subtracted
        b = float(b) if type(b) in (bool, int) else ops.cast(b, float)
    near = ops.abs(ops.subtract(a, b)) <= atol + rtol * ops.abs(b)
    return (near & ops.isfinite(b)) | ops.equal(a, b)


@composite
def allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Tensor:
    return ops.all(isclose(a, b, rtol, atol))


@composite
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    x = as_tensor(x)
    if x.dtype.kind != "f":
        return ops.copy(x)
    largest = float(np.finfo(x.dtype).max)
    y = ops.where(ops.isnan(x), nan, x)
    y = ops.where(x == math.inf, largest if posinf is None else posinf, y)
    y = ops.where(x == -math.inf, -largest if neginf is None else neginf, y)
    return ops.to_dtype(y, x.dtype)


@composite
def deg2rad(x: Any) -> Tensor:
    return ops.multiply(to_float(x), math.pi / 180)


@composite
def rad2deg(x: Any) -> Tensor:
    return ops.multiply(to_float(x), 180 / math.pi)


endpoint("radians")(deg2rad)
endpoint("degrees")(rad2deg)
