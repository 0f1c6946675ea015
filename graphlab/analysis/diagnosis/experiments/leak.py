"""A prediction that depends on the very token that it is scored against.

The targets are lined up with the input tokens by their values. Then one position's gradient is
sent back alone, to see whether it arrives at its own target's embedding.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.examples import Labels
from graphlab.analysis.diagnosis.experiments.rerun import send_again
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.backends import xp
from graphlab.core.tensor_type import Array, is_float, on_host
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.runtime.visits import ValueKey, tensor_of

KIND = "future-leak"
FEWEST = 6
"""How many targets must equal their tokens, for that to be no accident."""


class Scoring(NamedTuple):
    step: int
    scores: ValueKey
    axis: int
    """That of the classes."""
    targets: Array
    """Flat, with −1 where one is ignored."""


class Lookup(NamedTuple):
    ids: ValueKey
    vectors: ValueKey


class Alignment(NamedTuple):
    time_axis: int
    """Of the ids, taken as a matrix."""
    shift: int
    rows: Array
    """By sequence and position, the places in the flat targets; −1 where none lines up."""


def find_leaks(case: Case) -> Iterator[Finding]:
    evidence, was_tried = case.evidence, False
    for scoring in () if evidence.plan.routed else _scorings(case):
        earlier = set(evidence.ancestors([scoring.scores], lambda _: True))
        for lookup in _lookups(evidence):
            ids = on_host(evidence.values[lookup.ids])
            if lookup.vectors in earlier and (alignment := _aligned(scoring.targets, ids)):
                was_tried = True
                if finding := _experiment(case, scoring, lookup, alignment):
                    yield finding
                    return
    if not was_tried:
        case.inapplicable[KIND] = "No targets are tokens that the model is also given."


def _whole_numbers(evidence: Evidence, step: int) -> list[ValueKey]:
    keys = [x for x in evidence.operands(step) if evidence.values[x].dtype.kind in "iu"]
    return [
        x for x in keys if evidence.values[x].size >= FEWEST and not is_unkept(evidence.values[x])
    ]


def _scorings(case: Case) -> Iterator[Scoring]:
    """The ops after the last layer that pick one class's score for each row."""
    evidence = case.evidence
    for key in case.terms.head(evidence.loss):
        step = evidence.made_at.get(key)
        if step is None or not (given := _whole_numbers(evidence, step)):
            continue
        scores, operation = evidence.input(step), evidence.operation(step)
        targets, shape = on_host(evidence.values[given[-1]]).ravel(), evidence.values[scores].shape
        axes = [axis for axis, size in enumerate(shape) if size * targets.size == np.prod(shape)]
        if scores in evidence.made_at and scores in case.flow.live and axes:
            axis = 1 if operation.is_a("NllLoss") and 1 in axes else axes[-1]
            is_ignored = (targets == operation.attrs.get("ignored")) | (targets < 0)
            yield Scoring(step, scores, axis, np.where(is_ignored, -1, targets))


def _lookups(evidence: Evidence) -> Iterator[Lookup]:
    for step in range(len(evidence.visits)):
        if evidence.operation(step).is_a("Embedding", "Gather", "GetItem"):
            ids, (vectors, *_) = _whole_numbers(evidence, step), evidence.outputs(step)
            if len(ids) == 1 and is_float(y := evidence.values[vectors]):
                shape = evidence.values[ids[0]].shape
                yield from [Lookup(ids[0], vectors)] * (len(shape) <= 2 and y.shape[:-1] == shape)


def _aligned(targets: Array, ids: Array) -> Alignment | None:
    """The smallest shift at which every target that has a token equals it."""
    ids, places = np.atleast_2d(ids), np.arange(targets.size)
    found = []
    for time_axis, tokens in ((1, ids), (0, ids.T)):
        count, length = tokens.shape
        if targets.size % count or length < 2:
            continue
        for rows in (places.reshape(count, -1), places.reshape(-1, count).T):
            wanted = targets[rows]
            for shift in range(length):
                overlap = min(wanted.shape[1], length - shift)
                ours, theirs = wanted[:, :overlap], tokens[:, shift : shift + overlap]
                known = ours >= 0
                if (ours == theirs)[known].all() and known.sum() >= max(
                    FEWEST, (wanted >= 0).sum() / 2
                ):
                    if np.unique(ours[known]).size > 2:
                        found.append(
                            Alignment(time_axis, shift, np.where(known, rows[:, :overlap], -1))
                        )
                    break
    return found[0] if found else None


def _experiment(
    case: Case, scoring: Scoring, lookup: Lookup, alignment: Alignment
) -> Finding | None:
    evidence, scores = case.evidence, case.evidence.values[scoring.scores]
    scored = np.flatnonzero((alignment.rows >= 0).any(axis=0))
    position = int(scored[(len(scored) - 1) // 2])
    token = position + alignment.shift
    chosen = np.isin(np.arange(scoring.targets.size), alignment.rows[:, position])
    shape = [1 if axis == scoring.axis else size for axis, size in enumerate(scores.shape)]
    classes = [-1 if axis == scoring.axis else 1 for axis in range(scores.ndim)]
    weights = np.random.default_rng(0).standard_normal(scores.shape[scoring.axis]).reshape(classes)
    seed = xp.asarray(chosen.reshape(shape)) * xp.asarray(weights.astype(scores.dtype))

    time_axis = alignment.time_axis if evidence.values[lookup.ids].ndim == 2 else 0
    positions = Labels(evidence, [lookup.vectors], time_axis)
    wanted = {x for x in evidence.descendants([lookup.vectors]) if is_float(evidence.values[x])}
    gradients, origin, suspect = {scoring.scores: seed}, None, scoring.step
    first = evidence.made_at[lookup.vectors] + 1
    for step, sent in send_again(evidence, gradients, wanted, first=first):
        # Padding loses the positions, and only the layer after it combines them.
        is_layer = evidence.operation(step).is_a(Trait.MATRIX_PRODUCT)
        has_positions = positions.of(evidence.outputs(step)[0]) is not None
        suspect = step if is_layer or has_positions else suspect
        for slot, key in evidence.inputs(step) if origin is None and alignment.shift else ():
            if (grad := sent[slot]) is not None and (own := positions.of(key)) is not None:
                origin = suspect if bool(((grad != 0) & xp.asarray(own == token)).any()) else origin
    if (arrived := gradients.get(lookup.vectors)) is None:
        return None
    sizes = on_host(
        xp.abs(xp.moveaxis(arrived, time_axis, 0)).reshape(positions.size, -1).max(axis=1)
    )
    if not sizes[token] > 1e-7 * sizes.max():
        return None
    return _finding(case, scoring, lookup, position, token, origin, bool(sizes[token + 1 :].any()))


def _finding(
    case: Case,
    scoring: Scoring,
    lookup: Lookup,
    position: int,
    token: int,
    origin: int | None,
    sees_ahead: bool,
) -> Finding:
    evidence, ids = case.evidence, tensor_of(lookup.ids).label
    step = scoring.step if origin is None else origin
    operation = evidence.operation(step)
    message = (
        f"The prediction in position {position} is scored against token {token} of {ids}. Sent "
        "back alone, its gradient reaches that token."
    )
    fix = "Hide later positions: give attention a causal mask, also beside a padding mask, and pad "
    fix += "a convolution only on the left."
    if token == position:
        fix = "Shift the two by one: give the model tokens[:, :-1], and score it on tokens[:, 1:]."
    # An autoencoder sees all of what it reconstructs.
    may_be_meant = token == position and sees_ahead
    return evidence.finding(
        KIND,
        "note" if may_be_meant else "warning",
        step,
        backward=False,
        title="A prediction sees its own "
        f"target{f', through {operation.name}' * (origin is not None)}",
        message=message + " Is it meant to reconstruct its input?" * may_be_meant,
        fix=f"If not, mask the tokens that are scored, or shift. {fix}" if may_be_meant else fix,
        tensor=tensor_of(lookup.ids),
        consequences=["The model can learn to copy, so a low loss will mean nothing."],
        reached=evidence.descendants(evidence.outputs(step), case.flow.live.__contains__),
    )
