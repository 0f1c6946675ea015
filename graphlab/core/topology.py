"""The networkx graph that stores a Graph's edges."""

from __future__ import annotations

from typing import Any, NoReturn

import networkx as nx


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


def empty_topology() -> nx.MultiDiGraph[str]:
    topology: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    # On the instance, not a subclass, so that the copies that algorithms make can be changed.
    vars(topology).update(node_attr_dict_factory=_Data, edge_attr_dict_factory=_Data)
    return topology
