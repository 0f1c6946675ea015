"""Products, layers and losses."""

import math
from functools import partial
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common import formulas
from graphlab.interop.torch.lowering.shapes import reshape
from graphlab.interop.torch.lowering.table import Result, aten

_REDUCTIONS = ("none", "mean", "sum")


@aten("addmm.default baddbmm.default addmv")
def addmm(y: Result, bias: Output, a: Output, b: Output, beta: Any = 1, alpha: Any = 1) -> Tensor:
    transposed = y.origin(b, "SwapAxes")
    if beta == alpha == 1 and transposed and b.ndim == 2 and bias.shape == y.shape[-1:]:
        y.recorder.observer.edges_at.pop(b, None)  # its gradient now comes from Linear
        return ops.linear(a, transposed.inputs[0], bias)
    product = a @ b if alpha == 1 else a @ b * alpha
    return product if beta == 0 else product + (bias if beta == 1 else bias * beta)


def _each(sizes: list[int]) -> Any:
    """One number, where it serves every axis."""
    return sizes[0] if len(set(sizes)) == 1 else tuple(sizes)


@aten("convolution")
def convolution(y: Result, x: Output, weight: Output, bias: Any, *settings: Any) -> Tensor:
    stride, padding, dilation, transposed, output_padding, groups = settings
    shared = (_each(stride), _each(padding), _each(dilation), groups)
    if transposed:
        return ops.conv_transpose(x, weight, bias, *shared, output_padding=_each(output_padding))
    return ops.conv(x, weight, bias, *shared)


def _pooling(rank: int) -> None:
    def settings(window: list[int], stride: Any, padding: Any) -> tuple[Any, Any, Any]:
        sizes = window * rank if len(window) == 1 else window
        return sizes, _each(stride or window), _each(padding)

    @aten(f"max_pool{rank}d_with_indices")
    def max_pool(
        y: Result,
        x: Output,
        window: list[int],
        stride: Any = (),
        padding: Any = (0,),
        dilation: Any = (1,),
        ceil_mode: bool = False,
    ) -> Tensor:
        given = (*settings(window, stride, padding), _each(dilation), ceil_mode)
        return ops.max_pool(x, *given), ops.max_pool_indices(x, *given)

    @aten(f"avg_pool{rank}d")
    def avg_pool(
        y: Result,
        x: Output,
        window: list[int],
        stride: Any = (),
        padding: Any = (0,),
        ceil_mode: bool = False,
        count_padding: bool = True,
        divisor: int | None = None,
    ) -> Tensor:
        given = settings(window, stride, padding)
        if divisor is not None:
            return None
        return ops.avg_pool(x, *given, ceil_mode=ceil_mode, count_padding=count_padding)

    def adaptive(pool: Any, y: Result, x: Any, sizes: list[int]) -> Tensor:
        pairs = list(zip(x.shape[-rank:], y.shape[-rank:], strict=True))
        if any(not new or old % new for old, new in pairs):
            return None
        return pool(y, x, [old // new for old, new in pairs])

    aten(f"_adaptive_avg_pool{rank}d")(partial(adaptive, lambda y, x, w: ops.avg_pool(x, w)))
    aten(f"adaptive_max_pool{rank}d")(partial(adaptive, max_pool))


_pooling(2)
_pooling(3)


@aten("upsample_nearest1d.default upsample_nearest2d.default upsample_nearest3d.default")
def upsample_nearest(y: Result, x: Any, sizes: list[int], *scales: Any) -> Tensor:
    pairs = list(zip(x.shape[2:], sizes, strict=True))
    if any(new % old for old, new in pairs) or any(scale and scale % 1 for scale in scales):
        return None
    return x[(..., *np.ix_(*(np.arange(new) // (new // old) for old, new in pairs)))]


@aten("upsample_linear1d.default upsample_bilinear2d.default upsample_trilinear3d.default")
def upsample_linear(y: Result, x: Any, sizes: list[int], corners: bool, *scales: Any) -> Tensor:
    """Along each axis in turn, a mix of the two nearest elements."""
    real = np.result_type(y.dtype, np.float32).type
    for axis, new, scale in zip(range(-len(sizes), 0), sizes, (*scales, *[None] * 3), strict=False):
        old, places = x.shape[axis], np.arange(new, dtype=real)
        if old == new:
            if scale not in (None, 1):
                return None
            continue
        if corners:
            places = places * real((old - 1) / max(new - 1, 1) * (new > 1))
        else:
            places = ((places + 0.5) * real(1 / scale if scale else old / new) - 0.5).clip(0)
        below = np.minimum(places.astype(int), old - 1)
        share = (places - below).clip(0, 1).astype(y.dtype).reshape(-1, *[1] * (-1 - axis))
        above = np.minimum(below + 1, old - 1)
        x = ops.gather(x, below, axis) * (1 - share) + ops.gather(x, above, axis) * share
    return x


@aten("pixel_shuffle")
def pixel_shuffle(y: Result, x: Any, factor: int) -> Tensor:
    blocks = ops.reshape(x, (math.prod(y.shape[:-2]), factor, factor, *x.shape[-2:]))
    return reshape(y, ops.transpose(blocks, (0, 3, 1, 4, 2)))


def _affine(scale: Any, bias: Any) -> tuple[Any, Any]:
    return 1.0 if scale is None else scale, 0.0 if bias is None else bias


@aten("native_batch_norm.default cudnn_batch_norm.default")
def batch_norm(y: Result, x: Output, scale: Any, bias: Any, *rest: Any) -> Tensor:
    mean, variance, training, _, epsilon = rest
    scale, bias = _affine(scale, bias)
    mean, variance = (None, None) if training else (mean, variance)
    return ops.batch_norm(x, scale, bias, mean, variance, epsilon=epsilon)


@aten("native_layer_norm.default")
def layer_norm(y: Result, x: Output, shape: Any, scale: Any, bias: Any, epsilon: float) -> Tensor:
    axis = -1 if len(shape) == 1 else tuple(range(-len(shape), 0))
    return ops.layer_norm(x, *_affine(scale, bias), axis, epsilon)


@aten("native_group_norm.default")
def group_norm(y: Result, x: Output, scale: Any, bias: Any, *rest: Any) -> Tensor:
    batch, channels, places, groups, epsilon = rest
    grouped = ops.reshape(x, (batch, groups, channels // groups, places))
    scale, bias = (None if v is None else ops.reshape(v, (groups, -1, 1)) for v in (scale, bias))
    return reshape(y, ops.layer_norm(grouped, *_affine(scale, bias), (2, 3), epsilon))


@aten("_safe_softmax")
def safe_softmax(y: Result, x: Output, dim: int, dtype: Any = None) -> Tensor:
    return formulas.safe_softmax(x, dim)


@aten("embedding.default")
def embedding(
    y: Result, weight: Output, ids: Output, padding: int = -1, scaled: bool = False, *sparse: bool
) -> Tensor:
    return None if scaled else ops.embedding(weight, ids, None if padding < 0 else padding)


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return getattr(ops, _REDUCTIONS[reduction])(losses) if reduction else losses


@aten("nll_loss_forward.default nll_loss2d_forward.default")
def nll_loss(y: Result, log_p: Any, labels: Any, weight: Any, reduction: int, ignored: int) -> Any:
    return formulas.nll_loss(log_p, labels, weight, _REDUCTIONS[reduction], ignored)


@aten("mse_loss.default")
def mse_loss(y: Result, x: Output, target: Output, reduction: int = 1) -> Tensor:
    return _reduced(ops.square(y.cast(x) - y.cast(target)), reduction)


def _huber(error: Tensor, delta: float) -> Tensor:
    """Without `where`, whose unused square would make NaN of an infinite error."""
    slope = ops.clip(error, -delta, delta)
    return slope * (error - slope / 2)


@aten("huber_loss.default")
def huber_loss(y: Result, x: Output, target: Output, reduction: int = 1, delta: float = 1) -> Any:
    return _reduced(_huber(y.cast(x) - y.cast(target), delta), reduction)


@aten("smooth_l1_loss.default")
def smooth_l1(y: Result, x: Output, target: Output, reduction: int = 1, beta: float = 1) -> Any:
    return _reduced(_huber(y.cast(x) - y.cast(target), beta) / beta, reduction) if beta else None


@aten("binary_cross_entropy.default")
def binary_cross_entropy(
    y: Result, p: Output, target: Output, weight: Any = None, reduction: int = 1
) -> Tensor:
    losses = ops.binary_cross_entropy(p, target)
    return _reduced(losses if weight is None else losses * weight, reduction)


@aten("binary_cross_entropy_with_logits.default")
def binary_cross_entropy_with_logits(
    y: Result, x: Output, target: Any, weight: Any = None, positive: Any = None, reduction: int = 1
) -> Tensor:
    """Each class has its own term, so that neither is a difference of large numbers."""
    of_ones = target if positive is None else target * positive
    losses = of_ones * ops.softplus(-x) + (1 - target) * ops.softplus(x)
    return _reduced(losses if weight is None else losses * weight, reduction)
