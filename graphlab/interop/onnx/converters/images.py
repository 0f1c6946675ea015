"""Resize and GridSample. Each result is a weighted sum of the elements around a place.

The places and weights are written in our ops: with known sizes they are computed at import, and
with others they are nodes.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float
from graphlab.interop.common.converters import CannotRun, one_of
from graphlab.interop.common.formulas import dims, rank, size
from graphlab.interop.onnx.node import OnnxNode, converts, widened
from graphlab.ops.array.joining import with_size

_COORDINATES = (
    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_crop_and_resize tf_half_pixel_for_nn"
)
_NEAREST: dict[str, Any] = {
    "round_prefer_floor": lambda at: ops.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: ops.floor(at + 0.5),
    "floor": ops.floor,
    "ceil": ops.ceil,
}


def _linear(distance: Tensor) -> Tensor:
    return ops.maximum(1 - distance, 0)


def _cubic(d: Tensor, a: float) -> Tensor:
    near, far = ((a + 2) * d - (a + 3)) * d * d + 1, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
    return ops.where(d <= 1, near, ops.where(d < 2, far, 0))


class _Axis(NamedTuple):
    """One axis of a Resize. Its scale is `more / less`, kept apart so that no place is rounded."""

    axis: int
    old: Tensor
    new: Tensor
    more: Tensor
    less: Tensor
    start: Tensor = 0.0
    end: Tensor = 1.0

    def places(self, mode: str) -> Tensor:
        """Where each element of the result lies in the input."""
        _, old, new, more, less, start, end = self
        i = ops.cast(ops.dynamic_range(0, new, 1), "float64")
        if mode in ("align_corners", "tf_crop_and_resize"):
            along = i * (old - 1) / ops.maximum(new - 1, 1)
            if mode == "tf_crop_and_resize":
                along = ops.where(new > 1, along, (old - 1) / 2) * (end - start) + start * (old - 1)
            return along
        at = (i if mode == "asymmetric" else i + 0.5) * less / more
        if mode == "half_pixel_symmetric":
            at = at + (old - new * less / more) / 2
        # A scale is a float32, and 3 / 0.6 should be 5.
        at = ops.cast(ops.cast(at, "float32"), "float64")
        at = at if mode in ("asymmetric", "tf_half_pixel_for_nn") else at - 0.5
        return ops.where(new > 1, at, 0) if mode == "pytorch_half_pixel" else at


def _elements(node: OnnxNode, vector: Any, count: int) -> list[Tensor]:
    """Numbers where they are known, else tensors."""
    known = node.numbers(vector) or node.partial(vector) or [None] * count
    if len(known) != count:
        raise FormatError(f"it needs {count} scales, sizes or bounds, not {len(known)}")
    return [vector[i] if number is None else number for i, number in enumerate(known)]


def _is_given(x: Any) -> bool:
    return x is not None and not (isinstance(x, Output) and x.shape == (0,))


def _by_scales(node: OnnxNode, x: Output, axes: list[int], scales: Any) -> list[_Axis]:
    found = []
    for axis, scale in zip(axes, _elements(node, scales, len(axes)), strict=True):
        if isinstance(scale, Output):
            scale = ops.stop_gradient(scale)
        elif not 0 < scale < math.inf:
            raise FormatError(f"one of its scales is {scale}")
        old = size(x, axis)
        new = ops.cast(ops.cast(old, "float32") * ops.cast(scale, "float32"), "int64")
        found.append(_Axis(axis, old, new, scale, 1))
    return found


def _by_sizes(
    node: OnnxNode, x: Output, axes: list[int], sizes: Output, policy: str
) -> list[_Axis]:
    pairs = zip(axes, _elements(node, sizes, len(axes)), strict=True)
    found = [_Axis(axis, (old := size(x, axis)), new, new, old) for axis, new in pairs]
    one_of("keep_aspect_ratio_policy", policy, "stretch", "not_larger", "not_smaller")
    if policy == "stretch":
        return found
    scale = (ops.min if policy == "not_larger" else ops.max)([a.new / a.old for a in found])
    return [_Axis(a.axis, a.old, ops.cast(scale * a.old + 0.5, "int64"), scale, 1) for a in found]


@converts("Resize Upsample")
def resize(
    node: OnnxNode,
    x: Output,
    roi: Any = None,
    scales: Any = None,
    sizes: Any = None,
    *,
    mode: str,
    antialias: int = 0,
    axes: Any = None,
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "floor",
) -> Tensor:
    if node.version < 11 and scales is None:
        roi, scales = None, roi
    how = one_of("coordinate mode", coordinate_transformation_mode, *_COORDINATES.split())
    one_of("nearest_mode", nearest_mode, *_NEAREST)
    if one_of("mode", mode, "nearest", "linear", "cubic") != "nearest" and not is_float(x):
        raise CannotRun("ONNX does not say how interpolated integers are rounded")
    if _is_given(scales) == _is_given(sizes):
        raise FormatError("it needs either scales or sizes")
    listed = [range(rank(x))[axis] for axis in axes or range(rank(x))]
    if _is_given(scales):
        resized = _by_scales(node, x, listed, scales)
    else:
        resized = _by_sizes(node, x, listed, sizes, keep_aspect_ratio_policy)
    crops = how == "tf_crop_and_resize"
    if crops:
        if _is_given(scales):
            raise CannotRun("runtimes differ on the size of a crop that is scaled")
        bounds = _elements(node, roi, 2 * len(listed))
        resized = [
            a._replace(start=bounds[i], end=bounds[len(listed) + i]) for i, a in enumerate(resized)
        ]
    y, outside = x if mode == "nearest" else widened(x), []
    for a in resized:
        numbers = (a.more, a.less, a.start, a.end)
        is_kept = not any(isinstance(n, Output) for n in numbers) and a.more == a.less
        if is_kept and (a.start, a.end) == (0, 1):
            continue
        length = None if isinstance(a.new, Output) else int(a.new)
        node.spend(_BYTES_PER_WEIGHT * max(length or 0, 0), a.axis)
        at, shape = a.places(how), with_size(y.shape, a.axis, length)
        if crops:
            outside.append(((at < 0) | (at > a.old - 1), a.axis))
        if mode == "nearest":
            rounded = _NEAREST[nearest_mode](at)
            if node.version < 11:  # then, shrinking rounded up
                rounded = ops.where(ops.less(a.more, a.less), ops.ceil(at), rounded)
            y = _taken(y, rounded, a)
        else:
            cubic = None if mode == "linear" else cubic_coeff_a
            y = _blended(node, y, at, a, cubic, antialias, exclude_outside)
        y = y if y.shape == shape else ops.ensure_shape(y, shape)
    for is_outside, axis in outside:
        y = ops.where(ops.on_axis(is_outside, y, axis), np.array(extrapolation_value, y.dtype), y)
    return ops.to_dtype(y, x.dtype)


_BYTES_PER_WEIGHT = 64
"""The bytes that one place or weight takes while it is computed."""


def _taken(x: Output, places: Tensor, a: _Axis) -> Tensor:
    return ops.gather(x, ops.cast(ops.clip(places, 0, a.old - 1), "int64"), a.axis)


def _blended(
    node: OnnxNode,
    x: Output,
    at: Tensor,
    a: _Axis,
    cubic: float | None,
    antialias: int,
    exclude: int,
) -> Tensor:
    """To shrink without aliasing, the kernel is widened."""
    squeeze = ops.minimum(a.more / a.less, 1) if antialias else 1.0
    reach = ops.cast(ops.ceil((1 if cubic is None else 2) / squeeze), "int64")
    if not isinstance(reach, Output):
        node.spend(_BYTES_PER_WEIGHT * 2 * int(reach) * (at.shape[0] or 1), (a.axis, "weights"))
    around = ops.expand_dims(ops.floor(at), 1) + ops.dynamic_range(1 - reach, reach + 1, 1)
    distance = ops.abs(around - ops.expand_dims(at, 1)) * squeeze
    weights = _linear(distance) if cubic is None else _cubic(distance, cubic)
    if exclude:
        weights = ops.where((around < 0) | (around > a.old - 1), 0, weights)
    weights = ops.cast(weights / ops.sum(weights, 1, keepdims=True), x.dtype)
    weights = ops.expand_dims(weights, tuple(range(2, 1 + rank(x) - a.axis)))
    taken = _taken(x, around, a)
    if isinstance(weights, Output):  # it may be the batch, where a NaN must not reach its neighbour
        taken = ops.where(weights == 0, 0, taken)
    return ops.sum(taken * weights, a.axis + 1)


def _reflected(at: Tensor, low: Any, high: Any) -> Tensor:
    span = ops.maximum(high - low, 1e-30)
    return low + span - ops.abs((at - low) % (2 * span) - span)


@converts("GridSample")
def grid_sample(
    node: OnnxNode, x: Output, grid: Output, *, align_corners: int, mode: str, padding_mode: str
) -> Tensor:
    mode = one_of("mode", mode.removeprefix("bi"), "nearest", "linear", "cubic")
    one_of("padding_mode", padding_mode, "zeros", "border", "reflection")
    if not is_float(x) or rank(x) > 5:
        raise CannotRun("it takes floats with at most three axes of space")
    grid, space, margin = widened(grid), dims(x)[2:], 0 if align_corners else 0.5

    def inside(at: Tensor, last: Tensor) -> Tensor:
        if padding_mode == "reflection":
            at = _reflected(at, -margin, last + margin)
        return ops.clip(at, 0, last)

    neighbours = []  # per axis: each neighbour's index and weight
    for axis, length in enumerate(space):
        last = ops.cast(length - 1, grid.dtype)
        at = (grid[..., len(space) - 1 - axis] + 1) / 2 * (last + 2 * margin) - margin
        if mode != "cubic" and padding_mode != "zeros":
            at = inside(at, last)
        low = ops.stop_gradient(ops.round(at) if mode == "nearest" else ops.floor(at))
        part = at - low
        weights: dict[int, Tensor] = {0: ops.ones_like(low)}
        if mode == "linear":
            weights = {0: 1 - part, 1: part}
        elif mode == "cubic":
            weights = {k: _cubic(k - part if k > 0 else part - k, -0.75) for k in (-1, 0, 1, 2)}
        neighbours.append([(low + k, inside(low + k, last), w) for k, w in weights.items()])
    pixels, total = ops.moveaxis(widened(x), 1, -1), None
    for corner in itertools.product(*neighbours):
        wanted, found, shares = zip(*corner, strict=True)
        value = ops.gather_nd(pixels, ops.cast(ops.round(ops.stack(found, -1)), "int64"), 1)
        if padding_mode == "zeros":
            is_inside = ops.all(ops.stack(wanted, -1) == ops.stack(found, -1), -1, keepdims=True)
            value = ops.where(is_inside, value, 0)
        value = value * ops.expand_dims(math.prod(shares[1:], start=shares[0]), -1)
        total = value if total is None else total + value
    return ops.to_dtype(ops.moveaxis(total, -1, 1), x.dtype)
