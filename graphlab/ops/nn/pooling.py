"""Pooling: one number from each window. Any axes before those of space are left as they are."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import xp
from graphlab.core.errors import ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Tensor, TensorType
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import Op, builtin, no_gradient
from graphlab.ops.framework.elementwise import float_dtype
from graphlab.ops.framework.samples import floats, sample
from graphlab.ops.math.logic import select
from graphlab.ops.nn.channels import widened
from graphlab.ops.nn.unfolding import fold, unfold
from graphlab.ops.nn.windows import CHANNELS_LAST, DILATION, PADDING, Slide, slides, stops

WINDOW = Attribute("window", "ints", description="Its size along each axis of space.")
SETTINGS = (
    Attribute("stride", "int or ints", description="The window's step; None for its size."),
    PADDING,
    DILATION,
    Attribute("ceil_mode", "bool", False, description="Keep a last window that sticks out."),
    CHANNELS_LAST,
)
COUNT_PADDING = Attribute(
    "count_padding", "bool", True, description="Whether the padding's zeros count in the mean."
)
SAMPLES = [
    sample(floats(2, 1, 5), 2),
    sample(floats(1, 1, 4, 3), (3, 2), (2, 1), [(1, 0), (0, 1)], ceil_mode=True),
    sample(floats(1, 5, 2), 2, 1, "same_lower", 2, channels_last=True),
    sample(floats(0, 1, 3), 3),
]


def _axes(space: Any, window: tuple[int, ...], stride: Any, **how: Any) -> list[Any]:
    return slides(space, window, window if stride is None else stride, **how)


def _infer_pool(
    x: TensorType, window: tuple[int, ...], channels_last: bool, **how: Any
) -> TensorType:
    if x.shape is None:
        return TensorType(x.dtype, None)
    end = len(x.shape) - channels_last
    start = end - len(window)
    if start < 0:
        raise ShapeError(f"x has too few axes for a window of {window}")
    pooled = stops(_axes(x.shape[start:end], window, **how))
    return TensorType(x.dtype, (*x.shape[:start], *pooled, *x.shape[end:]))


def _over_windows(kernel: Callable[..., Array]) -> Callable[..., Array]:
    """Give a kernel its arrays with space last, and the windows over the last of them."""

    def forward(
        *arrays: Array, window: Any, channels_last: bool, count_padding: Any = None, **how: Any
    ) -> Array:
        channels = -1 - len(window)
        moved = [xp.moveaxis(a, -1, channels) for a in arrays] if channels_last else arrays
        extra = () if count_padding is None else (count_padding,)
        y = kernel(*moved, _axes(moved[-1].shape[-len(window) :], window, **how), *extra)
        return xp.moveaxis(y, channels, -1) if channels_last else y

    return forward


def _windows(x: Array, axes: Sequence[Slide], fill: Any = 0) -> Array:
    """(..., element of the window, *stops)"""
    size = math.prod(axis.window for axis in axes)
    return unfold(x, axes, fill).reshape(*x.shape[: -len(axes)], size, *stops(axes))


def _folded(windows: Array, axes: Sequence[Slide]) -> Array:
    lead = windows.shape[: -1 - len(axes)]
    return fold(windows.reshape(*lead, *(axis.window for axis in axes), *stops(axes)), axes)


def _lowest(x: Array) -> Any:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min
    return -np.inf if x.dtype.kind == "f" else False


def _max_pool(x: Array, axes: Sequence[Slide]) -> Array:
    return xp.max(_windows(x, axes, _lowest(x)), axis=-1 - len(axes))


def _winners(x: Array, axes: Sequence[Slide]) -> Array:
    """Which element of each window is taken: the first of the largest, or else the last NaN."""
    along, windows = -1 - len(axes), _windows(x, axes, _lowest(x))
    size = windows.shape[along]
    order = xp.arange(1, size + 1, dtype=np.min_scalar_type(size)).reshape(-1, *[1] * len(axes))
    largest = xp.max(windows, axis=along, keepdims=True)
    wins = windows == largest
    if any(axis.before > 0 or axis.reach - axis.before > axis.size for axis in axes):
        wins = wins & _windows(xp.ones(x.shape[along + 1 :], bool), axes, False)
    rank = wins * order[::-1]
    if xp.isnan(largest).any():
        rank = rank + xp.isnan(windows) * order
    return rank == xp.maximum(xp.max(rank, axis=along, keepdims=True), 1)  # padding never wins


def _pick(values: Array, x: Array, axes: Sequence[Slide]) -> Array:
    return xp.sum(xp.where(_winners(x, axes), _windows(values, axes), 0), axis=-1 - len(axes))


def _unpick(pooled: Array, x: Array, axes: Sequence[Slide]) -> Array:
    pooled = xp.expand_dims(widened(pooled)[0], -1 - len(axes))
    return _folded(select(_winners(x, axes), pooled, 0), axes)


def _indices(x: Array, axes: Sequence[Slide]) -> Array:
    space = x.shape[-len(axes) :]
    return _pick(xp.arange(math.prod(space)).reshape(space), x, axes)


def _infer_spread(pooled: TensorType, x: TensorType, **_: Any) -> TensorType:
    return TensorType(float_dtype(pooled.dtype), x.shape)


_pool = functools.partial(builtin, required=[WINDOW], optional=SETTINGS)
_pool_helper = functools.partial(_pool, hidden=True)


@_pool(
    "MaxPool",
    "The largest element of each window. Padding is never the largest.",
    forward=_over_windows(_max_pool),
    infer=_infer_pool,
    traits=[Trait.GAIN_NEUTRAL],
    formula=("to_largest(grad, x)",),
    samples=SAMPLES,
)
def max_pool_grad(op: Op, grad: Tensor) -> Tensor:
    """Of a tie, the first takes all."""
    return ops.max_pool_grad(grad, op.x, **op.attrs)


_pool(
    "MaxPoolIndices",
    "Where MaxPool finds each result, counted through one channel's space, row by row.",
    forward=_over_windows(_indices),
    infer=lambda x, **attrs: TensorType(np.dtype(np.int64), _infer_pool(x, **attrs).shape),
    samples=SAMPLES,
)(no_gradient)


@_pool_helper(
    "MaxPoolGrad",
    "Each pooled number, added to the place where MaxPool found that window's result in x.",
    inputs=("pooled", "x"),
    forward=_over_windows(_unpick),
    infer=_infer_spread,
    formula=("at_largest(grad, x)", None),
    samples=[sample(floats(2, 1, 3), floats(2, 1, 5), 3, 1)],
)
def unpick_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.max_pool_pick(grad, op.x, **op.attrs), None


@_pool_helper(
    "MaxPoolPick",
    "The values at the places where MaxPool finds its results in x.",
    inputs=("values", "x"),
    forward=_over_windows(_pick),
    infer=lambda values, x, **attrs: _infer_pool(x._replace(dtype=values.dtype), **attrs),
    formula=("to_largest(grad, x)", None),
    samples=[sample(floats(2, 1, 5), floats(2, 1, 5), 3, 1)],
)
def pick_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.max_pool_grad(grad, op.x, **op.attrs), None


def _counts(axes: Sequence[Slide], count_padding: bool, dtype: Any) -> Array:
    """By how much each window's sum is divided. What sticks out past the padding never counts."""
    counts = np.ones(())
    for size, window, stride, dilation, before, after, count in axes:
        places = np.arange(count)[:, None] * stride + np.arange(window) * dilation - before
        low, high = (-before, size + after) if count_padding else (0, size)
        counts = np.multiply.outer(counts, np.sum((low <= places) & (places < high), axis=1))
    return xp.asarray(counts, dtype)


def _avg_pool(x: Array, axes: Sequence[Slide], count_padding: bool) -> Array:
    total = xp.sum(_windows(widened(x)[0], axes), axis=-1 - len(axes))
    return total / _counts(axes, count_padding, total.dtype)


def _share(pooled: Array, x: Array, axes: Sequence[Slide], count_padding: bool) -> Array:
    (pooled,), lead = widened(pooled), pooled.shape[: -len(axes)]
    shares = pooled / _counts(axes, count_padding, pooled.dtype)
    shares = shares.reshape(*lead, *[1] * len(axes), *stops(axes))
    return fold(xp.broadcast_to(shares, (*lead, *(a.window for a in axes), *stops(axes))), axes)


@_pool(
    "AvgPool",
    "The mean of each window.",
    forward=_over_windows(_avg_pool),
    infer=lambda x, count_padding, **attrs: (float_dtype(x.dtype), _infer_pool(x, **attrs).shape),
    optional=[*SETTINGS, COUNT_PADDING],
    traits=[Trait.GAIN_NEUTRAL],
    formula=("shared(grad)",),
    samples=[*SAMPLES, sample(floats(1, 1, 4), 3, 2, 1, ceil_mode=True, count_padding=False)],
)
def avg_pool_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.avg_pool_grad(grad, op.x, **op.attrs)


@_pool_helper(
    "AvgPoolGrad",
    "Each pooled number, shared out over its window of a tensor with the shape of `like`.",
    inputs=("pooled", "like"),
    forward=_over_windows(_share),
    infer=_infer_spread,
    optional=[*SETTINGS, COUNT_PADDING],
    formula=("avg_pool(grad)", None),
    samples=[sample(floats(2, 1, 3), floats(2, 1, 5), 3, 2, 1, count_padding=False)],
)
def share_grad(op: Op, grad: Tensor) -> Tensor:
    return ops.avg_pool(grad, **op.attrs), None
