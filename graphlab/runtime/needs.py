"""What a run needs: its nodes, its feeds, and values that keep to the graph's guards."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from graphlab.backends import Backend
from graphlab.core.errors import DeadTensorError, FeedError, GraphError, GuardError
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import PLACEHOLDER
from graphlab.core.tensor_type import Array


def needed_for(graph: Graph, outputs: Iterable[Output], fed: Container[Output]) -> list[Operation]:
    """The nodes to run, in order, for these outputs and to check the graph's guards."""
    wanted = [output.operation for output in (*outputs, *graph.guards) if output not in fed]
    return upstream(wanted, stop_at=fed.__contains__)


def refuse_unfed(operations: Iterable[Operation], fed: Container[Output]) -> None:
    if missing := [operation.name for operation in operations if is_unfed(operation, fed)]:
        names = ", ".join(map(repr, missing))
        raise FeedError(f"No value was fed for {names}. Pass feeds={{{missing[0]!r}: ...}}.")


def is_unfed(operation: Operation, fed: Container[Output]) -> bool:
    """Whether this is an input with neither a feed nor an example."""
    if operation.definition is not PLACEHOLDER:
        return False
    return operation.outputs[0] not in fed and operation.outputs[0] not in operation.graph.stored


def check_guards(graph: Graph, values: Mapping[Any, Array], backend: Backend) -> None:
    """Refuse values that the traced Python code would have treated differently."""
    for output, value in values.items():
        if guard := graph.guards.get(output):
            found = backend.to_host(value)
            if not np.array_equal(found, guard.expected, equal_nan=True):
                was, now = (np.array2string(v, threshold=8) for v in (guard.expected, found))
                raise GuardError(
                    f"The code at {guard.source} was traced with {output.label!r} = {was}, "
                    f"but these feeds make it {now}. Trace the function again with them.\n"
                    f"    {guard.source.text}".rstrip()
                )


def refuse_in_loop(tensor: Output, use: str, kind: type[Exception] = GraphError) -> None:
    if (frame := tensor.operation.home).depth:
        raise kind(
            f"{tensor.label!r} cannot be {use}: it is inside the loop {frame.name!r}, and has a "
            "value for each iteration. A Debugger shows them all."
        )


def dead(tensor: Output) -> DeadTensorError:
    return DeadTensorError(
        f"{tensor.label!r} (made at {tensor.operation.source}) has no value: it lies on a "
        "branch that was not taken."
    )
