"""Proxies that stand for `np` and `cp` in the user's modules while a function is traced.

NumPy hands a call to a graph tensor only if one is among its arguments. That leaves out
`np.zeros(3)`, which may be assigned into later, and `np.mean([a, b])`, where they are in a list.
CuPy hands over no call at all.
"""

import functools
from types import ModuleType
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.nested import map_nested
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_float
from graphlab.interop.tracing.buffers import Buffer, as_buffer
from graphlab.interop.tracing.traced import Traced
from graphlab.ops.array.numpy_calls import call_function, implementation
from graphlab.ops.framework.dispatch import as_tensor, has_output, tracing
from graphlab.ops.stand_ins.arranging import joined_by, vectorized

_CREATORS = """arange array copy empty empty_like eye full full_like identity linspace ones
ones_like tri zeros zeros_like""".split()  # noqa: SIM905
_CONVERTERS = np.asarray, np.asanyarray, np.ascontiguousarray


def _array(value: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0, **rest: Any) -> Any:
    tensor = as_tensor(value)
    tensor = np.copy(tensor, **rest) if copy and not isinstance(value, list | tuple) else tensor
    if ndmin > tensor.ndim:
        tensor = ops.expand_dims(tensor, range(ndmin - tensor.ndim))
    return tensor if dtype is None else ops.to_dtype(tensor, dtype)


def _converted(function: Any, value: Any, dtype: Any = None, *args: Any, **rest: Any) -> Any:
    """What np.asarray and its like give: the array itself, where they can."""
    tracer: Any = tracing.get()
    tensor = as_tensor(value)
    has_gradient = is_float(tensor) and tracer.gradient_sources(tensor)
    if not has_gradient or (dtype is None and tracer.whole_numbers(tensor) is not tensor):
        return function(tensor, dtype, *args, **rest)  # other code may need the plain numbers
    needs_order = function is np.ascontiguousarray and not tracer.value(tensor).flags.c_contiguous
    if rest.get("copy") or needs_order or not getattr(tensor, "is_array", True):
        tensor = np.copy(tensor, order="C" if needs_order else "K")
    return tensor if dtype is None else ops.to_dtype(tensor, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return ops.full_like(fill_value, fill_value, dtype, shape)


def _traced_call(function: Any, *args: Any, **kwargs: Any) -> Any:
    tracer: Any = tracing.get()
    if tracer is None:
        return function(*args, **kwargs)
    first = args[0] if args else None
    if function in _CONVERTERS and has_output(first) and not isinstance(first, list | tuple):
        return _converted(function, *args, **kwargs)
    function = np.asarray if function in _CONVERTERS and has_output(first) else function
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
        if function is np.linspace and not has_output(args[:2]):
            args, kwargs = with_counts((args, kwargs))
    elif function not in _CONVERTERS:  # a creator, whose sizes may be int arguments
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


class NumPyProxy(ModuleType):
    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        real = getattr(self.__wrapped__, name)
        return NumPyProxy(real) if real is np.random or real is np.linalg else proxy_for(real)


class _Joiner:
    """np.r_ or np.c_."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getitem__(self, key: Any) -> Any:
        return joined_by(self._real, key) if has_output(key) else as_buffer(self._real[key])


class _Vectorize(np.vectorize):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_plain = not (kwargs or self.signature or self.excluded or self.otypes)
        if is_plain and has_output(args):
            return vectorized(self.pyfunc, *args)
        return super().__call__(*args, **kwargs)


def proxy_for(real: Any) -> Any:
    """What stands for one of NumPy's names. Most stand for themselves."""
    if real is np.vectorize:
        return _Vectorize
    if real is np.r_ or real is np.c_:
        return _Joiner(real)
    if not callable(real) or isinstance(real, np.ufunc | type):
        return real
    is_creator = getattr(real, "__name__", "") in (*_CREATORS, "default_rng")
    return _watched(real) if is_creator or real in _CONVERTERS or implementation(real) else real


_TAKE_SIZES = ("arange", "empty", "eye", "full", "identity", "linspace", "ones", "tri", "zeros")


class CuPyProxy(ModuleType):
    """A call with a graph tensor in it goes to NumPy's function of that name."""

    def __init__(self, module: ModuleType, counterpart: NumPyProxy) -> None:
        super().__init__(module.__name__)
        self.__wrapped__, self._counterpart = module, counterpart

    def __getattr__(self, name: str) -> Any:
        real, numpys = getattr(self.__wrapped__, name), getattr(self._counterpart, name, None)
        if name == "ndarray":
            return _OrTraced(name, (), {"real": real})
        if isinstance(numpys, NumPyProxy):
            return CuPyProxy(real, numpys)
        if not callable(numpys) or isinstance(numpys, type):
            return real
        return _CuPyFunction(real, numpys, name in _TAKE_SIZES or self.__name__.endswith("random"))


class _OrTraced(type):
    """CuPy's array class, of which a traced array on the GPU counts as an instance."""

    real: type

    def __instancecheck__(cls, value: Any) -> bool:
        if type(value) is Traced:
            return value.is_array and value.tracer.backend.on_device
        return isinstance(value, cls.real)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.real(*args, **kwargs)


class _CuPyFunction:
    def __init__(self, real: Any, numpys: Any, takes_sizes: bool = False) -> None:
        self._real, self._numpys, self._takes_sizes = real, numpys, takes_sizes

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._takes_sizes and tracing.get():
            if self._numpys.__name__ == "full":  # its second argument is a value
                args = (*with_counts(args[:1]), *args[1:])
            else:
                args, kwargs = with_counts((args, kwargs))
        return (self._numpys if has_output([args, kwargs]) else self._real)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:  # such as add.at
        real = getattr(self._real, name)
        return _CuPyFunction(real, getattr(self._numpys, name)) if callable(real) else real


NUMPY_PROXY = NumPyProxy(np)
