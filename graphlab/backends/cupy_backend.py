"""Arrays on an NVIDIA GPU."""

import importlib
from typing import Any

from graphlab.backends.base import Backend
from graphlab.core.errors import BackendError
from graphlab.core.tensor_type import Array


class CuPyBackend(Backend):
    name = "cupy"

    def __init__(self) -> None:
        try:
            self.library = importlib.import_module("cupy")
        except ImportError as error:
            raise BackendError(
                "CuPy is not installed. Install graphlab with its cuda12 or cuda13 extra."
            ) from error
        try:
            self.library.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise BackendError(f"CuPy is installed, but finds no GPU: {error}") from error

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        return self.library.asarray(value, dtype)

    def to_host(self, array: Array) -> Array:
        return self.library.asnumpy(array)

    def for_user(self, array: Array) -> Array:
        return array

    @property
    def special(self) -> Any:
        return importlib.import_module("cupyx.scipy.special")
