"""Which example of the batch each element of a value belongs to.

The examples lie along the first axis of the inputs. Their numbers are moved through the graph as
the data is, so this needs only shapes, and works on a recording of statistics too.
"""

from functools import reduce
from typing import Any

import numpy as np

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.backends import get_backend
from graphlab.core.errors import GraphlabError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_known, on_host
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.ops.framework.kernel import call_forward
from graphlab.runtime.visits import ValueKey

MIXED = -1
"""The label of an element that several examples have gone into."""
_MOVING = (Trait.PASS_THROUGH, Trait.REARRANGEMENT, Trait.JOIN, "BroadcastTo")


class Examples:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        used = [x for x in evidence.graph.inputs if x in evidence.users and x in evidence.values]
        used = [x for x in used if evidence.values[x].ndim]
        used.sort(key=lambda x: evidence.users[x][0])
        self.size = max(evidence.values[used[0]].shape[0], 1) if used else 0
        self.inputs: list[Output] = [x for x in used if evidence.values[x].shape[0] == self.size]
        numbers = np.arange(self.size, dtype=np.int32)
        self._labels: dict[ValueKey, Array] = {
            x: numbers.reshape(-1, *[1] * (evidence.values[x].ndim - 1)) for x in self.inputs
        }
        self._done = 0

    def labels(self, key: ValueKey) -> Array | None:
        """They broadcast to the value's shape. None if it is the same for every example."""
        evidence = self._evidence
        while self._done <= evidence.made_at.get(key, -1):
            self._follow(self._done)
            self._done += 1
        return self._labels.get(key)

    def of_element(self, key: ValueKey, element: tuple[int, ...]) -> int | None:
        labels, shape = self.labels(key), self._evidence.values[key].shape
        if labels is None or len(element) != len(shape) or not is_known(shape):
            return None
        found = int(np.broadcast_to(labels, shape)[element])
        return None if found == MIXED else found

    def _follow(self, step: int) -> None:
        evidence, visit = self._evidence, self._evidence.visits[step]
        given = {slot: self._labels[x] for slot, x in evidence.inputs(step) if x in self._labels}
        if not given or visit.operation.is_a(Trait.INSPECTION):
            return
        for key in evidence.outputs(step):
            shape = evidence.values[key].shape
            try:
                labels = self._through(step, given, visit.outputs.index(key), shape)
                np.broadcast_to(labels, shape)
            except (GraphlabError, ValueError, TypeError, IndexError):
                labels = np.asarray(MIXED)
            self._labels[key] = _compact(
                labels.reshape((1,) * (len(shape) - labels.ndim) + labels.shape)
            )

    def _through(self, step: int, given: dict[int, Array], index: int, shape: Any) -> Array:
        evidence, operation = self._evidence, self._evidence.operation(step)
        values = [evidence.values[key] for key in evidence.operands(step)]
        if operation.definition.elementwise:
            return reduce(_agreed, given.values())
        if operation.is_a(*_MOVING) and (0 in given or operation.is_a(Trait.JOIN)):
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
        parts = [
            _kept_axes(operation, slot, x, values[slot].shape, shape) for slot, x in given.items()
        ]
        return reduce(_agreed, parts)


def _agreed(a: Array, b: Array) -> Array:
    return np.where(a == b, a, MIXED)


def _kept_axes(operation: Operation, slot: int, labels: Array, old: Any, new: Any) -> Array:
    """A layer leaves its leading axes as they are."""
    varying = [axis for axis, size in enumerate(labels.shape) if size > 1]
    end = varying[-1] + 1 if varying else 0
    is_summed = operation.is_a("MatMul") and len(old) - 1 - slot in varying
    if is_summed or (operation.is_a("Einsum") and end > 1) or old[:end] != new[:end]:
        return np.asarray(MIXED)
    return labels.reshape(labels.shape[:end] + (1,) * (len(new) - end))


def _compact(labels: Array) -> Array:
    """With length 1 along each axis on which they do not change."""
    for axis in reversed(range(labels.ndim)):
        first = labels[(slice(None),) * axis + (slice(1),)]
        if labels.shape[axis] > 1 and (labels.strides[axis] == 0 or (labels == first).all()):
            labels = first
    return labels.copy()
