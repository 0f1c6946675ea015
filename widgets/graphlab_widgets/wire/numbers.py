"""A recording as data for the page: enough to draw any step."""

import functools
import math
from typing import cast

from graphlab.core.graph import upstream
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import Unkept, is_unkept
from graphlab.debug.recording import Recording
from graphlab.debug.statistics import Facts, Survey, non_finite, norm_of, zeros_in
from graphlab.explain.steps import explain
from graphlab.explain.summary import Summary, number, shape_phrase, summarize
from graphlab.runtime.visits import ValueKey, tensor_of
from graphlab_widgets.teaching.questions import questions
from graphlab_widgets.wire import schema
from graphlab_widgets.wire.observed import whose_numbers
from graphlab_widgets.wire.rules import describe_rules, describe_swap
from graphlab_widgets.wire.schema import ArraySummary
from graphlab_widgets.wire.structure import node_numbers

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
        self._earlier = before.summaries if before else {}
        # By the array's id, which stays its own while the array is held here.
        self.summaries: dict[int, tuple[Array, ArraySummary]] = {}
        visited = self.number and not recording.plan.unfed
        self.length = min(recording.completed + 1, len(recording.steps), MOST_STEPS) * bool(visited)
        """How many steps the page can visit."""
        swapped = before_swap and before_swap.forward is recording.forward
        self.before_swap = before_swap if swapped else None
        self.survey: Survey = Survey(recording.backend, before.survey if before else None)

    def numbers(self) -> schema.Numbers:
        with self.recording.backend.computing():
            numbers = self._describe()
            self.survey.finish()
        self._earlier = {}
        return numbers

    def explanations(self, steps: range, with_questions: bool) -> schema.Explanations:
        with self.survey.remembered():
            explained = explain(self.recording, steps, self._known_summary) if steps else ()
            lines = [step.lines for step in explained]
        with self.recording.backend.computing():
            asked = [questions(self.recording, step) for step in steps if with_questions]
        return {"revision": self.revision, "first": steps.start, "lines": lines, "questions": asked}

    def _known_summary(self, array: Array) -> Summary:
        if id(array) not in self.summaries:
            return summarize(array)
        _, known = self.summaries[id(array)]
        return Summary(known["text"], known["size"] is not None, known["isNorm"])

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
        totals: dict[ValueKey, Array] = {}
        rules, rule_of = describe_rules(recording, list(self.number))
        return {
            "revision": self.revision,
            "values": [self._value(key) for key in keys],
            "steps": [self._step(index, row_of, totals) for index in range(self.length)],
            "stepCount": len(recording.steps) if self.length else 0,
            "forwardSteps": forward.length if self.number else 0,
            "completed": min(recording.completed, self.length),
            "milliseconds": [_rounded(1e3 * recording.seconds_in(op)) for op in self.number],
            "swap": describe_swap(self.before_swap, recording) if self.before_swap else None,
            "likeliestClass": likeliest,
            "notes": notes,
            "rules": rules,
            "ruleOf": rule_of,
        }

    def _summary(self, array: Array | None) -> ArraySummary | None:
        if array is None:
            return None
        if (entry := self.summaries.get(id(array))) is None:
            entry = self._earlier.get(id(array)) or (array, self._measure(array, count_zeros=True))
            self.summaries[id(array)] = entry
        return entry[1]

    def _measure(self, array: Array, count_zeros: bool = False) -> ArraySummary:
        """On a GPU the summary is empty until the survey finishes."""
        if not self.recording.backend.on_device or is_unkept(array):
            return _summarize(array, count_zeros)
        summary = cast(ArraySummary, {})
        self.survey.then(lambda facts: summary.update(_summarize(facts, count_zeros)), array)
        return summary

    def _value(self, key: ValueKey) -> schema.ValueInfo:
        recording, forward, tensor = self.recording, self.recording.forward, tensor_of(key)
        value, gradient = recording.values.get(key), recording.gradients.get(key)
        senders = None if key is recording.plan.loss else forward.senders.get(key)
        settled = senders[-1][0] + 1 if senders else min(forward.length + 1, len(forward.steps))
        partitioned = value is not None and tensor.operation.is_a("DynamicPartition")
        shape = tensor.tensor_type.shape if value is None else value.shape
        is_complete = settled <= recording.completed or not senders
        row: schema.ValueInfo = {
            "node": self.number[tensor.operation],
            "output": tensor.index,
            "iteration": iteration_text(key),
            "shape": _shape_phrase(shape),
            "scalar": shape == (),
            "computedAt": forward.computed_at[key],
            "settledAt": settled,
            "value": self._summary(value),
            "gradient": self._summary(gradient) if is_complete else None,
            "bytes": sum(array.nbytes for array in (value, gradient) if array is not None),
            "change": 0,
            "rows": len(recording.values[key]) if partitioned else None,
        }
        if self.before_swap and (old := self.before_swap.gradients.get(key)) is not gradient:
            row["change"] = 1
            if not any(x is None or is_unkept(x) for x in (old, gradient)):
                self._note_change(row, old, gradient)
        return row

    def _note_change(self, row: schema.ValueInfo, old: Array, new: Array) -> None:
        """The size of the difference, as a share of the larger gradient's."""

        def unlike() -> Array:
            return ((old != new) & ((old == old) | (new == new))).any()

        def note(difference: Array | Facts, *both: Array | Facts) -> None:
            if math.isfinite(size := norm_of(difference)):
                row["change"] = _rounded(size and size / max(map(norm_of, both[:2])))
            else:
                row["change"] = 1 - zeros_in(both[2] if both[2:] else unlike())

        # A GPU is asked for all that may be needed, since a second question is a second transfer.
        ahead = [unlike()] if self.recording.backend.on_device else []
        self.survey.then(note, new - old, old, new, *ahead)

    def _step(
        self, index: int, row_of: dict[ValueKey, int], totals: dict[ValueKey, Array]
    ) -> schema.StepInfo:
        recording, visit = self.recording, self.recording.steps[index]
        parts: list[schema.Contribution] = []
        backward = recording.forward.length <= index < recording.completed
        for slot, sent in enumerate(recording.contributions(index) if backward else ()):
            if sent is None or (key := visit.inputs[slot]) is None:
                continue
            amount = total = None
            if len(senders := recording.forward.senders[key]) > 1:
                totals[key] = totals[key] + sent if key in totals else sent
                whole = totals[key]
                if senders[-1] == (index, slot):
                    del totals[key]
                    whole = recording.gradients.get(key, whole)
                amount, total = self._measure(sent), self._measure(whole)
            parts.append({"slot": slot, "to": row_of[key], "amount": amount, "total": total})
        return {
            "node": self.number[visit.operation],
            "iteration": visit.iteration,
            "contributions": parts,
            "skipped": [slot for slot, key in enumerate(visit.inputs) if key is None],
        }


def iteration_text(key: ValueKey) -> str:
    return ",".join(map(str, key[1])) if isinstance(key, tuple) else ""


def _rounded(number: float, digits: int = 4) -> float:
    return float(f"{number:.{digits}g}")


def _likeliest_class(recording: Recording) -> int | None:
    loss = recording.plan.loss
    value = recording.values[loss].squeeze()
    before = upstream([loss.operation], lambda x: not x.operation.is_a(*_KEEPING_SUMS))
    is_softmax = any(x.operation.is_a("Softmax") for node in before for x in node.inputs)
    if not value.ndim or not value.size or not (is_softmax or loss.operation.is_a("Softmax")):
        return None
    rows = value.reshape(-1, value.shape[-1])
    return int(rows.sum(0).argmax()) if (abs(rows.sum(-1) - 1) < 1e-2).all() else None


def _summarize(array: Array | Facts, count_zeros: bool) -> ArraySummary:
    summary, only_minus_inf = summarize(array), False
    if not summary.finite:
        nans, infs, _ = array.details if isinstance(array, Facts) else non_finite(array)
        only_minus_inf = not (nans or infs)
    is_measured = not isinstance(array, Unkept) or array.measured
    zeros = zeros_in(array) if count_zeros and is_measured else None
    is_float = array.dtype.kind == "f" and is_measured
    is_listed = is_float and not summary.is_norm
    return {
        "text": summary.text,
        "isNorm": summary.is_norm,
        "measured": is_measured,
        "listedNorm": number(summary.size) if is_listed and summary.finite else "",
        # With digits to spare, since the page rounds it again.
        "size": _rounded(min(summary.size * is_float, 1e308), 7) if summary.finite else None,
        "onlyMinusInf": only_minus_inf,
        "zeros": zeros
        and (1 if zeros == array.size else min(_rounded(zeros / array.size), 0.9999)),
    }
