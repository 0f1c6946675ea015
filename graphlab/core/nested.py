"""Values nested in lists, tuples and dicts."""

from collections.abc import Callable, Mapping
from typing import Any

from graphlab.core.errors import GraphError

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
    return function(path, value)


def flatten(value: Any) -> list[Any]:
    """The items of a nested value, in order."""
    items: list[Any] = []
    map_nested(lambda path, item: items.append(item), value)
    return items
