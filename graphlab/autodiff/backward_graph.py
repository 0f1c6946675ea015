"""The backward pass as nodes, through branches and loops.

Which way a tensor goes is only known when the graph runs. So here "no gradient" takes two forms:
None where it is known now, and a dead tensor where it turns out later.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager

from graphlab import ops
from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.route import Route
from graphlab.autodiff.rule_set import RuleSet
from graphlab.core.frames import ROOT
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, TensorType, common_shape
from graphlab.ops.control.routing import close_merge, loop_merge, stand_in
from graphlab.runtime.schedule import Block, schedule


class BackwardGraph:
    def __init__(self, graph: Graph, route: Route, rule_set: RuleSet, scope: str) -> None:
        self.graph, self.route, self.rule_set, self.scope = graph, route, rule_set, scope
        self.found: dict[Output, Output] = {}
        self.maybe_dead: set[Output] = set()
        self._leaving: list[dict[Output, Output]] = []  # what each open loop sends outside it
        self._carried: dict[Output, Output] = {}  # by NextIteration: what the iteration after sent

    def on_behalf_of(self, operation: Operation) -> AbstractContextManager[None]:
        return self.graph.building(scope=f"{self.scope}{operation.name}/", forward=operation)

    def build(self) -> None:
        """Send on what is in `found`."""
        self._through(schedule(self.route.operations[::-1]))

    def _through(self, block: Block) -> None:
        for item in reversed(block.items):
            if isinstance(item, Operation):
                with self.on_behalf_of(item):
                    self._through_node(item)
            elif (self.graph.context.frame or ROOT).can_read(item.frame):
                self._through(item)  # the gradient was asked for inside this loop
            elif any(y in self.found for node in _nodes(item) for y in node.outputs):
                self._through_loop(item)

    def _through_loop(self, block: Block) -> None:
        """A loop of its own, with the iterations in reverse."""
        graph, outside = self.graph, self.graph.context.frame or ROOT
        mirror = graph.new_frame(self.scope + block.frame.name, outside, mirrors=block.frame)
        self._leaving.append({})
        with graph.building(frame=mirror):
            for tensor in block.repeats:
                with self.on_behalf_of(tensor.operation):
                    carried, _ = loop_merge(graph, [], TensorType(tensor.dtype, tensor.shape))
                self._carried[tensor] = carried
                self.maybe_dead.add(carried)
            self._through(block)
            for tensor in block.repeats:
                carried = self._carried.pop(tensor)
                with self.on_behalf_of(tensor.operation):
                    grad = shaped_like(self.found.get(tensor, carried), tensor)
                    close_merge(carried, ops.next_iteration(grad))
            totals = {}
            for tensor, grad in self._leaving.pop().items():
                with self.on_behalf_of(tensor.operation):
                    totals[tensor] = ops.loop_sum(grad)
        self.maybe_dead.update(totals.values())
        for tensor, total in totals.items():
            with self.on_behalf_of(tensor.operation):
                self._receive(tensor, total)

    def _through_node(self, operation: Operation) -> None:
        arrived = [self._carried.get(y, self.found.get(y)) for y in operation.outputs]
        present = [grad for grad in arrived if grad is not None]
        if not present:
            return
        rule = self.rule_set.rule_for(operation)
        certain = not self.maybe_dead.issuperset(present)
        if operation.is_a("Switch") and rule and rule.name == "default":
            # At most one of the two is not dead, so the rule's choice needs no zeros.
            sent = [ops.merge(present)[0] if present[1:] else present[0], None]
        else:
            newest = self.graph.next_order
            filled = self._or_zeros(operation, arrived) if present[1:] else arrived
            sent = send_back(rule, operation, filled, self.route.tensors)
            if not certain:
                sent = _only_with(present, sent, newest)
        if operation.is_a("Merge"):
            sent, certain = _to_taken_input(operation, sent), False
        elif operation.is_a("Exit", "LoopSum"):  # only in the iterations that gave its value
            sent, certain = (
                [g if g is None else ops.gate(g, *operation.inputs) for g in sent],
                False,
            )
        for source, grad in zip(operation.inputs, sent, strict=True):
            if grad is not None:
                if not certain:
                    self.maybe_dead.add(grad)
                self._receive(source, grad)

    def _or_zeros(self, operation: Operation, arrived: list[Output | None]) -> list[Output | None]:
        """A rule gets zeros for the outputs that nothing has reached."""
        return [
            ops.merge([grad, zeros(stand_in(operation, y))])[0]
            if grad is not None and grad in self.maybe_dead
            else grad
            for y, grad in zip(operation.outputs, arrived, strict=True)
        ]

    def _receive(self, tensor: Output, grad: Output) -> None:
        frame = self.graph.context.frame or ROOT
        leaves = self._leaving and tensor.operation.home.depth < frame.depth
        sums = self._leaving[-1] if leaves else self.found
        sums[tensor] = self._add(sums[tensor], grad) if tensor in sums else grad

    def _add(self, a: Output, b: Output) -> Output:
        """The sum of those that are not dead."""
        alone = [one for one, other in ((a, b), (b, a)) if other in self.maybe_dead]
        total: Output = ops.merge([a + b, *alone])[0] if alone else a + b
        if len(alone) == 2:
            self.maybe_dead.add(total)
        return total


def zeros(like: Output) -> Tensor:
    return ops.broadcast_like(like.dtype.type(0), like)


def shaped_like(grad: Output, tensor: Output) -> Output:
    """A Merge forgets the sizes in which its inputs differ. A gradient has its tensor's."""
    known = common_shape(grad.shape, tensor.shape) == tensor.shape
    return grad if known else ops.reshape_like(grad, tensor)


def _nodes(block: Block) -> Iterator[Operation]:
    for item in block.items:
        yield from _nodes(item) if isinstance(item, Block) else [item]


def _only_with(
    arrived: list[Output], sent: list[Output | None], newest: int
) -> list[Output | None]:
    """What a rule sent, but dead if nothing arrived: a rule need not use its `grad`."""

    def outside_rule(tensor: Output) -> bool:
        return tensor.operation.order < newest or tensor.operation.is_a("Merge")

    def dies_with(grad: Output, signal: Output) -> bool:
        nodes = [] if outside_rule(grad) else upstream([grad.operation], outside_rule)
        return grad is signal or any(signal in node.inputs for node in nodes)

    signal = arrived[0]
    if arrived[1:] and any(grad is not None for grad in sent):
        signal, _ = ops.merge([ops.gate(True, grad) for grad in arrived])
    return [g if g is None or dies_with(g, signal) else ops.gate(g, signal) for g in sent]


def _to_taken_input(merge: Operation, sent: list[Output | None]) -> list[Output | None]:
    index, routed = merge.outputs[1], list(sent)
    both_ways = None
    for slot, (source, grad) in enumerate(zip(merge.inputs, sent, strict=True)):
        if grad is not None:
            if len(sent) == 2 and sent[0] is sent[1]:
                both_ways = both_ways or ops.switch(grad, ops.equal(index, 1))
                routed[slot] = shaped_like(both_ways[slot], source)
            else:
                routed[slot] = shaped_like(ops.switch(grad, ops.equal(index, slot))[1], source)
    return routed
