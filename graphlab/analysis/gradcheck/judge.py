"""From differences along a few directions to a verdict on one step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphlab.analysis.gradcheck.differences import (
    SIGMAS,
    Direction,
    Trial,
    norm,
    slopes_along,
    unit_steps,
)
from graphlab.analysis.gradcheck.point import Moves, Point
from graphlab.analysis.gradcheck.results import WORST_FIRST, Verdict
from graphlab.backends import xp
from graphlab.core.output import Output
from graphlab.core.spec import by_port
from graphlab.core.tensor_type import Array
from graphlab.explain.summary import number

MAX_GROUPS = 8
"""Inputs are moved one at a time, but those of a long list share this many turns."""
MAX_DIRECTIONS = 6


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str


OK = Judgement("ok", "It agrees with finite differences.")
KINK = Judgement(
    "kink",
    "An input lies on a kink, a step or a singular point, where there is no derivative. "
    "Nothing near it shows the rule to be wrong.",
)


def worst(judgements: Iterable[Judgement]) -> Judgement:
    """What could not be checked counts only if nothing could."""
    order = [*(verdict for verdict in WORST_FIRST if verdict != "unchecked"), "unchecked"]
    return min(judgements, key=lambda judgement: order.index(judgement.verdict))


class Judge:
    def __init__(self, point: Point, upstream_size: float, rng: np.random.Generator) -> None:
        self.point, self.upstream_size, self.rng = point, upstream_size, rng
        self.own_rule = bool(point.rule and point.rule.builtin)
        self._rounds: list[tuple[Array, dict[Output, list[Array]]]] = []

    def verdict(self) -> Judgement:
        """Raises RuleError if the rule fails."""
        self._round(0)
        tensors = [tensor for tensor, x in self.point.x.items() if x.size]
        if not (tensors and self.point.y.size):
            return Judgement("ok", "Its tensors are empty.")
        if self.point.is_random():
            return Judgement("unchecked", "The op gives other values on every run.")
        found = []
        for group in (tensors[i::MAX_GROUPS] for i in range(min(len(tensors), MAX_GROUPS))):
            judgement = self._at_point(group)
            if judgement.verdict == "kink":  # which must not shelter a rule that is simply wrong
                judgement = worst([judgement, *self._beside(group)])
            elif judgement.verdict == "wrong" and not self._is_differentiable(group):
                judgement = worst([KINK, *self._beside(group)])
            found.append(judgement)
        return min(found, key=lambda judgement: WORST_FIRST.index(judgement.verdict))

    def _random(self, shape: tuple[int, ...]) -> Array:
        """Between 0.4 and 0.9 in size: never nothing, and never the 1 that hides a lost factor."""
        numbers = self.rng.random(shape) - 0.5
        return xp.asarray(numbers + np.copysign(0.4, numbers))

    def _round(self, index: int) -> tuple[Array, dict[Output, list[Array]]]:
        """An upstream gradient, and the rule's answer. The second has the other signs and the
        recorded size, for a rule that clips."""
        if index == len(self._rounds):
            upstream = self._random(self.point.y.shape)
            if index == 1:
                limit = float(self.point.recorded_type.max) ** 0.25
                size = min(max(2 * self.upstream_size or 1, 1 / limit), limit)
                upstream = size * xp.copysign(upstream, -self._rounds[0][0])
            self._rounds.append((upstream, self.point.backward(upstream)))
        return self._rounds[index]

    def _direction(self, group: Sequence[Output]) -> dict[Output, Array]:
        point = self.point
        steps = {x: unit_steps(point.x[x], point.eps) * point.trainable(x) for x in group}
        return {x: step * self._random(point.x[x].shape) for x, step in steps.items()}

    def _at_point(self, group: Sequence[Output]) -> Judgement:
        against: list[Trial] = []
        blurs: list[float] = []
        kinked = False
        for index in range(MAX_DIRECTIONS):
            upstream, sent = self._round(index)
            direction, stuck = self._direction(group), {}
            for x, v in direction.items():
                total = sum(sent[x], xp.zeros(()))
                if index % 2 and 4 * self.point.y.size <= v.size:
                    # along the gradient, where a sum of many terms changes most
                    v = xp.where(total == 0, v, xp.copysign(v, total))
                finite = xp.isfinite(total)
                direction[x], stuck[x] = xp.where(finite, v, 0), xp.where(finite, 0, v)
            if not index and any(v.any() for v in stuck.values()):
                if self._is_tame(stuck):
                    name = self._name(group)
                    return Judgement("wrong", f"sends {name} NaN or inf where the slope is finite")
                kinked = self._is_singular()
            if not any(v.any() for v in direction.values()):
                break
            outcome = Direction(self.point, upstream, sent, direction).outcome()
            kinked |= outcome.kinked
            against += [outcome.against] if outcome.against else []
            blurs.append(outcome.blur)
            # The product is about the chance that a wrong rule has slipped through.
            sure = np.prod(blurs) < 1e-3 and (index or self.own_rule)
            if len(against) > 1 or (not against and (sure or (kinked and index))):
                break
        if against:
            return Judgement("wrong", self._how_wrong(group, against))
        if kinked:
            return KINK
        return OK if min(blurs, default=1) < 0.5 else Judgement("unchecked", self._why_not(group))

    def _beside(self, group: Sequence[Output]) -> list[Judgement]:
        """What is wrong a little way off, on either side."""
        found = []
        away, distance = self._direction(group), min(self.point.eps ** (1 / 6), 0.25)
        for sign in (1, -1):
            try:
                nearby = self.point.moved({x: sign * distance * v for x, v in away.items()})
                judge = Judge(nearby, self.upstream_size, self.rng)
                judgement = judge._at_point(group)
            except Exception:  # the op need not be defined there
                continue
            if judgement.verdict == "wrong" and judge._is_differentiable(group):
                found.append(Judgement("wrong", f"{judgement.reason}, just beside a kink"))
        return found

    def _is_differentiable(self, group: Sequence[Output]) -> bool:
        """The median of three equal numbers is straight along every line, and still has no
        derivative: its slopes along two lines do not add up to that along their sum."""
        point, step = self.point, self.point.eps ** (1 / 3)
        for _ in range(1 + 11 * any(_has_ties(point.x[x]) for x in group)):
            v, w = self._direction(group), self._direction(group)
            both = {x: v[x] + w[x] for x in group}
            a, b, c = (slopes_along(point, moves, step) for moves in (v, w, both))
            size = xp.abs(a.slope) + xp.abs(b.slope)
            size = xp.maximum(size, xp.nan_to_num(size, posinf=0).mean())
            limit = SIGMAS * (a.error + b.error + c.error) + 0.05 * size
            if (xp.abs(a.slope + b.slope - c.slope) > limit).any():
                return False
        return True

    def _is_tame(self, stuck: Moves) -> bool:
        """Whether the slope is plainly finite where the rule's answer is not."""
        point = self.point
        if self.own_rule or not xp.isfinite(point.y).all():  # ours keep their framework's NaNs
            return False
        slope, _, _, roughness = slopes_along(point, stuck, point.eps ** (1 / 3))
        shortest = min(float(xp.where(v == 0, np.inf, xp.abs(v)).min()) for v in stuck.values())
        return not roughness and norm(slope) < shortest * float(point.recorded_type.max) ** 0.5

    def _is_singular(self) -> bool:
        finite = all(xp.isfinite(x).all() for x in self.point.x.values())
        return finite and not xp.isnan(self.point.y).any()

    def _name(self, group: Sequence[Output]) -> str:
        operation = self.point.operation
        ports = operation.definition.spec.inputs
        names = [
            port.name
            for port, held in zip(ports, by_port(ports, operation.inputs), strict=True)
            if not set(group).isdisjoint(held if port.iterable else [held])
        ]
        return f"input {' and '.join(names)}"

    def _how_wrong(self, group: Sequence[Output], against: Sequence[Trial]) -> str:
        name, (upstream, sent) = self._name(group), self._rounds[0]
        if not any(sent[x] for x in group):
            return f"sends {name} nothing, though the result depends on it"
        if not any(term.any() for x in group for term in sent[x]):
            return f"gives {name} a gradient of 0 here, where the slope is not 0"
        again = self.point.backward(-2 * upstream)
        if all(
            xp.array_equal(a, b) for x in group for a, b in zip(sent[x], again[x], strict=False)
        ):
            return f"ignores the upstream gradient in what it sends {name}: multiply by it"
        if all(abs(trial.measured) <= trial.tolerance for trial in against):
            return f"sends {name} a gradient where the slope is 0"
        best = max(against, key=lambda trial: abs(trial.measured) / (trial.tolerance or 1e-300))
        exact = best.by_rule / best.measured
        for ratio in (round(exact), float(f"{exact:.2g}"), exact) if len(against) > 1 else ():
            if all(abs(t.by_rule - ratio * t.measured) <= t.tolerance for t in against):
                if ratio == -1:
                    return f"sends {name} a gradient of the wrong sign"
                return f"sends {number(ratio)} times the true gradient to {name}"
        share = max(trial.gap / trial.size for trial in against)
        return (
            f"sends {name} another gradient than finite differences give: along a random "
            f"direction it is off by {number(float(f'{100 * share:.2g}'))}%"
        )

    def _why_not(self, group: Sequence[Output]) -> str:
        arrays = [self.point.y, *self.point.x.values()]
        if not all(xp.isfinite(array).all() for array in arrays):
            return "Its values are NaN or inf."
        return f"Rounding or noise in the op hides the slope with respect to {self._name(group)}."


def _has_ties(x: Array) -> bool:
    """In a large tensor, ties that matter are so many that one try shows them."""
    return bool(x.size < 10_000 and xp.unique(x).size < x.size)
