"""A branch or a loop while it is being built.

Its code may use any tensor from outside. The region routes each one in, through a Switch or an
Enter, so that the nodes inside run only when they should.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from graphlab.core.spec import CONST

if TYPE_CHECKING:
    from graphlab.core.graph import Graph
    from graphlab.core.operation import Operation
    from graphlab.core.output import Output

current_region: ContextVar[Region | None] = ContextVar("region", default=None)


class Region:
    """Collects the nodes that are made in a `with region.building():` block.

    Args:
        graph: Whose tensors it routes in. Without one, it only collects.
        way_in: Makes the node that brings an outside tensor in.
        shares: Whether the tensors of the enclosing region can be used as they are, beside one
            from inside. So it is in a loop's body, where the loop's weights need no Switch.
    """

    def __init__(
        self,
        graph: Graph | None = None,
        way_in: Callable[[Output], Output] = lambda tensor: tensor,
        shares: bool = False,
    ) -> None:
        self.graph, self._way_in, self._shares = graph, way_in, shares
        self.enclosing = current_region.get()
        self.parent = region_of(graph) if graph else None
        self.made: list[Operation] = []
        self.inside: set[Output] = set()
        self._brought: dict[Output, Output] = {}
        self._settings = graph.context.settings() if graph else {}

    @contextmanager
    def building(self) -> Iterator[None]:
        with building_in(self):
            yield

    def bring(self, tensor: Output) -> Output:
        """The tensor as it is known inside."""
        if tensor not in self.inside and tensor not in self._brought:
            with building_in(self.enclosing), tensor.graph.building(**self._settings):
                self._brought[tensor] = self._way_in(tensor)
            self.inside.add(self._brought[tensor])
        return self._brought.get(tensor, tensor)

    def admit(self, inputs: Sequence[Output], each: bool) -> list[Output]:
        """A new node's inputs, such that one of them (or `each`) comes from inside."""
        bring = self.parent.bring if self._shares and self.parent else self.bring
        admitted = [
            x if x in self.inside or x.operation.definition is CONST else bring(x) for x in inputs
        ]
        if each:
            return [self.bring(x) for x in admitted]
        if admitted and self.inside.isdisjoint(admitted):
            admitted[0] = self.bring(admitted[0])
        return admitted

    def note(self, operation: Operation) -> None:
        region: Region | None = self
        while region:
            region.made.append(operation)
            if not operation.is_leaf:
                region.inside.update(operation.outputs)
            region = region.enclosing

    def discard(self, graph: Graph) -> None:
        """Take what was made here out of a graph. Enclosing regions keep what they brought in
        for it, unless that was a leaf made here."""
        stack = self.made.copy()
        with graph.lock:
            while stack:
                if graph.holds(operation := stack.pop()):
                    stack += graph.users(operation)
                    graph.remove([operation])


def region_of(graph: Graph) -> Region | None:
    """The innermost branch or loop of this graph that this thread is building."""
    region = current_region.get()
    while region and region.graph is not graph:
        region = region.enclosing
    return region


@contextmanager
def building_in(region: Region | None) -> Iterator[None]:
    token = current_region.set(region)
    try:
        yield
    finally:
        current_region.reset(token)
