"""The values inside a GraphDef: attributes, dtypes, shapes and tensors."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from graphlab.core.errors import FormatError
from graphlab.core.tensor_type import Array, DType, Shape
from graphlab.interop.common.converters import CannotRun

Proto: TypeAlias = Any
"""A protobuf message. Its classes come with the extra, which only `reading` imports."""
REQUIRED: Any = object()

# By the number of a DataType: its name, and the field of a TensorProto that lists its values.
_DTYPES = {
    1: ("float32", "float_val"),
    2: ("float64", "double_val"),
    3: ("int32", "int_val"),
    4: ("uint8", "int_val"),
    5: ("int16", "int_val"),
    6: ("int8", "int_val"),
    9: ("int64", "int64_val"),
    10: ("bool", "bool_val"),
    17: ("uint16", "int_val"),
    19: ("float16", "half_val"),
    22: ("uint32", "uint32_val"),
    23: ("uint64", "uint64_val"),
}
_UNSUPPORTED = {
    7: "string",
    8: "complex64",
    14: "bfloat16",
    18: "complex128",
    20: "resource",
    21: "variant",
}
_KINDS = {
    "i": "an int",
    "f": "a float",
    "b": "a bool",
    "s": "a string",
    "type": "a dtype",
    "shape": "a shape",
    "tensor": "a tensor",
    "func": "a function",
}


def dtype_name(number: int) -> str:
    number %= 100  # a reference to a dtype is 100 more
    return _DTYPES[number][0] if number in _DTYPES else _UNSUPPORTED.get(number, f"dtype {number}")


def is_unsupported(number: int) -> bool:
    """Whether this is a dtype that graphlab lacks."""
    return number % 100 not in _DTYPES


def as_dtype(number: int) -> DType:
    if is_unsupported(number):
        raise CannotRun(f"graphlab has no {dtype_name(number)} tensors")
    return np.dtype(dtype_name(number))


def as_shape(shape: Proto) -> Shape:
    if any(dim.size < -1 for dim in shape.dim) or len(shape.dim) > 64:
        raise FormatError(f"{[dim.size for dim in shape.dim][:65]} is not a shape")
    return None if shape.unknown_rank else tuple(None if d.size < 0 else d.size for d in shape.dim)


def _sizes(tensor: Proto) -> tuple[int, ...]:
    shape: Any = as_shape(tensor.tensor_shape)
    if shape is None or None in shape:
        raise FormatError("its tensor has an unknown size")
    return tuple(shape)


def declared_bytes(tensor: Proto) -> int:
    """What `as_array` would allocate. One number in the file can stand for any amount."""
    if is_unsupported(tensor.dtype):
        return 0
    return math.prod(_sizes(tensor)) * as_dtype(tensor.dtype).itemsize


def as_array(tensor: Proto) -> Array:
    dtype, shape = as_dtype(tensor.dtype), _sizes(tensor)
    if content := tensor.tensor_content:
        if len(content) != declared_bytes(tensor):
            raise FormatError(f"{len(content)} bytes are not a {dtype} tensor of shape {shape}")
        return np.frombuffer(content, dtype.newbyteorder("<")).reshape(shape)
    listed, size = np.array(getattr(tensor, _DTYPES[tensor.dtype % 100][1])), math.prod(shape)
    if len(listed) > size:
        raise FormatError(f"{len(listed)} values are too many for shape {shape}")
    if not len(listed):
        return np.zeros(shape, dtype)
    values = listed.astype(np.uint16).view(dtype) if dtype == np.float16 else listed.astype(dtype)
    return np.pad(values, (0, size - len(values)), "edge").reshape(shape)  # the last one repeats


def kind_of(value: Proto) -> str:
    """The field that holds an attribute, such as "i" or "list i"; "list" for an empty one."""
    kind = value.WhichOneof("value") or "list"
    filled = [field.name for field, _ in value.list.ListFields()] if kind == "list" else []
    return " ".join([kind, *filled[:1]])


def _in_words(kind: str) -> str:
    if kind.startswith("list"):
        return "a list" if kind == "list" else f"a list of {_KINDS[kind[5:]].split()[1]}s"
    return _KINDS.get(kind, "a placeholder")


def read(attrs: Mapping[str, Proto], name: str, kind: str, default: Any = REQUIRED) -> Any:
    """An attribute, checked. Old files leave out those that are at their default."""
    if name not in attrs:
        if default is REQUIRED:
            raise FormatError(f"it lacks the attribute {name!r}")
        return default
    found = kind_of(attrs[name])
    if found != kind and not (found == "list" and kind.startswith("list")):
        raise FormatError(f"its attribute {name!r} is {_in_words(found)}, not {_in_words(kind)}")
    if kind.startswith("list"):
        return tuple(_plain(kind[5:], item) for item in getattr(attrs[name].list, kind[5:] or "i"))
    return _plain(kind, getattr(attrs[name], kind))


def _plain(kind: str, item: Any) -> Any:
    if kind == "s":
        return item.decode(errors="replace")
    return as_shape(item) if kind == "shape" else item


def plain_values(attrs: Mapping[str, Proto]) -> dict[str, Any]:
    """The attributes as a user's kernel gets them. Dtypes and functions go by name."""

    def plain(kind: str, item: Any) -> Any:
        if kind == "type":
            return dtype_name(item)
        if kind == "tensor":
            return None if is_unsupported(item.dtype) else as_array(item)
        return item.name if kind == "func" else item

    values = {}
    for name in sorted(name for name in attrs if not name.startswith("_")):
        value = read(attrs, name, kind := kind_of(attrs[name]))
        listed = kind.startswith("list")
        values[name] = tuple(plain(kind[5:], v) for v in value) if listed else plain(kind, value)
    return values
