"""Ops that take their result's shape from another tensor.

With them a rule needs no sizes, so it also works on a graph whose sizes are not known yet.
"""

import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import backend_of, xp
from graphlab.core.errors import RuleError, ShapeError
from graphlab.core.output import Output
from graphlab.core.spec import Attribute, Formulas, definition_of
from graphlab.core.tensor_type import (
    Array,
    Tensor,
    TensorType,
    as_dtype,
    broadcast_shapes,
    is_known,
    shapes_fit,
)
from graphlab.core.traits import Trait
from graphlab.ops.array.shaping import check_axes, flat_shape, infer_broadcast_to
from graphlab.ops.framework.attributes import ints
from graphlab.ops.framework.define import Op, builtin, endpoint, helper, no_gradient
from graphlab.ops.framework.dispatch import as_tensor, tracing, type_of
from graphlab.ops.framework.formulas import broadcast_axes, summed
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.framework.summing import drifts

_MOST_STORED = 1024
"""A backward graph has zeros for every read of an array. Larger ones are not kept in full."""


@builtin(
    "BroadcastLike",
    "x, broadcast to the shape of `like`.",
    inputs=("x", "like"),
    forward=lambda x, like: xp.broadcast_to(x, like.shape),
    infer=lambda x, like: infer_broadcast_to(x, like.shape),
    formula=lambda op: (summed("grad", op.y, op.x), None),
    samples=[sample(floats(3), floats(2, 3)), sample(floats(), floats(0, 2))],
)
def broadcast_like_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.sum_like(grad, op.x), None


def sum_to_shape(x: Array, shape: tuple[int, ...]) -> Array:
    """Undo broadcasting: every copy that it made of an element adds to that element."""
    if x.shape == shape:
        return x
    wide = np.broadcast_shapes(x.shape, shape)
    padded = (1,) * (len(wide) - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(wide) if size != padded[axis])
    dtype = np.float32 if x.dtype == np.float16 else x.dtype
    terms = x if x.shape == wide else xp.broadcast_to(x, wide)
    total = xp.sum(terms, axes, dtype=np.float64 if drifts(terms, axes) else dtype, keepdims=True)
    return xp.asarray(total).astype(x.dtype, copy=False).reshape(shape)


def _infer_sum_like(x: TensorType, like: TensorType) -> TensorType:
    broadcast_shapes(x.shape, like.shape)
    return TensorType(x.dtype, like.shape)


def _sum_like_formula(op: Op) -> Formulas:
    spread = tuple(i for i in broadcast_axes(op.y.shape, op.x.shape) if op.y.shape[i] != 1)
    return f"copied(sum(grad, {spread}))" if spread else "copied(grad)", None


builtin(
    "SumLike",
    "x, summed over the axes along which `like` would be broadcast, so that it has like's shape.",
    inputs=("x", "like"),
    forward=lambda x, like: sum_to_shape(x, like.shape),
    infer=_infer_sum_like,
    formula=_sum_like_formula,
    samples=[
        sample(floats(2, 3), floats(3)),
        sample(floats(2, 1, 3), floats(4, 1)),
        sample(floats(0, 2), floats()),
    ],
)(broadcast_like_grad)


def _infer_reshape_like(x: TensorType, like: TensorType) -> TensorType:
    if not shapes_fit(flat_shape(x.shape), flat_shape(like.shape)):
        raise ShapeError("they differ in their number of elements")
    return TensorType(x.dtype, like.shape)


@builtin(
    "ReshapeLike",
    "x, reshaped to the shape of `like`.",
    inputs=("x", "like"),
    forward=lambda x, like: x.reshape(like.shape),
    infer=_infer_reshape_like,
    traits=[Trait.PASS_THROUGH],
    samples=[sample(floats(2, 3), floats(6)), sample(floats(1), floats())],
)
def reshape_like_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.reshape_like(grad, op.x), None


def _check_contribution(x: Array, like: Array, output: Array, op_type: str, blame: str) -> Array:
    widen = definition_of(op_type).broadcast_shape
    if x.shape not in ((), like.shape, widen and widen(like.shape, output.shape)):
        raise RuleError(f"{blame} a gradient of shape {x.shape}, but it has shape {like.shape}.")
    return x


@helper(
    "CheckContribution",
    "x, once it is known to fit as a gradient for `like`, an input of the op that made `output`.",
    inputs=("x", "like", "output"),
    forward=_check_contribution,
    infer=lambda x, like, output, **_: x,
    required=[Attribute("op_type", "string"), Attribute("blame", "string")],
    samples=[sample(floats(2, 3), floats(3), floats(2, 3), "Add", "The rule gave b")],
)
def check_contribution_grad(op: Op, grad: Tensor) -> Tensor:
    return grad, None, None


def _size(x: Array, axis: Any) -> Array:
    return xp.asarray(x.size if axis is None else math.prod(x.shape[a] for a in ints(axis)))


builtin(
    "Size",
    "How many elements x has along these axes.",
    endpoints="count",
    forward=_size,
    infer=lambda x, axis: check_axes(x, axis)._replace(dtype=np.dtype(int), shape=()),
    optional=[Attribute("axis", "int or ints")],
    traits=[Trait.INSPECTION],
    samples=[sample(floats(2, 3)), sample(floats(2, 3, 4), (0, -1))],
)(no_gradient)


@endpoint("full_like")
def full_like(x: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    """A tensor with the shape and dtype of x, filled with one value."""
    x, fill = as_tensor(x), as_tensor(fill_value)
    dtype = x.dtype if dtype is None else as_dtype(dtype)
    shape = type_of(x).shape if shape is None else ints(shape)
    if not is_known(shape):
        return ops.broadcast_like(ops.to_dtype(fill, dtype), x)
    if isinstance(fill, Output):
        return ops.copy(ops.broadcast_to(ops.to_dtype(fill, dtype), shape))
    if not isinstance(x, Output):
        backend = backend_of([x])
        return backend.library.broadcast_to(backend.asarray(fill, dtype), shape).copy()
    tracer = tracing.get()
    if not tracer and math.prod(shape) > _MOST_STORED:
        return ops.broadcast_to(x.graph.constant(fill.astype(dtype)), shape)
    constant = x.graph.constant(np.full(shape, fill, dtype))
    return tracer.wrap(constant.operation, [x])[0] if tracer else constant


@endpoint("zeros_like", "empty_like")
def zeros_like(x: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    """Zeros with the shape and dtype of x."""
    return full_like(x, 0, dtype, shape)


@endpoint("ones_like")
def ones_like(x: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    """Ones with the shape and dtype of x."""
    return full_like(x, 1, dtype, shape)
