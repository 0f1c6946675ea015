"""What a debugger differentiates: a tensor's sum, or the sum of one part of it."""

import numbers
from typing import Any, NamedTuple

from graphlab.core.errors import DTypeError, GraphError, IndexRangeError
from graphlab.core.graph import Graph, upstream
from graphlab.core.output import Output
from graphlab.core.source import warn
from graphlab.core.tensor_type import Array, is_float


class LossPart(NamedTuple):
    """An index into the loss: a position on some axes, and None for the whole of the others."""

    positions: tuple[int | None, ...]

    @classmethod
    def of(cls, loss: Output, value: Array | None, index: Any) -> "LossPart":
        """A lone number is a class: a position along the last axis that is longer than 1."""
        shape = loss.shape if value is None else value.shape
        if not shape:
            raise GraphError(f"{loss.label!r} has no axis that is known, and so no classes.")
        if not isinstance(index, tuple):
            axis = max((i for i, size in enumerate(shape) if size != 1), default=len(shape) - 1)
            index = (*[slice(None)] * axis, index)
        if not all(isinstance(i, numbers.Integral) or i == slice(None) for i in index):
            raise DTypeError(f"An index into the loss has integers and `:`, not {index!r}.")
        part = cls(tuple(None if isinstance(i, slice) else int(i) for i in index))
        part.check(loss, shape)
        return part

    def check(self, loss: Output, shape: tuple[int | None, ...]) -> None:
        pairs = zip(self.positions, shape, strict=False)
        outside = any(i is not None and n is not None and not -n <= i < n for i, n in pairs)
        if outside or len(self.positions) > len(shape):
            raise IndexRangeError(f"{loss.label!r} has shape {shape}, so there is no {self}.")

    @property
    def key(self) -> tuple[Any, ...]:
        return (*(slice(None) if i is None else i for i in self.positions), ...)

    def __str__(self) -> str:
        return f"[{', '.join(':' if i is None else str(i) for i in self.positions)}]"


def default_loss(graph: Graph, guess: bool = False) -> Output:
    """The first output, or the only end. With `guess`, the last of several ends."""
    if graph.outputs:
        return nearest_float(graph[graph.outputs[0]])
    forward = [operation for operation in graph.operations if not operation.gradient_of]
    if len(forward) == 1:
        return graph[forward[0].outputs[0]]
    used = {source for operation in forward for source in operation.inputs}
    computed = [op for op in forward if not (op.is_leaf or op.home.depth or op.is_a("Switch"))]
    ends = [y for op in computed for y in op.outputs[: 1 if op.is_a("Merge") else None]]
    ends = [y for y in ends if y not in used and (is_float(y) or not y.operation.is_a("Exit"))]
    if guess and len(ends) != 1:
        return max(reversed(ends or forward[-1].outputs), key=is_float)
    if len(ends) != 1:
        names = "".join(f" {end.label!r}?" for end in ends[:5])
        raise GraphError(f"Which tensor is the loss?{names} Pass loss=, or set graph.outputs.")
    return graph[ends[0]]


def nearest_float(first: Output) -> Output:
    """For a model that ends in a label: another output, or else the scores before it."""
    if is_float(first):
        return first
    graph, before = first.graph, reversed(upstream([first.operation]))
    others = [*graph.outputs, *(y for op in before if not op.home.depth for y in op.outputs)]
    loss = next((y for y in others if is_float(y)), first)
    if loss is not first:
        warn(f"{first.label!r} is {first.dtype}, so {loss.label!r} is the loss.")
    return graph[loss]
