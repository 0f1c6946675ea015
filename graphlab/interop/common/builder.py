"""The one way in which an importer changes a graph, other than by adding nodes to it."""

import itertools
from collections.abc import Callable, Container, Mapping

from graphlab.core.graph import Graph, Guard
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.core.spec import VARIABLE
from graphlab.core.tensor_type import Array, Shape


class GraphBuilder:
    """A graph that nobody else has seen yet, so that its nodes can still be renamed or removed."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.record = import_record(self.graph)

    def set_value(self, leaf: Output, value: Array) -> None:
        """The leaf holds this very array, and not a copy."""
        self.graph.stored[leaf] = value

    def make_variable(self, constant: Output) -> None:
        constant.operation.definition = VARIABLE
        self.graph.list_leaves(self.graph.inputs, [*self.graph.variables.values(), constant])

    def set_shape(self, tensor: Output, shape: Shape) -> None:
        """For a shape that the importer knows better than the op does."""
        tensor.tensor_type = tensor.tensor_type._replace(shape=shape)

    def add_guard(self, tensor: Output, expected: Array, source: Source) -> None:
        """Make the graph refuse feeds that give the tensor another value."""
        self.graph.guards[tensor] = Guard(expected, source)

    def use_gpu(self) -> None:
        self.graph.on_device = True

    def rename(self, names: Mapping[Operation, str]) -> None:
        if names:
            newest = self.graph.added_since(min(operation.order for operation in names))
            self.graph.rename({node: names.get(node, node.name) for node in newest})

    def mark_named(self, operation: Operation, named: bool = True) -> None:
        """Say whether a node's name is the user's or the file's, or one that we made up."""
        operation.named = named

    def reserve_gradient_scopes(self, count: int) -> None:
        """So that the next call of `gl.gradients` gets a scope of its own."""
        self.graph.gradient_scopes = itertools.count(count)

    def remove_unused(self, may_remove: Callable[[Operation], bool]) -> None:
        """Remove such nodes where nothing uses them, or only others that are removed."""
        topology = self.graph.nx
        for operation in reversed(self.graph.operations):
            if not topology.out_degree(operation.name) and may_remove(operation):
                self.graph.remove([operation])

    def keep_loops(self, names: Container[str]) -> None:
        """Forget the other loops, whose nodes have been removed."""
        self.graph.frames = {name: f for name, f in self.graph.frames.items() if name in names}
