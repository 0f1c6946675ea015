"""Which nodes a debugger runs, and in what order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from graphlab.autodiff.route import Route, find_route
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import LEAVES, PLACEHOLDER
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.debug.loss import LossPart
from graphlab.runtime.needs import is_unfed, needed_for, refuse_in_loop
from graphlab.runtime.opaque import lacks_kernel
from graphlab.runtime.schedule import Block, schedule
from graphlab.runtime.visits import Visit, plain_visits


@dataclass(frozen=True, eq=False)
class RecordingPlan:
    """The nodes of a recording. They depend on neither the numbers nor the rules."""

    graph: Graph
    loss: Output
    wrt: Sequence[Output]
    fed: frozenset[Output]
    """Tensors that are given, though a node would compute them."""
    operations: Sequence[Operation]
    """In creation order."""
    leaves: frozenset[Operation]
    """Those whose values are given, and which so take no step."""
    unfed: Sequence[Operation]
    """Inputs that the loss needs, and that have no value."""
    route: Route
    part: LossPart | None
    """The part of the loss that is differentiated, if it is not all of it."""

    @classmethod
    def make(
        cls,
        loss: Output,
        wrt: Sequence[Output],
        feeds: Mapping[Output, Array],
        part: LossPart | None,
    ) -> RecordingPlan:
        graph, everything = loss.graph, loss.graph.operations
        refuse_in_loop(loss, "the loss")
        shown = _shown(everything, loss, wrt, feeds)
        ordered = sorted(shown, key=attrgetter("order"))
        missing = [op for op in ordered if op.definition is PLACEHOLDER and is_unfed(op, feeds)]
        leaves = {op for op in ordered if op.definition in LEAVES and not op.control_inputs}
        leaves.difference_update(missing)
        leaves.update(shown & _given(feeds))
        fed = frozenset(output for output in feeds if not output.operation.is_leaf)
        route = find_route(loss, wrt, fed) if is_float(loss) else Route([], set())
        return cls(graph, loss, wrt, fed, ordered, frozenset(leaves), missing, route, part)

    @property
    def loss_label(self) -> str:
        return f"{self.loss.label}{self.part or ''}"

    @cached_property
    def shown(self) -> frozenset[Operation]:
        return frozenset(self.operations)

    @cached_property
    def forward(self) -> Block:
        return schedule(
            [operation for operation in self.operations if operation not in self.leaves]
        )

    @cached_property
    def visits(self) -> Sequence[Visit]:
        """The forward steps of a plan that is not `routed`."""
        return plain_visits(op for op in self.operations if op not in self.leaves)

    @cached_property
    def routed(self) -> bool:
        """Whether the steps depend on the numbers."""
        kinds = {operation.definition for operation in self.operations}
        return bool(self.unfed) or any(Trait.ROUTING in d.traits for d in kinds)


def _given(feeds: Mapping[Output, Array]) -> set[Operation]:
    """The nodes whose outputs are all fed."""
    return {x.operation for x in feeds if all(y in feeds for y in x.operation.outputs)}


def _shown(
    everything: Sequence[Operation],
    loss: Output,
    wrt: Sequence[Output],
    feeds: Mapping[Output, Array],
) -> set[Operation]:
    """Side results are shown too, if they can be computed and are no part of a backward graph."""
    graph = loss.graph
    doubtful = [
        op for op in everything if op.definition is PLACEHOLDER or not op.definition.builtin
    ]
    stuck = {op for op in doubtful if is_unfed(op, feeds) or lacks_kernel(op)}
    stuck -= _given(feeds)
    gradients = [operation for operation in everything if operation.gradient_of]
    if not stuck and not gradients:
        return set(everything)
    shown = set(needed_for(graph, [loss], feeds))
    shown.update(y.operation for y in feeds if len(y.operation.outputs) == 1)
    users = _users(everything, feeds)
    unfed = _downstream(stuck, users)
    backward = _downstream((op for op in gradients if op not in shown), users)
    shown.update(op for op in everything if op not in unfed and op not in backward)
    asked = [y for y in (*graph.outputs, *wrt) if y.operation not in unfed]
    return shown.union(needed_for(graph, asked, feeds))


def _users(
    operations: Iterable[Operation], fed: Container[Output]
) -> Mapping[Operation, list[Operation]]:
    users = defaultdict(list)
    for operation in operations:
        if not all(output in fed for output in operation.outputs):
            sources = [source.operation for source in operation.inputs if source not in fed]
            for before in (*sources, *operation.control_inputs):
                users[before].append(operation)
    return users


def _downstream(
    operations: Iterable[Operation], users: Mapping[Operation, list[Operation]]
) -> set[Operation]:
    found = set(operations)
    stack = list(found)
    while stack:
        new = set(users.get(stack.pop(), ())) - found
        found |= new
        stack += new
    return found
