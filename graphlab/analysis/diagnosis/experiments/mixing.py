"""One example's result that depends on another's.

One example's gradient is sent back alone. The first op that passes some of it to another example
is where they mix.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.examples import MIXED, MOVING, Labels, batch_inputs
from graphlab.analysis.diagnosis.experiments.rerun import (
    last_labelled,
    norms_by_label,
    part_of,
    send_again,
)
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.backends import xp
from graphlab.core.tensor_type import is_float
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.runtime.visits import ValueKey, tensor_of

KIND = "batch-mixing"
_STATISTICS = ("Mean", "Var", "Std", "Max", "Min", Trait.NORM_LAYER)
_NORMALISING = (Trait.SOFTMAX, "Sum", "Norm", "LogSumExp")
_RESHAPING = ("Reshape", "ReshapeLike", "DynamicReshape")


class Mix(NamedTuple):
    step: int
    key: ValueKey
    """The input that gets a gradient in the wrong rows."""
    example: int
    other: int


def find_mixing(case: Case) -> Iterator[Finding]:
    evidence, labels = case.evidence, case.examples
    if labels.size < 2 or evidence.plan.routed or not _enters_a_layer(case):
        case.inapplicable[KIND] = "No batch of several examples goes from the inputs into a layer."
        return
    is_batch, mix = _experiment(case, labels)
    if not is_batch:
        case.inapplicable[KIND] = "The inputs' first axis is pooled before the last layer."
    # The first axis may be time, and the second the batch.
    second = Labels(evidence, batch_inputs(evidence, 1), 1) if mix else None
    if mix and second and (second.size < 2 or _experiment(case, second) != (True, None)):
        yield _of_mix(case, mix)
    elif not mix:
        yield from _misordered(case)


def _enters_a_layer(case: Case) -> bool:
    evidence = case.evidence
    for step in evidence.uses(*case.terms.of_data):
        operation, first = evidence.operation(step), evidence.input(step)
        is_lookup = operation.is_a("Embedding", "Gather", "GetItem") and first in case.flow.bits
        is_layer = case.terms.is_layer(step) and first in case.terms.of_data
        if is_layer or is_lookup:
            return True
    return False


def _experiment(case: Case, labels: Labels) -> tuple[bool, Mix | None]:
    """Whether these labels last to the end of the model, and where they mix for no good reason."""
    evidence = case.evidence
    seeds, later = last_labelled(case, labels)
    sizes = norms_by_label(seeds, labels)
    present = {int(label) for key in seeds for label in np.unique(labels.of(key))}  # type: ignore[arg-type]
    if not sizes.any() or len(present) < 2 or any(map(case.terms.is_layer, later)):
        return False, None
    example = int(np.flatnonzero(sizes)[-1])  # which a recurrence reaches last
    head = set(case.terms.head(evidence.loss))
    is_paired = any(evidence.operation(step).is_a(Trait.MATRIX_PRODUCT) for step in later)
    wanted = {x for x in case.terms.of_data & case.terms.learned if is_float(evidence.values[x])}
    found = None
    for step, sent in send_again(evidence, part_of(seeds, labels, example), wanted):
        for slot, key in evidence.inputs(step):
            if (grad := sent[slot]) is None or (own := labels.of(key)) is None:
                continue
            is_other = xp.asarray((own != example) & (own != MIXED))
            stray = xp.where(is_other, xp.abs(grad), 0)
            if not (grad.size and float(stray.max()) > 1e-6 * float(xp.abs(grad).max())):
                continue
            in_head = not head.isdisjoint(evidence.outputs(step)) and not case.terms.is_layer(step)
            is_pairwise = in_head and (is_paired or _is_pairwise(case, step, key))
            if not found and (is_pairwise or _is_meant(case, labels, step)):
                sent[slot] = xp.where(is_other, 0, grad)
                continue
            place = np.unravel_index(int(stray.argmax()), stray.shape)
            found = found or Mix(step, key, example, int(np.broadcast_to(own, stray.shape)[place]))
            # Only at a first layer are the labels beyond doubt.
            if wanted.isdisjoint(
                evidence.operands(evidence.made_at[key]) if key in evidence.made_at else ()
            ):
                return True, found
    return True, None


def _is_meant(case: Case, labels: Labels, step: int) -> bool:
    """A statistic of the batch; or rows that are chosen by index or by a given matrix, as the
    neighbours in a graph are."""
    evidence, operation = case.evidence, case.evidence.operation(step)
    operands, result = evidence.operands(step), evidence.outputs(step)[0]
    if operation.is_a(*_STATISTICS) or not operation.definition.builtin:
        return True
    if operation.is_a("Sum"):  # and then a division by the count, or by the sum of a mask
        users = [
            user for user in evidence.uses(result) if evidence.operation(user).is_a("Mul", "Div")
        ]
        return any(sum(x in case.flow.live for x in evidence.operands(user)) == 1 for user in users)
    if operation.is_a(Trait.MATRIX_PRODUCT) and not case.terms.is_layer(step):
        is_covariance = labels.of(result) is None and evidence.values[result].ndim == 2
        return is_covariance or not all(x in case.terms.learned for x in operands[:2])
    if operation.is_a(Trait.MATRIX_PRODUCT):
        return operands[0] not in case.terms.of_data  # a fixed matrix, from the left
    moved = evidence.ancestors(
        operands, lambda key: evidence.made_by(key, *MOVING) or _is_pointwise(evidence, key)
    )
    is_indexed = any(_is_indexed(evidence, key) for key in (result, *moved))
    return is_indexed or not (
        operation.definition.elementwise or operation.is_a(*_NORMALISING, "Cumsum")
    )


def _is_pointwise(evidence: Evidence, key: ValueKey) -> bool:
    if key not in evidence.made_at:
        return False
    step = evidence.made_at[key]
    is_alone = sum(evidence.values[x].size > 1 for x in evidence.operands(step)) == 1
    return evidence.operation(step).definition.elementwise and is_alone


def _is_indexed(evidence: Evidence, key: ValueKey) -> bool:
    if not evidence.made_by(key, "Gather", "GetItem", "Flip"):
        return False
    operation = evidence.operation(evidence.made_at[key])
    parts = operation.attrs.get("key", ())
    return not operation.is_a("GetItem") or any(isinstance(x, str | np.ndarray) for x in parts)


def _is_pairwise(case: Case, step: int, key: ValueKey) -> bool:
    """After the last layer, examples may meet. But scores for several classes are not meant to be
    normalised down the batch."""
    evidence = case.evidence
    if not evidence.operation(step).is_a(*_NORMALISING):
        return True
    while key in evidence.made_at and not case.terms.is_layer(evidence.made_at[key]):
        made = evidence.made_at[key]
        size = evidence.values[key].size
        sources = [x for x in evidence.operands(made) if evidence.values[x].size == size]
        if evidence.operation(made).is_a(Trait.MATRIX_PRODUCT) or not sources:
            return True
        key = sources[0]
    return bool(evidence.values[key].size == case.examples.size)


def _scrambling_reshape(case: Case, key: ValueKey) -> int | None:
    """The first reshape after which one row holds parts of several examples."""
    evidence = case.evidence
    earlier = evidence.ancestors([key], case.terms.of_data.__contains__)
    scrambled = (y for y in earlier if evidence.made_by(y, *_RESHAPING) and _is_scrambled(case, y))
    return min(map(evidence.made_at.__getitem__, scrambled), default=None)


def _is_scrambled(case: Case, key: ValueKey) -> bool:
    labels = case.examples.of(key)
    return labels is not None and sum(size > 1 for size in labels.shape) > 1


def _of_mix(case: Case, mix: Mix) -> Finding:
    evidence = case.evidence
    reshape = _scrambling_reshape(case, mix.key)
    step = mix.step if reshape is None else reshape
    operation, shape = evidence.operation(step), evidence.values[mix.key].shape
    severity: Severity = "warning"
    if reshape is not None:
        before, after = (
            evidence.values[x].shape for x in (evidence.input(step), evidence.outputs(step)[0])
        )
        how = f"A reshape from {before} to {after} puts parts of several examples into one row."
        fix = (
            "A reshape moves no axis. Transpose the batch axis to the front first, or concatenate."
        )
    elif operation.is_a(*_NORMALISING, "Cumsum"):
        how = f"{function_of(operation)} works along the batch axis of a tensor of shape {shape}."
        fix = "Choose the axis that holds one example's alternatives, which is usually dim=-1."
    else:
        how = f"{function_of(operation)} combines the rows of different examples."
        fix = "If this is attention or a recurrent layer, it takes the batch for the sequence: "
        fix += "pass batch_first=True, or transpose its input."
        first = evidence.values[batch_inputs(evidence)[0]]
        if first.ndim < 2 + is_float(first):
            severity, how = "note", f"{how} If the first axis is a sequence, that is meant."
    return evidence.finding(
        KIND,
        severity,
        step,
        backward=False,
        title=f"Examples are mixed at {operation.name}",
        message=f"The gradient of example {mix.example}'s loss alone reaches example {mix.other}. "
        f"{how}",
        fix=fix,
        tensor=tensor_of(mix.key),
        consequences=["A prediction changes with the other examples in its batch."],
        reached=evidence.descendants(evidence.outputs(step), case.flow.live.__contains__),
    )


def _misordered(case: Case) -> Iterator[Finding]:
    """Predictions and targets that were flattened in different orders."""
    evidence, labels = case.evidence, case.examples
    for key in case.terms.head(evidence.loss):
        if not evidence.made_by(key, "NllLoss", Trait.TARGET_COMPARISON):
            continue
        step = evidence.made_at[key]
        given = sorted(evidence.operands(step)[:2], key=lambda x: x not in case.terms.learned)
        ours, theirs = (labels.of(x) for x in given)
        if ours is None or theirs is None or given[1] in case.terms.learned:
            continue
        ours, theirs = ours.ravel(), theirs.ravel()
        is_flat = ours.size == theirs.size > labels.size
        if is_flat and (ours != theirs).any() and (np.sort(ours) == np.sort(theirs)).all():
            if any(_is_indexed(evidence, x) for x in evidence.ancestors(given[1:], lambda _: True)):
                continue
            row = int((ours != theirs).argmax())
            yield evidence.finding(
                KIND,
                "warning",
                step,
                backward=False,
                title="Predictions meet other examples' targets at "
                f"{evidence.operation(step).name}",
                message=f"Row {row} of {tensor_of(given[0]).label} comes from example {ours[row]}, "
                f"but that of {tensor_of(given[1]).label} from example {theirs[row]}.",
                fix="Put the axes of both in the same order before you flatten them.",
                tensor=tensor_of(given[0]),
            )
            return
