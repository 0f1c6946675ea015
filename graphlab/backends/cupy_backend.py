"""Arrays on an NVIDIA GPU."""

import importlib
from typing import Any

from graphlab.backends.base import Backend
from graphlab.core.errors import BackendError
from graphlab.core.tensor_type import Array, is_torch_tensor, on_host


class CuPyBackend(Backend):
    name = "cupy"
    on_device = True

    def __init__(self) -> None:
        try:
            self.library = importlib.import_module("cupy")
        except ImportError as error:
            if error.name != "cupy":
                raise BackendError(f"CuPy is installed, but does not load: {error}") from error
            raise BackendError(
                "CuPy is not installed. Install graphlab with its cuda12 or cuda13 extra."
            ) from error
        try:
            if not self.library.cuda.runtime.getDeviceCount():
                raise RuntimeError("CUDA counts 0 devices.")
        except RuntimeError as error:
            raise BackendError(f"CuPy is installed, but finds no GPU: {error}") from error

    def asarray(self, value: Any, dtype: Any = None) -> Array:
        if is_torch_tensor(value):
            value = value.float() if str(value.dtype) == "torch.bfloat16" else value
            value = self.library.from_dlpack(value.detach()) if value.is_cuda else on_host(value)
        return self.library.asarray(value, dtype)

    def to_host(self, array: Array) -> Array:
        return self.library.asnumpy(array)

    def for_user(self, array: Array) -> Array:
        return array

    @property
    def special(self) -> Any:
        return importlib.import_module("cupyx.scipy.special")
