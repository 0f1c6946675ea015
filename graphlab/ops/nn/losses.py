"""Losses for classification. Each is one node, as it is one call in a model's code."""

import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import DTypeError, GraphError, ShapeError
from graphlab.core.spec import Attribute, Formulas, Port
from graphlab.core.tensor_type import (
    Array,
    Shape,
    Tensor,
    TensorType,
    broadcast_shapes,
    is_float,
    shapes_fit,
)
from graphlab.core.traits import Trait
from graphlab.ops.array.gathering import check_range
from graphlab.ops.framework.attributes import check_convention
from graphlab.ops.framework.define import Op, builtin
from graphlab.ops.framework.elementwise import float_dtype, in_floats
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.math.reductions import count, reduced_shape
from graphlab.ops.nn.channels import layer_dtype, widened
from graphlab.ops.nn.softmax import log_softmax_kernel

REDUCTION = Attribute("reduction", "string", "mean", description="'mean', 'sum' or 'none'.")


def _rows_of(scores: TensorType, reduction: str) -> Shape:
    """The shape with one loss for each row of scores."""
    if reduction not in ("mean", "sum", "none"):
        raise GraphError(f"reduction is 'mean', 'sum' or 'none', not {reduction!r}")
    return reduced_shape(scores.shape, -1, keepdims=False)


def _at_labels(scores: Array, labels: Array) -> Array:
    check_range(labels, scores.shape[-1], "label", "classes")
    return xp.take_along_axis(scores, labels[..., None].astype(np.intp), -1)[..., 0]


def _cross_entropy(logits: Array, labels: Array, reduction: str, convention: str) -> Array:
    log_p = log_softmax_kernel(logits, -1)
    losses = -(xp.sum(labels * log_p, axis=-1) if is_float(labels) else _at_labels(log_p, labels))
    return losses if reduction == "none" else getattr(xp, reduction)(losses)


def _infer_cross_entropy(
    logits: TensorType, labels: TensorType, reduction: str, convention: str
) -> TensorType:
    check_convention(convention)
    rows = _rows_of(logits, reduction)
    if labels.dtype.kind == "b":
        raise DTypeError("labels are class numbers or probabilities, not bools")
    if not shapes_fit(labels.shape, logits.shape if is_float(labels) else rows):
        raise ShapeError(
            f"labels must be integer class numbers of shape {rows}, "
            f"or float probabilities of shape {logits.shape}"
        )
    return TensorType(float_dtype(logits.dtype), rows if reduction == "none" else ())


def _cross_entropy_formula(op: Op) -> Formulas:
    rows = math.prod(op.logits.shape[:-1])
    share = f" / n; n = {rows}" if op.reduction == "mean" else ""
    if not is_float(op.labels):
        return f"grad * (softmax(logits) - one_hot(labels)){share}", None
    mass = "" if op.attrs.get("convention") == "tensorflow" else " * sum(labels, -1)"
    return f"grad * (softmax(logits){mass} - labels){share}", f"-grad * log_softmax(logits){share}"


def tensorflow_cross_entropy_grad(op: Op, grad: Tensor) -> Tensor:
    """TensorFlow takes it for granted that each row's probabilities sum to 1."""
    by_logits, by_labels = cross_entropy_grad(op, grad)
    if not is_float(op.labels):
        return by_logits, by_labels
    # Ours is share × (softmax × mass − labels), where the mass is that sum.
    share = ops.expand_dims(grad, -1)
    if op.reduction == "mean":
        share = share * ops.divide(ops.count(op.logits, -1), ops.count(op.logits))
    return ops.to_dtype(share, op.y.dtype) * (ops.softmax(op.logits) - op.labels), by_labels


@builtin(
    "CrossEntropy",
    "-log softmax(logits) at the right class. The classes lie along the last axis.",
    inputs=(
        Port("logits", description="A score per class."),
        Port("labels", description="Integer class numbers, or a probability per class."),
    ),
    forward=in_floats(_cross_entropy),
    infer=_infer_cross_entropy,
    optional=[REDUCTION],
    traits=[Trait.TARGET_COMPARISON],
    tensorflow_rule=tensorflow_cross_entropy_grad,
    formula=_cross_entropy_formula,
    samples=[
        sample(floats(3), 1),
        *(sample(floats(3, 4), [0, 3, 3], how) for how in ("mean", "sum", "none")),
        *(sample(floats(2, 3), floats(2, 3, low=0, high=1), how) for how in ("mean", "none")),
    ],
)
def cross_entropy_grad(op: Op, grad: Tensor) -> Tensor:
    p = ops.softmax(op.logits)
    if op.reduction == "mean":
        grad = grad * ops.divide(count(p, -1), count(p, None))  # 1 / rows
    grad = ops.expand_dims(grad, -1)
    if is_float(op.labels):
        mass = ops.sum(op.labels, -1, keepdims=True)
        return grad * (p * mass - op.labels), -grad * ops.log_softmax(op.logits)
    classes = ops.cumsum(ops.ones_like(p, "int32"), -1) - 1
    return grad * (p - (classes == ops.expand_dims(op.labels, -1))), None


def _nll_loss(log_p: Array, labels: Array, reduction: str, ignored: int | None) -> Array:
    kept = labels != ignored if ignored is not None else xp.ones(labels.shape, bool)
    losses = xp.where(kept, -_at_labels(log_p, xp.where(kept, labels, 0).astype(np.intp)), 0)
    if reduction == "none":
        return losses
    return xp.sum(losses) / (xp.sum(kept) if reduction == "mean" else 1)


def _infer_nll_loss(log_p: TensorType, labels: TensorType, reduction: str, **_: Any) -> TensorType:
    rows = _rows_of(log_p, reduction)
    if not shapes_fit(labels.shape, rows):
        raise ShapeError(f"labels must have shape {rows}")
    return TensorType(float_dtype(log_p.dtype), rows if reduction == "none" else ())


def _nll_formula(op: Op) -> Formulas:
    counted = op.labels.size if op.ignored is None else int((op.labels != op.ignored).sum())
    formula = f"-grad * one_hot(labels{'' if op.ignored is None else ', ignored=ignored'})"
    return f"{formula} / n; n = {counted}" if op.reduction == "mean" else formula, None


@builtin(
    "NllLoss",
    "-log_p at the right class. The classes lie along the last axis.",
    inputs=(Port("log_p", description="Log-probabilities."), Port("labels", "integer")),
    forward=in_floats(_nll_loss),
    infer=_infer_nll_loss,
    optional=[
        REDUCTION,
        Attribute("ignored", "int", description="A label whose rows are left out."),
    ],
    traits=[Trait.GAIN_NEUTRAL],
    formula=_nll_formula,
    samples=[
        sample(floats(3), 1),
        *(sample(floats(3, 4), [0, -100, 3], how, -100) for how in ("mean", "sum", "none")),
    ],
)
def nll_loss_grad(op: Op, grad: Tensor) -> Tensor:
    classes = ops.cumsum(ops.ones_like(op.log_p, "int32"), -1) - 1
    chosen = classes == ops.expand_dims(op.labels, -1)
    if op.ignored is not None:
        chosen = chosen & (classes != op.ignored)
    if op.reduction == "mean":
        grad = grad / ops.cast(ops.sum(chosen), np.result_type(grad.dtype, np.float32))
    return ops.where(chosen, -ops.expand_dims(grad, -1), 0), None


def _binary_cross_entropy(p: Array, target: Array) -> Array:
    p, target = widened(p, target)
    return (target - 1) * xp.maximum(xp.log1p(-p), -100) - target * xp.maximum(xp.log(p), -100)


def _binary_formula(op: Op) -> Formulas:
    is_saturated = (op.p * (1 - op.p) <= 1e-12).any()
    divisor = "maximum(p * (1 - p), 1e-12)" if is_saturated else "(p * (1 - p))"
    return f"grad * (p - target) / {divisor}", "-grad * log(p / (1 - p))"


@builtin(
    "BinaryCrossEntropy",
    "-target * log(p) - (1 - target) * log(1 - p), with neither logarithm below -100.",
    inputs=("p", "target"),
    forward=_binary_cross_entropy,
    infer=lambda p, target: (layer_dtype(p, target), broadcast_shapes(p.shape, target.shape)),
    broadcast_shape=lambda _, output: output,
    traits=[Trait.TARGET_COMPARISON],
    formula=_binary_formula,
    samples=[sample(floats(2, 3, low=0.1, high=0.9), floats(3, low=0, high=1))],
)
def binary_cross_entropy_grad(op: Op, grad: Tensor) -> Tensor:
    """The divisor is at least 1e-12."""
    p = ops.cast(op.p, np.result_type(op.p.dtype, np.float32))
    return grad * (p - op.target) / ops.maximum(p * (1 - p), 1e-12), -grad * ops.log(p / (1 - p))
