"""The order in which nodes run: each loop is one item among the nodes around it."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

import networkx as nx

from graphlab.core.errors import GraphError
from graphlab.core.frames import ROOT, Frame
from graphlab.core.operation import Operation
from graphlab.core.output import Output


@dataclass(eq=False)
class Block:
    """What one frame does in each iteration."""

    frame: Frame
    items: list[Operation | Block] = field(default_factory=list)
    spent: dict[Operation | Block, list[Output]] = field(default_factory=dict)
    """The values that nothing needs after an item."""
    repeats: list[Output] = field(default_factory=list)
    """The loop goes on as long as one of these is not dead."""


def schedule(operations: Sequence[Operation], keep: Container[Output] | None = None) -> Block:
    """The root block for nodes in creation order. Unless all values are to be kept, `keep`
    names those that outlive their last use."""
    blocks = {ROOT: Block(ROOT)}
    for operation in operations:
        if operation.frame is ROOT:
            blocks[ROOT].items.append(operation)
            continue
        for frame in operation.frame.loops:
            if frame not in blocks:
                blocks[frame] = Block(frame)
                blocks[frame.parent or ROOT].items.append(blocks[frame])
        blocks[operation.frame].items.append(operation)
        if operation.is_a("NextIteration"):
            blocks[operation.frame].repeats.append(operation.outputs[0])
    if len(blocks) > 1:
        _sort(blocks, operations)
    if keep is not None:
        _find_last_uses(blocks, operations, keep)
    return blocks[ROOT]


def _reads(operation: Operation) -> Iterator[Output]:
    yield from operation.inputs
    for control in operation.control_inputs:
        yield from control.outputs  # to see whether it is dead


def _item(blocks: dict[Frame, Block], operation: Operation, depth: int) -> Operation | Block:
    """The node itself, or the loop that holds it, as seen from a frame around it."""
    loops = operation.frame.loops
    return blocks[loops[depth]] if depth < len(loops) else operation


def _sort(blocks: dict[Frame, Block], operations: Sequence[Operation]) -> None:
    """Creation order will not do: a loop runs at one go, so all that it needs must come first."""
    order: nx.DiGraph[Operation | Block] = nx.DiGraph()
    order.add_nodes_from(item for block in blocks.values() for item in block.items)
    running = set(operations)
    for operation in operations:
        for before in (source.operation for source in _reads(operation)):
            back_edge = before.is_a("NextIteration") and before.frame is operation.frame
            if before in running and not back_edge:
                shared = len({*before.frame.loops} & {*operation.frame.loops})
                order.add_edge(_item(blocks, before, shared), _item(blocks, operation, shared))
    if not nx.is_directed_acyclic_graph(order):
        loop = next(item for item, *_ in nx.find_cycle(order) if isinstance(item, Block))
        raise GraphError(f"The loop {loop.frame.name!r} needs its own result in order to run.")
    for block in blocks.values():
        place = {item: index for index, item in enumerate(block.items)}
        block.items = list(nx.lexicographical_topological_sort(order.subgraph(place), place.get))


def _find_last_uses(
    blocks: dict[Frame, Block], operations: Sequence[Operation], keep: Container[Output]
) -> None:
    place = {item: index for block in blocks.values() for index, item in enumerate(block.items)}
    last: dict[Output, Operation | Block] = {}
    for_backward_loops: set[Output] = set()
    for operation in operations:
        for tensor in (*_reads(operation), *operation.outputs):
            home = tensor.operation.home
            if not operation.frame.is_within(home):
                for_backward_loops.add(tensor)
                continue
            item = _item(blocks, operation, home.depth)
            if tensor not in last or place[item] > place[last[tensor]]:
                last[tensor] = item
    for tensor, item in last.items():
        if tensor not in keep and tensor not in for_backward_loops:
            blocks[tensor.operation.home].spent.setdefault(item, []).append(tensor)
