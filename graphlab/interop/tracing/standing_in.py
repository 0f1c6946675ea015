"""Putting the stand-ins for `np` and `cp` into a function's module, and taking them out."""

import functools
import inspect
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphlab.core.source import is_library
from graphlab.interop.tracing.cupy_stand_in import CuPyStandIn
from graphlab.interop.tracing.numpy_stand_in import NumPyStandIn

_STAND_IN = NumPyStandIn(np)
_lock = threading.Lock()
_users: Counter[int] = Counter()  # by namespace: traces nest, and run in threads


def _namespace_of(function: Any) -> dict[str, Any]:
    while isinstance(function, functools.partial):
        function = function.func
    function = inspect.unwrap(function)
    if not inspect.isroutine(function):
        function = type(function).__call__
    return getattr(function, "__globals__", {})


def _put_in(namespace: dict[str, Any]) -> None:
    cupy = sys.modules.get("cupy") or np
    for name, value in list(namespace.items()):
        if value is np or value is cupy:
            namespace[name] = _STAND_IN if value is np else CuPyStandIn(cupy, _STAND_IN)


def _take_out(namespace: dict[str, Any]) -> None:
    for name, value in list(namespace.items()):
        if value is _STAND_IN or type(value) is CuPyStandIn:
            namespace[name] = value._module


@contextmanager
def standing_in(function: Callable[..., Any]) -> Iterator[None]:
    namespace = _namespace_of(function)
    if is_library(namespace.get("__name__")):
        namespace = {}
    with _lock:
        _users[id(namespace)] += 1
        _put_in(namespace)
    try:
        yield
    finally:
        with _lock:
            _users[id(namespace)] -= 1
            if not _users[id(namespace)]:
                del _users[id(namespace)]
                _take_out(namespace)
