"""Broadcasts that pair each example with every other, where element by element was meant."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.wording import also_at
from graphlab.core.errors import NotKeptError
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import is_known
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.ops.framework.define import no_gradient
from graphlab.runtime.visits import ValueKey, tensor_of


class Mismatch(NamedTuple):
    step: int
    a: ValueKey
    b: ValueKey
    message: str
    fix: str
    is_fault: bool


def find_broadcasts(case: Case) -> Iterator[Finding]:
    evidence, flow, pairs = case.evidence, case.flow, {}
    for step in range(len(evidence.visits)):
        if _combines(evidence, step) and flow.any_matters(evidence.outputs(step)):
            pairs[step] = _operands(evidence, step)
    outer = {step: found for step, keys in pairs.items() if (found := _outer(evidence, keys))}
    tables = {step: _tables(evidence, flow, step, a) for step, (a, _) in outer.items()}
    alike = {key for keys in tables.values() for key in keys}
    has_self_pairs = any(_have_one_root(evidence, *pair) for pair in outer.values())
    groups: dict[Hashable, list[Mismatch]] = defaultdict(list)
    first_of: dict[ValueKey, Hashable] = {}
    for step, keys in pairs.items():
        if step in outer and _uses_pairs(evidence, flow, tables[step], alike):
            continue
        mismatch = None
        with suppress(NotKeptError):  # the report says that only kept tensors were looked at
            if step in outer:
                may_be_meant = has_self_pairs or _is_kernel(evidence, tables[step])
                mismatch = _of_outer(evidence, step, *outer[step], may_be_meant)
            else:
                mismatch = _of_lost_axis(evidence, step, keys)
        if mismatch:
            # One misshapen tensor that is used in several places is one cause.
            roots = [_root(evidence, key) for key in (mismatch.a, mismatch.b)]
            known = (first_of[root] for root in roots if root in first_of)
            cause = next(known, evidence.site(evidence.operation(step)))
            first_of.update(dict.fromkeys(roots, cause))
            groups[cause].append(mismatch)
    for group in groups.values():
        first = next((mismatch for mismatch in group if mismatch.is_fault), group[0])
        operation, result = evidence.operation(first.step), evidence.outputs(first.step)[0]
        others = (evidence.operation(mismatch.step) for mismatch in group)
        yield evidence.finding(
            "broadcast",
            "warning" if first.is_fault else "note",
            first.step,
            backward=False,
            title=f"Shapes are broadcast the wrong way at {operation.name}"
            if first.is_fault
            else f"{operation.name} works on all pairs",
            message=first.message,
            fix=first.fix,
            tensor=tensor_of(result),
            consequences=also_at(others, operation),
            reached=evidence.descendants([result], lambda key: key in flow.matters),
        )


def _combines(evidence: Evidence, step: int) -> bool:
    inputs = evidence.operands(step)
    expanded = sum(evidence.made_by(key, "BroadcastTo") for key in inputs) > 1
    return expanded or (len(inputs) > 1 and _is_pointwise(evidence.operation(step)))


def _operands(evidence: Evidence, step: int) -> list[ValueKey]:
    """As the user gave them: a loss such as mse_loss expands its arguments first."""
    operation, keys = evidence.operation(step), []
    for key in evidence.operands(step):
        while evidence.made_by(key, "BroadcastTo", "Cast"):
            before = evidence.made_at[key]
            if not evidence.is_one_call(evidence.operation(before), operation):
                break
            key = evidence.input(before)
        keys += [key] * (evidence.values[key].size > 1 and is_known(evidence.values[key].shape))
    return keys


def _outer(evidence: Evidence, keys: list[ValueKey]) -> tuple[ValueKey, ValueKey] | None:
    """Two operands that have the same shape but for axes of length 1, and are not lined up."""
    for a, b in ((a, b) for a in keys for b in keys):
        one, other = evidence.values[a].shape, evidence.values[b].shape
        same = [n for n in one if n != 1] == [n for n in other if n != 1]
        may_pair = same and len(one) >= len(other)
        if may_pair and math.prod(np.broadcast_shapes(one, other)) > math.prod(one):
            return a, b
    return None


def _root(evidence: Evidence, key: ValueKey) -> ValueKey:
    """The value that this one is made of, element by element."""
    while key in evidence.made_at:
        step, size = evidence.made_at[key], evidence.values[key].size
        operation = evidence.operation(step)
        sources = [x for x in evidence.operands(step) if evidence.values[x].size > 1]
        moves = operation.definition.elementwise or operation.is_a("GetItem", Trait.PASS_THROUGH)
        if not moves or len(sources) != 1 or evidence.values[sources[0]].size != size:
            break
        key = sources[0]
    return key


def _have_one_root(evidence: Evidence, a: ValueKey, b: ValueKey) -> bool:
    return _root(evidence, a) in {_root(evidence, b)}  # `==` on tensors would add a node


def _was_given_an_axis(evidence: Evidence, key: ValueKey) -> bool:
    """Whether the user wrote x[:, None], unsqueeze or the like for this operand."""
    key = evidence.behind(key) if evidence.made_by(key, "Cast") else key
    if not evidence.made_by(key, Trait.AXIS_CHANGE):
        return False
    before = evidence.values[evidence.input(evidence.made_at[key])]
    return bool(before.size == evidence.values[key].size and evidence.values[key].ndim > 1)


def _of_outer(
    evidence: Evidence, step: int, a: ValueKey, b: ValueKey, may_be_meant: bool
) -> Mismatch | None:
    if _have_one_root(evidence, a, b):  # a tensor against itself can only mean pairs
        return None
    shapes = [evidence.values[key].shape for key in (a, b)]
    shapes.append(np.broadcast_shapes(*shapes))
    written = [_was_given_an_axis(evidence, key) for key in (a, b)]
    if all(written):
        return None
    # An axis that was written, or that both have, may be there to make pairs.
    is_fault = not (may_be_meant and (any(written) or len(shapes[0]) == len(shapes[1])))
    labels = [tensor_of(key).label for key in (a, b)]
    message = (
        f"{function_of(evidence.operation(step))} gets {labels[0]} of shape {shapes[0]} and "
        f"{labels[1]} of shape {shapes[1]}, and makes {shapes[2]}: each element meets every other, "
        "not only its partner."
    )
    message += " The loss then only adds them all up." if is_fault else " Is that meant?"
    fix = f"Give both one shape: squeeze {labels[0]} to {shapes[1]}, or reshape {labels[1]}."
    return Mismatch(step, a, b, message, fix, is_fault)


def _tables(evidence: Evidence, flow: Flow, step: int, operand: ValueKey) -> list[ValueKey]:
    """A step's result and what follows from it, for as long as each pair has its own numbers."""
    result = evidence.outputs(step)[0]
    pairs = (evidence.values[result].size // evidence.values[operand].size) ** 2

    def is_table(key: ValueKey) -> bool:
        return key in flow.matters and evidence.values[key].size >= pairs

    return evidence.descendants([result], is_table) if pairs else []


def _uses_pairs(
    evidence: Evidence, flow: Flow, tables: list[ValueKey], alike: set[ValueKey]
) -> bool:
    """Whether anything tells the pairs apart: a mask of pairs, a softmax, a product. `alike` are
    the tables that this and other such broadcasts make."""
    for key in tables:
        others = [x for x in _operands(evidence, evidence.made_at[key]) if x not in alike]
        if any(evidence.values[x].size == evidence.values[key].size for x in others):
            return True
        for user in evidence.uses(key):
            is_alike = _treats_pairs_alike(evidence.operation(user))
            if not is_alike and flow.any_matters(evidence.outputs(user)):
                return True
    return False


def _treats_pairs_alike(operation: Operation) -> bool:
    if _is_pointwise(operation) or operation.definition.foreign:
        return True
    return operation.is_a(Trait.ADDITIVE, Trait.PASS_THROUGH, "Norm", "BroadcastTo")


def _is_pointwise(operation: Operation) -> bool:
    return operation.definition.elementwise or operation.is_a("BinaryCrossEntropy")


def _is_kernel(evidence: Evidence, tables: list[ValueKey]) -> bool:
    """Whether each pair goes through a curve or becomes a distance, as in a kernel or a ranking
    loss. The sum of plain errors or products over all pairs says next to nothing."""
    clips = [evidence.made_at[key] for key in tables if evidence.made_by(key, "Clip")]
    bounds = [evidence.values[key] for step in clips for key in evidence.operands(step)[1:]]
    has_hinge = not all(map(evidence.is_finite, bounds))  # a Huber loss clips on both sides
    return has_hinge or any(
        evidence.made_by(key, Trait.PAIRWISE_SCORE, "Sum", "Norm") for key in tables
    )


def _of_lost_axis(evidence: Evidence, step: int, keys: list[ValueKey]) -> Mismatch | None:
    """`x / x.sum(axis=1)` runs if x is square, but gives each column a row's sum."""
    for whole, part in ((a, b) for a in keys for b in keys):
        x, reduced = evidence.values[whole], _root(evidence, part)
        # PyTorch's max and min along an axis come down to GatherElements.
        if not evidence.made_by(reduced, Trait.REDUCTION, "GatherElements"):
            continue
        reduction = evidence.operation(evidence.made_at[reduced])
        if reduction.definition.gradient is no_gradient or evidence.values[part].ndim >= x.ndim:
            continue
        of, axis = evidence.input(evidence.made_at[reduced]), reduction.attrs["axis"]
        if axis is None or not _have_one_root(evidence, of, whole):
            continue
        kept = [1 if i in np.atleast_1d(axis) % x.ndim else n for i, n in enumerate(x.shape)]
        shape = evidence.values[part].shape
        lined_up = [1] * (x.ndim - len(shape)) + list(shape)
        lost = tuple(n for i, n in enumerate(x.shape) if i not in np.atleast_1d(axis) % x.ndim)
        is_as_made = shape == lost and evidence.values[of].shape == x.shape
        if not is_as_made or lined_up == kept or _scales_both_ways(evidence, part):
            continue
        labels = [tensor_of(key).label for key in (whole, part)]
        return Mismatch(
            step,
            whole,
            part,
            f"{labels[1]} comes from reducing {labels[0]} along axis {axis}, and has lost that "
            f"axis. So it lines up as {tuple(lined_up)} and not as {tuple(kept)}, and each result "
            "goes to the wrong elements. That runs only because two sizes are equal.",
            f"Pass keepdim=True (keepdims in NumPy) at {reduction.source}.",
            True,
        )
    return None


def _scales_both_ways(evidence: Evidence, key: ValueKey) -> bool:
    """Whether a vector is used as a column too, as in normalising an adjacency matrix."""
    results = (y for step in evidence.uses(key) for y in evidence.outputs(step))
    return any(_was_given_an_axis(evidence, y) for y in results)
