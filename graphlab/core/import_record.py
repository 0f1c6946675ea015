"""What an importer did to make a graph, kept beside the graph."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from graphlab.core.graph import Graph
    from graphlab.core.observation import Observation, Passes
    from graphlab.core.operation import Operation
    from graphlab.core.output import Output


class Scopes(WeakKeyDictionary[Any, str]):
    """The scope of each of a live model's modules."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


@dataclass
class ImportRecord:
    trained: list[Output] | None = None
    """The tensors that the model's own framework would train, if it says."""
    folded: set[Output] = field(default_factory=set)
    """Integers that were built into the nodes that use them, and so cannot be fed."""
    fixed: set[Output] = field(default_factory=set)
    """Inputs that a traced function used as counts or indices, and so have no gradient."""
    aliases: dict[str, Output] = field(default_factory=dict)
    """The model's own names for tensors whose nodes have other names. `graph[name]` finds them."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of the import."""
    scopes: Scopes = field(default_factory=Scopes)
    observed: Observation | None = None
    """The framework's own numbers. A debugger shows them, until a feed or a swap changes them."""
    passes: Passes | None = None
    """The run that this graph is one backward pass of."""
    closed: dict[Operation, Callable[[], Graph]] = field(default_factory=dict)
    """Fused nodes that an explorer has yet to open, each with a way to the graph of its steps."""


def import_record(graph: Graph) -> ImportRecord:
    """It is empty for a graph that was built by hand."""
    if "import" not in graph.meta:
        graph.meta.setdefault("import", ImportRecord())  # another thread may have been first
    record: ImportRecord = graph.meta["import"]
    return record
