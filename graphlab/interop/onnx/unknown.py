"""Opaque nodes for the ops that we cannot run, with the types that the file or ONNX gives them."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from graphlab.core.errors import GraphlabError
from graphlab.core.nested import flatten
from graphlab.core.output import Output
from graphlab.core.spec import LEAVES, built_in
from graphlab.core.tensor_type import TensorType
from graphlab.core.traits import Trait
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.onnx import dtypes, schemas
from graphlab.interop.onnx.node import OnnxNode
from graphlab.interop.onnx.structure import subgraphs
from graphlab.interop.onnx.tensors import declared_shape, unsupported_type
from graphlab.ops.framework.opaque import opaque, users_types

_RESERVED = {leaf.spec.name for leaf in LEAVES}
_RESERVED |= {name for name, op in built_in.items() if Trait.ROUTING in op.traits}
_PLAIN = ("INT", "INTS", "FLOAT", "FLOATS", "STRING", "STRINGS", "TENSOR")


def opaque_node(node: OnnxNode, inputs: Sequence[Any], reason: str) -> list[Output]:
    state, source, attributes = node.state, node.source, node.attributes
    used = [*inputs, *_captured(node)]
    tensors = [x for x in flatten([getattr(x, "items", x) for x in used]) if x is not None]
    op_type = f"{source.domain}.{node.type}" if node.type in _RESERVED else node.type
    values = {}
    for name, attribute in attributes.items():
        if attribute.type.name in _PLAIN and not name.startswith("_"):
            with contextlib.suppress(CannotRun):
                is_tensor, value = attribute.type.name == "TENSOR", node.walk.plain(attribute)
                values[name] = np.array(state.tensors.read(value, value)) if is_tensor else value
    users: Sequence[TensorType] = ()
    with contextlib.suppress(GraphlabError):  # running it will say what does not fit
        users = users_types(op_type, tensors, values) or ()
    inferred = _inferred(node, inputs)
    types, stated = [], []
    for place, declared in enumerate(source.outputs or [ir.Value()]):
        value = declared if declared.dtype else inferred.get(declared.name, declared)
        if value.dtype:
            # A sequence or a string has a stand-in of bytes.
            dtype = dtypes.holder(value.dtype) if isinstance(value.type, ir.TensorType) else None
            shape = declared_shape(value) if dtype else None
            types.append(TensorType(dtype or np.dtype("uint8"), shape))
        elif place < len(users):
            types.append(users[place])
        else:
            types.append(TensorType(tensors[0].dtype if tensors else np.dtype("float32"), None))
        stated.append(value)
    outputs = opaque(node.graph, op_type, tensors, types, values, reason=reason)
    for output, value in zip(outputs, stated, strict=True):
        if kind := unsupported_type(value):
            state.unsupported[output] = kind
        elif not value.dtype:
            state.guessed.add(output)
    return outputs[: node.count]


def _captured(node: OnnxNode) -> list[Any]:
    """What its subgraphs read from around them. They become inputs, so that their gradient
    is reported as unavailable, and not as unconnected."""
    found: dict[Any, Any] = {}
    for attribute in node.attributes.values():
        for body in subgraphs([attribute]):
            around = attribute.meta["around"].values
            read = [x for inner in body.all_nodes() for x in inner.inputs]
            read += [x for part in (body, *body.subgraphs()) for x in part.outputs]
            for x in filter(None, read):
                found[x] = node.state.initializers.get(x, around.get(x.name))
    return list(found.values())


def _inferred(node: OnnxNode, inputs: Sequence[Any]) -> dict[Any, ir.Value]:
    """The outputs by ONNX's own inference, where it knows the op."""
    if any(x in node.state.unsupported for x in inputs):
        return {}
    try:
        proto = schemas.node_proto(node.source, inputs, node.attributes)
        pairs = zip(proto.input, inputs, strict=True)
        types = {name: schemas.type_proto(x) for name, x in pairs if name}
        schema = schemas.schema_of(node.source, node.walk.opsets)
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types)
        return {
            name: ir.serde.deserialize_value_info_proto(onnx.ValueInfoProto(type=type_), None)
            for name, type_ in found.items()
        }
    except Exception:  # its C++ raises errors of many kinds, and all mean "not known"
        return {}
