"""Which example of the batch, or which position, each element of a value belongs to.

Numbers along one axis of the inputs are moved through the graph as the data is. That needs only
shapes, so it works on a recording of statistics too. A layer is taken to keep its rows apart:
whether it really does is for an experiment to find out.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.backends import get_backend
from graphlab.core.errors import GraphlabError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float, is_known, on_host
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.ops.framework.kernel import call_forward
from graphlab.runtime.visits import ValueKey

MIXED = -1
"""The label of an element that belongs to none, or to several."""
MOVING = (Trait.PASS_THROUGH, Trait.REARRANGEMENT, Trait.JOIN, "BroadcastTo")


def batch_inputs(evidence: Evidence, axis: int = 0) -> list[Output]:
    """The inputs that have the examples along this axis, in the order of their first use."""
    values, trained = evidence.values, set(() if evidence.guessed else evidence.parameters)
    used = [x for x in evidence.graph.inputs if x in evidence.users and x not in trained]
    used = [x for x in used if x in values and values[x].ndim > axis]
    used.sort(key=lambda x: (values[x].dtype == bool, evidence.users[x][0]))  # masks come last
    if not used:
        return []
    size = values[used[-1 if evidence.guessed else 0]].shape[axis]
    found = [x for x in used if values[x].shape[axis] == size]
    # Any argument of a plain function may be a weight. Data and targets share a size that is
    # no layer's width.
    is_doubtful = len(found) < 2 or any(size in values[x].shape[axis + 1 :] for x in used)
    return [] if evidence.guessed and is_doubtful else found


class Labels:
    def __init__(
        self, evidence: Evidence, inputs: Sequence[ValueKey], axis: int | tuple[int, ...] = 0
    ) -> None:
        """With several axes, each combination of places has a label, counted row by row."""
        self._evidence, self._done = evidence, 0
        self._depths: dict[ValueKey, int] = {}  # on the shortest way from an input
        shape = evidence.values[inputs[0]].shape if inputs else None
        self._sizes = {i: shape[i] or 0 for i in np.atleast_1d(axis).tolist()} if shape else {0: 0}
        self.size: int = math.prod(self._sizes.values())
        self._labels: dict[ValueKey, Array] = {
            x: self._laid_out(evidence.values[x].ndim) for x in inputs if self.size
        }

    def _laid_out(self, rank: int) -> Array:
        shape = [self._sizes.get(axis, 1) for axis in range(rank)]
        return np.arange(self.size, dtype=np.int32).reshape(shape)

    def of(self, key: ValueKey) -> Array | None:
        """They broadcast to the value's shape. None if no element has one."""
        while self._done <= self._evidence.made_at.get(key, -1):
            self._follow(self._done)
            self._done += 1
        return self._labels.get(key)

    def of_element(self, key: ValueKey, element: tuple[int, ...]) -> int | None:
        labels, shape = self.of(key), self._evidence.values[key].shape
        if labels is None or len(element) != len(shape) or not is_known(shape):
            return None
        found = int(np.broadcast_to(labels, shape)[element])
        return None if found == MIXED else found

    def _follow(self, step: int) -> None:
        evidence, visit = self._evidence, self._evidence.visits[step]
        given = {slot: self._labels[x] for slot, x in evidence.inputs(step) if x in self._labels}
        if not given or visit.operation.is_a(Trait.INSPECTION):
            return
        depths = {
            slot: self._depths.get(x, 0) for slot, x in evidence.inputs(step) if slot in given
        }
        if visit.operation.definition.elementwise:
            given = {slot: given[slot] for slot in sorted(given, key=depths.__getitem__)}
        for key in evidence.outputs(step):
            self._depths[key] = min(depths.values()) + 1
            shape = evidence.values[key].shape
            try:
                labels = self._through(step, given, visit.outputs.index(key), shape)
                np.broadcast_to(labels, shape)
            except (GraphlabError, ValueError, TypeError, IndexError):
                continue
            labels = _compact(labels.reshape((1,) * (len(shape) - labels.ndim) + labels.shape))
            if (labels != MIXED).any() and key not in self._labels:
                self._labels[key] = labels

    def _through(self, step: int, given: dict[int, Array], index: int, shape: Any) -> Array:
        evidence, operation = self._evidence, self._evidence.operation(step)
        values = [evidence.values[key] for key in evidence.operands(step)]
        if operation.definition.elementwise:  # a mask has no say beside the numbers
            ranks = {slot: (values[slot].size, is_float(values[slot])) for slot in given}
            whole = [x for slot, x in given.items() if ranks[slot] == max(ranks.values())]
            # A recurrence is at its newest input, which has come the shortest way.
            is_alike = all(x.shape == whole[0].shape and (x != MIXED).all() for x in whole)
            return whole[0] if is_alike else reduce(_agreed, whole)
        if operation.is_a(*MOVING) and (0 in given or operation.is_a(Trait.JOIN)):
            count = len(values) if operation.is_a(Trait.JOIN) else 1
            moved = [np.broadcast_to(given.get(i, MIXED), values[i].shape) for i in range(count)]
            others = [x.refuse() if is_unkept(x) else on_host(x) for x in values[count:]]
            types, numpy = [x.tensor_type for x in operation.inputs], get_backend("numpy")
            with numpy.computing():
                arguments = operation.definition, [*moved, *others], types, operation.attrs
                return call_forward(*arguments, numpy)[index]
        if operation.is_a(Trait.REDUCTION):
            axis, labels = operation.attrs["axis"], given[0]
            low, high = (
                f(labels, axis, keepdims=len(shape) == labels.ndim) for f in (np.min, np.max)
            )
            return np.where(low == high, low, MIXED)
        if not operation.definition.builtin and not all(map(is_float, values)):
            return np.asarray(MIXED)  # it may move rows by index
        for slot, labels in given.items():
            if (kept := _kept_axes(operation, slot, labels, values[slot].shape, shape)) is not None:
                return kept
        has_rows = operation.is_a(Trait.MATRIX_PRODUCT) and len(given) == 1 and 0 in given
        is_whole_batch = shape[:1] == values[0].shape[:1] == (self.size,) and 0 in self._sizes
        return self._laid_out(len(shape)) if has_rows and is_whole_batch else np.asarray(MIXED)


def _agreed(a: Array, b: Array) -> Array:
    return np.where((a == b) | (a == MIXED) | (b == MIXED), np.maximum(a, b), MIXED)


def _kept_axes(operation: Operation, slot: int, labels: Array, old: Any, new: Any) -> Array | None:
    """A layer leaves the axes that it does not sum over where they are."""
    varying = [axis for axis, size in enumerate(labels.shape) if size > 1]
    places = varying
    if operation.is_a("MatMul", "Linear") and len(old) - 1 - slot in varying:
        return None
    if operation.is_a("Einsum"):
        inputs, _, result = operation.attrs["subscripts"].partition("->")
        letters = inputs.split(",")[slot]
        places = varying if "." in letters else [result.find(letters[axis]) for axis in varying]
    if places != sorted(places) or not all(0 <= place < len(new) for place in places):
        return None
    sizes = dict(zip(places, (old[axis] for axis in varying), strict=True))
    fits = all(new[place] == size for place, size in sizes.items())
    return labels.reshape([sizes.get(axis, 1) for axis in range(len(new))]) if fits else None


def _compact(labels: Array) -> Array:
    """With length 1 along each axis on which they do not change. A token that is joined to every
    example, and so had no label, gets its neighbours'."""
    for axis in reversed(range(labels.ndim)):
        if labels.shape[axis] > 1 and labels.strides[axis] == 0:
            labels = labels[(slice(None),) * axis + (slice(1),)]
    for axis in reversed(range(labels.ndim)):
        if labels.shape[axis] > 1:
            top = labels.max(axis, keepdims=True)
            labels = top if ((labels == top) | (labels == MIXED)).all() else labels
    return labels.copy()
