"""Sequences whose length is known before the graph runs. They are lists, and add no nodes."""

import itertools
from typing import Any

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor
from graphlab.interop.onnx.node import CannotRun, Node, converts


class Sequence:
    def __init__(self, items: Any) -> None:
        self.items: list[Output] = list(items)


def _items(sequence: Any) -> list[Output]:
    if not isinstance(sequence, Sequence):
        raise FormatError("its first input must be a sequence")
    return list(sequence.items)


@converts("SequenceConstruct")
def construct(node: Node, *tensors: Output) -> Sequence:
    return Sequence(tensors)


@converts("SequenceEmpty")
def empty(node: Node, *, dtype: int = 1) -> Sequence:
    return Sequence([])


@converts("SequenceLength", takes="sequences")
def length(node: Node, sequence: Any) -> Tensor:
    return node.graph.constant(len(_items(sequence)), "int64")


@converts("SequenceAt", takes="sequences")
def at(node: Node, sequence: Any, position: Output) -> Tensor:
    (place,) = node.fixed(position, "position")
    return _items(sequence)[place]


@converts("SequenceInsert", takes="sequences")
def insert(node: Node, sequence: Any, x: Output, position: Any = None) -> Sequence:
    items = _items(sequence)
    (place,) = [len(items)] if position is None else node.fixed(position, "position")
    if abs(place) > len(items):
        raise FormatError(f"position {place} is outside a sequence of {len(items)}")
    return Sequence([*items[:place], x, *items[place:]])


@converts("SequenceErase", takes="sequences")
def erase(node: Node, sequence: Any, position: Any = -1) -> Sequence:
    items, (place,) = _items(sequence), node.fixed(position, "position")
    del items[place]
    return Sequence(items)


@converts("ConcatFromSequence", "Concat Stack", takes="sequences")
def concat(node: Node, sequence: Any, *, axis: int, new_axis: int) -> Tensor:
    return (ops.stack if new_axis else ops.concatenate)(_items(sequence), axis)


@converts("SplitToSequence", "Split")
def split(node: Node, x: Output, split: Any = None, *, axis: int, keepdims: int) -> Sequence:
    total, sizes = x.shape and x.shape[axis], node.fixed(1 if split is None else split, "split")
    if split is None or split.shape == ():
        if not isinstance(total, int) or not 0 < total <= 10_000 * sizes[0]:
            raise CannotRun("the number of its parts is unknown, or more than 10,000")
        cuts = list(range(sizes[0], total, sizes[0]))
    elif min(sizes) < 0 or total not in (None, sum(sizes)):
        raise FormatError(f"parts of {sizes} do not make up an axis of {total}")
    else:
        cuts = list(itertools.accumulate(sizes[:-1]))
    parts = ops.split(x, cuts, axis)
    return Sequence(
        parts if keepdims or split is not None else (ops.squeeze(p, axis) for p in parts)
    )
