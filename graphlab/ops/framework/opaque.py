"""Nodes that stand for ops we cannot run, so that the rest of an imported graph stays usable."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from graphlab.core.errors import OpError, UnsupportedOpError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import OpDefinition, OpSpec, Port, definitions
from graphlab.core.tensor_type import TensorType
from graphlab.ops.framework.kernel import infer
from graphlab.ops.framework.probe import infer_by_probing


def users_definition(op_type: str) -> OpDefinition | None:
    """What `gl.define_op` has put under this name. Our own op of that name is another thing."""
    found = definitions.get(op_type)
    return None if found is None or found.builtin or found.foreign else found


class Opaque(OpDefinition):
    """The definition of one opaque node. It follows whatever `gl.define_op` last gave its type."""

    op_type: str
    count: int
    reason: str
    """Why this node cannot run, where its type alone does not say."""
    ports: Sequence[str]
    """The outputs' names, from a file that gives those and not their order."""

    def __init__(self, op_type: str, count: int, reason: str, ports: Sequence[str]) -> None:
        vars(self).update(op_type=op_type, count=count, reason=reason, ports=ports, builtin=False)

    def _places(self, spec: OpSpec) -> list[int]:
        """Which of a kernel's outputs the node has. A file may not tell of the unused ones."""
        names = [port.name for port in spec.outputs]
        if self.ports and set(self.ports) <= set(names):
            return [names.index(port) for port in self.ports]
        return list(range(len(names)))[: self.count]

    @property
    def spec(self) -> OpSpec:
        if supplied := users_definition(self.op_type):
            outputs = tuple(supplied.spec.outputs[i] for i in self._places(supplied.spec))
            return dataclasses.replace(supplied.spec, outputs=outputs)
        ports = (Port("inputs", iterable=True),), (Port("outputs", iterable=True),)
        return OpSpec(self.op_type, *ports, description="An op that graphlab cannot run.")

    @property
    def gradient(self) -> Any:
        supplied = users_definition(self.op_type)
        if not (supplied and supplied.gradient):
            return None
        rule, places = supplied.gradient, self._places(supplied.spec)
        every = list(range(len(supplied.spec.outputs)))

        def with_every_output(op: Any, grad: Any) -> Any:
            grads = dict(zip(places, grad if len(places) > 1 else [grad], strict=True))
            return rule(op, [grads.get(place, 0.0) for place in every])

        return rule if places == every else with_every_output

    def forward(self, *ports: Any, **attrs: Any) -> Any:
        supplied = users_definition(self.op_type)
        if supplied is None:
            raise UnsupportedOpError(f"graphlab cannot run {self.op_type}.")
        names = [port.name for port in supplied.spec.outputs]
        if max(len(names), len(self.ports)) > 1 and not set(self.ports) <= set(names):
            raise OpError(f"the file asks for outputs named {self.ports}, but they are {names}.")
        results = supplied.forward(*ports, **_declared(supplied.spec, attrs))
        if len(names) == 1:
            return results
        chosen = [results[place] for place in self._places(supplied.spec)]
        return chosen[0] if len(chosen) == 1 else chosen

    def __hash__(self) -> int:
        # What is cached about a definition, such as its rules, is then found anew.
        return hash((id(self), users_definition(self.op_type)))

    def __repr__(self) -> str:
        return f"<Opaque {self.op_type}>"


def _declared(spec: OpSpec, attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a node's attributes that the user's kernel asks for."""
    for required in spec.attributes:
        if required.name not in attrs:
            raise OpError(f"the node has no attribute {required.name!r}, only {sorted(attrs)}.")
    wanted = (*spec.attributes, *spec.optional_attributes)
    return {attribute.name: attrs.get(attribute.name, attribute.default) for attribute in wanted}


def opaque(
    graph: Graph,
    op_type: str,
    inputs: Sequence[Output],
    types: Sequence[TensorType],
    attrs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    reason: str = "",
) -> list[Output]:
    """Add a node of a type that we cannot run, with one output or more of the given types.

    An attribute "_ports" names the outputs, where their order is not known.
    """
    definition = Opaque(op_type, len(types), reason, (attrs or {}).get("_ports", ()))
    return list(graph.add_operation(definition, inputs, attrs or {}, types, name).outputs)


def users_types(
    op_type: str, inputs: Sequence[Output], attrs: Mapping[str, Any]
) -> list[TensorType] | None:
    """The outputs' types by the user's op of this name, if there is one yet. For an importer
    whose file does not state them."""
    if (supplied := users_definition(op_type)) is None:
        return None
    types = infer(supplied, [x.tensor_type for x in inputs], _declared(supplied.spec, attrs))
    # Made-up numbers say little of the shapes here: many such ops take a shape as a tensor.
    probed = getattr(supplied.infer, "__module__", None) == infer_by_probing.__module__
    return [type_._replace(shape=None) for type_ in types] if probed else types


def is_opaque(operation: Operation) -> bool:
    """Whether a node was added by `opaque`, with or without a kernel since."""
    return isinstance(operation.definition, Opaque)
