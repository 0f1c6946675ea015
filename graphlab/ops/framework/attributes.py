"""From what a caller gives for an attribute to what a node stores."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab.core.errors import DTypeError, GraphError, GraphlabError
from graphlab.core.nested import map_nested
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import Attribute
from graphlab.core.tensor_type import as_dtype
from graphlab.ops.framework.dispatch import tracing

CONVENTION = Attribute(
    "convention",
    "string",
    "pytorch",
    description="Whose gradient at a kink: or 'tensorflow' or 'jax'.",
)


def int_or_ints(value: Any) -> int | tuple[int, ...]:
    """An axis or axes, a size or sizes, as plain Python ints."""
    return tuple(map(operator.index, value)) if np.ndim(value) else operator.index(value)


def ints(value: Any) -> tuple[int, ...]:
    result = int_or_ints(value)
    return result if isinstance(result, tuple) else (result,)


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError("expected True or False")
    return bool(value)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "int": operator.index,
    "ints": ints,
    "int or ints": int_or_ints,
    "float": float,
    "bool": _flag,
    "dtype": as_dtype,
}


def setting(value: Any) -> Any:
    """An attribute's value with the numbers of any traced arguments filled in."""
    if isinstance(value, Output):
        tracer = tracing.get()
        if not tracer:
            raise value.no_value_error("An op's attribute")
        return tracer.setting(value)
    if type(value) in (list, tuple):
        return tuple(map(setting, value))  # also so that the node cannot be changed later
    if isinstance(value, np.ndarray):
        value = np.array(value)
        value.flags.writeable = False
    return value


def attribute_value(attribute: Attribute, value: Any) -> Any:
    """What a node stores for an attribute."""
    kind = attribute.type.removesuffix(" or None")
    if value is None and (attribute.default is None or kind != attribute.type):
        return None
    if kind not in _CONVERTERS:
        # A list stays a list: as an index, [0, 1] and (0, 1) select different things.
        return map_nested(lambda _, item: setting(item), value)
    try:
        return _CONVERTERS[kind](setting(value))
    except DTypeError as error:
        raise DTypeError(f"{attribute.name}= at {user_source()}: {error}") from error
    except GraphlabError:
        raise
    except (TypeError, ValueError) as error:
        raise DTypeError(
            f"{attribute.name}={value!r} at {user_source()} should be {attribute.type}."
        ) from error


def check_convention(convention: str) -> None:
    if convention not in ("pytorch", "tensorflow", "jax"):
        raise GraphError(f"convention is 'pytorch' or 'tensorflow' or 'jax', not {convention!r}")
