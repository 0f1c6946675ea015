"""The user's line and the module behind each equation of a jaxpr."""

import functools
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

import jax

from graphlab.core.source import Source, is_installed

_FRAMEWORKS = {"jax", "jaxlib", "flax", "equinox", "optax", "jaxtyping", "graphlab"}
_OURS = PurePath(__file__).parents[2]


@functools.cache
def is_frameworks(file: str) -> bool:
    path = PurePath(file)
    is_python = path.name in ("contextlib.py", "functools.py") or file.startswith("<frozen")
    return (
        is_python
        or path.is_relative_to(_OURS)
        or (is_installed(file) and not _FRAMEWORKS.isdisjoint(path.parts))
    )


def line_of(equation: Any) -> Source | None:
    traceback = equation.source_info.traceback
    for frame in traceback.frames if traceback else ():
        if PurePath(frame.file_name).is_relative_to(_OURS):
            break
        if not is_frameworks(frame.file_name):
            return Source(frame.file_name, frame.line_num)
    return None


def function_of(jaxpr: Any) -> tuple[str, str]:
    """The name and the file of the function that was traced."""
    name, _, place = getattr(jaxpr, "jaxpr", jaxpr).debug_info.func_src_info.partition(" at ")
    return name, place.rpartition(":")[0]


def scope_of(equation: Any) -> str:
    """Without transformations, and without the class names that Equinox adds."""
    names = re.sub(r"\w+\(|\)", "", str(equation.source_info.name_stack)).split("/")
    return "".join(
        f"{name.replace(':', '_')}/" for name in names if name and not name.startswith("eqx.")
    )


def key_text(key: Any) -> str:
    return str(next(getattr(key, name) for name in ("name", "key", "idx") if hasattr(key, name)))


def _modules(tree: Any, path: tuple[str, ...]) -> Iterator[tuple[Any, str]]:
    """Each callable part of a tree, with its path from the one around it."""
    if jax.tree_util.all_leaves([tree]):
        return
    if callable(tree):
        yield tree, "/".join(path)
        path = ()
    for keys, child in jax.tree_util.tree_flatten_with_path(tree, lambda x: x is not tree)[0]:
        yield from _modules(child, (*path, *map(key_text, keys)))


@contextmanager
def modules_as_scopes(arguments: Any) -> Iterator[None]:
    """Flax's linen names its scopes itself. Those of nnx and Equinox are named by their paths."""
    found = [pair for argument in arguments for pair in _modules(argument, ())]
    names = {id(module): name for module, name in found if name}

    def named(call: Any) -> Any:
        @functools.wraps(call)
        def in_scope(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (name := names.pop(id(module), None)) is None:  # another's, or a call of super()
                return call(module, *args, **kwargs)
            try:
                with jax.named_scope(name):
                    return call(module, *args, **kwargs)
            finally:
                names[id(module)] = name

        return in_scope

    with ExitStack() as stack:
        for kind in {base for module, name in found if name for base in type(module).__mro__}:
            if hasattr(call := vars(kind).get("__call__"), "__code__"):
                type.__setattr__(kind, "__call__", named(call))
                stack.callback(type.__setattr__, kind, "__call__", call)
        yield
