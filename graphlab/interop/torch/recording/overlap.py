"""What a write to one tensor does to another that shares its memory."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array

_MOST_REMEMBERED = 2**16  # elements


class Layout(NamedTuple):
    """Where a tensor's elements lie in its storage. A complex number counts as two."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Layout":
        if tensor.layout is not torch.strided:
            return cls(tuple(tensor.shape), torch.empty(tensor.shape, device="meta").stride(), 0)
        shape, strides, offset = tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
        if tensor.is_complex():
            return cls((*shape, 2), (*(2 * step for step in strides), 1), 2 * offset)
        return cls(shape, strides, offset)

    @property
    def end(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return self.offset + 1 + sum((size - 1) * step for size, step in steps)

    def addresses(self) -> Array:
        grid = np.ix_(*map(range, self.shape))
        return np.ravel(sum((i * step for i, step in zip(grid, self.strides, strict=True)), 0))


def places_in(whole: Layout, part: Layout) -> Array:
    """For each element of `part`, its index in the flattened `whole`; -1 if it lies outside."""
    wanted, held = part.addresses() + part.offset, whole.addresses() + whole.offset
    if not held.size:
        return np.full(wanted.shape, -1)
    order = np.argsort(held, kind="stable")
    found = order[np.searchsorted(held, wanted, sorter=order).clip(max=held.size - 1)]
    return np.where(held[found] == wanted, found, -1)


def _as_slices(places: Array, shape: tuple[int, ...]) -> tuple[Any, ...] | None:
    """The key that selects these places of an array in this order, if slices can."""
    if not shape or not places.size:
        return None
    key: list[Any] = []
    for size, along in zip(shape, np.unravel_index(places, shape), strict=True):
        used = np.flatnonzero(np.bincount(along)).tolist()
        step = used[1] - used[0] if used[1:] else 1
        part = slice(used[0], used[-1] + 1, None if step == 1 else step)
        key.append(slice(None) if len(used) == size else part if used[1:] else used[0])
    selected = np.arange(math.prod(shape)).reshape(shape)[tuple(key)]
    return tuple(key) if np.array_equal(selected.ravel(), places) else None


def _reshaped(x: Output, shape: Any) -> Output:
    return x if x.shape == shape else ops.reshape(x, shape)


def taken(x: Output, places: Array, shape: tuple[int, ...]) -> Output:
    """The elements at these places of the flattened x, in this shape."""
    sizes: Any = x.shape
    if np.array_equal(places, np.arange(math.prod(sizes))):
        return _reshaped(x, shape)
    if key := _as_slices(places, sizes):
        return _reshaped(x[key], shape)
    flat: Output = ops.ravel(x)
    return ops.gather(flat, places.reshape(shape))


def after_write(old: Output, layout: Layout, value: Output, written: Layout) -> Output:
    """A tensor, after a value was written to its memory. `old` itself, if that was elsewhere."""
    if layout == written:
        return value
    if layout.end <= written.offset or written.end <= layout.offset:
        return old
    is_small = math.prod(layout.shape) <= _MOST_REMEMBERED
    return (_remembered_effect if is_small else _effect)(layout, written)(old, value)


def _effect(layout: Layout, written: Layout) -> Callable[[Output, Output], Output]:
    sources = places_in(written, layout)
    targets = np.flatnonzero(sources >= 0)
    if not targets.size:
        return lambda old, value: old
    if targets.size == sources.size:
        return lambda old, value: taken(value, sources, layout.shape)
    if key := _as_slices(targets, layout.shape):
        shape = np.broadcast_to(0, layout.shape)[key].shape
        return lambda old, value: ops.setitem(old, key, taken(value, sources[targets], shape))
    return lambda old, x: ops.scatter(old, targets, taken(x, sources[targets], targets.shape))


_remembered_effect = functools.lru_cache(maxsize=64)(_effect)  # a loop writes alike at each step
