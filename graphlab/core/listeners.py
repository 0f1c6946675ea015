"""Telling others of a change, without keeping them alive."""

import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any


class Listeners:
    """Bound methods, held weakly."""

    def __init__(self) -> None:
        self._methods: list[weakref.WeakMethod[Callable[..., None]]] = []
        self._lock = threading.Lock()

    def add(self, method: Callable[..., None]) -> None:
        with self._lock:
            alive = [reference for reference in self._methods if reference()]
            self._methods = [*alive, weakref.WeakMethod(method)]

    def notify(self, *args: Any) -> None:
        """In order, and all of them, even if one is interrupted."""
        with ExitStack() as calls:
            for reference in reversed(self._methods):
                if method := reference():
                    calls.callback(method, *args)
