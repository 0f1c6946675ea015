"""Softmax, and the ops built on the same overflow-free sum of exponentials."""

import math
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import DTypeError, GraphError, IndexRangeError, ShapeError
from graphlab.core.spec import Attribute, Formulas, Port
from graphlab.core.tensor_type import Array, Tensor, TensorType, is_float, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.conventions import CONVENTION, check_convention
from graphlab.ops.framework.define import Op, builtin
from graphlab.ops.framework.elementwise import float_dtype, in_floats
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.math.reductions import count, reduced_shape, reduction, unreduce

AXIS = Attribute("axis", "int or ints or None", -1, description="The axis that sums to 1.")
PRECISE = Attribute(
    "precise",
    "bool",
    False,
    description="Whether a sure class keeps its tiny result, as ONNX asks. PyTorch rounds it to 0.",
)
STEPWISE = Attribute(
    "stepwise", "bool", False, description="Whether float16 rounds at each step, as ONNX defines."
)
SAMPLES = [
    sample(floats(3)),
    sample(floats(2, 3)),
    sample(floats(2, 3), 0),
    sample(floats(0, 3)),
    sample(floats(2, 3), None),
    sample(floats(2, 3, 2), (0, 2)),
]


def _peak(x: Array, axis: Any) -> Array:
    """Taking this from x leaves no exponential above 1."""
    if x.size == 0:
        return xp.sum(x, axis=axis, keepdims=True)
    return xp.max(x, axis=axis, keepdims=True)


def _softmax(x: Array, axis: Any) -> Array:
    weights = xp.exp(x - _peak(x, axis))
    return weights / xp.sum(weights, axis=axis, keepdims=True)


def _softmax_kernel(x: Array, axis: Any, stepwise: bool) -> Array:
    if stepwise and x.dtype == np.float16 and x.size <= 65504 * _peak(x, axis).size:
        return _softmax(x, axis)  # the sum of a longer axis could overflow
    return in_floats(_softmax)(x, axis)


def _log_softmax(x: Array, axis: Any, precise: bool = False) -> Array:
    shifted = x - _peak(x, axis)
    if not precise:
        return shifted - xp.log(xp.sum(xp.exp(shifted), axis=axis, keepdims=True))
    # The peak's own 1 stays out of the sum, where it would round a small rest away.
    is_peak = shifted == 0
    rest = xp.sum(xp.exp(shifted) - is_peak, axis=axis, keepdims=True)
    ties = xp.sum(is_peak, axis=axis, keepdims=True) - 1
    return shifted - xp.log1p(rest + ties.astype(rest.dtype))


def _logsumexp(x: Array, axis: Any, keepdims: bool) -> Array:
    peak = _peak(x, axis)
    peak = xp.where(xp.isfinite(peak), peak, 0)  # inf - inf would be NaN
    y = peak + xp.log(xp.sum(xp.exp(x - peak), axis=axis, keepdims=True))
    return y if keepdims else xp.squeeze(y, axis)


def _infer(x: TensorType, axis: Any, **_: Any) -> TensorType:
    reduced_shape(x.shape, axis, keepdims=True)  # checks the axis
    return TensorType(float_dtype(x.dtype), x.shape)


@builtin(
    "Softmax",
    "softmax",
    "eˣ, scaled to sum to 1 along an axis.",
    forward=_softmax_kernel,
    infer=_infer,
    optional=[AXIS, STEPWISE],
    traits=[Trait.SOFTMAX],
    formula=("y * (grad - sum(y * grad, axis))",),
    samples=SAMPLES,
)
def softmax_grad(op: Op, grad: Tensor) -> Tensor:
    return op.y * (grad - ops.sum(op.y * grad, op.axis, keepdims=True))


@builtin(
    "LogSoftmax",
    "log_softmax",
    "The logarithm of softmax, without underflow.",
    forward=in_floats(_log_softmax),
    infer=_infer,
    optional=[AXIS, PRECISE],
    traits=[Trait.SOFTMAX],
    formula=("grad - exp(y) * sum(grad, axis)",),
    samples=[*SAMPLES, sample(floats(2, 3), -1, True)],
)
def log_softmax_grad(op: Op, grad: Tensor) -> Tensor:
    return grad - ops.exp(op.y) * ops.sum(grad, op.axis, keepdims=True)


@reduction(
    "LogSumExp",
    "logsumexp",
    "log Σ eˣ, without overflow.",
    forward=in_floats(_logsumexp),
    formula=("grad * exp(x - y)",),
)
def logsumexp_grad(op: Op, grad: Tensor) -> Tensor:
    """Not exp(x - y), which loses digits where x is large. Beside an inf, the rest get 0."""
    weights = ops.where(op.x - unreduce(op, op.y) == -np.inf, 0, ops.softmax(op.x, op.axis))
    return unreduce(op, grad) * weights


def _cross_entropy(logits: Array, labels: Array, reduction: str, convention: str) -> Array:
    log_p = _log_softmax(logits, -1)
    if is_float(labels):
        losses = -xp.sum(labels * log_p, axis=-1)
    else:
        classes = logits.shape[-1]
        if (outside := labels[(labels < 0) | (labels >= classes)]).size:
            raise IndexRangeError(f"label {int(outside[0])} is not one of the {classes} classes.")
        losses = -xp.take_along_axis(log_p, labels[..., None].astype(np.intp), -1)[..., 0]
    return losses if reduction == "none" else getattr(xp, reduction)(losses)


def _infer_cross_entropy(
    logits: TensorType, labels: TensorType, reduction: str, convention: str
) -> TensorType:
    check_convention(convention)
    if reduction not in ("mean", "sum", "none"):
        raise GraphError(f"reduction is 'mean', 'sum' or 'none', not {reduction!r}")
    if labels.dtype.kind == "b":
        raise DTypeError("labels are class numbers or probabilities, not bools")
    rows = reduced_shape(logits.shape, -1, keepdims=False)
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


@builtin(
    "CrossEntropy",
    "cross_entropy",
    "-log softmax(logits) at the right class. The classes lie along the last axis.",
    inputs=(
        Port("logits", description="A score per class."),
        Port("labels", description="Integer class numbers, or a probability per class."),
    ),
    forward=in_floats(_cross_entropy),
    infer=_infer_cross_entropy,
    optional=[
        Attribute("reduction", "string", "mean", description="'mean', 'sum' or 'none'."),
        CONVENTION,
    ],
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
