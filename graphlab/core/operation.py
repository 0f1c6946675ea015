"""One node of a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from graphlab.core.errors import GraphError, unknown_name
from graphlab.core.frames import ROOT, Frame, innermost
from graphlab.core.output import Output, OutputSequence, read_only
from graphlab.core.source import Source, user_source
from graphlab.core.spec import LEAVES, OpDefinition, Port, port_lengths
from graphlab.core.tensor_type import TensorType

if TYPE_CHECKING:
    from graphlab.core.graph import Graph

_NO_ATTRS: Mapping[str, Any] = MappingProxyType({})


class Operation:
    """An op type applied to inputs. Immutable, and equal only to itself."""

    __slots__ = (
        "_attrs",
        "_control_inputs",
        "_graph",
        "_inputs",
        "_outputs",
        "definition",
        "frame",
        "gradient_of",
        "home",
        "label",
        "leads_to",
        "made_at",
        "named",
        "order",
    )
    label: str
    made_at: Source
    """`name` and `source` for reports, which can be printed after the graph is closed."""
    order: int
    """Its place in creation order, which puts it after its inputs, but for a loop's back edge."""
    frame: Frame
    """Where it runs."""
    leads_to: Frame
    """Where its outputs are used: an Enter leads into a loop, an Exit out of one."""
    home: Frame
    """The outer of those two. It has a value for each iteration there."""

    def __init__(
        self,
        graph: Graph,
        definition: OpDefinition,
        inputs: Sequence[Output],
        attrs: Mapping[str, Any],
        types: Sequence[TensorType],
        named: bool,
    ) -> None:
        self._graph = graph
        self.definition = definition
        self._inputs = OutputSequence(inputs)
        context = graph.context
        self._control_inputs = context.control_inputs
        self._attrs = MappingProxyType(dict(attrs)) if attrs else _NO_ATTRS
        self._outputs = OutputSequence([Output(self, i, type_) for i, type_ in enumerate(types)])
        self.made_at = context.source or user_source()
        self.named = named  # by the user, and not merely after its type
        self.gradient_of = context.forward  # in a backward graph: whose gradient this builds
        self.frame = self.leads_to = self.home = ROOT
        if graph.frames or definition.spec.name in ("Enter", "Exit", "NextIteration"):
            self._find_frames()

    def _find_frames(self) -> None:
        graph = self._graph
        sources = [*(source.operation for source in self._inputs), *self._control_inputs]
        given = None if self.is_leaf else graph.context.frame
        frame = leads_to = given or innermost(source.leads_to for source in sources)
        if self.is_a("Enter"):
            name = self._attrs["frame_name"]
            leads_to = graph.frames.get(name) or graph.new_frame(name, frame)
            frame = leads_to.parent or ROOT
        elif self.is_a("Exit", "LoopSum", "NextIteration"):
            if frame.parent is None:
                raise GraphError(f"{self.type} at {self.made_at} is outside any loop.")
            leads_to = frame if self.is_a("NextIteration") else frame.parent
        for source in sources:
            if not frame.can_read(source.home):
                raise GraphError(
                    f"{self.type} at {self.made_at} uses {source.label!r} outside its loop "
                    f"{source.home.name!r}, where it has a value for each iteration. Make it a "
                    "loop variable, and use what the loop returns."
                )
        self.frame, self.leads_to = frame, leads_to
        self.home = frame if frame.depth < leads_to.depth else leads_to

    graph: Graph = read_only("_graph", "The graph that it is in.")
    name: str = read_only("label", "Unique in its graph.")
    type: str = read_only("definition.spec.name", 'The op type, such as "MatMul".')
    inputs: OutputSequence = read_only("_inputs", "In argument order, with lists flattened.")
    control_inputs: tuple[Operation, ...] = read_only("_control_inputs", "These must run first.")
    outputs: OutputSequence = read_only("_outputs", "The tensors that it makes.")
    attrs: Mapping[str, Any] = read_only("_attrs", "Its settings, such as an axis.")
    source: Source = read_only("made_at", "The user's line that made this node.")

    @property
    def num_outputs(self) -> int:
        return len(self.outputs)

    def input_list_length(self, name: str) -> int:
        """How many tensors the input port of this name holds."""
        return self._port_length(self.definition.spec.inputs, len(self.inputs), name)

    def output_list_length(self, name: str) -> int:
        """How many tensors the output port of this name holds."""
        return self._port_length(self.definition.spec.outputs, len(self.outputs), name)

    def _port_length(self, ports: Sequence[Port], count: int, name: str) -> int:
        lengths = port_lengths(ports, count)
        if name not in lengths:
            raise unknown_name(f"port of {self.type}", name, lengths)
        return lengths[name]

    @property
    def is_leaf(self) -> bool:
        return self.definition in LEAVES

    def is_a(self, *kinds: str) -> bool:
        """Whether this is a built-in op of one of these types, or with one of these traits."""
        return not self.definition.kinds.isdisjoint(kinds)

    def add_input(self, source: Output) -> int:
        """Append a loop's back edge to its Merge, and return the edge's slot."""
        self._inputs = OutputSequence([*self._inputs, source])
        return len(self._inputs) - 1

    def replace_inputs(self, replacements: Mapping[Output, Output]) -> None:
        self._inputs = OutputSequence([replacements.get(x, x) for x in self._inputs])

    def output_label(self, index: int) -> str:
        alone = len(self._outputs) == 1 or (index == 0 and self.is_a("Merge"))
        return self.label if alone else f"{self.label}:{index}"

    def describe(self) -> str:
        """How errors name this node."""
        return f"{self.definition.spec.name} (node {self.label!r}, made at {self.made_at})"

    def __copy__(self) -> Operation:
        return self

    def __deepcopy__(self, memo: object) -> Operation:
        return self  # networkx deep-copies node data, as in graph.nx.reverse()

    def __repr__(self) -> str:
        return f"<Operation {self.label!r} {self.definition.spec.name}>"


class ClosedOperation(Operation):
    """What each node becomes as its graph closes, so that an open one need never check."""

    __slots__ = ()
    _refusal: Any = property(lambda self: self.graph.check_open())
    name = type = inputs = control_inputs = outputs = attrs = source = _refusal
