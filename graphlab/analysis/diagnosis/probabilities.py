"""Values that are a softmax or a sigmoid of an earlier one, however that was written."""

from collections.abc import Iterator
from typing import NamedTuple

from graphlab import ops
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.backends import xp
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.unkept import is_unkept
from graphlab.runtime.visits import ValueKey

REACH = 7
"""How many ops such a formula may have in a row."""


class Probability(NamedTuple):
    key: ValueKey
    logits: ValueKey
    axis: int | tuple[int, ...] | None
    """Along which it sums to 1."""
    is_softmax: bool


def are_close(a: Array, b: Array) -> bool:
    """To the digits that bfloat16 has."""
    if a.size != b.size or not a.size:
        return False
    a, b = a.reshape(-1), b.reshape(-1)
    a, b = (x[:: a.size // 4096 | 1].astype(float) for x in (a, b))
    return bool(((a == b) | (xp.abs(a - b) <= 0.02 * xp.abs(b) + 1e-6)).all())


def sum_axis(p: Array) -> int | None:
    """The last axis along which it is a distribution."""
    if is_unkept(p) or not (
        is_float(p) and p.size and float(p.min()) >= 0 and float(p.max()) < 1.01
    ):
        return None
    axes = (axis for axis in reversed(range(p.ndim)) if p.shape[axis] > 1)
    return next(
        (a for a in axes if float(xp.abs(p.sum(axis=a, dtype=float) - 1).max()) < 0.01), None
    )


def near(evidence: Evidence, key: ValueKey, later: bool) -> list[ValueKey]:
    """The floats within a few ops after a value, or before it. The nearest come first."""
    found, ring = {key: None}, [key]
    for _ in range(REACH):
        steps = (
            evidence.uses(*ring)
            if later
            else [evidence.made_at[x] for x in ring if x in evidence.made_at]
        )
        steps = [
            step for step in steps if not evidence.operation(step).is_a("MatMul", "Linear", "Conv")
        ]
        neighbours = evidence.outputs if later else evidence.operands
        ring = [
            x
            for x in dict.fromkeys(x for step in steps for x in neighbours(step))
            if x not in found
        ]
        found.update(dict.fromkeys(ring))
    values = evidence.values
    return [x for x in list(found)[1:] if is_float(values[x]) and not is_unkept(values[x])]


def probabilities_in(evidence: Evidence) -> Iterator[Probability]:
    """Those that have a gradient."""
    for step in reversed(evidence.backward):
        operation, keys = evidence.operation(step), evidence.outputs(step)
        if not keys or keys[0] not in evidence.gradients or is_unkept(evidence.values[keys[0]]):
            continue
        if operation.is_a("Softmax", "Sigmoid"):
            axis = operation.attrs.get("axis")
            yield Probability(keys[0], evidence.input(step), axis, operation.is_a("Softmax"))
        elif operation.is_a("Div", "Mul", "Add", "Reciprocal", "Pow", "Exp"):
            yield from _by_hand(evidence, keys[0])


def _by_hand(evidence: Evidence, key: ValueKey) -> Iterator[Probability]:
    p = evidence.values[key]
    some = p.reshape(-1)[:64]
    if not (some.size and float(some.min()) >= 0 and float(some.max()) <= 1):
        return
    is_summed = any(evidence.operation(step).is_a("Sum") for step in evidence.uses(key))
    if is_summed and evidence.made_by(key, "Exp"):
        return  # it is still to be divided, though one element may have all the weight
    earlier = [x for x in near(evidence, key, later=False) if evidence.values[x].shape == p.shape]
    if not any(evidence.made_by(x, "Exp", "Tanh") for x in (key, *earlier)):
        return
    axis = sum_axis(p)
    for logits in reversed(earlier):  # before the largest was subtracted
        x = evidence.values[logits]
        if axis is not None and are_close(p, ops.softmax(x, axis)):
            yield Probability(key, logits, axis, True)
            return
        if are_close(p, ops.sigmoid(x)) and float(p.max() - p.min()) > 0.05:
            yield Probability(key, logits, None, False)
            return
