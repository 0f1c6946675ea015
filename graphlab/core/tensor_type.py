"""Dtypes and partly known shapes."""

import functools
import operator
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphlab.core.errors import DTypeError, ShapeError

Array: TypeAlias = Any
"""Real numbers: a NumPy or CuPy array."""
Tensor: TypeAlias = Any
"""An array or a symbolic Output. Ops and rules take both."""
DType: TypeAlias = np.dtype[Any]
Dims: TypeAlias = tuple[int | None, ...]
Shape: TypeAlias = Dims | None
"""None stands for an unknown size, or an unknown rank."""


class TensorType(NamedTuple):
    """What is known of a tensor before it is computed."""

    dtype: DType
    shape: Shape
    weak: bool = False
    """True for a Python number, which takes on the precision of the arrays it meets."""

    def __str__(self) -> str:
        return f"{self.dtype} {'of unknown shape' if self.shape is None else self.shape}"


PYTHON_FLOAT = TensorType(np.dtype(float), (), weak=True)


def as_dtype(dtype: Any) -> DType:
    """A NumPy dtype that graphlab supports."""
    try:
        result: DType = np.dtype(dtype)
    except TypeError as error:
        raise DTypeError(f"{dtype!r} is not a dtype.") from error
    if result.kind not in "biuf" or result.itemsize > 8:
        raise DTypeError(
            f"graphlab works on float16, float32, float64, integers and bool, not on {result}."
        )
    return result if result.isnative else result.newbyteorder()


def as_shape(shape: Any) -> Shape:
    """A shape from what a person would write: None, a size, or a sequence of sizes and Nones."""
    if shape is None:
        return None
    sizes = shape if isinstance(shape, Iterable) else (shape,)
    try:
        dims = tuple(None if size is None else operator.index(size) for size in sizes)
    except TypeError as error:
        raise ShapeError(f"{shape!r} is not a shape: sizes are whole numbers or None.") from error
    if any(size is not None and size < 0 for size in dims):
        raise ShapeError(f"{shape!r} is not a shape: write None for an unknown size.")
    return dims


def is_python_number(value: object) -> bool:
    """Whether a value is weakly typed. np.float64 derives from float, but is not."""
    return type(value) in (bool, int, float)


def fitting(value: Any) -> Any:
    """A Python int that no integer dtype holds, such as a factorial, becomes a float."""
    return float(value) if type(value) is int and not -(2**63) <= value < 2**64 else value


def is_float(tensor: Tensor) -> bool:
    """Whether a tensor can have a gradient."""
    return bool(tensor.dtype.kind == "f")


def is_known(shape: Shape) -> bool:
    """Whether the rank and every size are known."""
    return shape is not None and None not in shape


def shapes_fit(a: Shape, b: Shape) -> bool:
    """Whether two partly known shapes could be the same."""
    if a is None or b is None or a == b:
        return True
    return len(a) == len(b) and all(
        m is None or n is None or m == n for m, n in zip(a, b, strict=True)
    )


def common_shape(a: Shape, b: Shape) -> Shape:
    """What is known of a tensor that has either of two shapes."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


@functools.lru_cache(maxsize=1024)
def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's broadcasting, for partly known shapes."""
    ranked = [shape for shape in shapes if shape is not None]
    result: list[int | None] = []
    for axis in range(-max(map(len, ranked), default=0), 0):
        sizes = {shape[axis] for shape in ranked if len(shape) >= -axis} - {1}
        known = sizes - {None}
        if len(known) > 1:
            raise ShapeError(f"shapes {' and '.join(map(str, ranked))} do not broadcast")
        result.append((known or sizes or {1}).pop())
    return tuple(result) if len(ranked) == len(shapes) else None


def is_torch_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], "Tensor", ()))


def is_device_array(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "cupy"


def on_host(value: Any) -> Any:
    """A value in main memory. NumPy cannot read an array that is on a GPU."""
    if is_torch_tensor(value):
        return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(force=True)
    return value.get() if hasattr(type(value), "__cuda_array_interface__") else value


def stored_array(value: Any, dtype: Any = None) -> Array:
    """A private copy of a value, for a graph to keep: read-only, or else on its GPU."""
    if type(value) is float and dtype is None:
        (array := np.array(value)).setflags(write=False)
        return array
    if is_device_array(value):
        return value.astype(as_dtype(value.dtype if dtype is None else dtype))
    if isinstance(value, np.ma.MaskedArray):
        raise DTypeError("A masked array would lose its mask. Use its filled() method.")
    try:
        array = np.array(on_host(value), dtype=None if dtype is None else as_dtype(dtype))
    except (ValueError, OverflowError) as error:
        raise DTypeError(f"This {type(value).__name__} is no array of numbers: {error}") from error
    array = array.astype(as_dtype(array.dtype), copy=False)
    array.flags.writeable = False
    return array
