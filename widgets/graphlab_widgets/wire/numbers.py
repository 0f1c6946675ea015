"""A recording as data for the page: enough to draw any step."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, cast

from graphlab.core.graph import upstream
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.debug.recording import Recording
from graphlab.debug.statistics import Facts, Survey, norm_of, zeros_in
from graphlab.explain.steps import explain
from graphlab.explain.summary import Summary, shape_phrase, summarize
from graphlab.runtime.visits import ValueKey, Visit, tensor_of
from graphlab_widgets.teaching.questions import questions
from graphlab_widgets.wire import schema
from graphlab_widgets.wire.observed import whose_numbers
from graphlab_widgets.wire.rules import describe_rules, describe_swap
from graphlab_widgets.wire.schema import ArraySummary
from graphlab_widgets.wire.serialize import Lists, Table
from graphlab_widgets.wire.structure import node_numbers
from graphlab_widgets.wire.summaries import rounded, summaries

MOST_STEPS = 200_000
_KEEPING_SUMS = (Trait.REARRANGEMENT, "Identity", "Copy", "Cast", "EnsureShape")
_shape_phrase = functools.lru_cache(maxsize=1024)(shape_phrase)


class Encoder:
    """Describes one recording. It reuses the summaries of the encoder `before` it."""

    def __init__(
        self,
        recording: Recording,
        before: "Encoder | None" = None,
        before_swap: Recording | None = None,
    ) -> None:
        self.recording, self.number = recording, node_numbers(recording.plan)
        self.revision: int = before.revision + 1 if before else 1
        self._before = before
        # By the array's id, which stays its own while the array is held here.
        self.summaries: dict[int, ArraySummary] = {}
        self._arrays: dict[int, Array] = {}
        visited = self.number and not recording.plan.unfed
        self.length = min(recording.completed + 1, len(recording.steps), MOST_STEPS) * bool(visited)
        """How many steps the page can visit."""
        swapped = before_swap and before_swap.forward is recording.forward
        self.before_swap = before_swap if swapped else None
        self.survey: Survey = Survey(recording.backend, before.survey if before else None)

    def numbers(self) -> schema.Numbers:
        with self.recording.backend.computing():
            numbers = self._describe()
        self._before = None
        return numbers

    def explanations(self, steps: range, with_questions: bool) -> schema.Explanations:
        with self.survey.remembered():
            explained = explain(self.recording, steps, self._known_summary) if steps else ()
            lines = [step.lines for step in explained]
        with self.recording.backend.computing():
            asked = [questions(self.recording, step) for step in steps if with_questions]
        return {"revision": self.revision, "first": steps.start, "lines": lines, "questions": asked}

    def _known_summary(self, array: Array) -> Summary:
        if (known := self.summaries.get(id(array))) is None:
            return summarize(array)
        return Summary(known.text, known.size is not None, known.isNorm)

    def _describe(self) -> schema.Numbers:
        recording, forward, loss = self.recording, self.recording.forward, self.recording.plan.loss
        shown = forward.computed_at.items() if self.number else ()
        keys = [k for k, at in shown if at <= MOST_STEPS and tensor_of(k).operation in self.number]
        row_of = {key: row for row, key in enumerate(keys)}
        notes = whose_numbers(recording)
        likeliest = None
        if loss in recording.gradients and recording.plan.part:
            if (count := recording.values[loss][recording.plan.part.key].size) > 1:
                notes.append(f"These are the gradients of the sum of its {count:,} elements.")
        elif loss in recording.gradients and recording.values[loss].ndim:
            likeliest = None if is_unkept(recording.values[loss]) else _likeliest_class(recording)
            notes.append(
                f"{loss.label} is not a scalar, so its gradient is seeded with ones: "
                "these are the gradients of its sum."
            )
        if self.length and len(recording.steps) > MOST_STEPS:
            notes.append(f"The page has the first {MOST_STEPS:,} steps; the .debugger has all.")
        # The tables are made afterwards, since a GPU is asked for all its numbers at once.
        values, steps = self._values(keys), self._steps(row_of)
        self.survey.finish()
        rules, rule_of = describe_rules(recording, list(self.number))
        return {
            "revision": self.revision,
            "values": cast(Any, values()),
            "steps": cast(Any, steps()),
            "stepCount": len(recording.steps) if self.length else 0,
            "forwardSteps": forward.length if self.number else 0,
            "completed": min(recording.completed, self.length),
            "milliseconds": [round(1e3 * recording.seconds_in(op), 4) for op in self.number],
            "swap": describe_swap(self.before_swap, recording) if self.before_swap else None,
            "likeliestClass": likeliest,
            "notes": notes,
            "rules": rules,
            "ruleOf": rule_of,
        }

    def _values(self, keys: list[ValueKey]) -> Callable[[], Table]:
        recording, forward, loss = self.recording, self.recording.forward, self.recording.plan.loss
        tensors, values = [*map(tensor_of, keys)], [*map(recording.values.get, keys)]
        senders = [None if key is loss else forward.senders.get(key) for key in keys]
        unreached = min(forward.length + 1, len(forward.steps))
        settled = [those[-1][0] + 1 if those else unreached for those in senders]
        gradients = [
            recording.gradients.get(key) if at <= recording.completed or not those else None
            for key, at, those in zip(keys, settled, senders, strict=True)
        ]
        pairs = zip(tensors, values, strict=True)
        shapes = [y.tensor_type.shape if x is None else x.shape for y, x in pairs]
        changes = self._changes(keys)
        self._arrays = {id(x): x for x in (*values, *gradients) if x is not None}
        earlier = self._before.summaries if self._before else {}
        self.summaries = {key: earlier[key] for key in self._arrays.keys() & earlier.keys()}
        unknown = [key for key in self._arrays if key not in self.summaries]
        found = summaries(map(self._arrays.get, unknown), self.survey, count_zeros=True)

        def table() -> Table:
            self.summaries.update(zip(unknown, found, strict=True))
            return Table(
                schema.ValueInfo,
                node=[self.number[y.operation] for y in tensors],
                output=[y.index for y in tensors],
                iteration=[*map(iteration_text, keys)],
                shape=[*map(_shape_phrase, shapes)],
                scalar=[shape == () for shape in shapes],
                computedAt=[*map(forward.computed_at.get, keys)],
                settledAt=settled,
                value=[*map(self.summaries.get, map(id, values))],
                gradient=[*map(self.summaries.get, map(id, gradients))],
                bytes=[*map(_bytes, values, gradients)],
                change=changes,
                rows=[*map(_rows, tensors, values)],
            )

        return table

    def _changes(self, keys: list[ValueKey]) -> list[float]:
        changes: list[float] = [0] * len(keys)
        if before := self.before_swap:
            for row, key in enumerate(keys):
                old, new = before.gradients.get(key), self.recording.gradients.get(key)
                changes[row] = int(old is not new)
                if old is not new and not any(x is None or is_unkept(x) for x in (old, new)):
                    self._note_change(changes, row, old, new)
        return changes

    def _note_change(self, changes: list[float], row: int, old: Array, new: Array) -> None:
        """The size of the difference, as a share of the larger gradient's."""

        def unlike() -> Array:
            return ((old != new) & ((old == old) | (new == new))).any()

        def note(difference: Array | Facts, *both: Array | Facts) -> None:
            if math.isfinite(size := norm_of(difference)):
                changes[row] = rounded(size and size / max(map(norm_of, both[:2])))
            else:
                changes[row] = 1 - zeros_in(both[2] if both[2:] else unlike())

        # A GPU is asked for all that may be needed, since a second question is a second transfer.
        ahead = [unlike()] if self.recording.backend.on_device else []
        self.survey.then(note, new - old, old, new, *ahead)

    def _steps(self, row_of: dict[ValueKey, int]) -> Callable[[], Table]:
        recording, forward = self.recording, self.recording.forward
        visits, counts = recording.steps[: self.length], [0] * self.length
        slots, receivers, is_a_part = list[int](), list[int](), list[bool]()

        def parts_and_totals() -> Iterator[Array]:
            """Where a gradient has several parts: each, and then the sum so far."""
            totals: dict[ValueKey, Array] = {}
            for index in range(forward.length, min(recording.completed, self.length)):
                for slot, sent in enumerate(recording.contributions(index)):
                    if sent is None or (key := visits[index].inputs[slot]) is None:
                        continue
                    counts[index] += 1
                    slots.append(slot)
                    receivers.append(row_of[key])
                    is_a_part.append(len(senders := forward.senders[key]) > 1)
                    if senders[-1] == (index, slot) and key in recording.gradients:
                        totals.pop(key, None)
                        yield from (sent, recording.gradients[key]) if is_a_part[-1] else ()
                    elif is_a_part[-1]:
                        totals[key] = totals[key] + sent if key in totals else sent
                        yield from (sent, totals[key])

        found = summaries(parts_and_totals(), self.survey, count_zeros=False)

        def table() -> Table:
            amount, total = (
                [next(rest) if is_listed else None for is_listed in is_a_part]
                for rest in (iter(found[::2]), iter(found[1::2]))
            )
            sent = Table(schema.Contribution, slot=slots, to=receivers, amount=amount, total=total)
            return Table(
                schema.StepInfo,
                node=[self.number[visit.operation] for visit in visits],
                iteration=[visit.iteration for visit in visits],
                contributions=Lists(counts, sent),
                skipped=[*map(_skipped, visits)] if recording.plan.routed else [()] * len(visits),
            )

        return table


def _skipped(visit: Visit) -> tuple[int, ...]:
    return tuple(slot for slot, key in enumerate(visit.inputs) if key is None)


def _rows(tensor: Output, value: Array | None) -> int | None:
    return len(value) if value is not None and tensor.operation.is_a("DynamicPartition") else None


def _bytes(value: Array | None, gradient: Array | None) -> int:
    return getattr(value, "nbytes", 0) + getattr(gradient, "nbytes", 0)


def iteration_text(key: ValueKey) -> str:
    return ",".join(map(str, key[1])) if isinstance(key, tuple) else ""


def _likeliest_class(recording: Recording) -> int | None:
    loss = recording.plan.loss
    value = recording.values[loss].squeeze()
    before = upstream([loss.operation], lambda x: not x.operation.is_a(*_KEEPING_SUMS))
    is_softmax = any(x.operation.is_a("Softmax") for node in before for x in node.inputs)
    if not value.ndim or not value.size or not (is_softmax or loss.operation.is_a("Softmax")):
        return None
    rows = value.reshape(-1, value.shape[-1])
    return int(rows.sum(0).argmax()) if (abs(rows.sum(-1) - 1) < 1e-2).all() else None
