"""NumPy and CuPy. Nothing outside this package knows which is in use.

Kernels call `xp`, which stands for the array library of the run in progress.
"""

import functools
from collections.abc import Iterable
from typing import Any

from graphlab.backends.base import Backend, active
from graphlab.backends.cupy_backend import CuPyBackend
from graphlab.backends.numpy_backend import NumPyBackend
from graphlab.core.errors import unknown_name
from graphlab.core.graph import Graph

__all__ = ["Backend", "backend_for", "backend_of", "current_backend", "get_backend", "xp"]

_BACKENDS: dict[str, type[Backend]] = {"numpy": NumPyBackend, "cupy": CuPyBackend}


@functools.cache
def get_backend(name: str) -> Backend:
    """The backend called "numpy" or "cupy"."""
    if name not in _BACKENDS:
        raise unknown_name("backend", name, _BACKENDS)
    return _BACKENDS[name]()


def backend_of(values: Iterable[Any]) -> Backend:
    """The backend that these values live on: CuPy if any of them does."""
    return get_backend("cupy" if any(map(_is_cupys, map(type, values))) else "numpy")


@functools.lru_cache(maxsize=64)
def _is_cupys(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "cupy"


def backend_for(name: str | None, graph: Graph, feeds: Iterable[Any]) -> Backend:
    """The backend of this name. Without one: CuPy if the graph was given any of its arrays."""
    if name is None and not graph.on_device:
        return backend_of(feeds)
    return get_backend("cupy" if name is None else name)


def current_backend() -> Backend:
    """The backend of the run in progress."""
    return active.get() or get_backend("numpy")


class _CurrentLibrary:
    def __getattribute__(self, name: str) -> Any:  # __getattr__ would fail a lookup first
        return getattr((active.get() or get_backend("numpy")).library, name)


xp: Any = _CurrentLibrary()
