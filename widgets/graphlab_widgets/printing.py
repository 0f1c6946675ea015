"""Catching what rules print during a request from the page, which has no cell to print into."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

_LONGEST = 4000


class Printed:
    def __init__(self) -> None:
        self.text = ""

    def add(self, text: str) -> None:
        if len(self.text) <= _LONGEST:
            self.text += text
            if len(self.text) > _LONGEST:
                self.text = self.text[:_LONGEST] + "…"


class _Diverted:
    """A cell that runs on another thread goes on printing as before."""

    def __init__(self, stream: Any, printed: Printed) -> None:
        self._stream, self._printed, self._thread = stream, printed, threading.get_ident()

    def write(self, text: str) -> Any:
        if threading.get_ident() != self._thread:
            return self._stream.write(text)
        self._printed.add(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def catching_prints() -> Iterator[Printed]:
    printed = Printed()
    out: Any = _Diverted(sys.stdout, printed)
    err: Any = _Diverted(sys.stderr, printed)
    with redirect_stdout(out), redirect_stderr(err):
        yield printed
