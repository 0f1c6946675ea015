"""A loss that gets probabilities for logits or for log-probabilities, or the reverse."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from graphlab import ops
from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.diagnosis.probabilities import Probability, are_close, near, sum_axis
from graphlab.analysis.diagnosis.wording import placed, span
from graphlab.backends import xp
from graphlab.core.errors import NotKeptError
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.runtime.visits import ValueKey, tensor_of

TAKES_LOGITS = "Leave this {} out, and give the loss the raw scores."
TAKES_LOGS = "Give the loss log_softmax of the raw scores."


class Mismatch(NamedTuple):
    step: int
    key: ValueKey
    title: str
    message: str
    fix: str


def find_loss_inputs(case: Case) -> Iterator[Finding]:
    evidence, found = case.evidence, list[Mismatch]()
    head = set(case.terms.head(evidence.loss))
    given = {p.key: p for p in case.probabilities if p.key in head}
    for p in given.values():
        with suppress(NotKeptError):  # the report says that only kept tensors were looked at
            found += filter(None, [_as_logits(evidence, p, head) or _picked(evidence, p)])
    for step in sorted(evidence.made_at[key] for key in head if key in evidence.made_at):
        with suppress(NotKeptError):
            if (key := _taken_for_logs(case, step)) is not None:
                found.append(_not_logs(evidence, step, key, given))
            found += _bad_targets(case, step)
    for mismatch in {evidence.site(evidence.operation(x.step)): x for x in found[::-1]}.values():
        yield evidence.finding(
            "loss-input",
            "warning",
            mismatch.step,
            backward=False,
            title=mismatch.title,
            message=mismatch.message,
            fix=mismatch.fix,
            tensor=tensor_of(mismatch.key),
            reached=evidence.descendants([mismatch.key], head.__contains__),
        )


def _copies(evidence: Evidence, key: ValueKey) -> list[ValueKey]:
    """The value, and what only moves it about or scales it down."""

    def is_copy(y: ValueKey) -> bool:
        if evidence.made_by(y, "Mul", "Div"):
            operands = evidence.operands(evidence.made_at[y])
            is_scaled = any(evidence.values[x].size == 1 for x in operands)
            return is_scaled and evidence.norm(evidence.values[y]) <= evidence.norm(
                evidence.values[key]
            )
        return evidence.made_by(y, Trait.PASS_THROUGH, Trait.REARRANGEMENT)

    return evidence.descendants([key], is_copy)


def _as_logits(evidence: Evidence, p: Probability, head: set[ValueKey]) -> Mismatch | None:
    """Something after it has the numbers of a log-softmax or a log-sigmoid of it."""
    for key in _copies(evidence, p.key):
        q, later = evidence.values[key], [y for y in near(evidence, key, True) if y in head]
        if all(evidence.behind(y) is key for y in later[:1]) and len(evidence.uses(key)) == 1:
            continue  # its copy comes next
        forms: list[Array] = [ops.softplus(q), ops.softplus(-q), -ops.softplus(-q)]
        for axis in (axis for axis in range(q.ndim) if q.shape[axis] > 1):
            forms += [ops.log_softmax(q, axis), ops.logsumexp(q, axis)]
        for y in later:
            is_direct = evidence.made_by(y, "CrossEntropy")
            is_direct = is_direct and evidence.input(evidence.made_at[y]) is key
            if evidence.made_by(y, "BinaryCrossEntropy"):
                is_direct = are_close(
                    evidence.values[evidence.input(evidence.made_at[y])], ops.sigmoid(q)
                )
            if is_direct or any(are_close(evidence.values[y], form) for form in forms):
                step, name = evidence.made_at[p.key], "softmax" if p.is_softmax else "sigmoid"
                return Mismatch(
                    step,
                    p.key,
                    f"{name} is applied twice, first at {evidence.operation(step).name}",
                    f"{placed(tensor_of(y).operation)} takes logits, but gets the result of "
                    f"{name}, which lies between 0 and 1. The loss cannot fall far, and a "
                    "confident mistake gets no slope.",
                    TAKES_LOGITS.format(name),
                )
    return None


def _picked(evidence: Evidence, p: Probability) -> Mismatch | None:
    """The loss is minus the mean of the right classes' probabilities, with no logarithm."""
    grad = evidence.gradients[p.key]
    picked = grad[grad != 0]
    if not p.is_softmax or picked.size < 4 or int((grad != 0).sum(axis=p.axis).max()) > 1:
        return None
    is_even = float(picked.max()) < 0 and float(picked.min() / picked.max()) < 1 + 1e-6
    values = evidence.values[p.key][grad != 0]
    if not is_even or float(values.max()) < 1.01 * float(values.min()):
        return None
    return _not_logs(evidence, evidence.made_at[p.key], p.key, {p.key: p})


def _taken_for_logs(case: Case, step: int) -> ValueKey | None:
    """What a likelihood or a KL divergence is linear in, if that has positive elements."""
    evidence, live = case.evidence, case.flow.live
    operation, operands = evidence.operation(step), evidence.operands(step)
    key = operands[0] if operation.is_a("NllLoss") else None
    if operation.is_a("Mul") and sum(x in live for x in operands) == 1:
        target, other = sorted(operands, key=live.__contains__)
        key = _beside_entropy(case, target, other)
    if key is None or not evidence.values[key].size or float(evidence.values[key].max()) < 1e-2:
        return None
    # Logits whose logsumexp is added elsewhere make a cross-entropy.
    total = evidence.gradients.get(evidence.behind(key))
    return key if total is not None and float(total.max()) <= 0 < evidence.norm(total) else None


def _beside_entropy(case: Case, target: ValueKey, other: ValueKey) -> ValueKey | None:
    """Of t × (log t − z), or of t × z beside t × log t, the z."""
    evidence, t = case.evidence, case.evidence.values[target]
    if t.shape != evidence.values[other].shape or sum_axis(t) is None:
        return None
    logs = xp.log(t)
    if evidence.made_by(other, "Sub"):
        a, b = evidence.operands(evidence.made_at[other])
        return b if b in case.flow.live and are_close(evidence.values[a], logs) else None
    entropy = xp.where(t > 0, t * logs, 0)
    later = (y for y in near(evidence, target, later=True) if y in case.flow.matters)
    return other if any(are_close(evidence.values[y], entropy) for y in later) else None


def _not_logs(
    evidence: Evidence, step: int, key: ValueKey, given: dict[ValueKey, Probability]
) -> Mismatch:
    p, label = given.get(evidence.behind(key)), tensor_of(evidence.behind(key)).label
    what = "probabilities" if p else "raw scores"
    return Mismatch(
        evidence.made_at[p.key] if p else step,
        p.key if p else key,
        f"The loss gets {what} for log-probabilities, in {label}",
        f"The loss is linear in {label}, as in a logarithm of a probability, which is at most 0. "
        f"But {label} {span(evidence.values[key])}. "
        + ("So a confident mistake gets no slope." if p else "So the loss falls without end."),
        TAKES_LOGS,
    )


def _bad_targets(case: Case, step: int) -> Iterator[Mismatch]:
    """Weights on log-probabilities may be anything, unless they are a cross-entropy's targets."""
    evidence, operation = case.evidence, case.evidence.operation(step)
    operands = evidence.operands(step)
    if not (operation.is_a("Mul") and "cross_entropy" in operation.name.rpartition("/")[0]):
        return
    if evidence.made_by(operands[0], "LogSoftmax") and evidence.values[operands[1]].ndim > 1:
        target = evidence.values[operands[1]]
        if target.size and float(target.min()) < -1e-2:
            yield Mismatch(
                step,
                operands[1],
                f"The targets of {function_of(operation)} at {operation.name} are no probabilities",
                f"{tensor_of(operands[1]).label} {span(target)}, so the loss falls without end.",
                "Give the loss the softmax of those scores as its target.",
            )
