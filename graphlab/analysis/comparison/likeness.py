"""Whether two arrays hold the same numbers, though they may be laid out differently."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from graphlab.analysis.comparison.matching import relative_change
from graphlab.core.tensor_type import Array

Layout = Callable[[Array], Array]
_QUANTILES, _MOST_AXES = 64, 5


def distance(a: Array, b: Array) -> float:
    """‖b − a‖ / max(‖a‖, ‖b‖), or inf if their NaNs and infs differ."""
    return relative_change([(a.ravel(), b.ravel())])


def layouts(given: tuple[int, ...], wanted: tuple[int, ...]) -> Iterator[Layout]:
    """The ways to give an array another shape of its size: a reshape, before or after its axes
    are reordered."""
    own, other = ([n for n in shape if n != 1] for shape in (given, wanted))

    def through(shape: list[int], order: tuple[int, ...]) -> Layout:
        return lambda x: x.reshape(shape).transpose(order).reshape(wanted)

    for order in itertools.permutations(range(len(own))):
        yield through(own, order)
        if len(own) > _MOST_AXES:
            return
    if len(own) < len(other) <= _MOST_AXES:
        for order in itertools.permutations(range(len(other))):
            yield through([other[i] for i in np.argsort(order)], order)


def best_layout(a: Array, b: Array, enough: float = 0) -> tuple[float, Layout]:
    """How near a comes to b, and the layout in which it does."""
    best: Any = None
    for layout in layouts(a.shape, b.shape):
        if (gap := distance(layout(a), b)) <= enough:
            return gap, layout
        best = (gap, layout) if best is None or gap < best[0] else best
    return best  # type: ignore[no-any-return]


def _signature(x: Array) -> Array:
    """The means of up to 64 runs of its sorted elements. No layout changes them."""
    ordered = np.sort(
        np.nan_to_num(x.astype(float).ravel(), posinf=1e30, neginf=-1e30).clip(-1e30, 1e30)
    )
    starts = np.linspace(0, x.size, min(x.size, _QUANTILES), endpoint=False).astype(int)
    return np.add.reduceat(ordered, starts) / np.diff([*starts, x.size])


class Index:
    """Finds the arrays that may be near another, without going through all their elements."""

    def __init__(self, arrays: Mapping[Any, Array]) -> None:
        self._keys: dict[int, list[Any]] = defaultdict(list)
        for key, x in arrays.items():
            self._keys[x.size].append(key)
        self._rows = {
            size: np.array([_signature(arrays[key]) for key in keys])
            for size, keys in self._keys.items()
        }
        self._norms = {size: np.linalg.norm(rows, axis=1) for size, rows in self._rows.items()}

    def near(self, x: Array, limit: float, most: int = 16) -> Iterable[Any]:
        """The nearest first; and of equals, the earliest."""
        if x.size not in self._rows:
            return []
        own = _signature(x)
        sizes = np.maximum(self._norms[x.size], np.linalg.norm(own))
        gaps = np.linalg.norm(self._rows[x.size] - own, axis=1) / np.where(sizes, sizes, 1)
        return [
            self._keys[x.size][i]
            for i in np.argsort(gaps, kind="stable")[:most]
            if gaps[i] <= 2 * limit
        ]


def factor_between(a: Array, b: Array, tolerance: float) -> float | None:
    """The c for which b = c × a, for arrays of one size."""
    a, b = a.astype(float).ravel(), b.astype(float).ravel()
    with np.errstate(all="ignore"):
        factor = float(a @ b / (a @ a))
    is_one = factor and math.isfinite(factor) and distance(factor * a, b) <= tolerance
    return factor if is_one else None
