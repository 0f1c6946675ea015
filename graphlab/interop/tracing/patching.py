"""Putting proxies in place while a function is traced, and taking them away again.

SciPy has no hook for arrays of another kind, so its functions are wrapped where they stand. A
proxy acts as the real thing on plain arrays, and so does no harm to other threads.
"""

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from graphlab.core.source import is_installed, is_library
from graphlab.interop.tracing.buffers import Buffer
from graphlab.interop.tracing.proxies import NUMPY_PROXY, CuPyProxy, NumPyProxy, proxy_for
from graphlab.ops.framework.dispatch import has_output
from graphlab.ops.framework.stand_in import stand_ins
from graphlab.ops.stand_ins.distributions import frozen_normal

_SCIPY = (
    "scipy.linalg",
    "scipy.signal",
    "scipy.special",
    "scipy.spatial.distance",
    "scipy.stats",
    "numpy.polynomial.polynomial",
)
_UNHOOKED = {"dot", "copy"}
"""Methods of a plain array that NumPy would run without us."""
_ABSENT = object()
_NUMPYS = {
    *map(id, filter(callable, [*vars(np).values(), *vars(np.linalg).values()])),
    id(np.r_),
    id(np.c_),
}


def _read(holder: Any, name: str) -> Any:
    if isinstance(holder, CellType):
        with suppress(ValueError):  # it is empty
            return holder.cell_contents
        return _ABSENT
    return (holder if isinstance(holder, dict) else vars(holder)).get(name, _ABSENT)


def _write(holder: Any, name: str, value: Any) -> None:
    if isinstance(holder, dict):
        holder[name] = value
    elif value is _ABSENT:  # the class had inherited it
        delattr(holder, name)
    else:
        setattr(holder, name, value)


class _Patches:
    """Traces nest, and run in threads. Nothing is put back until the last has ended."""

    def __init__(self) -> None:
        self.lock, self.traces = threading.RLock(), 0
        self._undo: list[tuple[Any, str, Any, Any]] = []
        self.modules: set[str] = set()
        self.wrappers: dict[int, Any] = {}  # by the id of SciPy's function

    def set(self, holder: Any, name: str, new: Any) -> None:
        """`holder` is a namespace, a closure's cell or a class."""
        old = _read(holder, name)
        _write(holder, name, new)
        self._undo.append((holder, name, old, new))

    def restore(self) -> None:
        while self._undo:
            holder, name, old, new = self._undo.pop()
            if _read(holder, name) is new:  # else the user's code has bound the name anew
                _write(holder, name, old)
        self.modules.clear()
        self.wrappers.clear()


_patches = _Patches()


def _wrapper(real: Any, stand_in: Callable[..., Any], skipped: int = 0) -> Any:
    @functools.wraps(real)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        given = args[skipped:]
        return stand_in(*given, **kwargs) if has_output([given, kwargs]) else real(*args, **kwargs)

    return wrapper


def _frozen_density(real: Any) -> Any:
    def density(normal: Any, x: Any) -> Any:
        if not has_output(x):
            return real(normal, x)
        return getattr(frozen_normal(normal.mean, normal.cov), real.__name__)(x)

    return density


@functools.cache
def _wrappers_for(module: ModuleType) -> list[tuple[Any, str, Any, Any]]:
    """Each place, what stands there, and its wrapper."""
    found, prefix = [], f"{module.__name__}."
    if module.__name__ == "scipy.stats":
        frozen = type(module.multivariate_normal())
        found = [
            (frozen, name, _frozen_density(getattr(frozen, name))) for name in ("logpdf", "pdf")
        ]
    for name in (name for name in stand_ins if name.startswith(prefix)):
        first, _, method = name.removeprefix(prefix).partition(".")
        real = getattr(module, first, None)
        if method:  # on its class, since a frozen distribution has an instance of its own
            found.append(
                (type(real), method, _wrapper(getattr(type(real), method), stand_ins[name], 1))
            )
        elif real is not None and not isinstance(real, np.ufunc):
            found.append((vars(module), first, _wrapper(real, stand_ins[name])))  # type: ignore[arg-type]
    return [(holder, name, _read(holder, name), new) for holder, name, new in found]


def _patch_library(module: ModuleType) -> None:
    for holder, name, real, wrapper in _wrappers_for(module):
        if _read(holder, name) is real:
            _patches.set(holder, name, wrapper)
            _patches.wrappers.update({id(real): wrapper} if real is not _ABSENT else {})


def _replacement(value: Any, uses_methods: bool) -> Any:
    if isinstance(value, ModuleType) and not isinstance(value, NumPyProxy | CuPyProxy):
        if value is np or value is np.linalg:
            return NUMPY_PROXY if value is np else NumPyProxy(value)
        return CuPyProxy(value, NUMPY_PROXY) if value is sys.modules.get("cupy") else value
    if type(value) is np.ndarray:
        return value.view(Buffer) if uses_methods and value.dtype.kind == "f" else value
    if id(value) in _NUMPYS:  # by `from numpy import`
        return proxy_for(value)
    return _scipys_wrapped(value)


def _scipys_wrapped(value: Any) -> Any:
    if type(value) is MethodType and type(value.__self__).__module__.startswith("scipy.stats"):
        return getattr(value.__self__, value.__name__, value)  # it was bound before the patch
    return _patches.wrappers.get(id(value), value)


@functools.cache
def _is_not_the_users(module: str | None) -> bool:
    return is_library(module) or str(module).partition(".")[0] in sys.stdlib_module_names


def _names_used(code: CodeType) -> set[str]:
    inner = (_names_used(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)


def _functions_in(value: Any, names: set[str]) -> list[Any]:
    """The Python functions that calling this, or its attributes of these names, may run."""
    while isinstance(value, functools.partial | MethodType):
        if isinstance(value, MethodType):
            return [value.__func__, *_functions_in(value.__self__, names)]
        value = value.func
    if type(value) is FunctionType:
        return [value]
    if type(value) is ModuleType:
        return [x for name in names if type(x := vars(value).get(name)) is FunctionType]
    kinds = (value if type(value) is type else type(value)).__mro__[:-1]
    own = (kind for kind in kinds if not _is_not_the_users(kind.__module__))
    return [x for kind in own for x in vars(kind).values() if type(x) is FunctionType]


def _patch_users_code(start: Any) -> None:
    """The globals of the function's module, and whatever it and the functions it names use."""
    first = _functions_in(inspect.unwrap(start), set())
    waiting, seen, spaces = list(first), set[Any](), set[int]()
    while waiting:
        function = waiting.pop()
        space, code = function.__globals__, function.__code__
        if function in seen or is_library(space.get("__name__")):
            continue
        is_others = is_installed(code.co_filename) or _is_not_the_users(space.get("__name__"))
        if is_others and not any(space is x.__globals__ for x in first):
            continue
        seen.add(function)
        names = _names_used(code)
        places: list[tuple[Any, str]] = [(space, name) for name in names & space.keys()]
        places += [(cell, "cell_contents") for cell in function.__closure__ or ()]
        if id(space) not in spaces:
            spaces.add(id(space))
            places += [(space, name) for name, x in list(space.items()) if type(x) is ModuleType]
        for holder, name in places:
            value = _read(holder, name)
            waiting += _functions_in(value, names)
            if (new := _replacement(value, bool(names & _UNHOOKED))) is not value:
                _patches.set(holder, name, new)


@contextmanager
def proxies_installed(function: Callable[..., Any]) -> Iterator[Callable[..., Any]]:
    """It gives the function to call, which is another if it is itself one of SciPy's."""
    try:
        with _patches.lock:
            _patches.traces += 1
            for name in (sys.modules.keys() & _SCIPY) - _patches.modules:
                _patches.modules.add(name)
                _patch_library(sys.modules[name])
            _patch_users_code(function)
        yield _scipys_wrapped(function)
    finally:
        with _patches.lock:
            _patches.traces -= 1
            if not _patches.traces:
                _patches.restore()
