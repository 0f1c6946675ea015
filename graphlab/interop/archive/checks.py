"""What a .graphlab file's records must look like, and whether a node's record makes sense."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlab.core.errors import FormatError
from graphlab.core.spec import Attribute, OpDefinition, OpSpec
from graphlab.core.tensor_type import TensorType, common_shape, shapes_fit
from graphlab.interop.archive.values import brief, dtype_named
from graphlab.ops.framework.attributes import attribute_value
from graphlab.ops.framework.kernel import infer

MAX_RANK = 64  # as in NumPy
Fields = Mapping[str, Any]
"""A record's keys, each with its type; a list's is [its items' type]. Optional keys end in "?"."""

HEAD: Fields = {"format": str, "version": int}
GRAPH: Fields = {
    **{"nodes": [dict], "sources": [dict]},
    **{"inputs": [str], "variables": [str], "outputs": [str]},
    **{"fixed?": [str], "folded?": [str], "trained?": [str], "notes?": [str]},
    **{"guards?": [dict], "loops?": [dict], "aliases?": dict},
}
NODE: Fields = {
    **{"name": str, "type": str, "outputs": [dict], "source": int, "named?": bool},
    **{"inputs?": [str], "after?": [str], "attrs?": dict, "unset?": [str], "value?": dict},
    **{"loop?": str, "forward?": str, "kind?": str, "reason?": str, "library?": str},
}
TYPE: Fields = {"dtype": str, "shape": object, "weak?": bool}
SOURCE: Fields = {"file": str, "line": int, "text": str, "place": str}
GUARD: Fields = {"tensor": str, "expected": dict, "source": int}
LOOP: Fields = {"name": str, "parent?": str, "mirrors?": str}

_JSON_NAMES = {str: "string", int: "integer", bool: "boolean", dict: "object"}
_STORED_AS: dict[str, tuple[type, ...]] = {
    "int": (int, np.integer),
    "float": (int, float, np.integer, np.floating),
    "bool": (bool, np.bool_),
    "string": (str,),
    "dtype": (np.dtype,),
}
_OUTPUT_COUNTS = ("num_partitions", "indices_or_sections")


def check_record(record: Mapping[str, Any], fields: Fields) -> None:
    """An unknown key is refused too: it may be a mistyped one that would change the numbers."""
    for key in fields:
        if not key.endswith("?") and key not in record:
            raise FormatError(f"{key!r} is missing")
    for key, value in record.items():
        kind = None if key.endswith("?") else fields.get(key) or fields.get(f"{key}?")
        if kind is None:
            raise FormatError(f"{brief(key)} is no key that this format has here")
        if type(kind) is list:
            if type(value) is not list or any(type(item) is not kind[0] for item in value):
                raise FormatError(f"{key!r} must be a list of {_JSON_NAMES[kind[0]]}s")
        elif kind is not object and type(value) is not kind:
            raise FormatError(f"{key!r} must be a JSON {_JSON_NAMES[kind]}, not {brief(value)}")


def tensor_type(record: Mapping[str, Any]) -> TensorType:
    check_record(record, TYPE)
    shape, weak = record["shape"], record.get("weak", False)
    if shape is not None and not (
        type(shape) is list
        and len(shape) <= MAX_RANK
        and all(size is None or (type(size) is int and size >= 0) for size in shape)
    ):
        raise FormatError(f"{brief(shape)} is not a shape")
    if weak and shape:
        raise FormatError("only a scalar can be weakly typed")
    return TensorType(dtype_named(record["dtype"]), None if shape is None else tuple(shape), weak)


def check_holds(type_: TensorType, value: Any) -> None:
    if type(value) is not np.ndarray:
        raise FormatError(f"its value must be an array, not {brief(value)}")
    if value.dtype != type_.dtype or not shapes_fit(value.shape, type_.shape):
        raise FormatError(f"it is declared as {type_}, but holds {value.dtype} {value.shape}")


def checked_attrs(
    spec: OpSpec, attrs: Mapping[str, Any], unset: Sequence[str], strict: bool
) -> dict[str, Any]:
    """An optional attribute may be missing: the op may have gained it since. Unless `strict`,
    a value is only converted, as it is in a call of a user's op."""
    declared = {a.name: a for a in (*spec.attributes, *spec.optional_attributes)}
    for name in attrs.keys() - declared:
        raise FormatError(f"{spec.name} has no attribute {brief(name)}")
    for attribute in spec.attributes:
        if attribute.name not in attrs:
            raise FormatError(f"the attribute {attribute.name!r} is missing")
    return {
        name: _checked(a, attrs[name], a in spec.attributes)
        if strict and name in attrs
        else attribute_value(a, attrs.get(name, a.default))
        for name, a in declared.items()
        if name in attrs or name not in unset
    }


def _checked(attribute: Attribute, value: Any, required: bool) -> Any:
    kind = attribute.type.removesuffix(" or None")
    several = kind in ("ints", "int or ints")
    allowed = _STORED_AS.get("int" if several else kind)
    may_be_none = kind != attribute.type or (not required and attribute.default is None)
    if allowed is None or (value is None and may_be_none):
        return value  # the op's own inference judges it
    listed = (several or attribute.iterable) and type(value) in (tuple, list)
    for item in value if listed else [value]:
        if not isinstance(item, allowed) or (type(item) is bool and kind != "bool"):
            raise FormatError(
                f"the attribute {attribute.name!r} should be {attribute.type}, not {brief(value)}"
            )
    return attribute_value(attribute, value)


def checked_types(
    definition: OpDefinition,
    inputs: Sequence[TensorType],
    attrs: Mapping[str, Any],
    declared: Sequence[TensorType],
) -> list[TensorType]:
    """A node's types, with only those sizes on which the file and inference agree."""
    spec = definition.spec
    lists = sum(port.iterable for port in spec.inputs)
    spare = len(inputs) - (len(spec.inputs) - lists)
    if spare < 0 or (spare % lists if lists else spare):
        ports = ", ".join("*" * port.iterable + port.name for port in spec.inputs)
        raise FormatError(f"it has {len(inputs)} inputs, but {spec.name} takes {ports}")
    for name in _OUTPUT_COUNTS if definition.builtin else ():  # before inference lists that many
        if type(attrs.get(name)) is int and attrs[name] != len(declared):
            raise FormatError(f"{name} is {attrs[name]}, but it has {len(declared)} outputs")
    inferred = infer(definition, inputs, attrs)
    if len(inferred) != len(declared) or not all(
        a.dtype == b.dtype and shapes_fit(a.shape, b.shape)
        for a, b in zip(inferred, declared, strict=True)
    ):
        said, found = (" and ".join(map(str, types[:8])) for types in (declared, inferred))
        raise FormatError(f"it is declared as {said}, but {spec.name} gives {found}")
    return [
        saved._replace(shape=common_shape(saved.shape, found.shape))
        for saved, found in zip(declared, inferred, strict=True)
    ]


def check_merge(inputs: Sequence[TensorType], declared: Sequence[TensorType]) -> None:
    """A loop's Merge cannot be inferred before its back edge is, so its type is a promise."""
    if len(declared) != 2 or declared[1] != TensorType(np.dtype("int32"), ()):
        raise FormatError("a Merge has two outputs: a value, and an int32 scalar")
    value = declared[0]
    for given in inputs:
        if given.dtype != value.dtype or common_shape(given.shape, value.shape) != value.shape:
            raise FormatError(f"it is declared as {value}, but merges {given}")
