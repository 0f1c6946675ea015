"""The networkx graph of a Graph's nodes and edges."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NoReturn, TypeAlias

import networkx as nx

from graphlab.core.operation import Operation
from graphlab.core.output import Output

Topology: TypeAlias = "nx.MultiDiGraph[str]"


class _Data(dict[str, Any]):
    """A node's or an edge's data. networkx fills it once; a view of the graph would leave it
    open to change."""

    __slots__ = ()

    def update(self, *args: Any, **kwargs: Any) -> None:
        if self:
            self._refuse()
        super().update(*args, **kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise nx.NetworkXError("graph.nx is read-only. Change a copy: graph.nx.copy().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)  # a copy is an ordinary dict


def empty_topology() -> Topology:
    topology: Topology = nx.MultiDiGraph()
    # On the instance, not a subclass, so that the copies that algorithms make can be changed.
    vars(topology).update(node_attr_dict_factory=_Data, edge_attr_dict_factory=_Data)
    return topology


def add_nodes(topology: Topology, operations: Collection[Operation]) -> None:
    """With the edges that lead to them."""
    for operation in operations:
        topology.add_node(operation.label, operation=operation)
    for operation in operations:
        for slot, source in enumerate(operation.inputs):
            add_edge(topology, source, operation, slot)
        for control in operation.control_inputs:
            topology.add_edge(control.label, operation.label, output=None, slot=None)


def add_edge(topology: Topology, source: Output, user: Operation, slot: int) -> None:
    topology.add_edge(source.operation.label, user.label, output=source.index, slot=slot)
