"""Naming nodes after the file's values, inside the scopes that its exporter recorded."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from graphlab.core.errors import FormatError
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.interop.onnx.metadata import scope_of


class Names:
    def __init__(self, graph: Graph, main: ir.Graph) -> None:
        self.graph = graph
        values = [*main.inputs, *main.initializers.values(), *(y for n in main for y in n.outputs)]
        self.reserved = {value.name for value in values if value.name}
        """The main graph's names, which no node that we name may take."""
        if not all(isinstance(name, str) for name in self.reserved):
            raise FormatError("it is damaged: a name is not UTF-8 text")
        self._scopes = {name.rpartition("/")[0] for name in self.reserved}
        self._tensors: dict[str, Output] = {}

    def for_value(self, node: ir.Node, value: str, scope: str) -> str:
        """`scope` is that of a subgraph or a function. A name with slashes brings its own."""
        if not value:
            return ""
        name = (scope or ("" if "/" in value else scope_of(node))) + (value.strip("/") or value)
        if name != value and name in self.reserved:
            return f"{name}_" if scope else value
        return name

    def parts_of(self, name: str, op_type: str) -> str:
        """The scope for the nodes that an op is made of, clear of the file's values."""
        return f"{name}/({op_type})/" if name in self._scopes else f"{name}/"

    def remember(self, values: Sequence[ir.Value], results: Sequence[Any], is_main: bool) -> None:
        """Two branches may use one name. It then finds the first."""
        for value, x in zip(values, results, strict=True):
            is_free = is_main or value.name not in self.reserved
            if value.name and is_free and isinstance(x, Output):
                earlier = self._tensors.get(value.name)
                if earlier is None or not self.graph.holds(earlier.operation):
                    self._tensors[value.name] = x

    def aliases(self) -> dict[str, Output]:
        graph = self.graph
        found = self._tensors.items()
        return {
            k: x for k, x in found if k not in graph.operations_by_name and graph.holds(x.operation)
        }
