"""Sequences whose length is known before the graph runs are lists, and add no nodes. Of the
others there is one kind: a list that a loop appends to, and that is then joined."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.formulas import dims, rank, reshaped, size
from graphlab.interop.onnx.converters.shapes import split_points
from graphlab.interop.onnx.node import OnnxNode, converts


class Sequence:
    def __init__(self, items: Any) -> None:
        self.items: list[Output] = list(items)


class Growing(Sequence):
    """In a loop's body. The items are those that this iteration has appended."""

    def __init__(self, items: Any, origin: object) -> None:
        super().__init__(items)
        self.origin = origin


class Grown(Sequence):
    """After the loop. The last item is the stack of all that it appended."""


def known_items(sequence: Any) -> list[Output]:
    if isinstance(sequence, Growing | Grown):
        raise CannotRun("a sequence that a loop carries can only be appended to, and then joined")
    if not isinstance(sequence, Sequence):
        raise FormatError("its first input must be a sequence")
    return list(sequence.items)


@converts("SequenceConstruct")
def construct(node: OnnxNode, *tensors: Output) -> Sequence:
    return Sequence(tensors)


@converts("SequenceEmpty")
def empty(node: OnnxNode, *, dtype: int = 1) -> Sequence:
    return Sequence([])


@converts("SequenceLength", sequences=True)
def length(node: OnnxNode, sequence: Any) -> Tensor:
    return node.graph.constant(len(known_items(sequence)), "int64")


@converts("SequenceAt", sequences=True)
def at(node: OnnxNode, sequence: Any, position: Output) -> Tensor:
    return known_items(sequence)[node.integer(position, "position")]


@converts("SequenceInsert", sequences=True)
def insert(node: OnnxNode, sequence: Any, x: Output, position: Any = None) -> Sequence:
    if isinstance(sequence, Growing) and position is None:
        return Growing([*sequence.items, x], sequence.origin)
    items = known_items(sequence)
    place = len(items) if position is None else node.integer(position, "position")
    if abs(place) > len(items):
        raise FormatError(f"position {place} is outside a sequence of {len(items)}")
    return Sequence([*items[:place], x, *items[place:]])


@converts("SequenceErase", sequences=True)
def erase(node: OnnxNode, sequence: Any, position: Any = -1) -> Sequence:
    items = known_items(sequence)
    del items[node.integer(position, "position")]
    return Sequence(items)


@converts("ConcatFromSequence", "Concat Stack", sequences=True)
def concat(node: OnnxNode, sequence: Any, *, axis: int, new_axis: int) -> Tensor:
    if not isinstance(sequence, Grown):
        return (ops.stack if new_axis else ops.concatenate)(known_items(sequence), axis)
    *before, stack = sequence.items
    if new_axis:
        whole = ops.concatenate([ops.stack(before), stack]) if before else stack
        return ops.moveaxis(whole, 0, axis) if axis else whole
    axis, sizes = normalize_axis_index(axis, rank(stack) - 1), dims(stack)[1:]
    if not isinstance(sizes[axis], int):
        raise CannotRun("the items that a loop has appended may differ in length")
    sizes[axis] = size(stack, 0) * sizes[axis]
    joined = reshaped(ops.moveaxis(stack, 0, axis), sizes)
    return ops.concatenate([*before, joined], axis) if before else joined


@converts("SplitToSequence", "Split")
def split(node: OnnxNode, x: Output, split: Any = None, *, axis: int, keepdims: int) -> Sequence:
    total, sizes = x.shape and x.shape[axis], node.fixed(1 if split is None else split, "split")
    if split is None or split.shape == ():
        if not isinstance(total, int) or not 0 < total <= 10_000 * sizes[0]:
            raise CannotRun("the number of its parts is unknown, or more than 10,000")
        cuts = list(range(sizes[0], total, sizes[0]))
    else:
        cuts = split_points(sizes, total)
    parts = ops.split(x, cuts, axis)
    return Sequence(
        parts if keepdims or split is not None else (ops.squeeze(p, axis) for p in parts)
    )
