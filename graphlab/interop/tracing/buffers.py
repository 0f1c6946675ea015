"""NumPy arrays that a traced value is written into, as in `y = np.zeros(3); y[0] = x`.

Such an array's memory cannot hold a graph tensor. So an array that the function makes is a
Buffer, which the tracer can take over: from then on, it and every view of it stand for a Traced.

Compiled code could still read the memory behind the tracer's back, and get numbers that have
silently lost their gradient. So until the trace ends, the Buffers have a dtype that nothing can
compute with. For the sake of plain views, the memory also holds a marked NaN.

What is done to any other array cannot be seen. `a += x` still works on one, since it binds the
name to a Traced, but only if nothing else holds on to the old array.
"""

from __future__ import annotations

import re
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import GraphError, SymbolicValueError
from graphlab.core.nested import flatten, map_nested
from graphlab.core.output import Output
from graphlab.core.regions import region_of
from graphlab.core.source import Source, source_of, user_source
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.interop.tracing.memory import is_array, key_of, owner_of
from graphlab.interop.tracing.traced import Traced
from graphlab.ops.array.index_key import join_key, split_key
from graphlab.ops.framework.dispatch import has_output, tracing

if TYPE_CHECKING:
    from graphlab.interop.tracing.tracer import Tracer

_SEAL = "traced_by_graphlab"
_MARK = 0x7F55  # a float16 NaN; its payload survives casts and arithmetic


class Buffers:
    """The arrays that one tracer has taken over, by the id of their memory's owner."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._taken: dict[int, tuple[Array, Traced]] = {}
        self._views: dict[int, list[weakref.ref[Buffer]]] = defaultdict(list)
        self._sealed: list[tuple[Buffer, Any]] = []
        self._missed_writes: list[tuple[weakref.ref[Array], Source]] = []

    def watch(self, value: Any) -> Any:
        """`as_buffer`, for traced.py, which this module imports."""
        return as_buffer(value)

    def note_view(self, view: Buffer, owner: Array) -> None:
        self._views[id(owner)].append(weakref.ref(view))

    def note_missed_write(self, array: Array) -> None:
        """Note a plain array that has missed a write."""
        self._missed_writes.append((weakref.ref(owner_of(array)), user_source()))

    def check_missed_writes(self) -> None:
        while self._missed_writes:
            array, source = self._missed_writes.pop()
            if array() is not None:
                raise GraphError(
                    f"{source} writes a traced value into a NumPy array that is used elsewhere "
                    "too, which tracing cannot follow. Write a = a + b in place of a += b or "
                    "out=, or make that array with np.zeros_like(a traced array).\n"
                    f"    {source.text}".rstrip()
                )

    def take_over(self, array: Any) -> Any:
        """The Traced that this array stands for from now on."""
        if not isinstance(self.follow(array), Output):
            owner = np.asarray(owner_of(array))
            dense = np.empty_like(owner).strides == owner.strides or owner.size < 2
            if not (array.flags.writeable and dense and owner.dtype == array.dtype):
                raise GraphError(f"{user_source()} cannot write into this array. Use a copy of it.")
            self.check_not_stale(owner)
            start = self._tracer.graph.constant(owner)
            traced = Traced(self._tracer, start, is_array=True)
            self._taken[id(owner_of(array))] = owner_of(array), traced
            owner[...] = np.uint16(_MARK).view(np.float16)
            self._seal(owner_of(array))
        return self.follow(array)

    def _seal(self, owner: Array) -> None:
        for view in (owner, *(reference() for reference in self._views.pop(id(owner), ()))):
            if type(view) is Buffer and owner_of(view) is owner and view.dtype == owner.dtype:
                self._sealed.append((view, dtype := view.dtype))
                fields = [(_SEAL, "V1"), ("_", f"V{dtype.itemsize - 1}")]
                _set_dtype(view, np.dtype(fields, metadata={_SEAL: dtype}))

    def explain(self, error: Exception) -> None:
        """Raise our own error in the place of one that a sealed array has caused."""
        signs = f"{_SEAL}|[Vv]oid|dtype|data type|sequence|'tuple'"  # an element reads as a tuple
        if self._sealed and re.search(signs, str(error)):
            raise _unseen_read(source_of(error)) from error

    def whole(self, value: Any) -> Traced | None:
        """The Traced for an array that shows all of a memory that was taken over."""
        if self._taken and is_array(value) and (entry := self._taken.get(id(owner_of(value)))):
            mine, theirs = np.asarray(value), np.asarray(entry[0])
            if (mine.shape, mine.strides) == (theirs.shape, theirs.strides):
                return entry[1]
        return None

    def follow(self, value: Any) -> Any:
        """The Traced that an array stands for, if it was taken over; else the value itself."""
        if not (self._taken and is_array(value) and id(owner_of(value)) in self._taken):
            return value
        if (whole := self.whole(value)) is not None:
            return whole
        owner, traced = self._taken[id(owner_of(value))]
        with self._tracer.outside():
            part = ops.getitem(traced, key_of(np.asarray(value), np.asarray(owner))).current()
            self._tracer.lay_out(part, np.asarray(value))
        return Traced(self._tracer, part, traced, is_array=True)

    def check_not_stale(self, array: Array) -> None:
        if self._taken and is_array(array) and is_float(array):
            bits = array[np.isnan(array)].astype(np.float16).view(np.uint16)
            if ((bits & 0x7FFF) == _MARK).any():
                raise _unseen_read(user_source())

    def restore(self) -> None:
        """Leave each array as the function would have, untraced."""
        while self._sealed:
            _set_dtype(*self._sealed.pop())
        for owner, traced in self._taken.values():
            np.asarray(owner)[...] = on_host(self._tracer.value(traced))
        self._taken.clear()


def _set_dtype(array: Array, dtype: Any) -> None:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        array.dtype = dtype


def _unseen_read(source: Source) -> SymbolicValueError:
    return SymbolicValueError(
        f"{source} uses numbers read from a NumPy array after a traced value was written into it, "
        "in a way that tracing cannot follow. Make that array with np.zeros_like(a traced array), "
        f"and write x @ w for x.dot(w), and a = a + b for a += b.\n    {source.text}"
    )


def _followed(value: Any) -> Any:
    tracer = tracing.get()
    value = tracer.follow(value) if tracer else value
    return np.asarray(value) if type(value) is Buffer else value


def as_buffer(value: Any) -> Any:
    """An array that the function has just made, ready to be assigned into."""
    return value.view(Buffer) if type(value) is np.ndarray and tracing.get() else value


def _relay(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call NumPy on plain arrays, and keep watching the ones that it returns."""
    plain_args, plain_kwargs = map_nested(lambda _, value: _followed(value), (args, kwargs))
    result = function(*plain_args, **plain_kwargs)
    out = kwargs.get("out")
    if out is not None and is_array(result):
        return out[0] if type(out) is tuple else out
    return _watched(result)


def _watched(result: Any) -> Any:
    is_several = type(result) in (list, tuple)
    return type(result)(map(as_buffer, result)) if is_several else as_buffer(result)


def _traced_among(values: Any) -> Traced | None:
    tracer = tracing.get()
    followed = map(tracer.follow, flatten(values)) if tracer else ()
    return next((value for value in followed if type(value) is Traced), None)


class Buffer(np.ndarray[Any, Any]):
    """An ordinary array that, unlike NumPy's own, lets the tracer see what is done to it."""

    def __array_finalize__(self, original: Any) -> None:
        tracer: Any = tracing.get()
        if tracer and original is not None:
            tracer.buffers.note_view(self, owner_of(original))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if (traced := _traced_among((args, kwargs))) is not None:
            return Traced.__array_ufunc__(traced, ufunc, method, *args, **kwargs)
        return _relay(getattr(ufunc, method), *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if (traced := _traced_among((args, kwargs))) is not None:
            return _watched(traced.__array_function__(function, types, args, kwargs))
        return _relay(function, *args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        if has_output(key):
            if (tracer := tracing.get()) is None or region_of(tracer.graph):
                return ops.getitem(self, key)
            fixed, tensors = split_key(key)
            if any(index.ndim or index.dtype == bool for index in tensors):
                return ops.getitem(self, key)
            key = join_key(fixed, [int(index) for index in tensors])  # so that a row is a view
        return as_buffer(_followed(self)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        tracer: Any = tracing.get()
        if isinstance(target := _followed(self), Output) or not has_output([key, value]):
            target[key] = value
        else:
            tracer.assign(self, key, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def dot(self, other: Any, out: Any = None) -> Any:
        return np.dot(self, other, out=out)

    def __getattribute__(self, name: str) -> Any:
        if name == "dtype":
            dtype = super().__getattribute__(name)
            return (dtype.metadata or {}).get(_SEAL, dtype)
        if name.startswith("_") or name in ("base", "shape", "ndim", "size", "flags"):
            return super().__getattribute__(name)
        followed = _followed(self)
        if isinstance(followed, Output):
            return getattr(followed, name)
        return super().__getattribute__(name)

    def __copy__(self) -> Any:
        return np.copy(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return np.copy(self) if self.dtype != object else super().__deepcopy__(memo)

    def __bool__(self) -> bool:
        return bool(_followed(self))

    def __float__(self) -> float:
        return float(_followed(self))

    def __repr__(self) -> str:
        return repr(_followed(self))

    def __str__(self) -> str:
        return str(_followed(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)
