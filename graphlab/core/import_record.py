"""What an importer did to make a graph, kept beside the graph."""

from dataclasses import dataclass, field

from graphlab.core.graph import Graph
from graphlab.core.output import Output


@dataclass
class ImportRecord:
    trained: list[Output] | None = None
    """The tensors that the model's own framework would train, if it says."""
    folded: set[Output] = field(default_factory=set)
    """Integers that were built into the nodes that use them, and so cannot be fed."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of the import."""


def import_record(graph: Graph) -> ImportRecord:
    """It is empty for a graph that was traced, or built by hand."""
    record: ImportRecord = graph.meta.get("import") or graph.meta.setdefault(
        "import", ImportRecord()
    )
    return record
