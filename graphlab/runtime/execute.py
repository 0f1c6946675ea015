"""The forward pass, one node at a time.

A tensor in a loop has a value for each iteration. One that has no value is dead.
"""

import itertools
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from graphlab.backends import Backend
from graphlab.core.errors import FeedError, GraphlabError
from graphlab.core.frames import Frame
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import LEAVES, by_port
from graphlab.core.tensor_type import Array
from graphlab.ops._kernel import compute
from graphlab.ops._routing import ROUTING
from graphlab.runtime.needs import check_guards
from graphlab.runtime.schedule import Block

Iteration: TypeAlias = tuple[int, ...]
"""A number for each loop that a node is in, outermost first."""
Key: TypeAlias = Output | tuple[Output, Iteration]
"""One value: a tensor, with its iteration if it is in a loop."""


class Visit(NamedTuple):
    """One turn of a node that is not dead. Of a Merge's inputs, all but one are None."""

    operation: Operation
    iteration: Iteration
    inputs: Sequence[Key | None]
    outputs: Sequence[Key]


def key_of(tensor: Output, iteration: Iteration) -> Key:
    """Where a tensor's node puts its value in this iteration."""
    depth = tensor._operation._home.depth
    return (tensor, iteration[:depth]) if depth else tensor


def tensor_of(key: Key) -> Output:
    return key[0] if isinstance(key, tuple) else key


def _key_read(tensor: Output, iteration: Iteration) -> Key | None:
    """Which of a tensor's values the nodes of this iteration get."""
    source = tensor._operation
    depth = source._home.depth
    if source._is("NextIteration"):
        previous = iteration[depth - 1] + (1 if source._frame.counts_down else -1)
        return tensor, (*iteration[: depth - 1], previous)
    if source._is("Enter") and not source._attrs["is_constant"] and any(iteration[depth:][:1]):
        return None
    return (tensor, iteration[:depth]) if depth else tensor


class Run:
    """Fills `values`, where a fed one is already and stays. Use it inside `backend.computing()`."""

    def __init__(
        self, values: dict[Key | None, Array], backend: Backend, fed: Container[Output] = ()
    ) -> None:
        self.values, self.backend, self.fed = values, backend, fed
        self._trips: dict[tuple[Frame, Iteration], int] = {}

    def finish(self, block: Block) -> None:
        for visit in self.visits(block):
            self.execute(visit)

    def visits(self, block: Block, iteration: Iteration = ()) -> Iterator[Visit]:
        """What comes next depends on the values, so execute each before asking for another."""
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
        inputs: Sequence[Key | None] = operation._inputs
        outputs: Sequence[Key] = operation._outputs
        if iteration:
            inputs = [_key_read(source, iteration) for source in operation._inputs]
            outputs = [key_of(output, iteration) for output in operation._outputs]
        if operation._is("Merge"):
            live = [slot for slot, key in enumerate(inputs) if key in values]
            if len(live) > 1 and self.fed and not operation._forward:
                refuse_fed_branch(operation, self.fed)
            taken = [key if [slot] == live[:1] else None for slot, key in enumerate(inputs)]
            return Visit(operation, iteration, taken, outputs) if live else None
        for key in inputs:
            if key not in values:
                return None
        for control in operation._control_inputs:
            if not any(_key_read(output, iteration) in values for output in control._outputs):
                return None
        return Visit(operation, iteration, inputs, outputs)

    def execute(self, visit: Visit) -> None:
        operation, _, inputs, outputs = visit
        values, backend = self.values, self.backend
        graph, definition = operation._graph, operation._definition
        results: Sequence[Array | None]
        if definition.spec.name in ROUTING and definition.builtin:
            results = self._route(visit)
        elif definition not in LEAVES:
            results = compute(operation, [*map(values.__getitem__, inputs)], backend)
        elif outputs[0] in values:
            results = [None]
        else:
            results = [backend.asarray(graph._stored[operation._outputs[0]])]
        for index, key in enumerate(outputs):
            if results[index] is not None and key not in values:
                values[key] = results[index]
        if graph._guards:
            check_guards(graph, {y: values[y] for y in operation._outputs if y in values}, backend)

    def _route(self, visit: Visit) -> Sequence[Array | None]:
        operation = visit.operation
        arrays = [self.values.get(key) for key in visit.inputs]
        if operation._is("LoopSum") and (total := visit.outputs[0]) in self.values:
            if total not in self.fed:
                self.values[total] = self.backend.asarray(self.values[total] + arrays[0])
            return [None]
        return route(operation, arrays)


def route(operation: Operation, arrays: Sequence[Array | None]) -> Sequence[Array | None]:
    """A routing node's outputs. None stands for a dead one."""
    definition = operation._definition
    try:
        result = definition.forward(*by_port(definition.spec.inputs, arrays))
    except GraphlabError as error:
        raise type(error)(f"{operation._describe()} failed: {error}.") from error
    return result if len(operation._outputs) > 1 else [result]


def refuse_fed_branch(merge: Operation, fed: Container[Output]) -> None:
    """A fed tensor is never dead, so it could win the Merge from the branch that was taken."""

    def ends_branch(tensor: Output) -> bool:
        return tensor._operation._is("Merge")

    for source in (x for node in upstream([merge], ends_branch) for x in node._inputs):
        if source in fed and any(
            node._is("Switch") for node in upstream([source._operation], ends_branch)
        ):
            raise FeedError(
                f"{source._label!r} was fed, but lies on a branch that was not taken, so "
                f"{merge._describe()} has two values to choose from."
            )
