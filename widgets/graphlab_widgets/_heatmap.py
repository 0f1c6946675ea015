"""A tensor cut down to a small grid, before it leaves the device."""

import math
from typing import Any

import numpy as np

from graphlab.backends import Backend
from graphlab.core.tensor_type import Array
from graphlab.debug.summary import number

MOST_CELLS = 64
"""Along each side."""
_PRINTED_ROWS, _PRINTED_COLUMNS = 6, 5


def heatmap(array: Array, backend: Backend) -> tuple[dict[str, Any], bytes]:
    """A description of the grid, and its cells as float64.

    The last axis runs across, and the others down. A cell that covers several elements shows
    the one farthest from 0, so that no NaN, inf or outlier is averaged away.
    """
    xp = backend.library
    grid = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    block = [math.ceil(size / MOST_CELLS) for size in grid.shape]
    if block != [1, 1]:
        spare = [(0, -size % step) for size, step in zip(grid.shape, block, strict=True)]
        padded = xp.pad(grid, spare)
        blocks = padded.reshape(-1, block[0], padded.shape[1] // block[1], block[1])
        high, low = blocks.max(axis=(1, 3)).astype(float), blocks.min(axis=(1, 3)).astype(float)
        grid = xp.where(-low > high, low, high)
    host = backend.to_host(grid)
    cells = host.astype("<f8")
    printed = len(host) <= _PRINTED_ROWS and host.shape[1] <= _PRINTED_COLUMNS
    largest = float(np.abs(cells[np.isfinite(cells)]).max(initial=0))
    description = {
        "rows": len(cells),
        "columns": cells.shape[1],
        "block": block,
        "largest": largest,
        "largestText": number(largest),
        "texts": list(map(number, host.ravel().tolist())) if printed else None,
    }
    return description, cells.tobytes()
