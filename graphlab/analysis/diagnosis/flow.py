"""Which values depend on which parameters, and where that dependence carries no gradient."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.backends import xp
from graphlab.core.output import Output
from graphlab.core.spec import CONST, PLACEHOLDER, by_port
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.runtime.visits import ValueKey, tensor_of

DRAWS = ("AtenBernoulli", "AtenNormal", "AtenPoisson")
"""PyTorch sends zeros to what a random draw is made from."""


class Cut(NamedTuple):
    """A use of a value that sends it no gradient."""

    step: int
    key: ValueKey
    """The value, which depends on parameters."""
    results: list[ValueKey]
    """What is computed from it there."""
    escaped: bool = False
    """Whether its numbers were handed to Python. Then `step` is the one that made it."""


class Flow:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.bits = {x: 1 << place for place, x in enumerate(evidence.parameters)}
        self.sources: dict[ValueKey, int] = dict(self.bits.items())
        """The parameters that each value is differentiable by, as a set of bits."""
        self.cuts: list[Cut] = []
        self._passes: dict[int, list[ValueKey]] = defaultdict(list)
        for step in range(len(evidence.visits)):
            self._follow(step)
        self.cuts += self._escapes()
        self.live: set[ValueKey] = {evidence.loss} if evidence.loss in self.sources else set()
        """The values through which a gradient gets from the loss to a parameter."""
        self.matters: set[ValueKey] = {evidence.loss}
        """The values that the loss depends on, in any way."""
        comes_back = {cut.key: cut.results for cut in self.cuts if cut.escaped}
        for step in reversed(range(len(evidence.visits))):
            outputs = evidence.outputs(step)
            self.matters.update(y for y in outputs if self.any_matters(comes_back.get(y, [])))
            if self.any_matters(outputs):
                self.matters.update(key for _, key in self._read(step))
            if not self.live.isdisjoint(outputs):
                self.live.update(self._passes.get(step, ()))

    def any_matters(self, keys: list[ValueKey]) -> bool:
        return not self.matters.isdisjoint(keys)

    def _read(self, step: int) -> list[tuple[int, ValueKey]]:
        """The inputs whose numbers an op's result depends on."""
        operation, inputs = self.evidence.operation(step), self.evidence.inputs(step)
        if operation.is_a(Trait.INSPECTION):
            return []
        if operation.definition.foreign and operation.type == "Hook":  # the rest it closes over
            return inputs[: len(operation.outputs)]
        ports = operation.definition.spec.inputs
        if operation.definition.builtin and ports and ports[-1].name == "like":
            like = by_port(ports, operation.inputs)[-1]
            return inputs[: -len(like) if ports[-1].iterable else -1]
        return inputs

    def _follow(self, step: int) -> None:
        evidence = self.evidence
        outputs = evidence.outputs(step)
        for slot, key in self._read(step):
            if key not in self.sources:
                continue
            if self._is_cut(step, slot):
                self.cuts.append(Cut(step, key, outputs))
                continue
            self._passes[step].append(key)
            for y in outputs:
                if is_float(evidence.values[y]):
                    self.sources[y] = self.sources.get(y, 0) | self.sources[key]

    def _is_cut(self, step: int, slot: int) -> bool:
        evidence, operation = self.evidence, self.evidence.operation(step)
        if not any(map(is_float, operation.outputs)):
            return True
        rule = evidence.recording.rule_set.rule_for(operation)
        if rule is None:
            return False
        if rule.builtin and rule.name == "default":
            overwritten = operation.is_a("Overwrite") and slot == 1
            return overwritten or operation.is_a("StopGradient", Trait.PIECEWISE_CONSTANT)
        if rule.name == "default" and operation.definition.foreign and operation.type in DRAWS:
            return True
        ran = step in evidence.backward and any(g is not None for g in evidence.upstream(step))
        return ran and evidence.sent_norms(step)[slot] is None

    def _escapes(self) -> Iterator[Cut]:
        """Where Python got a value's numbers, and the leaves as which they seem to come back."""
        evidence, values = self.evidence, self.evidence.values
        lines = defaultdict(list)
        for tensor, guard in evidence.graph.guards.items():
            is_shown = tensor in evidence.users or tensor in evidence.made_at
            if tensor in self.sources and is_shown and not is_unkept(values[tensor]):
                lines[guard.source].append(tensor)
        for source, tensors in lines.items():
            joined = xp.concatenate([values[tensor].ravel() for tensor in tensors])
            sizes = {1, joined.size, *(values[tensor].size for tensor in tensors)}
            leaves = self._computed_leaves(sizes)
            of_all = [y for y in leaves if self._is_made_of(y, joined)]
            same_line = [y for y in leaves if y.operation.source == source]
            by_first = defaultdict(list)
            for leaf in leaves:
                by_first[float(values[leaf].ravel()[0])].append(leaf)
            for tensor in tensors:
                given = values[tensor].ravel()
                alike = by_first[float(given[0])] if given.size else []
                again = [y for y in alike if y is not tensor and self._is_made_of(y, given)]
                again = again or [y for y in of_all if y is not tensor]
                if not again and tensor.shape == ():
                    again = same_line[:1]
                elif not again:
                    again = [y for y in leaves if self._is_later_term(y, tensor)]
                if tensor in evidence.made_at:
                    yield Cut(evidence.made_at[tensor], tensor, list(again), escaped=True)
                elif again and again[0] in evidence.users:
                    yield Cut(evidence.uses(again[0])[0], tensor, list(again), escaped=True)

    def _is_later_term(self, leaf: Output, tensor: Output) -> bool:
        """Whether a number that NumPy may have worked out from a tensor is added to the loss."""
        evidence, node = self.evidence, leaf.operation
        if node.definition is not CONST or node.order < tensor.operation.order:
            return False
        steps = evidence.uses(leaf)
        is_added = any(evidence.operation(s).is_a("Add", "Sub") and self.is_term(s) for s in steps)
        if not (is_added and evidence.values[leaf].size == 1):
            return False
        is_gaussian = _is_short(float(evidence.values[leaf].sum()) / math.log(2 * math.pi))
        return not is_gaussian

    def _computed_leaves(self, sizes: set[int]) -> list[Output]:
        """The stored values of these sizes that have more digits than a person would type."""
        values = self.evidence.values
        leaves = sorted(self.evidence.plan.leaves, key=lambda leaf: leaf.order)
        stored = [leaf.outputs[0] for leaf in leaves if leaf.definition is not PLACEHOLDER]
        stored = [y for y in stored if not is_unkept(values[y])]
        fitting = [y for y in stored if is_float(y) and values[y].size in sizes - {0}]
        return [y for y in fitting if not _is_short(float(xp.abs(values[y]).max()))]

    def _is_made_of(self, leaf: Output, numbers: Array) -> bool:
        """Whether a leaf holds these numbers, or a round multiple of their sum or mean, as in
        `0.01 * sum(x.item() for x in terms)`."""
        mine = self.evidence.values[leaf].ravel()
        if mine.size == numbers.size and bool((mine == numbers).all()):
            return True
        if mine.size > 1 or leaf.operation.definition is not CONST:
            return False
        total = float(numbers.sum(dtype="float64"))
        ratio = float(mine[0]) / total if total else math.nan
        return _is_short(ratio, 2) or _is_short(ratio * numbers.size, 2)

    @cached_property
    def terms(self) -> set[ValueKey]:
        """The values that the loss is a weighted sum of, down to the last sums."""
        evidence = self.evidence
        found: set[ValueKey] = {evidence.loss}
        for step in reversed(range(len(evidence.visits))):
            if not found.isdisjoint(evidence.outputs(step)) and self.is_sum(step):
                found.update(evidence.operands(step))
        return found

    def is_term(self, step: int) -> bool:
        """Whether an op is one of those that add the loss up."""
        return self.is_sum(step) and not self.terms.isdisjoint(self.evidence.outputs(step))

    def is_sum(self, step: int) -> bool:
        """Whether an op only adds things up, or weights them by a fixed number."""
        evidence, operation = self.evidence, self.evidence.operation(step)
        if not operation.is_a("Mul", "Div"):
            return operation.is_a(Trait.ADDITIVE, Trait.JOIN, Trait.PASS_THROUGH)
        inputs = evidence.operands(step)
        return any(map(self.is_fixed_number, inputs[1:] if operation.is_a("Div") else inputs))

    def is_fixed_number(self, key: ValueKey) -> bool:
        leaf = self.evidence.behind(key)
        is_leaf = leaf not in self.evidence.made_at and self.evidence.values[leaf].size == 1
        return is_leaf and (leaf not in self.sources or tensor_of(leaf).tensor_type.weak)

    @cached_property
    def sees_data(self) -> set[ValueKey]:
        """The values that depend on an input that is no parameter."""
        evidence = self.evidence
        data = [x for x in evidence.graph.inputs if x not in self.bits and x in evidence.values]
        data = [x for x in data if evidence.values[x].size > 1]
        return set(evidence.descendants(data))

    @cached_property
    def taught(self) -> set[ValueKey]:
        """The values whose gradient has to do with the data, unlike that of a weight decay."""
        evidence, found = self.evidence, set[ValueKey]()
        for step in reversed(range(len(evidence.visits))):
            outputs = [y for y in evidence.outputs(step) if y in self.live]
            if any(y in found or (y in self.sees_data and not self.is_term(step)) for y in outputs):
                found.update(self._passes.get(step, ()))
        return found


def _is_short(value: float, digits: int = 4) -> bool:
    return math.isfinite(value) and math.isclose(value, float(f"{value:.{digits}g}"), rel_tol=1e-6)
