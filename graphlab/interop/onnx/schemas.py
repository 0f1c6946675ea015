"""What ONNX's own definition of an op says: its inputs, its attributes and its function body."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx_ir as ir
from onnx.defs import OpSchema

from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.onnx import dtypes

OLDEST, NEWEST = 7, 29
"""The opsets whose definitions the converters follow."""


@functools.cache
def _defined(op_type: str, opset: int, domain: str) -> OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def schema_of(node: ir.Node, opsets: Mapping[str, int]) -> OpSchema:
    if node.domain not in opsets:
        if not node.domain:
            raise FormatError("the model does not say which opset of ONNX it is written in")
        raise CannotRun(f"it is of the domain {node.domain!r}")
    opset, installed = opsets[node.domain], onnx.defs.onnx_opset_version()
    if node.op_type == "LayerNormalization" and not node.domain:
        opset = max(opset, 17)  # ONNX Runtime had it before ONNX did, and its optimiser writes it
    schema = _defined(node.op_type, opset, node.domain)
    if node.domain:
        if schema is None:
            raise CannotRun(f"it is of the domain {node.domain!r}")
        return schema
    if opset > installed:
        raise CannotRun(f"the installed onnx knows opsets up to {installed}, not {opset}")
    if schema is None:
        raise CannotRun(f"opset {opset} has no such op")
    oldest = _defined(node.op_type, OLDEST, "")
    if not (oldest.since_version if oldest else 0) <= schema.since_version <= NEWEST:
        raise CannotRun(
            f"graphlab does not know it as it is in opset {opset}; see onnx.version_converter"
        )
    return schema


def check_node(
    schema: OpSchema, inputs: Sequence[Any], outputs: int, attributes: Mapping[str, ir.Attr]
) -> None:
    if not schema.min_input <= len(inputs) <= schema.max_input:
        raise FormatError(f"it cannot have {len(inputs)} inputs")
    if not 1 <= outputs <= schema.max_output:
        raise FormatError(f"it cannot have {outputs} outputs")
    for port, given in zip(_ports(schema, len(inputs)), inputs, strict=True):
        # Resize-11 asks for inputs that it does not use, and exporters leave them out.
        if given is None and port.option.name != "Optional" and schema.name != "Resize":
            raise FormatError(f"its input {port.name} is missing")
    declared: Any = schema.attributes
    for name, attribute in attributes.items():
        if name not in declared:
            raise CannotRun(f"it has an unknown attribute, {name!r}")
        if attribute.type != int(declared[name].type):
            raise FormatError(f"its attribute {name!r} must be of type {declared[name].type.name}")
    for name in declared:
        if declared[name].required and name not in attributes:
            raise FormatError(f"its attribute {name!r} is missing")


def _ports(schema: OpSchema, count: int) -> list[Any]:
    ports = schema.inputs
    return [ports[min(place, len(ports) - 1)] for place in range(count)]


def check_dtypes(schema: OpSchema, inputs: Sequence[Any]) -> None:
    """NumPy would promote where ONNX asks for one type."""
    found: dict[str, Any] = {}
    for port, x in zip(_ports(schema, len(inputs)), inputs, strict=True):
        if isinstance(x, Output) and port.is_homogeneous:
            first = found.setdefault(port.type_str, x.dtype)
            if first != x.dtype:
                raise FormatError(f"its inputs must be of one type, not {first} and {x.dtype}")


@functools.cache
def defaults(schema: OpSchema) -> dict[str, ir.Attr]:
    declared = (attribute.default_value for attribute in schema.attributes.values())
    return {value.name: ir.serde.deserialize_attribute(value) for value in declared if value.type}


def function_body(
    schema: OpSchema, opset: int, node: ir.Node, inputs: Sequence[Any], attributes: Any
) -> ir.Function:
    """The op in terms of simpler ones. Some bodies depend on the attributes and input types."""
    source: Any = schema

    def nearest(versions: list[int]) -> int:
        return max((v for v in versions if v <= opset), default=min(versions))

    if source.has_function:
        body = source.get_function_with_opset_version(nearest(source.function_opset_versions))
    elif source.has_context_dependent_function:
        proto = node_proto(node, inputs, attributes)
        types = [type_proto(x).SerializeToString() for x in inputs]
        version = nearest(source.context_dependent_function_opset_versions)
        try:
            body = source.get_context_dependent_function_with_opset_version(
                version, proto.SerializeToString(), types
            )
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
            raise CannotRun(f"ONNX has no definition for it: {error}") from error
    else:
        raise CannotRun
    function = onnx.FunctionProto.FromString(body)
    if not function.node:
        raise CannotRun("ONNX has no definition for it with these inputs and attributes")
    # A body lists the outputs that it was not asked for, and does not compute them.
    made = {*function.input, *(name for inner in function.node for name in inner.output)}
    function.output[:] = [name if name in made else function.input[0] for name in function.output]
    return ir.serde.deserialize_function(function)


def node_proto(node: ir.Node, inputs: Sequence[Any], attributes: Any) -> onnx.NodeProto:
    names = ["" if x is None else f"input{place}" for place, x in enumerate(inputs)]
    outputs = [value.name or "" for value in node.outputs]
    proto = onnx.helper.make_node(node.op_type, names, outputs, domain=node.domain)
    proto.attribute.extend(map(ir.serde.serialize_attribute, attributes.values()))
    return proto


def type_proto(x: Any) -> onnx.TypeProto:
    if not isinstance(x, Output):
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(dtypes.NUMBERS[x.dtype], x.shape)
