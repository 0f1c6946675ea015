"""Converting the nodes of a graph, a subgraph or a function, one after another."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import onnx_ir as ir

from graphlab import ops
from graphlab.core.errors import FormatError, GraphlabError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.interop.common.conversion import Walk
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.onnx import converters, metadata, schemas  # noqa: F401 (it fills the table)
from graphlab.interop.onnx.node import TABLE, OnnxNode
from graphlab.interop.onnx.structure import MAX_DEPTH, MAX_NODES, TOO_DEEP, TOO_MANY
from graphlab.interop.onnx.tensors import declared_shape
from graphlab.interop.onnx.unknown import opaque_node

if TYPE_CHECKING:
    from graphlab.interop.onnx.model import OnnxConversion

Kind = Literal["main", "subgraph", "function", "definition"]
"""A definition is ONNX's own body for an op. The file lacks its nodes, so errors name the op."""

_INVALID = (GraphlabError, ValueError, TypeError, LookupError, ArithmeticError)
"""What a node raises whose inputs and attributes do not fit together."""


class _LocatedError(FormatError):
    """An error whose message already names its node."""


@dataclass(frozen=True)
class Subgraph:
    """A graph attribute, with the values around the place where it is written."""

    body: ir.Graph
    around: OnnxWalk

    def __call__(self, node: OnnxNode, part: str, *inputs: Any) -> list[Any]:
        body, around = self.body, self.around
        names = [x.name for x in body.inputs]
        if len(inputs) > len(names) or not all(
            x.is_initializer() for x in body.inputs[len(inputs) :]
        ):
            raise FormatError(f"its {part} takes {len(names)} inputs, not {len(inputs)}")
        values = around.values.new_child(dict(zip(names, inputs, strict=False)))
        scope = f"{node.graph.context.scope}{part}/"
        kind = "subgraph" if around.kind == "main" else around.kind
        return OnnxWalk(
            around.state, kind, body, around.opsets, values, scope, around.settings
        ).run()


class OnnxWalk(Walk["OnnxConversion"]):
    def __init__(
        self,
        state: OnnxConversion,
        kind: Kind,
        body: ir.Graph,
        opsets: Mapping[str, int],
        values: Any,
        scope: str = "",
        settings: Mapping[str, ir.Attr] = {},
    ) -> None:
        """`values` are the inputs by name."""
        super().__init__(state, scope, settings)
        self.opsets = {"" if key == "ai.onnx" else key: opsets[key] for key in opsets}
        self.values = values if isinstance(values, ChainMap) else ChainMap(values)
        self.body, self.kind, self.defines = body, kind, ""
        """`defines` is the op type that a definition stands for."""

    def run(self) -> list[Any]:
        """The body's outputs: tensors, or sequences of them."""
        state = self.state
        state.converted += len(self.body)
        if state.depth > MAX_DEPTH or state.converted > 2 * MAX_NODES:
            raise _LocatedError(TOO_DEEP if state.depth > MAX_DEPTH else TOO_MANY)
        for name, value in self.body.initializers.items():
            if name not in self.values.maps[0]:
                self.values[name] = state.initializers[value]
        state.depth += 1
        try:
            for done, source in enumerate(self.body):
                if self.kind == "main":
                    state.progress("Importing nodes", done, len(self.body))
                self._visit(source)
        finally:
            state.depth -= 1
        return [self._value(value, "the output") for value in self.body.outputs]

    def plain(self, attribute: ir.Attr) -> Any:
        """An attribute's value as a converter takes it."""
        if attribute.type == ir.AttributeType.GRAPH:
            return Subgraph(attribute.value, attribute.meta.get("around", self))
        return tuple(attribute.value) if attribute.type.name.endswith("S") else attribute.value

    def _value(self, value: ir.Value, role: str) -> Any:
        if value.name not in self.values:
            raise FormatError(f"nothing gives {role} {value.name!r}")
        return self.values[value.name]

    def _attributes(self, source: ir.Node) -> dict[str, ir.Attr]:
        """With those that a function leaves to its caller filled in."""
        found = {}
        for name, attribute in source.attributes.items():
            given = self.settings.get(attribute.ref_attr_name or "", attribute)
            if given.value is not None:
                found[name] = ir.Attr(name, given.type, given.value)
                found[name].meta["around"] = given.meta.get("around", self)
        return found

    def _visit(self, source: ir.Node) -> None:
        state, graph = self.state, self.state.graph
        names = [state.names.for_value(source, y.name or "", self.scope) for y in source.outputs]
        node = OnnxNode(self, source, names, self._attributes(source))
        scope = state.names.parts_of(node.name, node.type)
        line = metadata.source_of(source) or graph.context.source
        try:
            if not source.op_type or not isinstance(source.op_type, str):
                raise FormatError("it has no op type")
            with graph.building(scope=scope, source=line):
                inputs = [x and self._value(x, "its input") for x in source.inputs]
                while inputs and inputs[-1] is None:
                    inputs.pop()
                results = self.convert(node, inputs)
        except _LocatedError:
            raise
        except _INVALID as error:
            if self.kind == "definition":
                raise
            cause = str(error).partition("\n")[0]  # without the user's line, which only loads
            raise _LocatedError(f"the {node.type} that gives {node.name!r}: {cause}") from error
        if not state.guessed.isdisjoint(inputs):
            state.guessed.update(filter(lambda x: x is not None, results))
        if self.kind in ("main", "subgraph"):
            state.names.remember(source.outputs, results, self.kind == "main")
        self.values.update({y.name: x for y, x in zip(source.outputs, results, strict=True)})

    def add_opaque(self, node: OnnxNode, inputs: list[Any], reason: str) -> list[Any]:
        if self.kind == "definition":  # then the whole op that it defines becomes opaque
            raise CannotRun(reason)
        return opaque_node(node, inputs, reason)

    def run_converter(self, node: OnnxNode, inputs: list[Any]) -> list[Any]:
        try:
            results = self._converted(node, inputs)
        except _INVALID as error:
            if self.state.guessed.isdisjoint(inputs):
                raise
            reason = f"the file does not give the types of its inputs ({error})"
            return opaque_node(node, inputs, reason)
        results = list(results) if isinstance(results, list | tuple) else [results]
        if any(node.wants(place) for place in range(len(results), node.count)):
            raise FormatError(f"it gives {len(results)} outputs, not {node.count}")
        return [*results, *[None] * node.count][: node.count]

    def _converted(self, node: OnnxNode, inputs: list[Any]) -> Any:
        state, source, attributes = self.state, node.source, node.attributes
        if self.kind != "definition" and source.op_identifier() in state.model.functions:
            function = state.model.functions[source.op_identifier()]
            return self._call(function, inputs, {**function.attributes, **attributes}, "function")
        schema = schemas.schema_of(source, self.opsets)
        schemas.check_node(schema, inputs, node.count, attributes)
        node.version, defaults = schema.since_version, schemas.defaults(schema)
        converter = None if source.domain else TABLE.get(node.type)
        for x in inputs:
            if x in state.unsupported and not (converter and converter.any_dtype):
                raise CannotRun(f"graphlab has no {state.unsupported[x]} values")
            if not isinstance(x, Output | None) and not (converter and converter.sequences):
                raise CannotRun("its input is a sequence")
        if self.kind != "definition" and not any(x in state.unsupported for x in inputs):
            schemas.check_dtypes(schema, inputs)
        settings = {**defaults, **attributes}
        if converter is None:
            opset = self.opsets[source.domain]
            function = schemas.function_body(schema, opset, source, inputs, settings)
            return self._call(function, inputs, settings, "definition")
        for name in attributes.keys() - converter.keywords:
            if name not in defaults or attributes[name].value != defaults[name].value:
                raise CannotRun(f"its {name} is {attributes[name].value!r}")
        read = {name: self.plain(settings[name]) for name in settings.keys() & converter.keywords}
        return converter.function(node, *inputs, **read)

    def _call(
        self, function: ir.Function, inputs: Sequence[Any], settings: Any, kind: Kind
    ) -> list[Any]:
        if len(inputs) > len(function.inputs):
            raise FormatError(f"it takes {len(function.inputs)} inputs, not {len(inputs)}")
        given = [*inputs, *[None] * len(function.inputs)]
        values = {x.name: value for x, value in zip(function.inputs, given, strict=False)}
        opsets, scope = {**self.opsets, **function.opset_imports}, self.state.graph.context.scope
        walk = OnnxWalk(self.state, kind, function.graph, opsets, values, scope, settings)
        walk.defines = function.name if kind == "definition" else ""
        return walk.run()

    def name_results(self, node: OnnxNode, inputs: Any, results: Any, start: int) -> Any:
        """Each result as the output of a node of its own, which has the value's name."""
        state = self.state
        renamed: dict[Operation, str] = {}
        outputs = zip(node.names, node.source.outputs, results, strict=True)
        for place, (name, value, x) in enumerate(outputs):
            if not name or not isinstance(x, Output):
                continue
            state.tensors.check(x)
            given, declared, operation = x, declared_shape(value), x.operation
            is_alone = x.label == operation.name
            if self.kind == "main" and x.shape is None and declared is not None and value.uses():
                # Only the rank: sizes go stale when a model's inputs are edited.
                x = ops.ensure_shape(x, (None,) * len(declared))
            elif operation.order < start or operation in renamed or not is_alone:
                x = ops.identity(x)
            if given in state.guessed:
                state.guessed.add(x)
            results[place], renamed[x.operation] = state.like(given, x), name
            state.mark_named(x.operation, self.kind != "definition")
        state.rename(renamed)
        if self.kind != "definition":
            state.kept.update(renamed)
        return results
