"""Reading names for nodes off the user's code: its parameters, and its frames' variables."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from graphlab.core.source import is_library


def running_frames(stop: FrameType | None = None) -> Iterator[FrameType]:
    """The call stack from the innermost frame outwards, as far as `stop` and without it."""
    frame = inspect.currentframe()
    while frame and frame is not stop:
        yield frame
        frame = frame.f_back


def is_users(frame: FrameType) -> bool:
    return not is_library(frame.f_globals.get("__name__"))


def local_variables(frame: FrameType) -> list[tuple[str, Any]]:
    """Those whose names could be a node's."""
    return [(name, x) for name, x in frame.f_locals.items() if name != "_" and name.isidentifier()]


def visible_variables(frame: FrameType) -> list[tuple[str, Any]]:
    """The locals, and then the globals that its code mentions."""
    used = [(name, frame.f_globals.get(name)) for name in frame.f_code.co_names]
    return [*frame.f_locals.items(), *used]


def named_arguments(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[tuple[str, int | str, Any]]:
    """Each argument's name, position or keyword, and value, in the order of the parameters."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (ValueError, TypeError):  # built-in and scripted functions have no signature
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    names += [f"{rest}.{i}" for i in range(len(args) - len(names))]
    keywords = dict.fromkeys([*(p.name for p in parameters if p.name in kwargs), *kwargs])
    return [
        *((names[i], i, value) for i, value in enumerate(args)),
        *((name, name, kwargs[name]) for name in keywords),
    ]
