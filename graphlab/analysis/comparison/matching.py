"""Which node of one recording is which of another, and how far apart their numbers are."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlab.analysis.gradcheck.differences import norm
from graphlab.backends import xp
from graphlab.core.errors import GraphError
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.debug.recording import Recording


def have_one_structure(a: Recording, b: Recording) -> bool:
    same = a.plan.graph is b.plan.graph or _structure(a.plan.operations) == _structure(
        b.plan.operations
    )
    return same or _are_two_paths(a, b)


def matching(a: Recording, b: Recording) -> dict[Operation, Operation]:
    """For each node of a, its twin in b. The two have one structure."""
    ours, theirs = a.plan.operations, b.plan.operations
    if a.plan.graph is b.plan.graph:
        twins = {node: node for node in ours if node in b.plan.shown}
    elif _structure(ours) == _structure(theirs):
        twins = dict(zip(ours, theirs, strict=True))
    else:
        # Names such as "mul_1" shift from one path to another. Lines do not.
        by_line = _by_line(theirs)
        return {node: by_line[key] for key, node in _by_line(ours).items() if key in by_line}
    loss, other = a.plan.loss, b.plan.loss
    same_part = (loss.index, a.plan.part) == (other.index, b.plan.part)
    if twins.get(loss.operation) is not other.operation or not same_part:
        raise GraphError(
            f"These debuggers differentiate different losses, {a.plan.loss_label!r} and "
            f"{b.plan.loss_label!r}. Give both the same loss=."
        )
    return twins


def _structure(nodes: Sequence[Operation]) -> list[Any]:
    places = {node: place for place, node in enumerate(nodes)}
    return [(n.type, [(places.get(x.operation), x.index) for x in n.inputs]) for n in nodes]


def _are_two_paths(a: Recording, b: Recording) -> bool:
    """Through one function, which had the same choice to make."""
    graphs = a.plan.graph, b.plan.graph
    inputs = [[x.label for x in graph.inputs] for graph in graphs]
    choices = [{guard.source for guard in graph.guards.values()} for graph in graphs]
    return inputs[0] == inputs[1] and not choices[0].isdisjoint(choices[1])


def _by_line(nodes: Sequence[Operation]) -> dict[Any, Operation]:
    seen, found = Counter[Any](), {}
    for node in nodes:
        line = node.type, node.source, len(node.inputs)
        kind = node.name if node.is_leaf and node.named else line
        found[kind, seen[kind]] = node
        seen[kind] += 1
    return found


def relative_change(pairs: Iterable[Sequence[Array | None]]) -> float:
    """‖b − a‖ / max(‖a‖, ‖b‖) over some pairs of arrays, taken as one long pair."""
    pairs = list(pairs)
    if all(_are_same(a, b) for a, b in pairs):
        return 0.0
    norms, one_sided = np.zeros(3), False
    for a, b in pairs:
        if a is None or b is None:  # nothing is not zeros: it stops the flow
            if a is b:
                continue
            given: Array = a if b is None else b
            a, b = (xp.zeros_like(given) if x is None else x for x in (a, b))
            one_sided = True
        if a.shape != b.shape:
            return math.inf
        norms = np.hypot(norms, _norms(a, b))
    difference, *sizes = norms.tolist()
    if not difference:
        return float(one_sided)
    return float(difference / max(sizes)) if difference < math.inf else math.inf


def _are_same(a: Array | None, b: Array | None) -> bool:
    return a is b or (a is not None and b is not None and bool(xp.array_equal(a, b, True)))


def _norms(a: Array, b: Array) -> list[float]:
    a, b = a.astype(float).ravel(), b.astype(float).ravel()
    finite = xp.isfinite(a) & xp.isfinite(b)
    if not xp.array_equal(a[~finite], b[~finite], equal_nan=True):
        return [math.inf, 0, 0]
    a, b = a[finite] / 2, b[finite] / 2  # so that their difference cannot overflow
    return [norm(b - a), norm(a), norm(b)]
