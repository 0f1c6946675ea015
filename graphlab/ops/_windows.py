"""What convolution and pooling share: where a sliding window stands, and what it covers."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlab.backends import xp
from graphlab.core.errors import GraphError, ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Array, Dims

PADDING = Attribute(
    "padding",
    "any",
    0,
    description="A size, one per axis, or a (before, after) per axis. Or 'same_upper' or "
    "'same_lower': as much as gives a result per stride, with an odd one after or before.",
)
DILATION = Attribute("dilation", "int or ints", 1, description="The step inside the window.")
CHANNELS_LAST = Attribute(
    "channels_last", "bool", False, description="x is (batch, *space, channels)."
)


def per_axis(value: Any, rank: int, what: str, least: int = 1) -> tuple[int, ...]:
    values = tuple(value) if isinstance(value, tuple | list) else (value,) * rank
    if len(values) != rank or min(values, default=least) < least:
        raise ShapeError(f"{what} is a number from {least} up, or {rank} of them, not {value}")
    return values


def paddings(padding: Any, rank: int) -> Sequence[str | tuple[int, int]]:
    """Per axis: how much lies before and after it, or the way to work that out."""
    if isinstance(padding, str):
        if padding not in ("same_upper", "same_lower"):
            raise GraphError(f"padding is sizes, 'same_upper' or 'same_lower', not {padding!r}")
        return [padding] * rank
    sizes = padding if isinstance(padding, tuple | list) else [padding] * rank
    pairs = [size if isinstance(size, tuple | list) else (size, size) for size in sizes]
    if len(pairs) != rank or any(len(pair) != 2 for pair in pairs):
        raise ShapeError(f"padding needs a size or a pair for each of {rank} axes, not {padding}")
    return [(operator.index(before), operator.index(after)) for before, after in pairs]


class Slide(NamedTuple):
    """A window's way along one axis. Negative padding cuts the axis short."""

    size: int
    window: int
    stride: int
    dilation: int
    before: int
    after: int
    stops: int
    """At how many places the window stands."""

    @property
    def reach(self) -> int:
        """How much of the padded axis is covered, up to the end of the last window."""
        return max((self.stops - 1) * self.stride + (self.window - 1) * self.dilation + 1, 0)


def _slide(size: int, window: int, stride: int, dilation: int, pad: Any, ceil: bool) -> Slide:
    span = (window - 1) * dilation + 1
    if isinstance(pad, str):
        stops = -(-size // stride)
        total = max((stops - 1) * stride + span - size, 0)
        before = total // 2 if pad == "same_upper" else total - total // 2
        return Slide(size, window, stride, dilation, before, total - before, stops)
    before, after = pad
    stops = (before + size + after - span + (stride - 1) * ceil) // stride + 1
    if ceil and (stops - 1) * stride >= before + size:
        stops -= 1  # it would start past the data
    if stops < 1:
        raise ShapeError(f"a window that spans {span} does not fit in {before + size + after}")
    return Slide(size, window, stride, dilation, before, after, stops)


def slides(
    sizes: Dims, window: Dims, stride: Any, padding: Any, dilation: Any, ceil_mode: bool = False
) -> list[Any]:
    """A Slide for each axis, or None where a size is not known."""
    rank = len(window)
    if rank == 0 or any(n is not None and n < 1 for n in window):
        raise ShapeError(f"{window} is no window")
    strides, dilations = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
    axes = zip(sizes, window, strides, dilations, paddings(padding, rank), strict=True)
    return [
        None if n is None or k is None else _slide(n, k, s, d, pad, ceil_mode)
        for n, k, s, d, pad in axes
    ]


def stops(axes: Sequence[Slide | None]) -> tuple[Any, ...]:
    return tuple(axis and axis.stops for axis in axes)


def _overlap(axes: Sequence[Slide]) -> tuple[Any, Any]:
    """The part that the data and the padded data have in common, as an index into each."""
    in_data, in_padded = [], []
    for axis in axes:
        start = max(-axis.before, 0)
        stop = max(min(axis.size, axis.reach - axis.before), start)
        in_data.append(slice(start, stop))
        in_padded.append(slice(start + axis.before, stop + axis.before))
    return (..., *in_data), (..., *in_padded)


def _pieces(axes: Sequence[Slide]) -> Iterator[tuple[Any, Any]]:
    """Matching indices into the windows and the padded data, none with an element twice.

    Each axis is walked by the window's elements or by its stops, whichever are fewer.
    """
    every, choices = slice(None), list[list[tuple[Any, Any, slice]]]()
    for _, window, stride, dilation, *_, count in axes:
        if window <= count:
            choices.append([(i, every, _run(i * dilation, count, stride)) for i in range(window)])
        else:
            choices.append([(every, i, _run(i * stride, window, dilation)) for i in range(count)])
    for piece in itertools.product(*choices):
        elements, places, covered = zip(*piece, strict=True)
        yield (..., *map(_kept, elements + places)), (..., *covered)


def _run(start: int, count: int, step: int) -> slice:
    return slice(start, start + (count - 1) * step + 1, step)


def _kept(index: int | slice) -> slice:
    return index if isinstance(index, slice) else slice(index, index + 1)


def _paired(windows: Array, rank: int) -> Array:
    """A view of (..., *window, *stops) with each window axis beside its axis of stops."""
    lead = windows.ndim - 2 * rank
    order = np.arange(lead, windows.ndim).reshape(2, rank).T.ravel().tolist()
    return windows.transpose(*range(lead), *order)


def unfold(x: Array, axes: Sequence[Slide], fill: Any = 0) -> Array:
    """Every window over x's last axes, as (..., *window, *stops)."""
    lead = x.shape[: x.ndim - len(axes)]
    in_data, in_padded = _overlap(axes)
    padded = xp.full((*lead, *(axis.reach for axis in axes)), fill, x.dtype)
    padded[in_padded] = x[in_data]
    windows = xp.empty((*lead, *(axis.window for axis in axes), *stops(axes)), x.dtype)
    for piece, covered in _pieces(axes):
        target = _paired(windows[piece], len(axes))
        target[...] = padded[covered].reshape(target.shape)
    return windows


def fold(windows: Array, axes: Sequence[Slide]) -> Array:
    """The transpose of `unfold`: each element is added to the place that it would be read from."""
    lead = windows.shape[: windows.ndim - 2 * len(axes)]
    padded = xp.zeros((*lead, *(axis.reach for axis in axes)), windows.dtype)
    for piece, covered in _pieces(axes):
        target = padded[covered]
        xp.add(target, _paired(windows[piece], len(axes)).reshape(target.shape), out=target)
    in_data, in_padded = _overlap(axes)
    x = xp.zeros((*lead, *(axis.size for axis in axes)), windows.dtype)
    x[in_data] = padded[in_padded]
    return x
