"""Ops that run along one axis: cumulative sums and products, and sorting."""

import functools
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.ops.array.shaping import check_axes, flat_shape
from graphlab.ops.framework.define import Op, builtin, helper, no_gradient
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.framework.summing import LONG_SUM

AXIS = Attribute("axis", "int", description="The axis to run along; None flattens first.")
SAMPLES = [
    sample(floats()),
    sample(floats(2, 3)),
    sample(floats(2, 4), -1),
    sample(floats(0, 2), 0),
]


def _along(x: TensorType, axis: int | None, dtype: Any = None) -> TensorType:
    shape = flat_shape(x.shape) if axis is None else check_axes(x, axis).shape
    return TensorType(x.dtype if dtype is None else np.dtype(dtype), shape)


def _infer_total(x: TensorType, axis: int | None) -> TensorType:
    return _along(x, axis, np.ones(1, x.dtype).cumsum().dtype)


_running = functools.partial(builtin, infer=_infer_total, optional=[AXIS], samples=SAMPLES)


def _cumsum(x: Array, axis: int | None) -> Array:
    if x.dtype.kind == "f" and (x.size if axis is None else x.shape[axis]) > LONG_SUM:
        return xp.cumsum(x, axis, dtype=float).astype(x.dtype, copy=False)
    return xp.cumsum(x, axis)


@_running("Cumsum", "The running sum.", forward=_cumsum, formula=("sums_to_end(grad)",))
def cumsum_grad(op: Op, grad: Tensor) -> Tensor:
    axis = op.axis or 0
    return ops.reshape_like(ops.flip(ops.cumsum(ops.flip(grad, axis), axis), axis), op.x)


def _from_far_end(factor: Tensor, grad: Tensor, axis: int) -> Tensor:
    """r[i] = grad[i] + factor[i + 1] * r[i + 1]."""
    next_factor = ops.shift(ops.flip(factor, axis), axis, 0)
    return ops.flip(ops.linear_scan(next_factor, ops.flip(grad, axis), axis), axis)


@_running("Cumprod", "The running product.", formula=("cofactors(grad, x)",))
def cumprod_grad(op: Op, grad: Tensor) -> Tensor:
    """It never divides, so it is right at zeros."""
    axis = op.axis or 0
    after = _from_far_end(ops.reshape_like(op.x, op.y), grad, axis)
    return ops.reshape_like(ops.shift(op.y, axis, 1) * after, op.x)


def _linear_scan(a: Array, b: Array, axis: int) -> Array:
    a, y = xp.moveaxis(a, axis, 0), xp.moveaxis(b, axis, 0).astype(np.result_type(a.dtype, b.dtype))
    for i in range(1, len(y)):
        y[i] += a[i] * y[i - 1]
    return xp.moveaxis(y, 0, axis)


@helper(
    "LinearScan",
    "y[i] = a[i] * y[i - 1] + b[i] along an axis, starting from 0. a and b have one shape.",
    inputs=("a", "b"),
    forward=_linear_scan,
    infer=lambda a, b, axis: _along(b, axis, np.result_type(a.dtype, b.dtype)),
    required=[Attribute("axis", "int")],
    samples=[sample(floats(2, 4), floats(2, 4), 1)],
)
def linear_scan_grad(op: Op, grad: Tensor) -> Tensor:
    total = _from_far_end(op.a, grad, op.axis)
    return total * ops.shift(op.y, op.axis, 0), total


def _shift(x: Array, axis: int, fill: float) -> Array:
    y = xp.full_like(x, fill)
    xp.moveaxis(y, axis, 0)[1:] = xp.moveaxis(x, axis, 0)[:-1]
    return y


@helper(
    "Shift",
    "x, moved one place along an axis, with `fill` in the first place.",
    forward=_shift,
    infer=lambda x, axis, fill: _along(x, axis),
    required=[Attribute("axis", "int"), Attribute("fill", "float")],
    samples=[sample(floats(2, 3), -1, 1.0), sample(floats(0, 2), 0, 0.0)],
)
def shift_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.flip(ops.shift(ops.flip(grad, op.axis), op.axis, 0), op.axis)


builtin(
    "ArgSort",
    "The indices that would sort x. Equal elements keep their order.",
    endpoints="argsort",
    forward=lambda x, axis: xp.argsort(x, axis=axis, kind="stable"),
    infer=lambda x, axis: _along(x, axis, np.intp),
    optional=[Attribute("axis", "int or None", -1)],
    samples=[sample(floats(2, 3)), sample(floats(3, 2), 0), sample(floats(2, 3), None)],
)(no_gradient)
