"""One term of the loss, or one example, that supplies nearly all of the gradient."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.examples import batch_inputs
from graphlab.analysis.diagnosis.experiments.rerun import (
    Seeds,
    gradients_from,
    last_labelled,
    norms_by_label,
    part_of,
    seed_of,
)
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.diagnosis.terms import Term
from graphlab.analysis.diagnosis.wording import factor, placed
from graphlab.analysis.gradcheck.differences import norm
from graphlab.autodiff.backward import accumulate
from graphlab.core.tensor_type import is_float, on_host
from graphlab.explain.summary import number
from graphlab.runtime.visits import ValueKey, tensor_of

KIND = "loss-balance"
DROWNED = 50
"""How many times larger than a term's own gradient the rest must be, on the weights they share."""
DOMINANT, OUTLIER, FEWEST = 20, 10, 8
"""An example's gradient against that of all others; its data against theirs; the batch's size."""
MOST_TERMS = 8


def find_imbalance(case: Case) -> Iterator[Finding]:
    yield from _of_terms(case)
    yield from _of_examples(case)


def _weights(case: Case) -> list[ValueKey]:
    return [x for x in case.evidence.parameters if x in case.terms.learned and x in case.flow.live]


def _of_terms(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    groups: dict[Hashable, list[Term]] = defaultdict(list)
    for term in case.terms.all:  # a loop makes one term of many
        is_many = len(case.terms.all) > MOST_TERMS
        groups[evidence.site(tensor_of(term.key).operation) if is_many else term.key].append(term)
    # A small weight says that a term is meant to count for little. A term near 0 has been met.
    usual = min(max(term.weight for term in case.terms.all), 1)
    wanted = [
        group
        for group in groups.values()
        if group[0].weight > 0.3 * usual and case.terms.has_target(group[0])
        if evidence.norm(evidence.values[group[0].key]) > 0.02 * group[0].weight
    ]
    if len(groups) > MOST_TERMS:
        case.unchecked[KIND] = f"The loss has more than {MOST_TERMS} kinds of terms."
    if not (wanted and 1 < len(groups) <= MOST_TERMS):
        return
    norms = {}
    for group in groups.values():
        seeds = Seeds()
        for term in group:
            accumulate(seeds, [term.key], [seed_of(evidence, term).get(term.key)])
        found = gradients_from(evidence, seeds, _weights(case))
        norms[group[0].key] = {key: size for key, grad in found.items() if (size := norm(grad))}
    for small in (group[0].key for group in wanted):
        for large, theirs in norms.items():
            shared = [key for key in norms[small] if key in theirs]
            own, other = (math.hypot(*(x[key] for key in shared)) for x in (norms[small], theirs))
            is_everywhere = sum(theirs[key] > DROWNED / 10 * norms[small][key] for key in shared)
            if shared and other > DROWNED * own and is_everywhere > len(shared) / 2:
                yield _of_term(case, small, large, other / own, shared)
                return


def _of_term(
    case: Case, small: ValueKey, large: ValueKey, ratio: float, shared: list[ValueKey]
) -> Finding:
    evidence = case.evidence
    nodes = [tensor_of(key).operation for key in (small, large)]
    names = evidence.parameters_text([tensor_of(key) for key in shared])
    return evidence.finding(
        KIND,
        "warning",
        evidence.made_at[large],
        title=f"{nodes[1].name} supplies nearly all of the gradient",
        message=f"Its gradient is {factor(ratio)} times that of the term {placed(nodes[0])}, on "
        "the weights that both reach.",
        fix="Reduce both terms in the same way, with a sum or a mean over the same axes. "
        "Standardise their targets, or weight them. gl.breakdown shows each term's share.",
        tensor=tensor_of(large),
        consequences=[f"{nodes[0].name} has almost no effect on {names}."],
        reached=evidence.ancestors([large], case.flow.live.__contains__),
    )


def _of_examples(case: Case) -> Iterator[Finding]:
    """A hard example among solved ones is normal. So the data must single it out too."""
    evidence, labels = case.evidence, case.examples
    for data in (
        batch_inputs(evidence) if labels.size >= FEWEST and not evidence.plan.routed else ()
    ):
        if not is_float(evidence.values[data]):
            continue
        rows = np.abs(on_host(evidence.values[data]).astype(float)).reshape(labels.size, -1)
        sizes = np.where(np.isfinite(rows), rows, 0).max(axis=1, initial=0)
        example, rest = int(sizes.argmax()), np.sort(sizes)[-2]
        if not 0 < OUTLIER * rest < sizes[example]:
            continue
        seeds, _ = last_labelled(case, labels)
        if not norms_by_label(seeds, labels)[example]:
            continue
        own = gradients_from(evidence, part_of(seeds, labels, example), _weights(case))
        size = math.hypot(*map(norm, own.values()))
        others = math.hypot(*(norm(evidence.gradients[key] - grad) for key, grad in own.items()))
        if size > DOMINANT * others:
            yield evidence.finding(
                KIND,
                "warning",
                evidence.users[data][0],
                backward=False,
                title=f"Example {example} supplies nearly all of the gradient",
                message=f"Its gradient is {factor(size / max(others, 1e-7 * size))} times that of "
                f"the other {labels.size - 1} together. {data.label}[{example}] reaches "
                f"{number(sizes[example])}, and no other example exceeds {number(rest)}.",
                fix="Check that example: is it a wrong unit, or a code for a missing value? If "
                "such data is real, use a robust loss such as Huber's, or clip the gradient.",
                tensor=data,
                example=example,
            )
            return
