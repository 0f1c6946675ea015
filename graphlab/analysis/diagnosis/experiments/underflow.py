"""A gradient of which float16 loses a large part, as the same pass in float32 shows."""

import math
from collections.abc import Iterator

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.experiments.rerun import Seeds, send_again
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.gradcheck.differences import norm
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number
from graphlab.runtime.visits import ValueKey, tensor_of

KIND = "underflow"
SMALLEST = float(np.finfo(np.float16).smallest_subnormal)
AT_RISK = 100 * SMALLEST
"""A gradient whose typical element is larger keeps two digits."""
LOST = 0.25
"""The error, as a share of the gradient's norm."""


def _widened(array: Array) -> Array:
    return array.astype("float32") if array.dtype == np.float16 else array


def _typical(array: Array) -> float:
    return norm(array) / math.sqrt(array.size or 1)


def find_underflow(case: Case) -> Iterator[Finding]:
    evidence, recorded = case.evidence, case.evidence.gradients
    short = [key for key, grad in recorded.items() if grad.dtype == np.float16]
    if not short:
        case.inapplicable[KIND] = "No gradient is in float16."
    if all(evidence.norm(recorded[key]) > AT_RISK * math.sqrt(recorded[key].size) for key in short):
        return
    wide: Seeds = {evidence.loss: _widened(recorded[evidence.loss])}
    losses: dict[ValueKey, tuple[float, float]] = {}  # what is lost, and the typical element

    def compare(key: ValueKey, exact: Array) -> None:
        if key in recorded and (size := norm(exact)):
            losses[key] = norm(exact - recorded[key]) / size, _typical(exact)

    for step, sent in send_again(evidence, wide, convert=_widened):
        for slot, key in evidence.inputs(step):
            if (grad := sent[slot]) is not None and step == evidence.users[key][0]:
                compare(key, grad + wide[key] if key in wide else grad)
    lost = {key for key, (share, _) in losses.items() if share > LOST}
    # A bias that a softmax or a norm cancels has only rounding error to lose.
    has_matrices = any(evidence.values[x].ndim > 1 for x in evidence.parameters)
    harmed = [x for x in evidence.parameters if x in lost]
    if not any(evidence.values[x].ndim > 1 or not has_matrices for x in harmed):
        return
    after = set(evidence.descendants(harmed, lost.__contains__))
    origins = (
        x
        for x in losses
        if x in after and recorded[x].dtype == np.float16 and losses[x][1] < AT_RISK
    )
    if not (found := list(origins)):
        return
    key = found[0]
    share, typical = losses[key]
    label = tensor_of(key).label
    worst = min(max(losses[x][0] for x in harmed), 1)
    yield evidence.finding(
        KIND,
        "warning",
        evidence.users[key][0],
        title=f"The gradient of {label} underflows float16",
        message=f"Run again in float32, its elements are about {number(typical)}. The smallest "
        f"float16 is {number(SMALLEST)}, so {min(share, 1):.0%} of it is lost.",
        fix="Scale the loss up, as torch.amp.GradScaler does, or use bfloat16.",
        tensor=tensor_of(key),
        consequences=[
            f"The gradient of {evidence.parameters_text(harmed)} is off by up to {worst:.0%}."
        ],
        reached=evidence.ancestors([key], lost.__contains__),
    )
