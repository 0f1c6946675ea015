"""Attributes and stored arrays as JSON. What JSON lacks is an object with one key, its kind."""

import base64
import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab.core.errors import FormatError, GraphError
from graphlab.core.nested import MAX_DEPTH
from graphlab.core.tensor_type import Array, DType

_NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
DTYPES: dict[str, DType] = {name: np.dtype(name) for name in _NUMBERS.split()}
ARRAY_KINDS = "biufcSU"
"""An attribute's array may also hold complex numbers or text, but never Python objects."""
_CLASSES = {
    **{kind.__name__: kind for kind in (bool, int, float)},
    **{f"numpy.{name}": dtype.type for name, dtype in DTYPES.items()},
}
_CLASS_NAMES = {kind: name for name, kind in _CLASSES.items()}
_NOT_FINITE = ("nan", "inf", "-inf")


def encode(value: Any, store: Callable[[Array], str], depth: int = 0) -> Any:
    """A value as JSON. `store` puts an array in the zip and returns its name there."""

    def each(items: Any) -> list[Any]:
        return [encode(item, store, depth + 1) for item in items]

    kind = type(value)
    if depth > MAX_DEPTH:
        raise GraphError(f"it is nested more than {MAX_DEPTH} deep")
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if kind is list:
        return each(value)
    if kind is tuple:
        return {"tuple": each(value)}
    if kind is dict:
        return {"dict": [each(pair) for pair in value.items()]}
    if kind in (slice, range):
        return {kind.__name__: each((value.start, value.stop, value.step))}
    if kind is complex:
        return {"complex": each((value.real, value.imag))}
    if kind is bytes:
        return {"bytes": base64.b64encode(value).decode()}
    if value is ...:
        return {"ellipsis": None}
    if kind is type and value in _CLASS_NAMES:
        return {"class": _CLASS_NAMES[value]}
    if isinstance(value, np.dtype) and value.name in DTYPES:
        return {"dtype": value.name}
    if kind is np.ndarray or isinstance(value, np.generic):
        if value.ndim == 0 and value.dtype.name in DTYPES:  # a chain has thousands of these
            number = [value.dtype.name, *each([value.item()])]
            return {"array0d" if kind is np.ndarray else "scalar": number}
        if kind is np.ndarray and value.dtype.kind in ARRAY_KINDS:
            return {"array": store(value)}
        if isinstance(value, np.str_ | np.bytes_ | np.complex128):
            return encode(value.item(), store, depth)
    raise GraphError(
        f"it holds a {kind.__name__}, and a file can hold only numbers, text, dtypes, slices, "
        "arrays, and lists, tuples and dicts of those"
    )


def decode(data: Any, fetch: Callable[[str], Array], depth: int = 0) -> Any:
    """The value that `encode` wrote. `fetch` reads an array from the zip."""

    def each(items: list[Any]) -> list[Any]:
        return [decode(item, fetch, depth + 1) for item in items]

    if depth > MAX_DEPTH:
        raise FormatError(f"a value is nested more than {MAX_DEPTH} deep")
    if type(data) is list:
        return each(data)
    if type(data) is not dict:
        return data
    match list(data.items()):
        case [("float", str(name))] if name in _NOT_FINITE:
            return float(name)
        case [("tuple", list(items))]:
            return tuple(each(items))
        case [("dict", list(pairs))] if all(type(pair) is list for pair in pairs):
            return dict(map(each, pairs))
        case [("slice", [_, _, _] as bounds)]:
            return slice(*each(bounds))
        case [("range", [int(start), int(stop), int(step)])]:
            return range(start, stop, step)
        case [("complex", [_, _] as parts)]:
            return complex(*each(parts))
        case [("bytes", str(text))]:
            return base64.b64decode(text, validate=True)
        case [("ellipsis", None)]:
            return ...
        case [("class", str(name))] if name in _CLASSES:
            return _CLASSES[name]
        case [("dtype", name)]:
            return dtype_named(name)
        case [("array0d" | "scalar" as kind, [name, number])]:
            array = _exactly(each([number])[0], dtype_named(name))
            return array[()] if kind == "scalar" else array
        case [("array", str(name))]:
            return fetch(name)
    raise FormatError(f"{brief(data)} is no value that this format has")


def dtype_named(name: Any) -> DType:
    if type(name) is not str or name not in DTYPES:
        raise FormatError(f"{brief(name)} is not one of the dtypes {', '.join(DTYPES)}")
    return DTYPES[name]


def _exactly(number: Any, dtype: DType) -> Array:
    """NumPy would make an int of 2.5, a bool of 7 and a float of "1"."""
    if type(number) not in {"b": (bool,), "f": (float, int)}.get(dtype.kind, (int,)):
        raise FormatError(f"{brief(number)} is no {dtype}")
    with np.errstate(over="raise"):
        array = np.array(number, dtype)
    array.flags.writeable = False
    return array


def brief(value: Any) -> str:
    """For a message: a damaged file may hold anything, of any length."""
    return _BRIEF.repr(value)


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 200
