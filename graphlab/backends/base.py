"""What graphlab needs of an array library, beside NumPy's own functions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

from graphlab.core.tensor_type import Array

active: ContextVar[Backend | None] = ContextVar("backend", default=None)


class Backend(ABC):
    name: str
    library: ModuleType
    on_device = False
    """Whether reading a number means a transfer, and waiting for all that was asked before."""

    @abstractmethod
    def asarray(self, value: Any, dtype: Any = None) -> Array:
        """`value` as an array of this library, copied only if it must be."""

    @abstractmethod
    def to_host(self, array: Array) -> Array:
        """`array` as a NumPy array."""

    @abstractmethod
    def for_user(self, array: Array) -> Array:
        """`array` as the library's own functions would return it: NumPy unwraps 0-d arrays."""

    def take_columns(self, matrix: Array, indices: Array) -> Array:
        """`matrix[:, indices]`, for indices that are known to be in range."""
        return matrix.take(indices, axis=1)

    @property
    @abstractmethod
    def special(self) -> Any:
        """The library's counterpart of scipy.special."""

    def computing(self) -> AbstractContextManager[None]:
        """Make `xp` this library. NaN and inf are results to look at here, so nothing warns."""
        return _Computing(self)

    def take_context(self) -> None:
        """Like `computing`, for the rest of a context that is then thrown away."""
        np.seterr(all="ignore")
        active.set(self)


class _Computing:
    """A class, since @contextmanager costs as much as several small ops."""

    __slots__ = ("_backend", "_quiet", "_token")

    def __init__(self, backend: Backend) -> None:
        self._backend, self._quiet = backend, np.errstate(all="ignore")

    def __enter__(self) -> None:
        self._quiet.__enter__()
        self._token = active.set(self._backend)

    def __exit__(self, *exception: Any) -> None:
        active.reset(self._token)
        self._quiet.__exit__(*exception)
