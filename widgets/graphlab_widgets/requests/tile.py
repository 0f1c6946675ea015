"""The part of a tensor that is in view, as one byte of colour for each cell."""

import math
from collections.abc import Sequence

import numpy as np

from graphlab.backends import Backend
from graphlab.core.errors import GraphlabError
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number
from graphlab_widgets.requests.heatmap import cut_down
from graphlab_widgets.requests.tensor_stats import Tally, fraction
from graphlab_widgets.wire import schema

_MOST_PRINTED = 5_000
_DECADES = 6


def region(array: Array, ranges: Sequence[Sequence[int]]) -> Array:
    """A view of one [start, stop] along each axis."""
    if len(ranges) != array.ndim or not all(
        0 <= start < stop <= size for (start, stop), size in zip(ranges, array.shape, strict=True)
    ):
        raise GraphlabError(f"A tensor of shape {array.shape} has no part {ranges}.")
    return array[(*(slice(*pair) for pair in ranges), ...)]


def cells_of(array: Array, backend: Backend, request: schema.TileRequest) -> Array:
    """A region on the host, as facets × colours × rows × columns."""
    roles, block = request["axes"], request["block"]
    axes = roles["facets"], roles["colours"], roles["rows"], roles["columns"]
    part, shown = region(array, request["ranges"]), [axis for axis in axes if axis is not None]
    sizes = [1 if axis is None else part.shape[axis] for axis in axes]
    count = sizes[0] * sizes[1] * math.ceil(sizes[2] / block[0]) * math.ceil(sizes[3] / block[1])
    if count > schema.MAX_TILE_CELLS:
        raise GraphlabError(f"A tile has at most {schema.MAX_TILE_CELLS:,} cells, not {count:,}.")
    others = [axis for axis in range(part.ndim) if axis not in shown]
    return cut_down(part.transpose((*others, *shown)).reshape(sizes), block, backend)


def coloured(
    cells: Array, tally: Tally, log: bool, brightness: bool
) -> tuple[schema.ColourScale, bytes]:
    """The legend, and each cell's place on it from −FULL_LEVEL to FULL_LEVEL.

    The scale spans the tally. It is centred on 0, unless it is an image's brightness.
    """
    numbers, largest = cells.astype(float), float(tally.largest)
    low, high = (tally.low, tally.high) if brightness else (-tally.largest, tally.largest)
    log = log and not brightness and largest > 0
    with np.errstate(all="ignore"):
        place = 2 * fraction(numbers, low, high) - 1 if brightness else numbers / (largest or 1)
        if log:
            place = np.sign(place) * np.maximum(1 + np.log10(np.abs(place)) / _DECADES, 0)
    levels = np.select(
        [np.isnan(numbers), np.isinf(numbers)],
        [schema.NAN_LEVEL, schema.INF_LEVEL],
        np.rint(place * schema.FULL_LEVEL),
    )
    legend: schema.ColourScale = {
        "low": number(low),
        "high": number(high),
        "negative": tally.low < 0,
        "floor": number(largest / 10**_DECADES) if log else None,
    }
    return legend, levels.astype(np.int8).tobytes()


def printed(cells: Array) -> list[str] | None:
    return list(map(number, cells.ravel().tolist())) if cells.size <= _MOST_PRINTED else None
