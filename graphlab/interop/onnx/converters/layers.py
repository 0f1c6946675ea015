"""Normalisation and losses."""

from typing import Any

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.converters import CannotRun, one_of
from graphlab.interop.common.formulas import nll_loss, rank
from graphlab.interop.onnx.node import OnnxNode, converts, widened


@converts("BatchNormalization", "BatchNorm")
def batch_normalization(
    node: OnnxNode,
    x: Output,
    scale: Output,
    bias: Output,
    mean: Output,
    variance: Output,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> Any:
    if node.version < 14 and any(map(node.wants, range(1, node.count))):
        raise CannotRun("before opset 14, its outputs for training are not well defined")
    if x.shape is not None and len(x.shape) == 1:
        raise CannotRun("its input has no axis of channels")
    statistics: Any = {} if training_mode else {"mean": mean, "variance": variance}
    y = ops.to_dtype(ops.batch_norm(x, scale, bias, **statistics, epsilon=epsilon), x.dtype)
    if not training_mode:
        return y
    others = (0, *range(2, rank(x)))
    pairs = ((mean, ops.mean(widened(x), others)), (variance, ops.var(widened(x), others)))
    return y, *(
        ops.to_dtype(old * momentum + new * (1 - momentum), old.dtype) for old, new in pairs
    )


@converts("LayerNormalization", "LayerNorm")
def layer_normalization(
    node: OnnxNode,
    x: Output,
    scale: Output,
    bias: Any = 0.0,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> Any:
    """It is computed in float32 or, for such an x, in float64, whatever stash_type asks for."""
    axes = tuple(range(axis if axis < 0 else range(-rank(x), 0)[axis], 0))
    y = ops.layer_norm(x, scale, bias, axes if axes[1:] else -1, epsilon)
    if node.count == 1:
        return y
    x = ops.to_dtype(x, node.dtype(stash_type))
    mean, variance = ops.mean(x, axes, keepdims=True), ops.var(x, axes, keepdims=True)
    return y, mean, ops.rsqrt(variance + epsilon)


@converts("InstanceNormalization", "LayerNorm")
def instance_normalization(
    node: OnnxNode, x: Output, scale: Output, bias: Output, *, epsilon: float
) -> Tensor:
    scale, bias = (ops.expand_dims(v, tuple(range(1, rank(x) - 1))) for v in (scale, bias))
    return ops.layer_norm(x, scale, bias, tuple(range(2, rank(x))), epsilon)


@converts("LRN")
def local_response(
    node: OnnxNode, x: Output, *, alpha: float, beta: float, bias: float, size: int
) -> Tensor:
    squares = ops.swapaxes(ops.square(widened(x)), 1, -1)
    mean = ops.swapaxes(ops.avg_pool(squares, size, 1, "same_upper"), 1, -1)
    return ops.to_dtype(x / (bias + alpha * mean) ** beta, x.dtype)


@converts("NegativeLogLikelihoodLoss", "NllLoss")
@converts("SoftmaxCrossEntropyLoss", "LogSoftmax NllLoss")
def class_loss(
    node: OnnxNode,
    x: Output,
    labels: Output,
    weights: Any = None,
    *,
    reduction: str,
    ignore_index: int | None = None,
) -> Any:
    """Only the second op takes logits, and may be asked for the log-probabilities."""
    log_p = ops.log_softmax(x, 1, precise=True) if node.type.startswith("Softmax") else x
    one_of("reduction", reduction, "mean", "sum", "none")
    return nll_loss(log_p, labels, weights, reduction, ignore_index), log_p
