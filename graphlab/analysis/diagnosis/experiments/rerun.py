"""Sending another gradient back through a recorded forward pass."""

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.examples import Labels
from graphlab.analysis.diagnosis.terms import Term
from graphlab.autodiff.backward import Gradients, accumulate
from graphlab.autodiff.dispatch import send_back
from graphlab.backends import xp
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.core.unkept import require_kept
from graphlab.runtime.visits import ValueKey, Visit, tensor_of

Seeds = dict[ValueKey, Array]


def send_again(
    evidence: Evidence,
    gradients: Seeds,
    wanted: Container[Any] | None = None,
    convert: Callable[[Array], Array] | None = None,
    first: int = 0,
) -> Iterator[tuple[int, Gradients]]:
    """Fill `gradients`, which has the seeds, and yield each step with what it is about to send.
    The caller may change that. A gradient is dropped once it has been passed on.

    Args:
        wanted: The tensors that get a gradient. By default those that get one in the recording.
        convert: What is done to each value before a rule sees it.
        first: The earliest step to take.
    """
    recording = evidence.recording
    wanted = evidence.plan.route.tensors if wanted is None else wanted
    last = max((evidence.made_at.get(key, -1) for key in gradients), default=-1)
    for step in range(last, first - 1, -1):
        visit = evidence.visits[step]
        upstream = [gradients.pop(key, None) for key in evidence.visits[step].outputs]
        upstream = [
            None if y in evidence.plan.fed else g
            for y, g in zip(visit.outputs, upstream, strict=True)
        ]
        if all(grad is None for grad in upstream):
            continue
        values = recording.forward.values_at(visit)
        require_kept(*values.values(), *upstream)
        if convert:
            values = {tensor: convert(value) for tensor, value in values.items()}
        sent = _sent(evidence, visit, upstream, wanted, values)
        yield step, sent
        accumulate(gradients, visit.inputs, sent)


def _sent(
    evidence: Evidence,
    visit: Visit,
    upstream: Gradients,
    wanted: Any,
    values: Mapping[Output, Array],
) -> Gradients:
    operation, grad = visit.operation, upstream[0]
    rule = evidence.recording.rules.get(operation) or evidence.recording.rule_set.rule_for(
        operation
    )
    if operation.is_a("Linear", "MatMul") and rule and rule.name == "default" and grad is not None:
        x, weight, *bias = operation.inputs
        # Half of a backward pass goes into the weights' gradients, which few experiments need.
        is_plain = (
            values[weight].ndim == 2 and values[x].dtype == grad.dtype == values[weight].dtype
        )
        if is_plain and not any(source in wanted for source in (weight, *bias)):
            matrix = values[weight] if bias else values[weight].T
            return [grad @ matrix if x in wanted else None, None, *[None] * len(bias)]
    sent = send_back(rule, operation, upstream, wanted, values)
    return [None if key is None else g for key, g in zip(visit.inputs, sent, strict=True)]


def gradients_from(evidence: Evidence, seeds: Seeds, ends: list[ValueKey]) -> Seeds:
    """What these values get of a gradient that starts at the seeds."""
    found = {key: seeds[key] for key in ends if key in seeds}
    wanted = {
        tensor_of(key) for key in evidence.descendants(ends) if is_float(evidence.values[key])
    }
    among, first = set(ends), min(evidence.uses(*ends), default=0)
    for step, sent in send_again(evidence, dict(seeds), wanted, first=first):
        inputs = evidence.visits[step].inputs
        accumulate(
            found, inputs, [g if x in among else None for x, g in zip(inputs, sent, strict=True)]
        )
    return found


def seed_of(evidence: Evidence, term: Term) -> Seeds:
    """The gradient that the loss sends to one of its terms."""
    sent = (
        evidence.gradients[term.key] if term.step is None else evidence.sent(term.step)[term.slot]
    )
    return {} if sent is None else {term.key: sent}


def last_labelled(case: Case, labels: Labels) -> tuple[Seeds, list[int]]:
    """The last values whose elements still have labels, with what the loss sends to them; and the
    steps after those."""
    evidence, seeds = case.evidence, Seeds()
    if labels.of(evidence.loss) is not None:
        return {evidence.loss: evidence.gradients[evidence.loss]}, []
    pooled, steps = set[ValueKey]([evidence.loss]), []
    for step in evidence.backward:
        if not pooled.isdisjoint(evidence.outputs(step)):
            steps += [step] * any(x in case.flow.sees_data for x in evidence.operands(step))
            for slot, key in evidence.inputs(step):
                if key in case.flow.live and labels.of(key) is None:
                    pooled.add(key)
                elif key in case.flow.live:
                    accumulate(seeds, [key], [evidence.sent(step)[slot]])
    return seeds, steps


def part_of(seeds: Seeds, labels: Labels, label: int) -> Seeds:
    return {
        key: xp.where(xp.asarray(labels.of(key) == label), seed, 0) for key, seed in seeds.items()
    }


def norms_by_label(seeds: Seeds, labels: Labels) -> Array:
    """On the host."""
    squares = np.zeros(labels.size + 1)
    for key, seed in seeds.items():
        own = labels.of(key)
        assert own is not None
        axes = tuple(axis for axis, size in enumerate(own.shape) if size == 1)
        sums = on_host(xp.square(seed.astype(float)).sum(axis=axes, keepdims=True))
        np.add.at(squares, own.ravel(), sums.ravel())
    return np.sqrt(squares[:-1])
