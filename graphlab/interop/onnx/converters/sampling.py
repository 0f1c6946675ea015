"""Ops that draw random numbers."""

from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.onnx.node import OnnxNode, converts, scalar

_SAME_DRAWS = "Each random op draws the same numbers on every run. For others, feed its output."


def _noise(node: OnnxNode, like: Any, distribution: str, seed: Any, dtype: Any = float) -> Tensor:
    """In the shape of a tensor, or of these sizes. Without a seed, each node has its own."""
    state = node.state
    if state.loops:
        raise CannotRun("in a loop it would have to draw new random numbers in each iteration")
    if _SAME_DRAWS not in state.record.notes:
        state.record.notes.append(_SAME_DRAWS)
    if isinstance(like, Output):
        shape, sizes = ops.shape(like), like.shape
    else:
        shape, sizes = node.graph.constant(like, "int64"), like
        node.spend(8 * int(np.prod(like, dtype=float)), "noise")
    seed = node.graph.next_order if seed is None else int(seed) % 2**32
    return ops.dynamic_noise(shape, distribution, seed, dtype, sizes)


@converts("RandomNormal RandomNormalLike", "Noise")
def random_normal(
    node: OnnxNode,
    x: Any = None,
    *,
    mean: float,
    scale: float,
    shape: Any = None,
    dtype: int | None = None,
    seed: float | None = None,
) -> Tensor:
    kind = x.dtype if dtype is None else node.dtype(dtype)
    noise = _noise(node, shape if x is None else x, "normal", seed, kind)
    return noise if (mean, scale) == (0, 1) else noise * scale + mean


@converts("RandomUniform RandomUniformLike", "Noise")
def random_uniform(
    node: OnnxNode,
    x: Any = None,
    *,
    low: float,
    high: float,
    shape: Any = None,
    dtype: int | None = None,
    seed: float | None = None,
) -> Tensor:
    kind = x.dtype if dtype is None else node.dtype(dtype)
    noise = _noise(node, shape if x is None else x, "uniform", seed, kind)
    return noise if (low, high) == (0, 1) else noise * (high - low) + low


@converts("Bernoulli")
def bernoulli(
    node: OnnxNode, x: Output, *, dtype: int | None = None, seed: float | None = None
) -> Tensor:
    drawn = _noise(node, x, "uniform", seed) < x
    return ops.cast(drawn, x.dtype if dtype is None else node.dtype(dtype))


@converts("Multinomial")
def multinomial(
    node: OnnxNode, x: Output, *, dtype: int, sample_size: int, seed: float | None = None
) -> Tensor:
    """A draw is the number of running sums of the probabilities that a uniform number passes."""
    node.spend(8 * sample_size, "samples")
    sums = ops.cumsum(ops.softmax(ops.cast(x, float), -1), -1)
    uniform = _noise(node, sums[:, :1] + np.zeros(sample_size), "uniform", seed)
    passed = uniform[:, :, None] >= sums[:, None, :-1]
    return ops.cast(ops.sum(passed, -1), node.dtype(dtype))


@converts("Dropout", "Identity")
def dropout(
    node: OnnxNode, x: Output, ratio: Any = None, training: Any = None, seed: int | None = None
) -> Any:
    is_off = training is None or node.numbers(training) == [False]
    if is_off or (ratio is not None and node.numbers(ratio) == [0]):
        return ops.identity(x), ops.ones_like(x, bool if node.version >= 10 else x.dtype)
    rate = ops.where(scalar(training), 0.5 if ratio is None else scalar(ratio), 0)
    kept = _noise(node, x, "uniform", seed) >= rate
    return x * kept * ops.to_dtype(1 / (1 - rate), x.dtype), kept
