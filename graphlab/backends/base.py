"""What graphlab needs of an array library, beside NumPy's own functions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy as np

from graphlab.core.tensor_type import Array

active: ContextVar[Backend | None] = ContextVar("backend", default=None)


class Backend(ABC):
    name: str
    library: ModuleType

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

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Make `xp` this library. NaN and inf are results to look at here, so nothing warns."""
        token = active.set(self)
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            active.reset(token)
