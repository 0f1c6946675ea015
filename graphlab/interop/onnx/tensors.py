"""Reading a model's tensors, within a budget and from nowhere but its own folder."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import onnx_ir as ir

from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, Shape
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.file_errors import RAISE_THE_LIMIT
from graphlab.interop.onnx import dtypes


def declared_shape(value: ir.Value) -> Shape:
    """Some exporters write -1 for a size that varies."""
    if value.shape is None:
        return None
    return tuple(n if isinstance(n, int) and n >= 0 else None for n in value.shape)


def unsupported_type(value: ir.Value) -> str | None:
    """What a value is declared to be, if graphlab does not support that type."""
    if value.type is None:
        return None
    if not isinstance(value.type, ir.TensorType):
        return type(value.type).__name__.removesuffix("Type").lower()
    return None if value.dtype in (*dtypes.OURS, 0) else dtypes.name_of(value.type.dtype)


class TensorReader:
    def __init__(self, max_bytes: int, model_path: Path | None) -> None:
        self.max_bytes, self.model_path = max_bytes, model_path
        self._spent: dict[Any, int] = {}
        self._total = 0

    def spend(self, key: Any, size: int) -> None:
        """Count memory before it is taken. A loop's body is built again, but counts once."""
        self._total += size - self._spent.get(key, 0)
        self._spent[key] = size
        self._check_size("its tensors take", self._total)

    def check(self, x: Output) -> None:
        """No one tensor may be larger than the budget, though only a run will make it."""
        if x.shape:
            count = math.prod(1 if n is None else n for n in x.shape)
            self._check_size(f"its shape {x.shape} takes", count * x.dtype.itemsize)

    def _check_size(self, subject: str, size: int) -> None:
        if size > self.max_bytes:
            raise FormatError(f"{subject} more than {self.max_bytes:,} bytes. {RAISE_THE_LIMIT}")

    def declare(self, key: Any, tensor: Any) -> None:
        shape, dtype = tensor.shape.numpy(), dtypes.holder(tensor.dtype)
        if min(shape, default=0) < 0 or not tensor.dtype:
            raise FormatError(f"the tensor {tensor.name!r} has no valid shape and type")
        self.spend(key, math.prod(shape) * (dtype.itemsize if dtype else 0))

    def read(self, key: Any, tensor: Any) -> Array:
        """A tensor of a narrow type, such as bfloat16 or int4, is widened."""
        self.declare(key, tensor)
        if (dtype := dtypes.holder(tensor.dtype)) is None:
            raise CannotRun(f"graphlab has no {dtypes.name_of(tensor.dtype)} tensors")
        try:
            source = self._located(tensor) if isinstance(tensor, ir.ExternalTensor) else tensor
            return np.asarray(source.numpy(), dtype).reshape(tensor.shape.numpy())
        except (ValueError, TypeError, OSError, AssertionError, RuntimeError) as error:
            raise FormatError(f"the tensor {tensor.name!r} cannot be read: {error}") from error

    def _located(self, tensor: ir.ExternalTensor) -> ir.ExternalTensor:
        location = str(tensor.location)
        where = f"its data is in {location!r}"
        if self.model_path is None:
            raise FormatError(f"{where}. Open the model with gl.load(path), which looks beside it")
        relative = PureWindowsPath(location)  # which takes either slash
        file = self.model_path.parent.joinpath(*relative.parts).resolve()
        # In a download cache the model and its data are both links into one other folder.
        homes = (self.model_path.parent.resolve(), self.model_path.resolve().parent)
        if relative.anchor or ".." in relative.parts or not any(map(file.is_relative_to, homes)):
            raise FormatError(f"{where}, which lies outside the model's folder")
        if not file.is_file():
            raise FormatError(f"{where}, which is missing")
        offset, size = tensor.offset or 0, tensor.nbytes
        if tensor.length not in (None, size):
            raise FormatError(f"it takes {size:,} bytes, but its length is {tensor.length:,}")
        if not 0 <= offset <= file.stat().st_size - size:
            raise FormatError(f"{where}, which has no {size:,} bytes from byte {offset:,} on")
        return ir.ExternalTensor(
            file.name,
            offset,
            size,
            tensor.dtype,
            shape=tensor.shape,
            name=tensor.name or "",
            base_dir=file.parent,
        )
