"""What convolution and pooling share: where a sliding window stands."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlab.core.errors import GraphError, ShapeError
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import Dims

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
