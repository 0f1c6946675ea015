"""Finding the user's line behind a node."""

import functools
import inspect
import linecache
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from types import FrameType
from typing import Any

from graphlab.core.errors import GraphlabWarning
from graphlab.core.shell import cell_number

_LIBRARIES = ("graphlab", "graphlab_widgets", "numpy", "contextlib")
_HELPERS = ("scipy", "sklearn", "pandas", "xarray")
"""Tracing follows their code as it does the user's, but a line in them says nothing to the user."""


@dataclass(frozen=True)
class Source:
    """A line of the user's code."""

    file: str
    line: int
    _saved_text: str | None = field(default=None, repr=False, compare=False)
    """From a saved graph. The file of that name here may be another, and is never opened."""
    _saved_place: str = field(default="", repr=False, compare=False)

    @property
    def text(self) -> str:
        """The line itself, or "" if it cannot be read."""
        if self._saved_text is not None:
            return self._saved_text
        return linecache.getline(self.file, self.line).strip()

    @property
    def file_text(self) -> str:
        """The whole file or cell, or "" if it cannot be read."""
        return "".join(linecache.getlines(self.file)) if self._saved_text is None else ""

    def __str__(self) -> str:
        if self._saved_place:
            return self._saved_place
        if (cell := cell_number(self.file)) is not None:
            return f"cell {cell}, line {self.line}"
        return f"{PurePath(self.file).name}:{self.line}"


_shared_source = functools.lru_cache(maxsize=4096)(Source)  # a loop makes many nodes on one line


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether a module of this name is ours or NumPy's, and so not the user's."""
    return (module or "").partition(".")[0] in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def is_installed(file: str) -> bool:
    """Whether a file is in an installed package, where the user cannot have slipped."""
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


@functools.cache
def _has_no_user_lines(module: str | None) -> bool:
    return is_library(module) or (module or "").partition(".")[0] in _HELPERS


def _user_frame() -> tuple[FrameType, int]:
    frame: Any = inspect.currentframe()
    frame, depth = frame.f_back, 0
    while frame.f_back and _has_no_user_lines(frame.f_globals.get("__name__")):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def user_source() -> Source:
    """The innermost line of the user's code that is running now."""
    frame, _ = _user_frame()
    return _overrides.get(frame) or _shared_source(frame.f_code.co_filename, frame.f_lineno)


def source_of(error: BaseException) -> Source:
    """The innermost line of the user's code that an exception has come through."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not _has_no_user_lines(frame.f_globals.get("__name__")):
            return Source(frame.f_code.co_filename, line)
    return user_source()


_overrides: dict[FrameType, Source] = {}


@contextmanager
def on_behalf_of(source: Source) -> Iterator[None]:
    """Give this as the user's line where no Python code of theirs is running, as in a shell."""
    frame, _ = _user_frame()
    _overrides[frame] = source
    try:
        yield
    finally:
        _overrides.pop(frame, None)


class GraphlabDeprecationWarning(GraphlabWarning, DeprecationWarning):
    """Either filter catches it."""


def warn(message: str, category: type[Warning] = GraphlabWarning) -> None:
    """Warn, pointing at the user's line."""
    warnings.warn(message, category, stacklevel=_user_frame()[1] + 1)


def warn_deprecated(name: str, explanation: str) -> None:
    warn(f"{name} is deprecated: {explanation}", GraphlabDeprecationWarning)
