"""What sliding windows cover, as one array, and the way back.

Large images are copied slice by slice. The rows of small ones are too short for that to be quick,
so their elements are looked up in a table, which the slices make once.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlab.backends import current_backend, get_backend, xp
from graphlab.core.tensor_type import Array
from graphlab.ops.nn.windows import Slide, stops

LARGEST_TABLE = 2**17


def unfold(x: Array, axes: Sequence[Slide], fill: Any = 0) -> Array:
    """Every window over x's last axes, as (..., *window, *stops)."""
    if not _is_small(axes):
        return _unfold_by_slices(x, axes, fill)
    return _looked_up(x, len(axes), _sources(tuple(axes)), fill)


def fold(windows: Array, axes: Sequence[Slide]) -> Array:
    """The transpose of `unfold`: each element is added to the place that it would be read from."""
    if not _is_small(axes):
        return _fold_by_slices(windows, axes)
    terms = _looked_up(windows, 2 * len(axes), _terms(tuple(axes)), 0)
    along = -1 - len(axes)
    return xp.squeeze(terms, along) if terms.shape[along] == 1 else xp.sum(terms, axis=along)


def _is_small(axes: Sequence[Slide]) -> bool:
    return 0 < math.prod(axis.window * max(axis.size, axis.stops) for axis in axes) <= LARGEST_TABLE


def _looked_up(x: Array, rank: int, table: Array, fill: Any) -> Array:
    """x's last axes, flattened and indexed by a table. One past their end stands for `fill`."""
    lead, size = x.shape[:-rank], math.prod(x.shape[-rank:])
    rows = x.reshape(math.prod(lead), size)
    if (table == size).any():
        rows = xp.concatenate([rows, xp.full((len(rows), 1), fill, x.dtype)], axis=1)
    return current_backend().take_columns(rows, xp.asarray(table)).reshape(*lead, *table.shape)


@functools.lru_cache(maxsize=64)
def _sources(axes: tuple[Slide, ...]) -> Array:
    """Which element of the data stands at each (*window, *stops)."""
    sizes = [axis.size for axis in axes]
    with get_backend("numpy").computing():
        numbers = np.arange(math.prod(sizes)).reshape(sizes)
        return _unfold_by_slices(numbers, axes, numbers.size)


@functools.lru_cache(maxsize=64)
def _terms(axes: tuple[Slide, ...]) -> Array:
    """The elements of the windows that each element of the data went to, as (term, *space)."""
    sources, sizes = _sources(axes).ravel(), [axis.size for axis in axes]
    places = np.argsort(sources, kind="stable")[: np.count_nonzero(sources < math.prod(sizes))]
    targets = sources[places]
    term = np.arange(len(places)) - np.searchsorted(targets, targets)
    table = np.full((term.max(initial=0) + 1, math.prod(sizes)), sources.size)
    table[term, targets] = places
    return table.reshape(len(table), *sizes)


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


def _unfold_by_slices(x: Array, axes: Sequence[Slide], fill: Any) -> Array:
    lead = x.shape[: x.ndim - len(axes)]
    in_data, in_padded = _overlap(axes)
    padded = xp.full((*lead, *(axis.reach for axis in axes)), fill, x.dtype)
    padded[in_padded] = x[in_data]
    windows = xp.empty((*lead, *(axis.window for axis in axes), *stops(axes)), x.dtype)
    for piece, covered in _pieces(axes):
        target = _paired(windows[piece], len(axes))
        target[...] = padded[covered].reshape(target.shape)
    return windows


def _fold_by_slices(windows: Array, axes: Sequence[Slide]) -> Array:
    lead = windows.shape[: windows.ndim - 2 * len(axes)]
    padded = xp.zeros((*lead, *(axis.reach for axis in axes)), windows.dtype)
    for piece, covered in _pieces(axes):
        target = padded[covered]
        xp.add(target, _paired(windows[piece], len(axes)).reshape(target.shape), out=target)
    in_data, in_padded = _overlap(axes)
    x = xp.zeros((*lead, *(axis.size for axis in axes)), windows.dtype)
    x[in_data] = padded[in_padded]
    return x
