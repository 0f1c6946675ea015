"""Which node has its turn next, and where its values are kept.

Without branches and loops each node has one turn, and a value's key is its tensor. A tensor in a
loop has a value for each iteration. One that has no value is dead: its branch was not taken.
"""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from graphlab.core.errors import FeedError
from graphlab.core.frames import Frame
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.runtime.schedule import Block

Iteration: TypeAlias = tuple[int, ...]
"""A number for each loop that a node is in, outermost first."""
ValueKey: TypeAlias = Output | tuple[Output, Iteration]
"""One value: a tensor, with its iteration if it is in a loop."""
Values: TypeAlias = dict[ValueKey | None, Array]


class Visit(NamedTuple):
    """One turn of a node that is not dead. Of a Merge's inputs, all but one are None."""

    operation: Operation
    iteration: Iteration
    inputs: Sequence[ValueKey | None]
    outputs: Sequence[ValueKey]


def plain_visits(operations: Iterable[Operation]) -> list[Visit]:
    """Of nodes that lie in no branch or loop."""
    return [Visit(op, (), op.inputs, op.outputs) for op in operations]


def key_of(tensor: Output, iteration: Iteration) -> ValueKey:
    """Where a tensor's node puts its value in this iteration."""
    depth = tensor.operation.home.depth
    return (tensor, iteration[:depth]) if depth else tensor


def tensor_of(key: ValueKey) -> Output:
    return key[0] if isinstance(key, tuple) else key


def _key_read(tensor: Output, iteration: Iteration) -> ValueKey | None:
    """Which of a tensor's values the nodes of this iteration get."""
    source = tensor.operation
    depth = source.home.depth
    if source.is_a("NextIteration"):
        previous = iteration[depth - 1] + (1 if source.frame.counts_down else -1)
        return tensor, (*iteration[: depth - 1], previous)
    if source.is_a("Enter") and not source.attrs["is_constant"] and any(iteration[depth:][:1]):
        return None
    return (tensor, iteration[:depth]) if depth else tensor


class Router:
    """Follows branches and loops as `values` is filled, and drops the values that are spent."""

    def __init__(self, values: Values, fed: Container[Output] = ()) -> None:
        self.values, self.fed = values, fed
        self._trips: dict[tuple[Frame, Iteration], int] = {}

    def visits(self, block: Block, iteration: Iteration = ()) -> Iterator[Visit]:
        """What comes next depends on the values, so evaluate each before asking for another."""
        for item in block.items:
            if isinstance(item, Block):
                for inner in self._iterations(item, iteration):
                    yield from self.visits(item, inner)
            elif visit := self._visit(item, iteration):
                yield visit
            for tensor in block.spent.get(item, ()):
                self.values.pop(_key_read(tensor, iteration) if iteration else tensor, None)

    def _iterations(self, block: Block, outer: Iteration) -> Iterator[Iteration]:
        frame = block.frame
        if frame.mirrors:
            numbers = range(self._trips.get((frame.original, outer), 0))
            yield from ((*outer, i) for i in (numbers[::-1] if frame.counts_down else numbers))
            return
        for number in itertools.count():
            yield (iteration := (*outer, number))
            if not any((tensor, iteration) in self.values for tensor in block.repeats):
                self._trips[frame, outer] = number + 1
                return

    def _visit(self, operation: Operation, iteration: Iteration) -> Visit | None:
        values = self.values
        inputs: Sequence[ValueKey | None] = operation.inputs
        outputs: Sequence[ValueKey] = operation.outputs
        if iteration:
            inputs = [_key_read(source, iteration) for source in operation.inputs]
            outputs = [key_of(output, iteration) for output in operation.outputs]
        if operation.is_a("Merge"):
            live = [slot for slot, key in enumerate(inputs) if key in values]
            if len(live) > 1 and self.fed and not operation.gradient_of:
                refuse_fed_branch(operation, self.fed)
            taken = [key if [slot] == live[:1] else None for slot, key in enumerate(inputs)]
            return Visit(operation, iteration, taken, outputs) if live else None
        for key in inputs:
            if key not in values:
                return None
        for control in operation.control_inputs:
            if not any(_key_read(output, iteration) in values for output in control.outputs):
                return None
        return Visit(operation, iteration, inputs, outputs)


def refuse_fed_branch(merge: Operation, fed: Container[Output]) -> None:
    """A fed tensor is never dead, so it could win the Merge from the branch that was taken."""

    def ends_branch(tensor: Output) -> bool:
        return tensor.operation.is_a("Merge")

    for source in (x for node in upstream([merge], ends_branch) for x in node.inputs):
        if source in fed and any(
            node.is_a("Switch") for node in upstream([source.operation], ends_branch)
        ):
            raise FeedError(
                f"{source.label!r} was fed, but lies on a branch that was not taken, so "
                f"{merge.describe()} has two values to choose from."
            )
