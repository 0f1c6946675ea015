"""A stand-in for `cp` in the traced function's module. CuPy hands no call to a graph tensor."""

from types import ModuleType
from typing import Any

from graphlab.interop.tracing.numpy_stand_in import NumPyStandIn, with_counts
from graphlab.interop.tracing.traced import Traced
from graphlab.ops.framework.dispatch import has_output, tracing

_TAKE_SIZES = ("arange", "empty", "eye", "full", "identity", "linspace", "ones", "tri", "zeros")


class CuPyStandIn(ModuleType):
    """A call with a graph tensor in it goes to NumPy's function of that name."""

    def __init__(self, module: ModuleType, counterpart: NumPyStandIn) -> None:
        super().__init__(module.__name__)
        self._module, self._counterpart = module, counterpart

    def __getattr__(self, name: str) -> Any:
        real, twin = getattr(self._module, name), getattr(self._counterpart, name, None)
        if name == "ndarray":
            return _OrTraced(name, (), {"real": real})
        if isinstance(twin, NumPyStandIn):
            return CuPyStandIn(real, twin)
        if not callable(twin) or isinstance(twin, type):
            return real
        return _Either(real, twin, name in _TAKE_SIZES or self.__name__.endswith("random"))


class _OrTraced(type):
    """CuPy's array class, of which a traced array on the GPU counts as an instance."""

    real: type

    def __instancecheck__(cls, value: Any) -> bool:
        if type(value) is Traced:
            return value.is_array and value.tracer.backend.on_device
        return isinstance(value, cls.real)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.real(*args, **kwargs)


class _Either:
    def __init__(self, real: Any, twin: Any, takes_sizes: bool = False) -> None:
        self._real, self._twin, self._takes_sizes = real, twin, takes_sizes

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._takes_sizes and tracing.get():
            if self._twin.__name__ == "full":  # its second argument is a value
                args = (*with_counts(args[:1]), *args[1:])
            else:
                args, kwargs = with_counts((args, kwargs))
        return (self._twin if has_output([args, kwargs]) else self._real)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:  # such as add.at
        real = getattr(self._real, name)
        return _Either(real, getattr(self._twin, name)) if callable(real) else real
