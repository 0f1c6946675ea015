"""Norms and counts of arrays. On a GPU they are computed there, and fetched in one transfer.

Each transfer waits for the GPU to finish, so one for each number would take longer than the pass.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from graphlab.backends import Backend, backend_of
from graphlab.core.tensor_type import Array, DType
from graphlab.core.unkept import Unkept

LISTED = 3
"""A vector up to this long is written out."""
_CHUNK = 2**24  # elements, which are copied as float64
_HOST_CHUNK = 2**15


class Facts(NamedTuple):
    """It stands for an array in `summarize`, `norm_of` and `zeros_in`."""

    dtype: DType
    ndim: int
    size: int
    norm: float
    zeros: int
    details: list[float]
    """Of floats `non_finite`, else `span`."""
    numbers: list[Any]
    """The first few."""


_Known = dict[int, tuple[weakref.ref[Array], Facts]]
_remembered: ContextVar[_Known | None] = ContextVar("facts", default=None)


def span(array: Array) -> tuple[Array, Array, Array]:
    """The least, the greatest, and whether they are equal."""
    low, high = array.min(), array.max()
    return low, high, low == high


def non_finite(array: Array) -> tuple[Array, Array, Array]:
    """How many are NaN, inf and −inf."""
    if type(array) is Unkept:
        return array.non_finite
    return (array != array).sum(), (array == math.inf).sum(), (array == -math.inf).sum()


def readable(array: Array | Facts) -> Any:
    """A NumPy array as it is, and for one on a GPU or one that was not kept its facts."""
    if type(array) is np.ndarray or type(array) is Facts:
        return array
    if type(array) is Unkept:
        return Facts(*_form(array), array.norm, array.zeros, [*array.non_finite], [])
    if not (backend := backend_of([array])).on_device:
        return array
    reference, facts = (_remembered.get() or {}).get(id(array), (None, None))
    if reference and reference() is array:
        return facts
    with backend.computing():
        return _facts(_form(array), backend.to_host(_measured(array, backend.library)).tolist())


def norm_of(array: Array | Facts) -> float:
    """The Euclidean norm, summed in float64. It is NaN or inf if an element is."""
    if type(array := readable(array)) is Facts:
        return float(array.norm)
    flat = array.ravel("K")  # which need not copy a transposed weight
    squares = 0.0
    for start in range(0, flat.size, _HOST_CHUNK):
        part = flat[start : start + _HOST_CHUNK].astype(float, copy=False)
        squares += float(np.vdot(part, part))
    if 1e-250 < squares < math.inf or not flat.any():
        return math.sqrt(squares)
    # Scaled first, since the squares of exploding or vanishing gradients leave the float range.
    with np.errstate(all="ignore"):
        largest = float(np.abs(flat).max())
        scaled = math.sqrt(float(np.square(flat.astype(float) / largest).sum()))
    return largest * scaled if math.isfinite(largest) else largest


def zeros_in(array: Array | Facts) -> int:
    if type(array := readable(array)) is Facts:
        return int(array.zeros)
    if array.size <= _HOST_CHUNK or not array.flags.forc:
        return int(array.size - np.count_nonzero(array))
    flat = array.ravel("K")  # NumPy counts bools several times faster than floats
    return sum(
        int(np.count_nonzero(flat[i : i + _HOST_CHUNK] == 0))
        for i in range(0, flat.size, _HOST_CHUNK)
    )


class Survey:
    """Calls functions on arrays: in main memory at once, on a GPU with their facts at `finish`.

    Use it inside `backend.computing()`, on arrays that do not change.
    """

    def __init__(self, backend: Backend, before: "Survey | None" = None) -> None:
        self._backend = backend
        self.known: _Known = (
            {k: v for k, v in before.known.items() if v[0]() is not None} if before else {}
        )
        self._rows: list[Array] = []
        self._asked: list[tuple[weakref.ref[Array], tuple[DType, int, int]]] = []
        self._calls: list[tuple[Callable[..., None], range]] = []

    def then(self, function: Callable[..., None], *arrays: Array) -> None:
        if not self._backend.on_device:
            return function(*arrays)
        self._calls.append((function, range(len(self._rows), len(self._rows) + len(arrays))))
        for array in arrays:
            self._rows.append(_measured(array, self._backend.library))
            self._asked.append((weakref.ref(array), _form(array)))

    def row(self, function: Callable[[Any], list[Any]], array: Array) -> list[Any]:
        """The list that the function returns. On a GPU it is empty until `finish`."""
        if not self._backend.on_device:
            return function(array)
        row: list[Any] = []
        self.then(lambda facts: row.extend(function(facts)), array)
        return row

    def finish(self) -> None:
        if not self._rows:
            return
        table = self._backend.to_host(self._backend.library.stack(self._rows)).tolist()
        found = [_facts(form, row) for (_, form), row in zip(self._asked, table, strict=True)]
        for (reference, _), facts in zip(self._asked, found, strict=True):
            if (array := reference()) is not None:
                self.known[id(array)] = reference, facts
        for function, places in self._calls:
            function(*(found[place] for place in places))
        self._rows, self._asked, self._calls = [], [], []

    @contextmanager
    def remembered(self) -> Iterator[None]:
        """In this block, the arrays that were surveyed are not measured again."""
        token = _remembered.set(self.known)
        try:
            yield
        finally:
            _remembered.reset(token)


def _form(array: Array) -> tuple[DType, int, int]:
    return array.dtype, array.ndim, array.size


def _measured(array: Array, xp: Any) -> Array:
    """A row of float64 on the device. Nothing here may depend on a value: that would wait."""
    row, flat = xp.zeros(6 + LISTED), array.reshape(-1)
    if not flat.size:
        return row
    is_float = flat.dtype.kind == "f"
    parts = [flat[i : i + _CHUNK] for i in range(0, flat.size, _CHUNK)]
    # Scaled, since the squares of exploding or vanishing gradients leave the float range.
    largest = xp.stack([xp.abs(part.astype(float)).max() for part in parts]).max()
    squares = xp.stack([xp.square(part.astype(float) / largest).sum() for part in parts]).sum()
    details = non_finite(flat) if is_float else span(flat)
    for place, value in enumerate([largest, squares, (flat == 0).sum(), *details]):
        row[place] = value.astype(float)
    row[6 : 6 + flat.size] = flat[:LISTED].astype(float)
    return row


def _facts(form: tuple[DType, int, int], row: list[float]) -> Facts:
    (dtype, ndim, size), (largest, squares, zeros) = form, row[:3]
    norm = largest * math.sqrt(squares) if 0 < largest < math.inf else largest
    as_python = {"f": float, "b": bool}.get(dtype.kind, int)
    numbers = [as_python(value) for value in row[6 : 6 + size]]
    return Facts(dtype, ndim, size, norm, int(zeros), row[3:6], numbers)
