"""One node at one step, taken out of its graph so that it can be run on other numbers."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

import numpy as np

from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule_set import RuleSet
from graphlab.backends import xp
from graphlab.core.errors import GraphlabError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.debug.recording import Recording
from graphlab.ops.framework.kernel import call_forward
from graphlab.runtime.visits import Visit

Moves: TypeAlias = Mapping[Output, Array]
"""An array for each of some inputs."""

FLOAT64, FLOAT32, BFLOAT16 = 2.0**-52, 2.0**-23, 2.0**-7


class Point:
    """A node as a function from some of its inputs to one long vector, and its rule likewise.

    Arrays go in and come out as float64. The node computes in float64 too,
    whatever the graph's dtype, if its kernel and its rule let it.
    """

    def __init__(
        self, recording: Recording, visit: Visit, tensors: Sequence[Output], ports: Sequence[int]
    ) -> None:
        self.operation, self.rule = visit.operation, recording.rules[visit.operation]
        self._backend, self._visit, self._ports = recording.backend, visit, ports
        self._recorded = recording.forward.values_at(visit)
        self.x = {tensor: _widened(self._recorded[tensor]) for tensor in tensors}
        dtypes = [value.dtype for value in self._recorded.values() if is_float(value)]
        self.recorded_type = np.finfo(min(dtypes, key=lambda dtype: dtype.itemsize))
        self._wide = self._works_in_float64()
        self.values = self._run({})
        self.y = self._flat(self.values)
        self.eps = FLOAT64 if self._wide else self._own_precision()
        """The relative rounding of the kernel as it is run here."""

    def moved(self, moves: Moves) -> Point:
        """The same node at other inputs."""
        other = copy.copy(self)
        other.values = self._run(moves)
        other.x = {tensor: _widened(other.values[tensor]) for tensor in self.x}
        other.y = self._flat(other.values)
        return other

    def forward(self, moves: Moves) -> Array:
        """The results with these added to the inputs. NaN if the kernel refuses them."""
        try:
            y = self._flat(self._run(moves))
        except Exception:  # such as a matrix that is no longer positive definite
            y = None
        return y if y is not None and y.shape == self.y.shape else xp.full_like(self.y, np.nan)

    def backward(self, upstream: Array) -> dict[Output, list[Array]]:
        """What the rule sends to each input: a term for each slot in which it stands."""
        return self._send(self.values, upstream)

    def sends_as_default(self, rng: np.random.Generator) -> bool:
        """Whether the rule comes to the same as the op's default, as one that only logs does."""
        other, upstream = copy.copy(self), xp.asarray(rng.normal(size=self.y.shape))
        other.rule = RuleSet(()).rule_for(self.operation)
        try:
            ours, default = self.backward(upstream), other.backward(upstream)
        except GraphlabError:
            return False
        return all(xp.allclose(sum(ours[x]), sum(default[x]), 1e-6, 0, True) for x in self.x)

    def is_random(self) -> bool:
        if self.operation.definition.builtin:
            return False
        return not xp.allclose(self.forward({}), self.y, 1e-3, 1e-6, equal_nan=True)

    def trainable(self, tensor: Output) -> Array:
        """1 for the elements that the op counts as variables, and 0 for the rest."""
        if not self.operation.is_a("Embedding") or self.operation.attrs["padding_id"] is None:
            return 1.0
        rows = xp.arange(len(self.x[tensor])) != self.operation.attrs["padding_id"]
        return rows.reshape(-1, *[1] * (self.x[tensor].ndim - 1))

    def _send(self, values: Mapping[Output, Array], upstream: Array) -> dict[Output, list[Array]]:
        operation = self.operation
        grads: list[Array | None] = [None] * len(operation.outputs)
        for port in self._ports:
            y = values[operation.outputs[port]]
            grads[port] = self._backend.asarray(upstream[: y.size].reshape(y.shape), y.dtype)
            upstream = upstream[y.size :]
        with self._precision():
            sent = send_back(self.rule, operation, grads, self.x, values)
        terms: dict[Output, list[Array]] = {tensor: [] for tensor in self.x}
        for tensor, key, grad in zip(operation.inputs, self._visit.inputs, sent, strict=True):
            if key is not None and grad is not None:
                terms[tensor].append(_widened(grad))
        return terms

    def _run(self, moves: Moves) -> dict[Output, Array]:
        operation, backend = self.operation, self._backend
        values = {}
        for tensor in filter(self._recorded.__contains__, operation.inputs):
            value = self._recorded[tensor]
            dtype = np.float64 if self._wide and is_float(value) else value.dtype
            if tensor in self.x:
                value = self.x[tensor] + moves[tensor] if tensor in moves else self.x[tensor]
            values[tensor] = backend.asarray(value, dtype)
        if operation.is_a(Trait.ROUTING):
            (routed,) = (values[tensor] for tensor in self.x)
            outputs = [y for y in operation.outputs if y in self._recorded]
            return values | {y: routed if is_float(y) else self._recorded[y] for y in outputs}
        attrs = dict(operation.attrs)
        if self._wide and operation.is_a("Cast"):
            attrs["dtype"] = np.dtype(np.float64)
        inputs = [values[x] for x in operation.inputs]
        types = [x.tensor_type for x in operation.inputs]
        with self._precision():
            results = call_forward(operation.definition, inputs, types, attrs, backend)
        return values | dict(zip(operation.outputs, results, strict=True))

    def _precision(self) -> AbstractContextManager[object]:
        if not (self._wide and self.operation.definition.foreign == "PyTorch"):
            return nullcontext()
        from graphlab.analysis.gradcheck.widening import without_narrowing  # it imports PyTorch

        return without_narrowing()

    def _flat(self, values: Mapping[Output, Array]) -> Array:
        outputs = self.operation.outputs
        return xp.concatenate([_widened(values[outputs[i]]).ravel() for i in self._ports])

    def _works_in_float64(self) -> bool:
        if self.operation.definition.builtin and self.rule and self.rule.builtin:
            return True
        self._wide = True
        try:
            values = self._run({})
            self._send(values, xp.ones_like(self._flat(values)))
        except Exception:  # a user's code may insist on its dtype; a real fault comes up again
            return False
        return all(values[self.operation.outputs[i]].dtype == np.float64 for i in self._ports)

    def _own_precision(self) -> float:
        floats = [value for value in self.values.values() if is_float(value)]
        eps = max(float(np.finfo(value.dtype).eps) for value in floats)
        if eps == FLOAT32:  # which is also what bfloat16 is held as
            elsewhere = self.forward({tensor: 0.0137 * (x + 1) for tensor, x in self.x.items()})
            if all(map(_fits_bfloat16, (elsewhere, *self.x.values()))):
                return BFLOAT16
        return eps


def _widened(array: Array) -> Array:
    return array.astype(np.float64, copy=False)


def _fits_bfloat16(array: Array) -> bool:
    return not (array.astype(np.float32).ravel().view(np.uint32) & 0xFFFF).any()
