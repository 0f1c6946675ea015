"""A recording, indexed for the questions that the checks ask.

A *key* is one value: a tensor, with its iteration if it is in a loop. A *step* is the index of a
forward step; its backward step is found through it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from graphlab.analysis.diagnosis.finding import Finding, Remedy, Severity
from graphlab.analysis.diagnosis.wording import listed
from graphlab.analysis.gradcheck.differences import norm
from graphlab.backends import xp
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.core.spec import VARIABLE
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.core.unkept import Unkept, is_unkept
from graphlab.debug.debugger import Debugger
from graphlab.debug.statistics import Facts, Survey
from graphlab.explain.tables import counted
from graphlab.runtime.visits import ValueKey, tensor_of

Keep = Callable[[ValueKey], bool]


class Evidence:
    """Use it inside `backend.computing()`."""

    def __init__(self, debugger: Debugger) -> None:
        self.recording = recording = debugger.recording()
        self.plan, self.values = recording.plan, recording.values
        self.graph, self.loss, self.gradients = self.plan.graph, self.plan.loss, recording.gradients
        self.visits = recording.steps[: min(recording.completed, recording.forward.length)]
        self.made_at: dict[ValueKey, int] = {}
        self.users: dict[ValueKey, list[int]] = defaultdict(list)
        """The step of each use of a value."""
        for step in range(len(self.visits)):
            self.made_at.update((key, step) for key in self.outputs(step))
            for key in self.operands(step):
                self.users[key].append(step)
        steps = {id(visit): step for step, visit in enumerate(self.visits)}
        done = range(recording.forward.length, recording.completed)
        self.backward = {steps[id(recording.steps[index])]: index for index in done}
        """Each step's backward step, in the order of the backward pass."""
        wrt = [x for x in self.plan.wrt if not x.operation.home.depth]
        variables = [x for x in wrt if x.operation.definition is VARIABLE]
        declared = debugger.chosen_wrt is not None or import_record(self.graph).trained is not None
        self.parameters: Sequence[Output] = wrt if declared else variables or wrt
        """What is meant to get a gradient."""
        self.guessed = not declared and not variables
        """Whether those are a plain function's arguments, some of which will be data."""
        self.observed = import_record(self.graph).observed
        self.is_whole = not any(map(is_unkept, (*self.values.values(), *self.gradients.values())))
        """Whether every tensor has its elements, and not only its statistics."""
        self._norms: dict[int, tuple[Array, float]] = {}
        self._sent_norms: dict[int, list[float | None]] = {}
        if recording.backend.on_device and self.is_whole:
            self._survey()

    def _survey(self) -> None:
        """Every norm that may be asked for, in one transfer."""
        survey = Survey(self.recording.backend)
        whole = {id(x): x for x in (*self.values.values(), *self.gradients.values()) if is_float(x)}
        rows = {key: survey.row(_surveyed_norm, array) for key, array in whole.items()}

        def row_of(sent: Array) -> list[Any]:  # a lone contribution is the gradient itself
            return rows[id(sent)] if id(sent) in rows else survey.row(_surveyed_norm, sent)

        parts = {
            step: [None if g is None else row_of(g) for g in self.sent(step)]
            for step in self.backward
        }
        survey.finish()
        self._norms = {key: (whole[key], row[0]) for key, row in rows.items()}
        for step, sent in parts.items():
            self._sent_norms[step] = [row[0] if row else None for row in sent]

    def operation(self, step: int) -> Operation:
        return self.visits[step].operation

    def inputs(self, step: int) -> list[tuple[int, ValueKey]]:
        """With their slots, and less the dead ones."""
        return [(slot, key) for slot, key in enumerate(self.visits[step].inputs) if key is not None]

    def operands(self, step: int) -> list[ValueKey]:
        return [key for key in self.visits[step].inputs if key is not None]

    def uses(self, *keys: ValueKey) -> list[int]:
        """The steps that read these values."""
        return [step for key in keys for step in self.users.get(key, ())]

    def input(self, step: int, slot: int = 0) -> ValueKey:
        return dict(self.inputs(step))[slot]

    def outputs(self, step: int) -> list[ValueKey]:
        """Less the dead ones, and those that were fed."""
        made = self.visits[step].outputs
        return [key for key in made if key in self.values and key not in self.plan.fed]

    def made_by(self, key: ValueKey, *kinds: str) -> bool:
        return key in self.made_at and self.operation(self.made_at[key]).is_a(*kinds)

    def behind(self, key: ValueKey, *kinds: str) -> ValueKey:
        """The value that this one is, but for reshaping and for ops of these types or traits."""
        while self.made_by(key, Trait.PASS_THROUGH, *kinds):
            key = self.operands(self.made_at[key])[0]
        return key

    def upstream(self, step: int) -> list[Array | None]:
        return self.recording.upstream(self.visits[step])

    def sent(self, step: int) -> list[Array | None]:
        return self.recording.contributions(self.backward[step])

    def norm(self, array: Array | None) -> float:
        """Not finite exactly if an element is not; 0 exactly if all are."""
        if array is None or not is_float(array):
            return 0.0
        if id(array) not in self._norms:
            self._norms[id(array)] = array, norm(array)
        return self._norms[id(array)][1]

    def gradient_norm(self, key: ValueKey) -> float:
        return self.norm(self.gradients.get(key))

    def upstream_norm(self, step: int) -> float:
        return math.hypot(*map(self.norm, self.upstream(step)))

    def sent_norms(self, step: int) -> list[float | None]:
        if step not in self._sent_norms:
            # A term of a sum may have been computed again just now: do not keep it alive.
            self._sent_norms[step] = [
                None if g is None else self.norm(g) if id(g) in self._totals else norm(g)
                for g in self.sent(step)
            ]
        return self._sent_norms[step]

    @cached_property
    def _totals(self) -> set[int]:
        return set(map(id, self.gradients.values()))

    def is_measured(self, key: ValueKey) -> bool:
        """Whether its gradient's norm is known, and does not merely stand in for one."""
        gradient = self.gradients.get(key)
        return not isinstance(gradient, Unkept) or gradient.measured

    def is_finite(self, array: Array | None) -> bool:
        return math.isfinite(self.norm(array))

    def ancestors(self, keys: Iterable[ValueKey], keep: Keep) -> list[ValueKey]:
        """These values and what they were computed from, as far as `keep` holds."""
        made_at = self.made_at
        return _walk(keys, lambda y: self.operands(made_at[y]) if y in made_at else (), keep)

    def descendants(self, keys: Iterable[ValueKey], keep: Keep = lambda _: True) -> list[ValueKey]:
        """These values and what was computed from them, as far as `keep` holds."""
        return _walk(keys, lambda x: (y for step in self.uses(x) for y in self.outputs(step)), keep)

    def site(self, operation: Operation) -> Hashable:
        """The same for the nodes that one piece of code made, as in a loop over layers."""
        return (operation.source, operation.type) if self._has_lines else operation

    def is_one_call(self, a: Operation, b: Operation) -> bool:
        """Whether two nodes are parts of one library function, which has a scope to itself."""
        scope = a.name.rpartition("/")[0]
        is_shared = a.source == b.source and scope == b.name.rpartition("/")[0]
        return is_shared and (a.is_a("Cast") or (bool(scope) and len(self._lines_in[scope]) == 1))

    @cached_property
    def _lines_in(self) -> dict[str, set[Source]]:
        lines = defaultdict(set)
        for visit in self.visits:
            lines[visit.operation.name.rpartition("/")[0]].add(visit.operation.source)
        return lines

    @cached_property
    def _has_lines(self) -> bool:
        return len({visit.operation.source for visit in self.visits}) > 1

    def parameters_among(self, keys: Iterable[ValueKey]) -> list[Output]:
        among = set(keys)
        return [x for x in self.parameters if x in among]

    def parameters_text(self, parameters: Sequence[Output]) -> str:
        names = listed(x.label for x in parameters)
        if len(parameters) <= 2:
            return names
        every = "all " * (len(parameters) == len(self.parameters))
        return f"{every}{counted(len(parameters), 'parameter')} ({names})"

    def remedy(self, operations: Iterable[Operation], rule: str) -> Remedy | None:
        """This library rule for these nodes of one type, if they have it."""
        first, *others = dict.fromkeys(operations)
        if rule not in self.recording.rule_set.available(first.definition):
            return None
        return Remedy(first.type, rule, None if others else first.name)

    def finding(
        self,
        kind: str,
        severity: Severity,
        step: int,
        *,
        backward: bool = True,
        consequences: Iterable[str] = (),
        reached: Iterable[ValueKey] = (),
        **fields: Any,
    ) -> Finding:
        """A finding at a step, or at its backward step if that ran."""
        operation = self.operation(step)
        spread = dict.fromkeys(tensor_of(key).operation for key in reached)
        return Finding(
            kind,
            severity,
            operation,
            fields.pop("source", operation.source),
            position=(self.backward.get(step, step) if backward else step) + 1,
            consequences=tuple(consequences),
            reached=tuple(other for other in spread if other is not operation),
            **fields,
        )


def _surveyed_norm(facts: Facts) -> list[Any]:
    return [facts.norm if any(facts.details) else min(facts.norm, float(np.finfo(float).max))]


def first_of(mask: Array) -> tuple[int, ...]:
    """The index of a mask's first true element."""
    return tuple(map(int, np.unravel_index(int(xp.argmax(mask)), mask.shape)))


def _walk(keys: Iterable[ValueKey], neighbours: Callable[..., Any], keep: Keep) -> list[ValueKey]:
    found = list(dict.fromkeys(keys))
    seen = set(found)
    for key in found:  # it grows
        for other in neighbours(key):
            if other not in seen:
                seen.add(other)
                found += [other] if keep(other) else []
    return found
