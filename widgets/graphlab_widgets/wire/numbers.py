"""A recording as plain data for the page: enough to draw any step. js/src/wire.ts reads it."""

import functools
import math
from collections import Counter
from typing import Any

from graphlab.autodiff.rule import Rule
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.debug.recording import Recording
from graphlab.debug.statistics import Facts, Survey, norm_of, zeros_in
from graphlab.explain.steps import Term, explain
from graphlab.explain.summary import Summary, shape_phrase, summarize
from graphlab.runtime.visits import ValueKey, tensor_of
from graphlab_widgets.requests.rule_editing import chosen_at, display_source, starting_code
from graphlab_widgets.teaching.questions import questions
from graphlab_widgets.wire.structure import Json, drawn

MOST_STEPS = 200_000
_CHANGE = 9  # its place in a value's row
_shape_phrase = functools.lru_cache(maxsize=1024)(shape_phrase)


class Numbers:
    """Takes over the summaries of the arrays that the one `before` has too."""

    def __init__(self, recording: Recording, before: "Numbers | None") -> None:
        self.recording, self.number = recording, drawn(recording.plan)
        self._known = before._cells if before else {}
        self._cells: dict[int, tuple[Array, list[Any]]] = {}  # it holds them, so that ids stay
        visited = self.number and not recording.plan.unfed
        self.length = min(recording.completed + 1, len(recording.steps), MOST_STEPS) * bool(visited)
        """How many steps the page can visit."""
        swapped = before and before.recording.forward is recording.forward
        self.before_swap = before.recording if before and swapped else None
        self._survey: Survey = Survey(recording.backend, before._survey if before else None)
        with recording.backend.computing():
            self.data = self._describe(self.before_swap)
            self._survey.finish()
        self._known = {}

    def explanations(self, steps: range, with_questions: bool) -> Json:
        explained = explain(self.recording, steps, self._summary) if steps else ()
        with self._survey.remembered():
            lines = [
                [[line.of, list(map(_trimmed, line.terms))] for line in step.lines]
                for step in explained
            ]
        with self.recording.backend.computing():
            asked = [questions(self.recording, step) for step in steps if with_questions]
        return {"first": steps.start, "lines": lines, "questions": asked}

    def _summary(self, array: Array) -> Summary:
        if id(array) not in self._cells:
            return summarize(array)
        text, is_norm, size, _ = self._cells[id(array)][1]
        return Summary(text, size is not None, bool(is_norm))

    def _describe(self, before: Recording | None) -> Json:
        recording, forward, loss = self.recording, self.recording.forward, self.recording.plan.loss
        shown = forward.computed_at.items() if self.number else ()
        keys = [k for k, at in shown if at <= MOST_STEPS and tensor_of(k).operation in self.number]
        row_of = {key: row for row, key in enumerate(keys)}
        notes = []
        if self.length and loss in recording.values and recording.values[loss].ndim:
            notes.append(
                f"{loss.label} is not a scalar, so its gradient is seeded with ones: "
                "these are the gradients of its sum."
            )
        if self.length and len(recording.steps) > MOST_STEPS:
            notes.append(f"The page has the first {MOST_STEPS:,} steps; the .debugger has all.")
        totals: dict[ValueKey, Array] = {}
        return {
            "values": [self._value(key, before) for key in keys],
            "steps": [self._step(index, row_of, totals) for index in range(self.length)],
            "stepCount": len(recording.steps) if self.length else 0,
            "forwardSteps": forward.length if self.number else 0,
            "completed": min(recording.completed, self.length),
            "milliseconds": [_rounded(1e3 * recording.seconds_in(op)) for op in self.number],
            "swapped": before is not None,
            "notes": notes,
            **_rules(recording, list(self.number)),
        }

    def _cell(self, array: Array | None) -> list[Any] | None:
        """An array's text, whether that is its norm, its norm, and its share of zeros."""
        if array is None:
            return None
        if id(array) not in self._cells:
            self._cells[id(array)] = self._known.get(id(array)) or (
                array,
                self._survey.row(_cell, array),
            )
        return self._cells[id(array)][1]

    def _value(self, key: ValueKey, before: Recording | None) -> list[Any]:
        recording, forward, tensor = self.recording, self.recording.forward, tensor_of(key)
        value, gradient = recording.values.get(key), recording.gradients.get(key)
        senders = None if key is recording.plan.loss else forward.senders.get(key)
        settled = senders[-1][0] + 1 if senders else min(forward.length + 1, len(forward.steps))
        partitioned = value is not None and tensor.operation.is_a("DynamicPartition")
        row = [
            self.number[tensor.operation],
            tensor.index,
            ",".join(map(str, key[1])) if isinstance(key, tuple) else "",
            _shape_phrase(tensor.tensor_type.shape if value is None else value.shape),
            forward.computed_at[key],
            settled,
            self._cell(value),
            self._cell(gradient) if settled <= recording.completed or not senders else None,
            sum(array.nbytes for array in (value, gradient) if array is not None),
            0,
            *([len(recording.values[key])] if partitioned else []),
        ]
        if before and (old := before.gradients.get(key)) is not gradient:
            row[_CHANGE] = 1
            if old is not None and gradient is not None:
                self._note_change(row, old, gradient)
        return row

    def _note_change(self, row: list[Any], old: Array, new: Array) -> None:
        """The size of the difference, as a share of the larger gradient's."""

        def unlike() -> Array:
            return ((old != new) & ((old == old) | (new == new))).any()

        def note(difference: Array | Facts, *both: Array | Facts) -> None:
            if math.isfinite(size := norm_of(difference)):
                row[_CHANGE] = _rounded(size and size / max(map(norm_of, both[:2])))
            else:
                row[_CHANGE] = 1 - zeros_in(both[2] if both[2:] else unlike())

        # A GPU is asked for all that may be needed, since a second question is a second transfer.
        ahead = [unlike()] if self.recording.backend.on_device else []
        self._survey.then(note, new - old, old, new, *ahead)

    def _step(
        self, index: int, row_of: dict[ValueKey, int], totals: dict[ValueKey, Array]
    ) -> list[Any]:
        """What it sent to which value; where that is one part of several, also the sum so far."""
        recording, visit, sends = self.recording, self.recording.steps[index], list[Any]()
        backward = recording.forward.length <= index < recording.completed
        for slot, sent in enumerate(recording.contributions(index) if backward else ()):
            if sent is not None and (key := visit.inputs[slot]) is not None:
                sends.append([slot, row_of[key]])
                if len(recording.forward.senders[key]) > 1:
                    totals[key] = totals[key] + sent if key in totals else sent
                    sends[-1] += [self._survey.row(_brief, part) for part in (sent, totals[key])]
                    if recording.forward.senders[key][-1] == (index, slot):
                        del totals[key]
        skipped = [slot for slot, key in enumerate(visit.inputs) if key is None]
        row = [self.number[visit.operation], visit.iteration, sends]
        return [*row, skipped] if skipped else row


def _trimmed(term: Term) -> tuple[Any, ...]:
    """Half of all terms are bare signs."""
    return term[:1] if term.role == "sign" and not term.caption else term


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")


def _brief(array: Array | Facts) -> list[Any]:
    """JSON has no NaN: a size of null stands for one that is not finite."""
    summary = summarize(array)
    size = _rounded(min(summary.size, 1e308)) if summary.finite else None
    return [summary.text, int(summary.is_norm), size]


def _cell(array: Array | Facts) -> list[Any]:
    zeros = zeros_in(array)
    return [*_brief(array), zeros and _rounded(zeros / array.size)]


def _note(rule: Rule, operation: Operation) -> str:
    if rule.builtin or (rule.name == "default" and operation.definition.foreign):
        return rule.function.__doc__ or ""
    return "Surrogate: not the true derivative." if rule.surrogate else ""


def _rules(recording: Recording, operations: list[Operation]) -> Json:
    """Each node's entry in a table of rules, so that many nodes can share one source text."""
    rule_set = recording.rule_set
    counts = Counter(operation.definition.spec.name for operation in operations)
    table: dict[Any, Json] = {}
    entries: list[int | None] = []
    for operation in operations:
        if operation not in recording.rules:
            entries.append(None)
            continue
        rule, at = recording.rules[operation], chosen_at(rule_set, operation)
        key = operation.definition, rule, at
        if key not in table:
            is_exercise = operation.type in rule_set.withheld
            table[key] = {
                "index": len(table),
                "name": rule and rule.name,
                "note": _note(rule, operation) if rule else "",
                "source": display_source(rule, operation) if rule else "",
                "startingCode": starting_code(rule, operation, is_exercise),
                "choices": list(rule_set.available(operation.definition)),
                "at": at,
                "isExercise": is_exercise,
                "nodesOfType": counts[operation.type],
            }
        entries.append(table[key]["index"])
    return {"rules": list(table.values()), "ruleOf": entries}
