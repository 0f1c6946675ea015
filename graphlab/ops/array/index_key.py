"""The key inside square brackets: tidying it, and the shape that it selects.

A node keeps the fixed parts of a key as its `key` attribute. An index that is a graph tensor
is an input instead, and INPUT marks its place.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlab.core.errors import DTypeError, IndexRangeError, ShapeError
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.tensor_type import Shape, Tensor, TensorType, broadcast_shapes, stored_array
from graphlab.ops.framework.dispatch import as_tensor, tracing

INPUT = "input"
IndexKey = tuple[Any, ...]


def split_key(key: Any) -> tuple[IndexKey, list[Tensor]]:
    """A key's fixed parts, and the tensors in it."""
    parts: list[Any] = []
    tensors = []
    for part in map(_tidy, key if isinstance(key, tuple) else (key,)):
        if isinstance(part, Output) or hasattr(type(part), "__cuda_array_interface__"):
            tensors.append(part)
            parts.append(INPUT)
        else:
            parts.append(part)
    return tuple(parts), tensors


def _tidy(part: Any) -> Any:
    if part is None or part is ... or type(part) is int:
        return part
    if isinstance(part, slice):
        bounds = (part.start, part.stop, part.step)
        return slice(*(None if bound is None else operator.index(bound) for bound in bounds))
    index = as_tensor(part)
    if isinstance(index, Output) and index.dtype.kind == "f" and (tracer := tracing.get()):
        index = tracer.integer(index)
    if isinstance(part, list | tuple | range) and not part:
        index = index.astype(int)
    if index.dtype.kind == "f":
        hint = " If it comes from an int argument n, write int(n)." if tracing.get() else ""
        raise DTypeError(
            f"An index at {user_source()} is {index.dtype}; it must be integer or bool.{hint}"
        )
    if isinstance(index, Output) or not isinstance(index, np.ndarray):
        return index
    return index.item() if index.ndim == 0 and index.dtype.kind != "b" else stored_array(index)


def join_key(key: IndexKey, tensors: Sequence[Any]) -> IndexKey:
    """The key with its tensors, or their types, back in place."""
    rest = iter(tensors)
    return tuple(next(rest) if isinstance(part, str) else part for part in key)


def key_text(key: IndexKey, tensor_names: Sequence[str]) -> str:
    """A key as it would be typed."""

    def text(part: Any) -> str:
        if isinstance(part, slice):
            bounds = ["" if n is None else str(n) for n in (part.start, part.stop, part.step)]
            return ":".join(bounds if bounds[2] else bounds[:2])
        if isinstance(part, np.ndarray):
            return str(part.tolist()) if part.size <= 4 else f"{part.size} indices"
        return "..." if part is ... else str(part)

    return ", ".join(map(text, join_key(key, tensor_names)))


def is_basic(part: Any) -> bool:
    return part is None or part is ... or isinstance(part, int | slice)


def selected_shape(shape: Shape, key: IndexKey) -> Shape:
    """The shape of x[key], by NumPy's rules. Indices that are known are checked too."""
    arrays = [part for part in key if not is_basic(part)]
    if shape is None or any(array.shape is None for array in arrays):
        return None
    skipped = len(shape) - sum(map(_axes_used, key))
    if skipped < 0 or sum(part is ... for part in key) > 1:
        raise IndexRangeError(f"there are too many indices for {len(shape)} axes")
    sizes: list[int | None] = []
    gathered: list[Shape] = []  # these broadcast together into one block of axes
    places: list[int] = []
    axis = block_at = 0
    for place, part in enumerate(key):
        used = skipped if part is ... else _axes_used(part)
        covered = shape[axis : axis + used]
        if part is None:
            sizes.append(1)
        elif part is ...:
            sizes += covered
        elif isinstance(part, slice):
            sizes.append(None if covered[0] is None else len(range(covered[0])[part]))
        else:
            block_at = block_at if places else len(sizes)
            places.append(place)
            gathered.append(_gathered_shape(part, covered, axis))
        axis += used
    sizes += shape[axis:]
    if places and places[-1] - places[0] >= len(places):
        block_at = 0  # NumPy puts the block first if something stands between the indices
    return (*sizes[:block_at], *(broadcast_shapes(*gathered) or ()), *sizes[block_at:])


def _axes_used(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return len(part.shape) if not is_basic(part) and part.dtype.kind == "b" else 1


def _gathered_shape(index: Any, covered: tuple[int | None, ...], axis: int) -> Shape:
    known = not isinstance(index, TensorType)
    if isinstance(index, int):
        index = np.asarray(index)
    if index.dtype.kind == "b":
        if any(None not in (m, n) and m != n for m, n in zip(index.shape, covered, strict=True)):
            raise ShapeError(
                f"a mask of shape {index.shape} does not match axes of sizes {covered}"
            )
        return (int(index.sum()) if known else None,)
    size = covered[0]
    if known and size is not None and index.size:
        for extreme in (int(index.min()), int(index.max())):
            if not -size <= extreme < size:
                raise IndexRangeError(f"index {extreme} is outside axis {axis}, of size {size}")
    return tuple(index.shape)
