"""Values nested in lists, tuples, dicts and dataclasses."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphlab.core.errors import GraphError
from graphlab.core.source import is_library

MAX_DEPTH = 64
Path = tuple[Any, ...]


def map_nested(function: Callable[[Path, Any], Any], value: Any, path: Path = ()) -> Any:
    """The same nesting, with each item replaced by `function(keys that lead to it, item)`."""
    if len(path) > MAX_DEPTH:
        raise GraphError(f"Lists and dicts can be nested at most {MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        mapped = {key: map_nested(function, item, (*path, key)) for key, item in value.items()}
        if type(value) is dict or not isinstance(value, dict):
            return mapped
        same_class: Any = value.__class__.__new__(value.__class__)  # OrderedDict, defaultdict, ...
        if hasattr(value, "default_factory"):
            same_class.default_factory = value.default_factory
        for key, item in mapped.items():
            same_class[key] = item
        return same_class
    if isinstance(value, list | tuple):
        keys = getattr(value, "_fields", range(len(value)))
        items = [map_nested(function, v, (*path, k)) for k, v in zip(keys, value, strict=True)]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return items if isinstance(value, list) else tuple(items)
    kind: type = type(value)
    if (
        _is_record(kind)
        and getattr(value, "__dict__", {}).keys() <= value.__dataclass_fields__.keys()
    ):
        twin = copy.copy(value)  # without __post_init__, which may need plain numbers
        for name in (field.name for field in dataclasses.fields(value)):
            object.__setattr__(
                twin, name, map_nested(function, getattr(value, name), (*path, name))
            )
        return twin
    return function(path, value)


@functools.lru_cache(maxsize=256)
def _is_record(kind: Any) -> bool:
    """A user's dataclass that is nothing but its fields, so that equal fields make it equal."""
    if not dataclasses.is_dataclass(kind) or is_library(kind.__module__):
        return False
    return kind.__eq__ is not object.__eq__ and all(
        x.compare and x.init for x in dataclasses.fields(kind)
    )


def map_items(function: Callable[[Any], Any], value: Any, depth: int = 0) -> Any:
    """The same without the keys, which is several times quicker."""
    kind: type = type(value)
    if (kind is list or kind is tuple) and depth < MAX_DEPTH:
        if any(map(_nests, map(type, value))):
            return kind([map_items(function, item, depth + 1) for item in value])
        return kind(map(function, value))
    if not _nests(kind):
        return function(value)
    return map_nested(lambda _, item: function(item), value, (None,) * depth)


@functools.lru_cache(maxsize=256)
def _nests(kind: Any) -> bool:
    return _is_record(kind) or issubclass(kind, Mapping | list | tuple)


def flatten(value: Any) -> list[Any]:
    """The items of a nested value, in order."""
    if type(value) is tuple and not any(map(_nests, map(type, value))):
        return list(value)
    items: list[Any] = []
    map_items(items.append, value)
    return items


def items_of_records(value: Any, depth: int = 0) -> list[Any]:
    """Those of the items that lie inside a dataclass."""
    if isinstance(value, Mapping | list | tuple) and depth <= MAX_DEPTH:
        parts = value.values() if isinstance(value, Mapping) else value
        return [item for part in parts for item in items_of_records(part, depth + 1)]
    return flatten(value) if dataclasses.is_dataclass(value) else []


def nested_like(value: Any, items: Iterable[Any]) -> Any:
    """The undoing of `flatten`: these items, nested as that value is."""
    return map_items(functools.partial(next, iter(items)), value)
