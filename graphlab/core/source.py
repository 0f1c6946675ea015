"""Finding the user's line behind a node."""

import functools
import inspect
import linecache
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from types import FrameType
from typing import Any

from graphlab.core.errors import GraphlabWarning

_LIBRARIES = ("graphlab", "graphlab_widgets", "numpy", "contextlib")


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

    def __str__(self) -> str:
        if self._saved_place:
            return self._saved_place
        # A notebook cell is compiled under a temporary file name that means nothing to people.
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if shell and (cell := shell.compile.format_code_name(self.file)):
            return f"cell {cell[1].removeprefix('In[').removesuffix(']')}, line {self.line}"
        return f"{PurePath(self.file).name}:{self.line}"


_shared_source = functools.lru_cache(maxsize=4096)(Source)  # a loop makes many nodes on one line


@functools.cache
def is_library(module: str | None) -> bool:
    """Whether a module of this name is ours or NumPy's, and so not the user's."""
    return (module or "").partition(".")[0] in _LIBRARIES


def _user_frame() -> tuple[FrameType, int]:
    frame: Any = inspect.currentframe()
    frame, depth = frame.f_back, 0
    while frame.f_back and is_library(frame.f_globals.get("__name__")):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def user_source() -> Source:
    """The innermost line of the user's code that is running now."""
    frame, _ = _user_frame()
    return _overrides.get(frame) or _shared_source(frame.f_code.co_filename, frame.f_lineno)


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
