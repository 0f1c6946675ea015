"""The terms that a loss adds up, and the part of the graph that lies after the last layer."""

from functools import cached_property
from typing import NamedTuple

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.examples import batch_inputs
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.core.operation import Operation
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.runtime.visits import ValueKey, tensor_of


class Term(NamedTuple):
    key: ValueKey
    step: int | None
    """The sum that it goes into, if it is not the whole loss."""
    slot: int
    weight: float
    """The product of the fixed numbers that it is multiplied by."""


class Terms:
    def __init__(self, evidence: Evidence, flow: Flow) -> None:
        self._evidence, self._flow = evidence, flow

    @cached_property
    def all(self) -> list[Term]:
        """In the order in which they are written."""
        evidence, found = self._evidence, []
        waiting, split = [Term(evidence.loss, None, 0, 1.0)], set[int]()
        while waiting:
            term = waiting.pop()
            step, weight = self._sum_behind(term.key)
            if step is None:
                found.append(term._replace(weight=term.weight * weight))
            elif step not in split:
                split.add(step)
                parts = [(i, x) for i, x in evidence.inputs(step) if x in self._flow.live]
                waiting += [Term(x, step, slot, term.weight * weight) for slot, x in parts[::-1]]
        return found

    def _sum_behind(self, key: ValueKey) -> tuple[int | None, float]:
        """The step that adds terms up into this value, but for means and weights; and the
        weight."""
        evidence, live, weight = self._evidence, self._flow.live, 1.0
        while key in evidence.made_at:
            step = evidence.made_at[key]
            operation, operands = evidence.operation(step), evidence.operands(step)
            parts = [x for x in operands if x in live]
            others = [evidence.values[x] for x in operands if x not in live]
            if len(parts) > 1:
                return step if self._adds_terms(step, parts) else None, weight
            is_scaled = operation.is_a("Mul") or (operation.is_a("Div") and operands[0] in live)
            if parts and is_scaled and others[0].size == 1 and not is_unkept(others[0]):
                factor = abs(float(others[0].sum()))
                weight *= factor if operation.is_a("Mul") or not factor else 1 / factor
            elif not (parts and operation.is_a(Trait.ADDITIVE, Trait.PASS_THROUGH)):
                break
            key = parts[0]
        return None, weight

    def _adds_terms(self, step: int, parts: list[ValueKey]) -> bool:
        """Losses for each example or token are terms too, unlike the pieces of one formula."""
        evidence, operation = self._evidence, self._evidence.operation(step)
        shapes = {evidence.values[x].shape for x in parts}
        if not operation.is_a("Add", "Sub", Trait.JOIN):
            return False
        if all(evidence.values[x].size == 1 for x in parts):
            return True
        made = [evidence.operation(evidence.made_at[x]) for x in parts if x in evidence.made_at]
        is_apart = all(self._unweighted(x).source != operation.source for x in parts)
        rank = max(map(len, shapes))
        are_losses = not any(node.is_a(Trait.MATRIX_PRODUCT) for node in made)
        return len(shapes) == 1 and are_losses and (rank == 1 or (rank == 2 and is_apart))

    def _unweighted(self, key: ValueKey) -> Operation:
        evidence = self._evidence
        while evidence.made_by(key, "Mul", "Neg") and self._flow.is_sum(evidence.made_at[key]):
            key = max(evidence.operands(evidence.made_at[key]), key=self._flow.live.__contains__)
        return tensor_of(key).operation

    @cached_property
    def learned(self) -> set[ValueKey]:
        """The values that depend on a weight, in any way."""
        weights = (x for x in self._evidence.parameters if x not in self._data)
        return set(self._evidence.descendants(weights))

    def is_layer(self, step: int) -> bool:
        """Whether it multiplies by a matrix that is the same for any data."""
        evidence = self._evidence
        if not evidence.operation(step).is_a(Trait.MATRIX_PRODUCT):
            return False
        return any(x not in self.of_data for x in evidence.operands(step)[:2])

    @cached_property
    def of_data(self) -> set[ValueKey]:
        """The values that depend on the batch; without one, those that are no weights."""
        evidence = self._evidence
        if self._data:
            return set(evidence.descendants(self._data))
        return {x for x in evidence.made_at if evidence.behind(x) in evidence.made_at}

    @cached_property
    def _data(self) -> set[ValueKey]:
        return set(batch_inputs(self._evidence))

    def head(self, key: ValueKey) -> list[ValueKey]:
        """What carries a gradient from this value back to the last layers, with their results."""
        evidence, found = self._evidence, {key: None}
        for value in (waiting := [key]):  # it grows
            step = evidence.made_at.get(value)
            for x in () if step is None or self.is_layer(step) else evidence.operands(step):
                if x in self._flow.live and x not in found:
                    found[x] = None
                    waiting.append(x)
        return waiting

    def has_target(self, term: Term) -> bool:
        """Whether it compares the model's result with data. A regulariser does not."""
        evidence = self._evidence
        steps = (evidence.made_at[x] for x in self.head(term.key) if x in evidence.made_at)
        given = (x for step in steps if not self.is_layer(step) for x in evidence.operands(step))
        return any(x not in self.learned and evidence.values[x].size > 1 for x in given)

    @cached_property
    def main(self) -> list[Term]:
        """Those with a target, if there are others beside them."""
        found = [term for term in self.all if self.has_target(term)] if self.all[1:] else []
        return found if len(found) < len(self.all) else []
