"""Arithmetic with pandas objects, and with others that give NumPy's calls their own meaning.

`array - series` is a Series, whose `std()` divides by n - 1, whose sums skip NaN, and which lines
up by its index. The graph computes as NumPy does. So the real object is computed alongside, and
a call on which the two differ is refused.
"""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from graphlab.core.errors import UnsupportedOpError
from graphlab.core.nested import flatten, map_items
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.tensor_type import is_device_array, on_host
from graphlab.ops.framework.dispatch import not_tracing

_inside_a_call = ContextVar("inside_a_call", default=False)


def is_labelled(value: Any) -> bool:
    kind: type = type(value)
    return _has_own_ufuncs(kind) and not is_device_array(value)


@functools.lru_cache(maxsize=256)
def _has_own_ufuncs(kind: type) -> bool:
    return hasattr(kind, "__array_ufunc__") and not issubclass(kind, np.ndarray | Output)


def checked(method: Callable[..., Any], untraced: Callable[..., Any]) -> Callable[..., Any]:
    """A method of Traced, held against `untraced`, which takes the same arguments."""

    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        tracer = self.tracer
        tracer.has_labels = tracer.has_labels or any(map(is_labelled, flatten(args)))
        if not tracer.has_labels or _inside_a_call.get():
            return method(self, *args, **kwargs)
        token = _inside_a_call.set(True)
        try:
            given = flatten((self, args, kwargs))
            kinds = [real for x in given if is_labelled(real := getattr(x, "real_object", x))]
            plain = kinds and map_items(functools.partial(_real, tracer), ((self, *args), kwargs))
            result = method(self, *args, **kwargs)
            ours = self if result is None else result  # as after x[i] = v
            if kinds and type(ours) is type(self):
                _compare(ours, untraced, plain[0], plain[1], type(kinds[0]))
            return result
        finally:
            _inside_a_call.reset(token)

    return wrapper


def _real(tracer: Any, value: Any) -> Any:
    """What the function would hold if it were not traced."""
    value = tracer.follow(value)
    if not hasattr(value, "real_object"):
        return np.array(value) if isinstance(value, np.ndarray) else value
    if value.real_object is not None:
        return value.real_object
    numbers = np.array(on_host(tracer.value(value)))
    return numbers if value.is_array else value.__class__(numbers)


def _compare(ours: Any, untraced: Callable[..., Any], args: Any, kwargs: Any, kind: type) -> None:
    try:
        with not_tracing(), warnings.catch_warnings(action="ignore"):
            real = untraced(*args, **kwargs)
        real = args[0] if real is None else real
        theirs = np.asarray(real, float)
    except Exception:  # the code means NumPy's call, which the object lacks
        return
    numbers = on_host(ours.tracer.value(ours))
    tolerance = np.finfo(np.result_type(numbers.dtype, np.float32)).eps ** 0.6
    size = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    if theirs.shape != numbers.shape or not np.allclose(numbers, theirs, 0, tolerance * size, True):
        source = user_source()
        raise UnsupportedOpError(
            f"{source} computes with a {kind.__name__}, which gives another result there than a "
            f"NumPy array does. Convert it first, as with .to_numpy().\n    {source.text}".rstrip()
        )
    ours.real_object = real if is_labelled(real) else None
