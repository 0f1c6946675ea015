"""Arrays in main memory."""

from typing import Any

import numpy as np

from graphlab.backends.base import Backend
from graphlab.core.tensor_type import Array, on_host


class NumPyBackend(Backend):
    name = "numpy"
    library = np

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        return np.asarray(value if type(value) is np.ndarray else on_host(value), dtype)

    def to_host(self, array: Array) -> Array:
        return np.asarray(array)

    def for_user(self, array: Array) -> Array:
        return array if array.ndim else array[()]

    def take_columns(self, matrix: Array, indices: Array) -> Array:
        return matrix.take(indices, axis=1, mode="wrap")  # twice as fast as with the check

    @property
    def special(self) -> Any:
        import scipy.special  # slow to import, and few ops need it

        return scipy.special
