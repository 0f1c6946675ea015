"""A .graphlab file as a graph. Nothing in the file is taken on trust."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from graphlab.core.errors import FormatError
from graphlab.core.frames import ROOT, Frame
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.core.spec import LEAVES, PLACEHOLDER, VARIABLE, OpDefinition, built_in
from graphlab.core.tensor_type import Array, TensorType
from graphlab.interop.archive import checks
from graphlab.interop.archive.container import Container
from graphlab.interop.archive.values import brief, decode
from graphlab.interop.common.builder import GraphBuilder
from graphlab.ops.control.routing import close_merge
from graphlab.ops.framework.opaque import opaque, users_definition

Record: TypeAlias = Mapping[str, Any]
_LEAVES = {leaf.spec.name: leaf for leaf in LEAVES}
_REASONS = {
    None: "this version of graphlab has no such op",
    "user": "it was made with gl.define_op, and needs defining again",
}


class Reader(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.place = ""
        """What is being read, for an error's message."""
        self.sources: list[Source] = []
        self.names: set[str] = set()
        self.back_edges: list[tuple[Operation, str]] = []

    def read(self, container: Container, document: Record) -> Graph:
        self.container = container
        self.names = {name for n in document["nodes"] if type(name := n.get("name")) is str}
        for what, fields, add in [
            ("source", checks.SOURCE, self.read_source),
            ("loop", checks.LOOP, self.read_loop),
            ("node", checks.NODE, self.read_node),
            ("guard", checks.GUARD, self.read_guard),
        ]:
            for number, record in enumerate(document.get(f"{what}s", ())):
                self.place = f"{what} {brief(record.get('name', number))}: "
                checks.check_record(record, fields)
                add(record)
        for merge, name in self.back_edges:
            self.place = f"node {merge.name!r}: "
            close_merge(merge.outputs[0], self.tensor(name))
        self.set_roles(document)
        return self.graph

    def read_source(self, record: Record) -> None:
        self.sources.append(Source(record["file"], record["line"], record["text"], record["place"]))

    def read_loop(self, record: Record) -> None:
        if not record["name"] or record["name"] in self.graph.frames:
            raise FormatError("every loop needs a name of its own")
        parent = self.frame(record.get("parent"))
        mirrors = self.frame(record["mirrors"]) if "mirrors" in record else None
        if mirrors and (mirrors.parent or mirrors).original is not parent.original:
            raise FormatError("it is not nested like the loop that it mirrors")
        self.graph.new_frame(record["name"], parent, mirrors)

    def read_node(self, record: Record) -> None:
        graph, name = self.graph, record["name"]
        if not name or name in graph.operations_by_name:
            raise FormatError("every node needs a name of its own")
        types = [self.tensor_type(output) for output in record["outputs"]]
        if not types or not record["type"]:
            raise FormatError("every node needs a type and an output")
        definition = self.definition(record)
        names = record.get("inputs", [])
        is_merge = definition is built_in["Merge"]
        ready = list(itertools.takewhile(self.is_built, names)) if is_merge else names
        inputs = [self.tensor(source) for source in ready]
        attrs = {k: decode(v, self.container.array) for k, v in record.get("attrs", {}).items()}
        if definition:
            attrs, types = self.checked(definition, inputs, attrs, record.get("unset", []), types)
        if is_merge and not names:
            raise FormatError("there is nothing to merge")
        if definition is built_in["Enter"]:
            self.frame(attrs["frame_name"])
        frame = self.frame(record.get("loop"))
        with graph.building(
            control_inputs=tuple(map(self.operation, record.get("after", ()))),
            forward=self.operation(record["forward"]) if "forward" in record else None,
            source=self.source(record["source"]),
            frame=frame,
        ):
            if definition:
                graph.add_operation(definition, inputs, attrs, types, name)
            else:
                reason = _REASONS.get(record.get("kind")) or record.get("reason", "")
                opaque(graph, record["type"], inputs, types, attrs, name=name, reason=reason)
        operation = graph.operations_by_name[name]
        self.mark_named(operation, record.get("named", False))
        self.back_edges += [(operation, source) for source in names[len(ready) :]]
        self.check_frame(operation, frame)
        self.read_value(operation, record)

    def definition(self, record: Record) -> OpDefinition | None:
        """None for an op that cannot run here."""
        match record.get("kind"):
            case None:
                return _LEAVES.get(record["type"]) or built_in.get(record["type"])
            case "user":
                return users_definition(record["type"])
            case "opaque":
                return None
            case other:
                raise FormatError(f"its kind must be 'user' or 'opaque', not {brief(other)}")

    def checked(
        self,
        definition: OpDefinition,
        inputs: list[Output],
        attrs: dict[str, Any],
        unset: list[str],
        types: list[TensorType],
    ) -> tuple[dict[str, Any], list[TensorType]]:
        given = [source.tensor_type for source in inputs]
        if not definition.builtin:
            self.place += f"{definition.spec.name} is not defined as it was when this was saved: "
        attrs = checks.checked_attrs(definition.spec, attrs, unset, strict=definition.builtin)
        if definition is built_in["Merge"]:
            checks.check_merge(given, types)
        elif definition not in LEAVES:
            types = checks.checked_types(definition, given, attrs, types)
        elif inputs or len(types) > 1:
            raise FormatError(f"a {definition.spec.name} has no inputs and one output")
        return attrs, types

    def check_frame(self, operation: Operation, frame: Frame) -> None:
        # Only a backward node may stand outside the loop that its input has entered.
        entered = () if operation.gradient_of else operation.inputs
        if operation.frame is not frame or not all(
            frame.can_read(source.operation.leads_to) for source in entered
        ):
            raise FormatError("it is not in the loop that its inputs are in")

    def read_value(self, operation: Operation, record: Record) -> None:
        if "value" in record:
            if not operation.is_leaf:
                raise FormatError("only a Placeholder, a Variable or a Const has a value")
            self.set_value(operation.outputs[0], self.array(operation.outputs[0], record["value"]))
        elif operation.is_leaf and operation.definition is not PLACEHOLDER:
            raise FormatError("its value is missing")

    def array(self, tensor: Output, data: Any) -> Array:
        value = decode(data, self.container.array)
        checks.check_holds(tensor.tensor_type, value)
        return value

    def read_guard(self, record: Record) -> None:
        tensor = self.tensor(record["tensor"])
        self.add_guard(
            tensor, self.array(tensor, record["expected"]), self.source(record["source"])
        )

    def set_roles(self, document: Record) -> None:
        def tensors(role: str, leaf: OpDefinition | None = None) -> list[Output]:
            self.place = f"{role}: "
            found = [self.tensor(name) for name in document.get(role, ())]
            if leaf and len({x for x in found if x.operation.definition is leaf}) < len(found):
                raise FormatError(f"each must be a {leaf.spec.name}, and be listed once")
            return found

        graph, record = self.graph, self.record
        graph.list_leaves(tensors("inputs", PLACEHOLDER), tensors("variables", VARIABLE))
        graph.outputs = tensors("outputs")
        record.fixed, record.folded = set(tensors("fixed")), set(tensors("folded"))
        record.trained = tensors("trained") if "trained" in document else None
        record.notes = document.get("notes", [])
        self.place = "aliases: "
        record.aliases = {a: self.tensor(str(x)) for a, x in document.get("aliases", {}).items()}
        scopes = (re.match(r"gradients(?:_(\d{1,9}))?/", name) for name in self.names)
        taken = (int(scope[1] or 0) for scope in scopes if scope)
        self.reserve_gradient_scopes(max(taken, default=-1) + 1)

    def tensor_type(self, record: Record) -> TensorType:
        type_ = checks.tensor_type(record)
        count = math.prod(1 if size is None else size for size in type_.shape or ())
        self.container.check_size("an output", count * type_.dtype.itemsize)
        return type_

    def is_built(self, tensor: str) -> bool:
        return tensor.rpartition(":")[0] in self.graph.operations_by_name

    def operation(self, name: str) -> Operation:
        if name in self.graph.operations_by_name:
            return self.graph.operations_by_name[name]
        if name in self.names:
            raise FormatError(
                f"it needs {brief(name)}, which does not come before it. "
                "The nodes are out of order, or there is a cycle outside a loop"
            )
        raise FormatError(f"its input {brief(name)} is missing from the file")

    def tensor(self, name: str) -> Output:
        node, colon, index = name.rpartition(":")
        if not (colon and index.isdecimal()):
            raise FormatError(f"{brief(name)} is no tensor's name, such as 'node:0'")
        outputs: tuple[Output, ...] = self.operation(node).outputs
        if int(index) >= len(outputs):
            raise FormatError(f"{brief(name)} is missing: that node has {len(outputs)} outputs")
        return outputs[int(index)]

    def frame(self, name: str | None) -> Frame:
        if name is not None and name not in self.graph.frames:
            raise FormatError(f"the loop {brief(name)} has not been listed")
        return ROOT if name is None else self.graph.frames[name]

    def source(self, number: int) -> Source:
        if not 0 <= number < len(self.sources):
            raise FormatError(f"there is no source number {number}")
        return self.sources[number]
