"""`graphlab inspect`: what a graph takes, gives and is made of."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from graphlab.cli.console import columns
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.explain.tables import counted
from graphlab.runtime.opaque import lacks_kernel


def describe(graph: Graph) -> dict[str, Any]:
    """As plain JSON data."""
    stuck = defaultdict(list)
    for operation in filter(lacks_kernel, graph.operations):
        stuck[operation.type, getattr(operation.definition, "reason", "")].append(operation.name)
    counts = Counter(operation.type for operation in graph.operations)
    variables = graph.variables.values()
    return {
        "inputs": [{**_tensor(x), "example": x in graph.stored} for x in graph.inputs],
        "outputs": [_tensor(y) for y in graph.outputs],
        "variables": [_tensor(w) for w in variables],
        "parameters": sum(math.prod(graph.stored[w].shape) for w in variables),
        "nodes": len(graph.operations),
        "ops": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "cannot_run": [
            {"type": op_type, "reason": reason, "nodes": nodes}
            for (op_type, reason), nodes in sorted(stuck.items())
        ],
    }


def as_text(facts: Mapping[str, Any]) -> str:
    sections = {
        "Inputs": [(*_row(x), "has an example" * x["example"]) for x in facts["inputs"]],
        "Outputs": [_row(y) for y in facts["outputs"]],
        "Ops": [(op_type, f"{count:,}") for op_type, count in facts["ops"].items()],
        "Cannot run": [(s["type"], _at(s["nodes"]), s["reason"]) for s in facts["cannot_run"]],
    }
    lines = [
        f"{counted(facts['nodes'], 'node')}; {counted(facts['parameters'], 'parameter')} in "
        f"{counted(len(facts['variables']), 'variable')}"
    ]
    for title, rows in sections.items():
        lines += ["", title, *(columns(rows, "  ") or ["  none"])]
    return "\n".join(lines)


def _tensor(tensor: Output) -> dict[str, Any]:
    return {"name": tensor.label, "dtype": tensor.dtype.name, "shape": tensor.shape}


def _row(tensor: Mapping[str, Any]) -> tuple[str, ...]:
    shape = "any shape" if tensor["shape"] is None else str(tensor["shape"]).replace("None", "?")
    return tensor["name"], tensor["dtype"], shape


def _at(nodes: list[str]) -> str:
    return f"at {nodes[0]}" + f" and {len(nodes) - 1:,} more" * (len(nodes) > 1)
