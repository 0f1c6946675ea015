"""Where an array's elements lie. That decides which arrays a write shows in."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from graphlab.backends import backend_of
from graphlab.core.tensor_type import Array, is_device_array


def is_array(value: Any) -> bool:
    """Like isinstance, which a traced array would fool."""
    return issubclass(type(value), np.ndarray)


def owner_of(array: Array) -> Array:
    """The array that this one is a view of, or else itself."""
    while isinstance(array.base, np.ndarray) or is_device_array(array.base):
        array = array.base
    return array


def place_in_memory(array: Array) -> tuple[Any, ...]:
    """Equal for arrays that show the same elements in the same way."""
    if is_device_array(array):
        return array.data.ptr, array.shape, array.strides
    plain = np.asarray(array)
    return plain.ctypes.data, plain.shape, plain.strides


def key_of(view: Array, owner: Array) -> Any:
    """The index arrays that pick a view's elements out of the array that owns them."""
    numbered = np.empty_like(owner, dtype=np.intp)  # laid out in memory as the owner is
    numbered[...] = np.arange(owner.size).reshape(owner.shape)
    start = (view.ctypes.data - owner.ctypes.data) // owner.itemsize
    strides = [stride // owner.itemsize * numbered.itemsize for stride in view.strides]
    shown = as_strided(numbered.ravel("K")[start:], view.shape, strides)
    return np.unravel_index(shown, owner.shape)


def laid_out(value: Array, like: Array) -> Array:
    """The same numbers with the strides of `like`, gaps and reversed axes included."""
    if value.strides == like.strides or not value.size:
        return value
    library, unit = backend_of([value]).library, math.gcd(like.itemsize, *like.strides)
    steps = [stride // unit for stride in like.strides]  # in elements
    reach = [(size - 1) * step for size, step in zip(like.shape, steps, strict=True)]
    memory = library.empty(sum(map(abs, reach)) + 1, value.dtype)
    start = -sum(distance for distance in reach if distance < 0)
    strides = [step * value.itemsize for step in steps]
    result = library.lib.stride_tricks.as_strided(memory[start:], like.shape, strides)
    result[...] = value
    return result
