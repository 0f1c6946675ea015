"""A whole tensor's counts, range and histogram, taken piece by piece so that it is not copied."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from graphlab.backends import Backend
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number
from graphlab_widgets.wire.schema import Counted, TensorStats

BINS = 32
_PIECE = 2**17  # elements
_NON_FINITE: dict[Literal["NaN", "inf"], str] = {"NaN": "isnan", "inf": "isinf"}


@dataclass
class Tally:
    counts: dict[Counted, int] = field(default_factory=lambda: {"NaN": 0, "inf": 0, "zero": 0})
    places: dict[Literal["NaN", "inf", "largest"], list[int]] = field(default_factory=dict)
    """The index of the first "NaN", of the first "inf", and of the "largest" finite number."""
    low: float = 0
    high: float = 0
    """The least and the greatest finite number."""

    @property
    def largest(self) -> float:
        return max(abs(self.low), abs(self.high))

    def joined(self, other: "Tally") -> "Tally":
        """Only the range of the two together, for one colour scale."""
        return Tally(low=min(self.low, other.low), high=max(self.high, other.high))

    @property
    def worst(self) -> list[int]:
        """The index of the element that stands for all of them in an overview."""
        return self.places.get("NaN", self.places.get("inf")) or self.places.get("largest", [])


def tally_of(array: Array, backend: Backend) -> Tally:
    xp, tally = backend.library, Tally()
    for origin, piece in _pieces(array):
        tally.counts["zero"] += int(xp.count_nonzero(piece == 0))
        is_finite = xp.isfinite(piece)
        finite = piece
        if not is_finite.all():
            finite = piece[is_finite]
            for kind, test in _NON_FINITE.items():
                found = getattr(xp, test)(piece)
                if count := int(xp.count_nonzero(found)):
                    tally.counts[kind] += count
                    tally.places.setdefault(kind, _first(found, origin))
        if finite.size:
            low, high = finite.min().item(), finite.max().item()
            first = "largest" not in tally.places
            farthest = max(high, low, key=abs)
            if first or abs(farthest) > tally.largest:
                tally.places["largest"] = _first(piece == farthest, origin)
            tally.low = low if first else min(low, tally.low)
            tally.high = high if first else max(high, tally.high)
    return tally


def describe(array: Array, tally: Tally, backend: Backend) -> TensorStats:
    """The tally for the page, with a histogram of the finite numbers in equal bins."""
    xp, low, high = backend.library, tally.low, tally.high
    whole = array.dtype.kind != "f" and high - low < BINS  # a bin for each whole number
    bins = np.zeros(int(high - low) + 1 if whole or low == high else BINS, int)
    for _, piece in _pieces(array):
        is_finite = xp.isfinite(piece)
        finite = piece.ravel() if is_finite.all() else piece[is_finite]
        if len(bins) == 1 or not finite.size:
            bins += finite.size
            continue
        if whole:
            place = finite.astype(int) - np.array(low).astype(int).item()
        else:
            place = fraction(finite, low, high)
            place *= BINS
        counts = backend.to_host(xp.bincount(place.astype(int), minlength=len(bins)))
        bins += counts[: len(bins)]
        bins[-1] += counts[len(bins) :].sum()  # the greatest number ends the last bin
    return {
        "dtype": str(array.dtype),
        "counts": tally.counts,
        "places": tally.places,
        "low": number(low),
        "high": number(high),
        "bins": bins.tolist() if bins.any() else [],
    }


def fraction(array: Array, low: float, high: float) -> Array:
    """How far from low to high each number lies. Scaled first, as high − low can overflow."""
    unit = float(max(abs(low), abs(high))) or 1.0
    result = array.astype(float)
    result /= unit
    result -= low / unit
    result /= high / unit - low / unit or 1.0
    return result


def _pieces(array: Array, origin: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Views that cover the array in order, each with the index of its first element."""
    origin = origin or (0,) * array.ndim
    if array.size <= _PIECE:
        yield origin, array
        return
    axis = next(axis for axis, size in enumerate(array.shape) if size > 1)
    step = max(1, _PIECE * array.shape[axis] // array.size)
    for start in range(0, array.shape[axis], step):
        part = array[(slice(None),) * axis + (slice(start, start + step),)]
        yield from _pieces(part, (*origin[:axis], origin[axis] + start, *origin[axis + 1 :]))


def _first(mask: Array, origin: tuple[int, ...]) -> list[int]:
    within = np.unravel_index(int(mask.argmax()), mask.shape)
    return [start + int(offset) for start, offset in zip(origin, within, strict=True)]
