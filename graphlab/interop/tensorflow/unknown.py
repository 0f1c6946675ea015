"""Opaque nodes for the ops that we cannot run. A GraphDef does not state its tensors' types, so
they are gathered from the node's attributes and from the nodes that read it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlab.core.output import Output
from graphlab.core.tensor_type import TensorType
from graphlab.interop.tensorflow import attrs
from graphlab.interop.tensorflow.attrs import Proto
from graphlab.interop.tensorflow.node import TABLE, TfNode
from graphlab.ops.framework.opaque import opaque, users_definition, users_types

_BOOL = 10
_LEAVES = ("Const", "Placeholder")
_RESULT_TYPES = ("DstT", "Tout", "out_type", "output_type", "output_dtype", "dtype", "Tparams", "T")
_INDEX_TYPES = ("Tindices", "Tidx", "Tshape", "TI", "Tlabels", "Index", "index_type", "Tperm")


def opaque_node(node: TfNode, inputs: Sequence[Output], reason: str) -> list[Output]:
    state, readers = node.state, node.walk.body.readers.get(node.proto.name, [])
    values = attrs.plain_values(node.attrs)
    # Under its own type, a constant of strings would pass for one of our leaves.
    op_type = f"{values.get('dtype', '')} {node.type}" if node.type in _LEAVES else node.type
    shapes = node.attr("_output_shapes", "list shape", ())
    users, supplied = users_types(op_type, inputs, values) or [], users_definition(op_type)
    # The edges of a function name a port, and say nothing of the ports' order.
    lengths = dict.fromkeys(_named_ports(supplied, readers), 1)
    for edge, *_ in readers:
        lengths[edge.port] = max(lengths.get(edge.port, 0), edge.place + 1)
    if not any(lengths):
        listed = [len(values[name]) for name in ("Tout",) if type(values.get(name)) is tuple]
        lengths = {"": max(1, *lengths.values(), len(shapes), len(users), *listed)}
    elif not users:
        values["_ports"], shapes = tuple(lengths), shapes if len(shapes) == 1 else ()
    places = [(port, place) for port, length in lengths.items() for place in range(length)]
    evidence = {(e.port, e.place): t for e, *reader in readers if (t := _expected_by(*reader))}
    types, numbers = [], []
    for i, place in enumerate(places):
        number = evidence.get(place) or (None if i < len(users) else _declared(node, i))
        shape = shapes[i] if i < len(shapes) else None
        shape = users[i].shape if shape is None and i < len(users) else shape
        if number is None and i < len(users):
            dtype = users[i].dtype
        elif number is None:
            dtype = inputs[0].dtype if inputs else np.dtype("float32")
        else:
            dtype = np.dtype("uint8") if attrs.is_unsupported(number) else attrs.as_dtype(number)
        types.append(TensorType(dtype, shape))
        numbers.append(number)
    with node.graph.building(scope=""):
        outputs = opaque(node.graph, op_type, inputs, types, values, name=node.name, reason=reason)
    for output, number in zip(outputs, numbers, strict=True):
        if number is not None and attrs.is_unsupported(number):
            state.unsupported[output] = attrs.dtype_name(number)
    if node.type == "Const" and (texts := node.attr("value", "tensor").string_val):
        state.texts[outputs[0]] = texts[0].decode(errors="replace")
    node.walk.ports[node.proto.name] = [port for port, _ in places]
    return outputs


def _named_ports(supplied: Any, readers: Sequence[Any]) -> list[str]:
    """In a function, the ports of a user's op in their order."""
    used = {edge.port for edge, *_ in readers} - {""}
    if not supplied or not used or len(supplied.spec.outputs) == 1:
        return []
    names = [port.name for port in supplied.spec.outputs]
    if not used <= set(names):
        raise ValueError(f"the file reads outputs named {sorted(used)}, but they are {names}")
    return names


def _first_type(values: Any, names: Sequence[str], place: int = 0) -> int | None:
    for name in (name for name in names if name in values):
        found = list(values[name].list.type[place:]) or [values[name].type]
        if found[0]:
            return int(found[0])
    return None


def _declared(node: TfNode, place: int) -> int | None:
    indices = ("out_idx", "index_type", "Targmax") if place else ()
    return _first_type(node.attrs, (*indices, *_RESULT_TYPES), place)


def _expected_by(reader: Proto, slot: int) -> int | None:
    """The dtype that a node declares for one of its inputs, told by our converter's name for it."""
    if reader is None or reader.op not in TABLE:
        return None
    names = list(TABLE[reader.op].signature.parameters)[1:]
    name = names[min(slot, len(names) - 1)] if names else ""
    if name in ("condition", "predicate"):
        return _first_type(reader.attr, ["Tcond"]) or _BOOL
    if name in ("x", "a", "b", "weight", "values"):
        return _first_type(reader.attr, ("SrcT", "Tparams", "T"), slot if name == "values" else 0)
    if name in ("indices", "shape", "axis", "labels"):
        return _first_type(reader.attr, _INDEX_TYPES)
    return None
