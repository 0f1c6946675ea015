"""What is known of a small tensor before the graph runs: an axis, or a shape but for its batch.

Other frameworks pass such settings as tensors. Where an importer knows them it builds our plain
ops, whose results keep their shapes; elsewhere it builds those of ops/array/dynamic.py.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from graphlab.backends import get_backend
from graphlab.core.errors import GraphlabError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST, VARIABLE
from graphlab.core.tensor_type import Array, is_known
from graphlab.core.traits import Trait
from graphlab.ops.framework.kernel import compute

LARGEST = 1024
"""Tensors with more elements are data, not settings."""


class _Known(NamedTuple):
    values: Array
    """With 1 in place of each unknown element."""
    mask: Array


class Folder:
    """Folds the tensors of one graph while it is built. Only constants and static shapes count
    as known, and integer variables, in which ONNX keeps shapes and which no training changes.

    Any tensor can be fed, and a node built on a folded value would not notice. So `relied_on`
    collects the tensors that the answers depend on, for the importer to close to feeds. Nor does
    such a node depend on the tensor any more: if that may be dead, give it a control edge.
    """

    def __init__(self) -> None:
        self.relied_on: set[Output] = set()
        self._known: dict[Output, _Known | None] = {}

    def value(self, tensor: Output) -> Array | None:
        """The tensor's value, if all of it is known."""
        known = self._fold(tensor)
        if known is None or not known.mask.all():
            return None
        self._rely_on(tensor)
        return known.values

    def partial(self, tensor: Output) -> tuple[Any, ...] | None:
        """The elements in order, with None for each unknown one; None if their count is unknown."""
        known = self._fold(tensor)
        if known is None:
            return None
        if known.mask.any():
            self._rely_on(tensor)
        return tuple(np.where(known.mask, known.values.astype(object), np.array(None)).ravel())

    def _rely_on(self, tensor: Output) -> None:
        stack = [tensor]
        while stack:
            tensor = stack.pop()
            known = self._known[tensor]
            if tensor not in self.relied_on and known is not None and known.mask.any():
                self.relied_on.add(tensor)
                stack += _sources(tensor)

    def _fold(self, tensor: Output) -> _Known | None:
        stack = [tensor]
        while stack:
            top = stack.pop()
            if top in self._known:
                continue
            if waiting := [source for source in _sources(top) if source not in self._known]:
                stack += [top, *waiting]
            elif not _is_small(top):
                self._known[top] = None
            else:
                unknown = _Known(np.ones(top.shape, top.dtype), np.zeros(top.shape, bool))
                self._known[top] = self._step(top) or unknown
        return self._known[tensor]

    def _step(self, tensor: Output) -> _Known | None:
        """One node's result from what is known of its inputs."""
        operation = tensor.operation
        is_setting = operation.definition is VARIABLE and tensor.dtype.kind != "f"
        if operation.definition is CONST or is_setting:
            return _whole(operation.graph.stored[tensor])
        if operation.definition.builtin and operation.type in ("Shape", "Size"):
            return _from_shape(operation)
        inputs: list[Any] = [self._known[source] for source in _sources(tensor)]
        if not inputs or any(known is None for known in inputs):
            return None
        if operation.type in ("Switch", "Enter", "IdentityN"):
            return inputs[0]  # type: ignore[no-any-return]
        values, masks = zip(*inputs, strict=True)
        try:
            if all(mask.all() for mask in masks):
                return _whole(_run(tensor, values))
            if operation.definition.elementwise:
                mask = np.all(np.broadcast_arrays(*masks), axis=0)
            elif operation.is_a(Trait.JOIN):
                mask = _run(tensor, masks)
            elif operation.is_a(Trait.REARRANGEMENT) and all(m.all() for m in masks[1:]):
                mask = _run(tensor, [masks[0], *values[1:]])
            else:
                return None
            mask = np.asarray(mask, bool)
            return _Known(np.where(mask, _run(tensor, values), tensor.dtype.type(1)), mask)
        except GraphlabError:
            return None  # it may lie on a branch that is never taken; if not, the run will say


def _is_small(tensor: Output) -> bool:
    shape: Any = tensor.shape
    return is_known(shape) and math.prod(shape) <= LARGEST


def _sources(tensor: Output) -> list[Output]:
    """The tensors whose values decide this one's; none where folding stops."""
    operation = tensor.operation
    if not _is_small(tensor) or not operation.definition.builtin:
        return []
    if operation.type == "IdentityN":
        return [operation.inputs[tensor.index]]
    if operation.type == "Switch" or (operation.type == "Enter" and operation.attrs["is_constant"]):
        return [operation.inputs[0]]
    stops = operation.is_a(Trait.ROUTING, "Shape", "Size", "EnsureShape")
    return [] if stops else list(operation.inputs)


def _whole(values: Array) -> _Known:
    return _Known(values, np.ones(values.shape, bool))


def _run(tensor: Output, values: Any) -> Array:
    backend = get_backend("numpy")
    with backend.computing():
        return np.asarray(compute(tensor.operation, values, backend)[tensor.index])


def _from_shape(operation: Operation) -> _Known | None:
    shape, dtype = operation.inputs[0].shape, operation.outputs[0].dtype
    if shape is None:
        return None
    sizes = np.array([1 if size is None else size for size in shape], np.int64).astype(dtype)
    mask = np.array([size is not None for size in shape], bool)
    if operation.type == "Shape":
        return _Known(sizes, mask)
    axis = operation.attrs["axis"]
    chosen = np.s_[:] if axis is None else np.array(axis, int)
    return _whole(np.asarray(np.prod(sizes[chosen]))) if mask[chosen].all() else None
