"""Linear layers and embeddings. Each is one node, as it is one call in a model's code."""

import math
from typing import Any

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute, Formulas, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.array.gathering import check_range
from graphlab.ops.array.shaping import reshape_grad
from graphlab.ops.framework.define import Op, builtin, helper
from graphlab.ops.framework.elementwise import float_dtype
from graphlab.ops.framework.formulas import summed
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.framework.summing import LONG_SUM
from graphlab.ops.math.reductions import reduced_shape
from graphlab.ops.nn.channels import check_per_channel, layer_dtype, widened


def _rows(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _linear(x: Array, weight: Array, bias: Array) -> Array:
    x, weight, bias = widened(x, weight, bias)
    y = xp.matmul(_rows(x), xp.transpose(weight))
    if bias.ndim or bias:
        xp.add(y, bias, out=y)
    return y.reshape(*x.shape[:-1], len(weight))


def _matrix(weight: TensorType) -> Any:
    if not shapes_fit(weight.shape, (None, None)):
        raise ShapeError("the weight must be a matrix")
    return weight.shape or (None, None)


def _infer_linear(x: TensorType, weight: TensorType, bias: TensorType) -> TensorType:
    out, features = _matrix(weight)
    check_per_channel("bias", bias, out)
    if x.shape is not None and not shapes_fit(x.shape[-1:], (features,)):
        raise ShapeError(f"the last axis of x must have the weight's {features} features")
    return TensorType(layer_dtype(x, weight, bias), x.shape and (*x.shape[:-1], out))


@builtin(
    "Linear",
    "x @ weightᵀ + bias, along the last axis of x.",
    inputs=(
        Port("x", description="(..., in)"),
        Port("weight", description="(out, in)"),
        Port("bias", description="One number per output, or one for all.", default=0.0),
    ),
    forward=_linear,
    infer=_infer_linear,
    traits=[Trait.MATRIX_PRODUCT],
    formula=lambda op: ("grad @ weight", "grad.T @ x", summed("grad", op.y, op.bias)),
    samples=[
        sample(floats(2, 2, 3), floats(4, 3), floats(4)),
        sample(floats(3), floats(2, 3)),
        sample(floats(0, 3), floats(2, 3), floats()),
    ],
)
def linear_grad(op: Op, grad: Tensor) -> Tensor:
    to_x = ops.linear(grad, ops.transpose(op.weight))
    to_weight = ops.linear(ops.transpose(ops.as_rows(grad)), ops.transpose(ops.as_rows(op.x)))
    return to_x, to_weight, ops.sum_like(grad, op.bias)


def _infer_rows(x: TensorType) -> TensorType:
    lead: Any = reduced_shape(x.shape, -1, keepdims=False)
    rows = None if lead is None or None in lead else math.prod(lead)
    return TensorType(x.dtype, (rows, x.shape[-1] if x.shape else None))


helper(
    "AsRows",
    "x as a matrix that keeps its last axis.",
    forward=_rows,
    infer=_infer_rows,
    samples=[sample(floats(3)), sample(floats(2, 2, 3))],
)(reshape_grad)


def _embedding(weight: Array, ids: Array, padding_id: int | None) -> Array:
    check_range(ids, len(weight), "id", "rows")
    return xp.take(weight, ids, axis=0)


def _infer_embedding(weight: TensorType, ids: TensorType, padding_id: int | None) -> TensorType:
    _, width = _matrix(weight)
    return TensorType(weight.dtype, None if ids.shape is None else (*ids.shape, width))


def _embedding_formula(op: Op) -> Formulas:
    if op.padding_id is None:
        return "to_rows(grad, ids)", None
    return "zeroed(to_rows(grad, ids), padding_id)", None


@builtin(
    "Embedding",
    "The weight's row for each id.",
    inputs=("weight", Port("ids", "integer")),
    forward=_embedding,
    infer=_infer_embedding,
    optional=[Attribute("padding_id", "int", description="A row that is not trained.")],
    traits=[Trait.INDEXING, Trait.GAIN_NEUTRAL],
    formula=_embedding_formula,
    samples=[sample(floats(4, 2), [[3, 0], [3, 1]], 2), sample(floats(2, 3), 1)],
)
def embedding_grad(op: Op, grad: Tensor) -> Tensor:
    """The row of padding_id gets 0."""
    if op.padding_id is not None:
        grad = ops.where(ops.expand_dims(op.ids == op.padding_id, -1), 0, grad)
    return ops.embedding_grad(grad, op.ids, op.weight), None


def _add_rows(rows: Array, ids: Array, like: Array) -> Array:
    (rows,) = widened(rows)
    total = xp.zeros(like.shape, float if ids.size > LONG_SUM else rows.dtype)
    xp.add.at(total, ids.ravel(), _rows(rows).astype(total.dtype, copy=False))
    return total.astype(rows.dtype, copy=False)


@helper(
    "EmbeddingGrad",
    "Zeros in the shape of `like`, with each of the rows added at its id.",
    inputs=("rows", Port("ids", "integer"), "like"),
    forward=_add_rows,
    infer=lambda rows, ids, like: (float_dtype(rows.dtype), like.shape),
    formula=("grad[ids]", None, None),
    samples=[sample(floats(3, 2), [3, 0, 3], floats(4, 2))],
)
def add_rows_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.embedding(grad, op.ids), None, None
