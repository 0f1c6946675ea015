"""Arrays in main memory."""

from typing import Any

import numpy as np

from graphlab.backends.base import Backend
from graphlab.core.tensor_type import Array


class NumPyBackend(Backend):
    name = "numpy"
    library = np

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        if hasattr(type(value), "__cuda_array_interface__"):
            value = value.get()
        return np.asarray(value, dtype)

    def to_host(self, array: Array) -> Array:
        return np.asarray(array)

    def for_user(self, array: Array) -> Array:
        return array if array.ndim else array[()]

    @property
    def special(self) -> Any:
        import scipy.special  # slow to import, and few ops need it

        return scipy.special
