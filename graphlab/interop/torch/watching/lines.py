"""The user's line, in a loop that may be a library's."""

import functools
import sys
import sysconfig
from types import FrameType

from graphlab.core.source import Source, is_installed, is_library

_STANDARD = sysconfig.get_path("stdlib")
_source = functools.lru_cache(maxsize=4096)(Source)


@functools.cache
def _is_plumbing(module: str | None) -> bool:
    return is_library(module) or (module or "").partition(".")[0] == "torch"


@functools.cache
def _is_own(file: str) -> bool:
    return not (is_installed(file) or file.startswith((_STANDARD, "<frozen")))


def calling_line(own: bool = False) -> Source:
    """The innermost line outside PyTorch. With `own`, outside every installed package if there is
    such a line, since the user cannot change one of a trainer's."""
    frame: FrameType | None = sys._getframe(1)
    first = None
    while frame:
        if not _is_plumbing(frame.f_globals.get("__name__")):
            first = first or frame
            if not own or _is_own(frame.f_code.co_filename):
                break
        frame = frame.f_back
    frame = frame or first or sys._getframe(1)
    return _source(frame.f_code.co_filename, frame.f_lineno)
