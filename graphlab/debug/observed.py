"""Taking a pass's numbers from the framework that ran it, wherever they still hold.

Our kernels and rules compute only the rest: the inside of a fused op, and whatever a feed or a
swap has changed. That is a "what if", and it is rounded to the dtype that the tensor really had.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from graphlab.autodiff.backward import Gradients
from graphlab.autodiff.rule import Rule
from graphlab.backends import Backend, backend_of
from graphlab.core.observation import Observation
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.core.unkept import OUTSIDE, Unkept, is_unkept
from graphlab.debug.plan import RecordingPlan
from graphlab.debug.statistics import norm_of
from graphlab.runtime.forward import Results
from graphlab.runtime.opaque import lacks_kernel
from graphlab.runtime.visits import Values, Visit


def on_backend(observed: Observation, backend: Backend) -> Observation:
    def moved(table: Mapping[Any, Array]) -> dict[Any, Array]:
        return {k: x if x is None or is_unkept(x) else backend.asarray(x) for k, x in table.items()}

    if backend_of(x for x in observed.values.values() if not is_unkept(x)) is backend:
        return observed
    values, sent = moved(observed.values), moved(observed.contributions)
    return replace(observed, values=values, gradients=moved(observed.gradients), contributions=sent)


class ObservedValues:
    def __init__(self, observed: Observation, values: Values, fed: Iterable[Output]) -> None:
        self.observed, self.values = observed, values
        self.what_if = set(fed)
        """The tensors whose values a feed has changed."""

    def results(self, compute: Callable[[Visit], Results], visit: Visit) -> Results:
        operation, observed = visit.operation, self.observed
        if not self.what_if.isdisjoint(operation.inputs):
            self.what_if.update(operation.outputs)
        seen = [None if y in self.what_if else observed.values.get(y) for y in operation.outputs]
        if all(value is not None for value in seen):
            return seen
        inputs = [self.values[x] for x in operation.inputs]
        if any(map(is_unkept, inputs)):
            ours = _unmeasured_results(observed, operation, inputs)
        else:
            pairs = zip(operation.outputs, compute(visit), strict=True)
            ours = [value if value is None else observed.rounded(y, value) for y, value in pairs]
        return [mine if theirs is None else theirs for mine, theirs in zip(ours, seen, strict=True)]


def _unmeasured_results(observed: Observation, node: Operation, inputs: list[Array]) -> list[Array]:
    if node.is_a("StopGradient", "Identity"):
        return inputs[:1]
    has_nan = any(math.isnan(norm_of(x)) for x in inputs if is_float(x))
    module = observed.modules.get(node, OUTSIDE)
    return [Unkept.like(y, math.nan if has_nan else 1.0, module) for y in node.outputs]


class ObservedGradients:
    def __init__(
        self, forward: ObservedValues, plan: RecordingPlan, rules: Mapping[Operation, Rule | None]
    ) -> None:
        self.observed, self.values, self.rules = forward.observed, forward.values, rules
        self._changed_values, self._wanted = forward.what_if, plan.route.tensors
        is_same_loss = plan.loss is self.observed.loss and plan.part is None
        self.what_if: set[Output] = set() if is_same_loss else {plan.loss}
        """The tensors whose gradients are no longer those that the framework computed."""
        self._uses = Counter(x for operation in plan.route.operations for x in operation.inputs)
        self._to_come = self._uses.copy()

    def holds_at(self, operation: Operation) -> bool:
        """Whether a node's backward step is still the one that really ran."""
        rule, tensors = self.rules[operation], (*operation.inputs, *operation.outputs)
        return (
            (lacks_kernel(operation) if rule is None else rule.name == "default")
            and not (self.observed.failure and self.observed.failure.operation is operation)
            and self.what_if.isdisjoint(operation.outputs)
            and self._changed_values.isdisjoint(tensors)
        )

    def seen(self, operation: Operation) -> dict[int, Array | None]:
        """What the framework sent from a node, by slot, as far as that is known."""
        observed, found = self.observed, dict[int, Array | None]()
        for slot, x in enumerate(operation.inputs):
            if x not in self._wanted or _never_sends(operation, slot):
                found[slot] = None
            elif (operation, slot) in observed.contributions:
                found[slot] = observed.contributions[operation, slot]
            elif x in observed.gradients and (self._uses[x] == 1 or observed.gradients[x] is None):
                found[slot] = observed.gradients[x]
        return found

    def contributions(
        self, apply_rule: Callable[[Visit, Gradients], Gradients], visit: Visit, upstream: Gradients
    ) -> Gradients:
        operation = visit.operation
        if all(grad is None for grad in upstream):
            return [None] * len(operation.inputs)
        seen = self.seen(operation) if self.holds_at(operation) else {}
        if len(seen) == len(operation.inputs):
            return list(seen.values())
        is_saved = self.rules[operation] is None and self.holds_at(operation)  # without its code
        if is_saved or not self.has_elements(operation, upstream):
            ours = self._unmeasured(operation, upstream)
        else:
            pairs = zip(operation.inputs, apply_rule(visit, upstream), strict=True)
            ours = [grad if grad is None else self.observed.rounded(x, grad) for x, grad in pairs]
        return [seen.get(slot, grad) for slot, grad in enumerate(ours)]

    def _unmeasured(self, operation: Operation, upstream: Gradients) -> Gradients:
        norm = max(norm_of(grad) for grad in upstream if grad is not None)
        module = self.observed.modules.get(operation, OUTSIDE)
        return [
            Unkept.like(x, norm, module)
            if x in self._wanted and not _never_sends(operation, slot)
            else None
            for slot, x in enumerate(operation.inputs)
        ]

    def has_elements(self, operation: Operation, upstream: Gradients) -> bool:
        values = (self.values[x] for x in (*operation.inputs, *operation.outputs))
        return not any(map(is_unkept, (*values, *upstream)))

    def add_strays(self, wrt: Iterable[Output], gradients: dict[Output, Array]) -> None:
        """Gradients that reached a parameter through ops which the recording did not see."""
        for x in () if self.what_if or self._changed_values else wrt:
            if x not in gradients and (total := self.observed.gradients.get(x)) is not None:
                gradients[x] = total

    def settle(self, operation: Operation, gradients: dict[Output, Array]) -> None:
        """After a node's step. A complete sum becomes the framework's, which rounds otherwise."""
        reached = any(y in gradients or y in self.what_if for y in operation.outputs)
        if reached and not self.holds_at(operation):
            self.what_if.update(operation.inputs)
        for x in operation.inputs:
            self._to_come[x] -= 1
            if self._to_come[x] or x not in self._wanted:
                continue
            if x not in self.what_if and (total := self.observed.gradients.get(x)) is not None:
                gradients[x] = total
            elif x in gradients and self._uses[x] > 1 and not is_unkept(gradients[x]):
                gradients[x] = self.observed.rounded(x, gradients[x])


def _never_sends(operation: Operation, slot: int) -> bool:
    is_overwritten = operation.is_a("Overwrite") and slot == 1
    return is_overwritten or operation.is_a("StopGradient", Trait.INSPECTION)
