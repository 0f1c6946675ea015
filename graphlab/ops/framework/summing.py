"""Long sums of short floats.

NumPy adds pairwise only along the last axes of a contiguous array. Along any other it adds one
term at a time, and four million float32 terms then come out several percent wrong.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab.backends import xp
from graphlab.core.tensor_type import Array

LONG_SUM = 2048
"""With more terms than this added one at a time, they are added in float64."""


def drifts(x: Array, axis: Any) -> bool:
    """Whether NumPy's own sum over these axes would lose digits."""
    if x.size <= LONG_SUM or x.dtype.char not in "ef":
        return False
    axes = set(range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim))
    last = x.ndim - 1
    while last in axes and x.flags.c_contiguous:
        axes.remove(last)
        last -= 1
    return math.prod(x.shape[each] for each in axes) > LONG_SUM


def summing_kernel(name: str) -> Callable[..., Array]:
    """NumPy's reduction of this name, which adds up in float64 where it would drift."""

    def kernel(x: Array, axis: Any = None, **attrs: Any) -> Array:
        if not drifts(x, axis):
            return getattr(xp, name)(x, axis=axis, **attrs)
        return getattr(xp, name)(x, axis=axis, dtype=np.float64, **attrs).astype(x.dtype)

    return kernel
