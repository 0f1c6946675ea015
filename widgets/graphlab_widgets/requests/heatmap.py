"""A tensor cut down to a small grid, before it leaves the device."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlab.backends import Backend
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number
from graphlab_widgets.wire.schema import HeatmapInfo, TensorPart

MOST_CELLS = 64
"""Along each side."""
_PRINTED_ROWS, _PRINTED_COLUMNS = 6, 5


def heatmap(of: TensorPart, array: Array, backend: Backend) -> tuple[HeatmapInfo, bytes]:
    """A description of the grid, and its cells as float64.

    The last axis runs across, and the others down.
    """
    grid = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    block = math.ceil(len(grid) / MOST_CELLS), math.ceil(grid.shape[1] / MOST_CELLS)
    host = cut_down(grid, block, backend)
    cells = host.astype("<f8")
    printed = len(host) <= _PRINTED_ROWS and host.shape[1] <= _PRINTED_COLUMNS
    largest = float(np.abs(cells[np.isfinite(cells)]).max(initial=0))
    description: HeatmapInfo = {
        "of": of,
        "shape": array.shape,
        "rows": len(cells),
        "columns": cells.shape[1],
        "block": block,
        "largest": largest,
        "largestText": number(largest),
        "texts": list(map(number, host.ravel().tolist())) if printed else None,
    }
    return description, cells.tobytes()


def cut_down(array: Array, block: Sequence[int], backend: Backend) -> Array:
    """One number for each block of the last two axes, on the host.

    It is the one farthest from 0, so that no NaN, inf or outlier is averaged away.
    """
    xp, high, low = backend.library, array, array
    if max(block) == 1:
        return backend.to_host(array)
    with backend.computing():
        # The longer side goes first, which leaves the least in between.
        for step, axis in sorted(zip(block, (-2, -1), strict=True), reverse=True):
            if step > 1:
                high, low = _runs(xp, high, axis, step, "max"), _runs(xp, low, axis, step, "min")
        high, low = high.astype(float), low.astype(float)
        return backend.to_host(xp.where(-low > high, low, high))


def _runs(xp: Any, array: Array, axis: int, step: int, reduction: str) -> Array:
    """Reduce each run of `step` elements. Splitting an axis copies nothing; padding it would."""
    array = array.swapaxes(axis, -1)
    whole, spare = divmod(array.shape[-1], step)
    runs = [array[..., : whole * step].reshape(*array.shape[:-1], whole, step)]
    if spare:
        runs.append(array[..., None, whole * step :])
    reduced = [getattr(run, reduction)(axis=-1) for run in runs]
    return xp.concatenate(reduced, axis=-1).swapaxes(axis, -1)
