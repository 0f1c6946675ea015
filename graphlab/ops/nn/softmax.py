"""Softmax, and the ops built on the same overflow-free sum of exponentials."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.core.traits import Trait
from graphlab.ops.array.shaping import check_axes
from graphlab.ops.framework.define import Op, builtin
from graphlab.ops.framework.elementwise import float_dtype, in_floats
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.math.reductions import reduction, unreduce

AXIS = Attribute("axis", "int or ints or None", -1, description="The axis that sums to 1.")
PRECISE = Attribute(
    "precise",
    "bool",
    False,
    description="Whether a result near 0 keeps its digits, as ONNX asks. PyTorch rounds it to 0.",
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


def log_softmax_kernel(x: Array, axis: Any, precise: bool = False) -> Array:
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
    return TensorType(float_dtype(x.dtype), check_axes(x, axis).shape)


@builtin(
    "Softmax",
    "eˣ, scaled to sum to 1 along an axis.",
    forward=_softmax_kernel,
    infer=_infer,
    optional=[AXIS, STEPWISE],
    traits=[Trait.SOFTMAX],
    samples=SAMPLES,
)
def softmax_grad(op: Op, grad: Tensor) -> Tensor:
    return op.y * (grad - ops.sum(op.y * grad, op.axis, keepdims=True))


@builtin(
    "LogSoftmax",
    "The logarithm of softmax, without underflow.",
    forward=in_floats(log_softmax_kernel),
    infer=_infer,
    optional=[AXIS, PRECISE],
    traits=[Trait.SOFTMAX],
    samples=[*SAMPLES, sample(floats(2, 3), -1, True)],
)
def log_softmax_grad(op: Op, grad: Tensor) -> Tensor:
    return grad - ops.exp(op.y) * ops.sum(grad, op.axis, keepdims=True)


@reduction(
    "LogSumExp",
    "log Σ eˣ, without overflow.",
    endpoints="logsumexp",
    forward=in_floats(_logsumexp),
    formula=("grad * exp(x - y)",),
)
def logsumexp_grad(op: Op, grad: Tensor) -> Tensor:
    """Not exp(x - y), which loses digits where x is large. Beside an inf, the rest get 0."""
    weights = ops.where(op.x - unreduce(op, op.y) == -np.inf, 0, ops.softmax(op.x, op.axis))
    return unreduce(op, grad) * weights
