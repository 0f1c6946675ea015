"""A stand-in for `np` in the traced function's module, while it runs.

NumPy hands a call to a graph tensor only if one is among its arguments. That leaves out
`np.zeros(3)`, which may be assigned into later, and `np.mean([a, b])`, where they are in a list.
"""

import functools
from types import ModuleType
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.nested import map_nested
from graphlab.core.output import Output
from graphlab.interop.tracing.buffers import Buffer, as_buffer
from graphlab.ops.array.numpy_protocol import call_function, implementation
from graphlab.ops.framework.dispatch import as_tensor, has_output, tracing

_CREATORS = """arange array copy empty empty_like eye full full_like identity linspace ones
ones_like tri zeros zeros_like""".split()  # noqa: SIM905


def _array(value: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0, **rest: Any) -> Any:
    tensor = as_tensor(value)
    tensor = np.copy(tensor, **rest) if copy and not isinstance(value, list | tuple) else tensor
    if ndmin > tensor.ndim:
        tensor = ops.expand_dims(tensor, range(ndmin - tensor.ndim))
    return tensor if dtype is None else ops.to_dtype(tensor, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return ops.full_like(fill_value, fill_value, dtype, shape)


def _traced_call(function: Any, *args: Any, **kwargs: Any) -> Any:
    tracer: Any = tracing.get()
    if tracer is None:
        return function(*args, **kwargs)
    first = args[0] if args else None
    if function is np.asarray and type(first) is Buffer:  # keep it watched
        dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
        return first if dtype is None else first.astype(dtype, copy=False)
    in_list = any(type(arg) in (list, tuple) and has_output(arg) for arg in args)
    if (function is np.array and has_output(first)) or (function is np.asarray and in_list):
        return _array(*args, **kwargs)
    if function is np.full and has_output([args[1:2], kwargs.get("fill_value")]):
        return _full(*args, **kwargs)
    if implementation(function):
        if in_list and has_output(first if function.__name__ in _CREATORS else args):
            return call_function(function, args, kwargs)
    elif function is not np.asarray:  # a creator, whose sizes may be int arguments
        args, kwargs = with_counts((args, kwargs))
    result = function(*args, **kwargs)
    return as_buffer(result) if function.__name__ in _CREATORS else result


def with_counts(arguments: Any) -> Any:
    """The arguments, with a Python int for each traced count."""
    tracer: Any = tracing.get()
    return map_nested(
        lambda _, v: _plain(tracer.whole_numbers(v)) if isinstance(v, Output) else v, arguments
    )


def _plain(value: Any) -> Any:
    """A count as a Python int, whether it came from an int argument or an integer tensor."""
    is_count = value.ndim == 0 and value.dtype.kind in "iu"
    return int(value) if is_count else value


@functools.cache
def _watched(function: Any) -> Any:
    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        return _traced_call(function, *args, **kwargs)

    return watched


class NumPyStandIn(ModuleType):
    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self._module = module

    def __getattr__(self, name: str) -> Any:
        real = getattr(self._module, name)
        if real is np.random or real is np.linalg:
            return NumPyStandIn(real)
        if not callable(real) or isinstance(real, np.ufunc | type):
            return real
        watch = name in (*_CREATORS, "asarray", "default_rng") or implementation(real)
        return _watched(real) if watch else real
