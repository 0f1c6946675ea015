"""ONNX's element types, by their numbers."""

import numpy as np

from graphlab.core.tensor_type import DType

_NAMES = (
    "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 "
    "uint64 complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz "
    "uint4 int4 float4e2m1 float8e8m0 uint2 int2 float6e2m3 float6e3m2"
)
NAMES = dict(enumerate(_NAMES.split()))
OURS: dict[int, DType] = {n: np.dtype(NAMES[n]) for n in (*range(1, 8), *range(9, 14))}
NUMBERS = {dtype: number for number, dtype in OURS.items()}


def name_of(number: int) -> str:
    return NAMES.get(number, f"type {number}")


def holder(number: int) -> DType | None:
    """A dtype of ours that holds every value of this type exactly, if there is one."""
    if number in OURS:
        return OURS[number]
    for start, wider in {"bfloat": "f4", "float": "f4", "int": "i1", "uint": "u1"}.items():
        if name_of(number).startswith(start):
            return np.dtype(wider)
    return None
