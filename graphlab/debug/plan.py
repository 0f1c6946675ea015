"""Which nodes a debugger runs, and in what order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from graphlab.autodiff.backward import Route, find_route
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.runtime.execute import is_unfed, needed_for


@dataclass(frozen=True, eq=False)
class Plan:
    """The steps of a recording. They depend on neither the numbers nor the rules."""

    graph: Graph
    loss: Output
    wrt: Sequence[Output]
    fed: frozenset[Output]
    """Tensors that are given, though a node would compute them."""
    leaves: Sequence[Operation]
    forward: Sequence[Operation]
    route: Route

    @classmethod
    def make(cls, loss: Output, wrt: Sequence[Output], feeds: Mapping[Output, Array]) -> Plan:
        graph = loss.graph
        shown = set(needed_for(graph, [loss], feeds))
        shown.update(y._operation for y in feeds if len(y._operation._outputs) == 1)
        # Side results are shown too, if they can be computed and are no part of a backward graph.
        runnable: set[Operation] = set()
        for operation in graph.operations:
            before = [source._operation for source in operation._inputs if source not in feeds]
            ready = runnable.issuperset((*before, *operation._control_inputs))
            given = all(output in feeds for output in operation._outputs)
            if (ready or given) and not is_unfed(operation, feeds):
                runnable.add(operation)
                if not operation._forward and shown.issuperset(
                    (*before, *operation._control_inputs)
                ):
                    shown.add(operation)
        asked = [output for output in (*graph.outputs, *wrt) if output._operation in runnable]
        shown.update(needed_for(graph, asked, feeds))
        ordered = sorted(shown, key=lambda operation: operation._order)
        given_whole = {op for op in ordered if op._is_leaf or all(y in feeds for y in op._outputs)}
        fed = frozenset(output for output in feeds if not output._operation._is_leaf)
        return cls(
            graph,
            loss,
            wrt,
            fed,
            [operation for operation in ordered if operation in given_whole],
            [operation for operation in ordered if operation not in given_whole],
            find_route(loss, wrt, fed),
        )

    @cached_property
    def steps(self) -> list[Operation]:
        return [*self.forward, *self.route.operations]

    @cached_property
    def computed_at(self) -> dict[Operation, int]:
        """The position from which each node's value shows."""
        positions = {operation: i + 1 for i, operation in enumerate(self.forward)}
        return dict.fromkeys(self.leaves, 0) | positions

    @cached_property
    def senders(self) -> dict[Output, list[tuple[int, int]]]:
        """For each tensor, the step and input slot of every contribution that it can get."""
        senders = defaultdict(list)
        for index, operation in enumerate(self.route.operations, len(self.forward)):
            for slot, source in enumerate(operation._inputs):
                if source in self.route.tensors:
                    senders[source].append((index, slot))
        return dict(senders)
