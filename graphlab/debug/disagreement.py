"""Where our rule, on PyTorch's own values, does not give what PyTorch sent."""

import numpy as np

from graphlab.backends import xp
from graphlab.core.errors import GraphlabError
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept
from graphlab.debug.recording import Recording
from graphlab.debug.statistics import norm_of

MOST_COMPARED = 2**16
"""A step is compared if none of its tensors has more elements, since that runs its rule."""
_BFLOAT16_EPS = 2.0**-7


def disagreements(recording: Recording, index: int) -> dict[int, Array | None]:
    """What our rule sends, for each slot of a backward step at which that is not PyTorch's."""
    visit, observed = recording.steps[index], recording.observed
    operation, upstream = visit.operation, recording.upstream(visit)
    if not (observed and observed.holds_at(operation) and operation.definition.builtin):
        return {}
    arrived = (y for y, grad in zip(operation.outputs, upstream, strict=True) if grad is not None)
    if not all(y in observed.observed.gradients for y in arrived):  # PyTorch had another upstream
        return {}
    tensors = (*operation.inputs, *operation.outputs)
    is_small = all(recording.values[x].size <= MOST_COMPARED for x in tensors)
    if not (is_small and observed.has_elements(operation, upstream)):
        return {}
    try:
        ours = recording.by_rule(visit, upstream)
    except GraphlabError:
        return {}
    floats = [x for x in tensors if x.dtype.kind == "f"]
    eps = max(
        _BFLOAT16_EPS if x in observed.observed.dtypes else float(np.finfo(x.dtype).eps)
        for x in floats
    )
    # Terms that cancel leave rounding errors of the upstream gradient's size.
    noise = 4 * eps * max((norm_of(g) for g in upstream if g is not None), default=0)
    return {
        slot: ours[slot]
        for slot, theirs in observed.seen(operation).items()
        if not is_unkept(theirs) and _differ(ours[slot], theirs, eps**0.5, noise)
    }


def _differ(ours: Array | None, theirs: Array | None, share: float, noise: float) -> bool:
    if ours is None or theirs is None:
        return any(x is not None and norm_of(x) != 0 for x in (ours, theirs))
    finite = xp.isfinite(ours) & xp.isfinite(theirs)
    if not xp.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return True
    ours, theirs = ours[finite], theirs[finite]
    return norm_of(ours - theirs) > share * max(norm_of(ours), norm_of(theirs)) + noise
