"""Does a rule agree with finite differences along one direction?

For an upstream gradient u and a direction v, a true rule g has  g(u) · v = u · (f(x + hv) −
f(x − hv)) / 2h.  That costs a few runs of the node, however large its tensors. The work is in
knowing how far to trust the right side. Each element of f gets an error bar, and those near a
kink or drowned in rounding are left out, by making u zero there.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphlab.analysis.gradcheck.point import FLOAT32, Moves, Point
from graphlab.backends import xp
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept

TOLERANCE = 1e-4
"""By how much of itself a gradient may be off, where rounding does not ask for more."""
SIGMAS = 5
"""u has random signs, so errors add in squares. This many times their root is never reached."""
FAR = 2.618
"""Where the outer points lie, in steps. Rounded results seldom fit this ratio by chance."""


class Slopes(NamedTuple):
    """Of each result along a direction."""

    slope: Array
    error: Array
    rough: Array
    """Where neither rounding nor a slope explains the error."""
    roughness: float
    """The largest error there."""


class Trial(NamedTuple):
    """The two sides of the equation, at one step."""

    by_rule: float
    measured: float
    tolerance: float
    size: float
    """What either side would be, were there no cancellation by chance."""
    measured_size: float
    """The same, of the measured side alone."""
    drowned: int
    """How many results were left out for their rounding. A longer step may show them."""

    @property
    def gap(self) -> float:
        return abs(self.by_rule - self.measured)

    @property
    def agrees(self) -> bool:
        return self.gap <= self.tolerance


class Agreement(NamedTuple):
    against: Trial | None
    """The clearest disagreement, if it holds up."""
    blur: float
    """The share of the gradient by which the rule could be off, unseen."""
    kinked: bool


def largest(array: Array) -> float:
    """The size of the largest element, or 0 if there is none."""
    return float(xp.abs(array).max()) if array.size else 0.0


def norm(array: Array) -> float:
    """The Euclidean norm. It is finite if every element is."""
    if is_unkept(array):
        return float(array.norm)
    flat = array.ravel("K")
    if flat.dtype.itemsize < 4:
        flat = flat.astype("float32")
    squares = float(xp.dot(flat, flat))
    if 1e-20 < squares < math.inf or math.isnan(squares) or not flat.size:
        return math.sqrt(squares)
    # The squares have left the range of the floats, or may have.
    top = largest(flat)
    if not 0 < top < math.inf:
        return top
    scaled = flat / top
    return min(top * math.sqrt(float(xp.dot(scaled, scaled))), float(np.finfo(float).max))


def unit_steps(x: Array, eps: float) -> Array:
    """How far each element moves in a step of 1. Small ones keep their sign, so that log and
    ReLU stay smooth; large ones move little, since sin(1000) is no flatter than sin(1)."""
    size = xp.where(xp.isfinite(x), xp.abs(x), 0)
    typical = float(size.sum()) / max(int(xp.count_nonzero(size)), 1) or 1.0
    steps = xp.maximum(xp.minimum(xp.where(x == 0, typical, size), 1), size * eps ** (1 / 3))
    return xp.where(xp.isfinite(x), steps, 0)


def slopes_along(point: Point, direction: Moves, step: float) -> Slopes:
    far_left, left, right, far_right = (
        point.forward({x: v * (t * step) for x, v in direction.items()}) - point.y
        for t in (-FAR, -1, 1, FAR)
    )
    near, far = (right - left) / 2, (far_right - far_left) / (2 * FAR)
    # What a parabola through the middle three points misses of the outer two.
    misfit = 2 * xp.abs(far - near) + 2 * xp.abs((far_right + far_left) / FAR**2 - (right + left))
    change = near + (near - far) / (FAR**2 - 1)  # Richardson's extrapolation

    finite, size = xp.isfinite(point.y), xp.abs(point.y)
    still = (near == 0) & (misfit == 0)
    moving = xp.isfinite(misfit) & ~still
    usual_misfit = _median(misfit[moving])  # among many noisy elements, some fit by luck
    rounding = point.eps * size + (point.eps > FLOAT32) * 2.0**-24  # float16 underflows early
    # A result that stands still may be rounded inside the kernel, as log(1 + 1e-20) is. A user's
    # kernel may do that in float32, unless its other results show that it does not.
    ours = point.operation.definition.builtin
    exact = ours or usual_misfit < 1e-10 * _median(size[moving])
    inner_eps = point.eps if exact else max(point.eps, FLOAT32)
    rounding = xp.where(still, inner_eps * xp.maximum(size, 1), rounding)

    noise = 16 * (rounding + point.eps * max(_median(size[finite]), not ours))
    rough = finite & ~(misfit <= xp.maximum(0.1 * xp.abs(near), noise))
    roughness = largest(xp.where(xp.isnan(misfit), np.inf, misfit)[rough])
    error = xp.where(still, 0, xp.maximum(misfit, usual_misfit)) + rounding
    return Slopes(change / step, error / step, rough, roughness / step)


def _median(values: Array) -> float:
    return float(xp.median(values[:: values.size // 1000 + 1])) if values.size else 0.0


class Direction:
    """One choice of u and v, tried at as many steps as it takes."""

    def __init__(
        self, point: Point, upstream: Array, sent: dict[Output, list[Array]], direction: Moves
    ) -> None:
        self.point, self.upstream, self.sent, self.direction = point, upstream, sent, direction
        self.longest = max(map(largest, direction.values()))
        self.unit = norm(upstream) * self.longest
        """Either side of the equation, for slopes of about 1."""

    def outcome(self) -> Agreement:
        trials: list[Trial] = []
        roughness: list[float] = []
        for step in self._steps(trials):
            slopes = slopes_along(self.point, self.direction, step)
            roughness.append(slopes.roughness)
            if trial := self._trial(slopes, step):
                trials.append(trial)
            settled = any(self._is_sharp(trial) and not trial.drowned for trial in trials)
            if settled and (len(roughness) > 1 or not roughness[0]):
                break
            if len(trials) > 1 and all(trial.gap > 50 * trial.tolerance for trial in trials):
                break  # plainly wrong, at the usual step and at a far shorter one
        # A step may be too long for a fine staircase, or too short for a kernel's rounding. So
        # it takes two steps to speak against a rule, and none that sees far better and agrees.
        agreeing = [trial for trial in trials if trial.agrees]
        against = [
            trial
            for trial in trials
            if not trial.agrees
            and not any(
                4 * t.tolerance < trial.gap and t.drowned <= trial.drowned for t in agreeing
            )
        ]
        clearest = max(against, key=lambda t: t.gap / (t.tolerance or 1e-300), default=None)
        return Agreement(
            clearest if len(against) > 1 else None,
            min(map(self._blur, agreeing), default=1.0),
            # A curve straightens as the step shrinks. A kink does not.
            roughness[0] > 0 and roughness[1] >= roughness[0] / 2,
        )

    def _steps(self, so_far: list[Trial]) -> Iterator[float]:
        eps, y = self.point.eps, self.point.y
        usual, ratio = eps ** (1 / 3), eps ** (-1 / 12)
        yield from (usual * ratio**power for power in (0, -2, 1, -1, 2, -3, 3))
        # An input that is tiny beside the result must move by far more than itself.
        for reach in sorted({1.0, max(largest(y[xp.isfinite(y)]), 1)}):
            if reach > self.longest * ratio**2 and not any(map(self._is_sharp, so_far)):
                yield from (usual * ratio**power * reach / self.longest for power in (0, 1))

    def _is_sharp(self, trial: Trial) -> bool:
        return trial.agrees and self._blur(trial) < 0.02

    def _blur(self, trial: Trial) -> float:
        if trial.size > trial.tolerance:  # a rule that sends too much must not look sharper for it
            return trial.tolerance / max(trial.measured_size, trial.size / 2)
        # Both sides are zero, as far as can be seen. How far is that, beside a slope of 1?
        return min(1.0, 100 * trial.tolerance / self.unit)

    def _trial(self, slopes: Slopes, step: float) -> Trial | None:
        point, (slope, error, rough, _) = self.point, slopes
        kept = finite = xp.isfinite(slope) & xp.isfinite(error)
        if (clear := kept & (error < 0.1 * xp.abs(slope))).any():
            kept = clear | (finite & (error < 0.1 * _median(xp.abs(slope[clear]))))
        if not kept.any():
            return None
        upstream = xp.where(kept, self.upstream, 0)
        sent = self.sent if kept.all() else point.backward(upstream)
        by_rule = size = shifted = lost = 0.0
        for x, v in self.direction.items():
            for term in sent[x]:
                term = xp.where(v == 0, 0, term)
                by_rule, size = by_rule + float(xp.vdot(term, v)), size + norm(term * v)
                ulp = point.eps * xp.where(v == 0, 0, xp.abs(point.x[x]))
                shifted += norm(term * ulp)
                lost += abs(float(xp.vdot(term, xp.where(xp.abs(v) * step < 2 * ulp, v, 0))))
        measured = upstream[kept] * slope[kept]
        measured_size = max(norm(measured), abs(total := float(measured.sum())))
        size = max(size, norm(measured), abs(by_rule))
        # The moved inputs are rounded too, before the kernel sees them. A short move is lost.
        noise = norm(upstream[kept] * error[kept]) + shifted / (2 * step)
        rule_rounding = 8 * max(point.eps, float(point.recorded_type.eps))
        tolerance = SIGMAS * noise + lost + max(TOLERANCE, rule_rounding) * size
        drowned = int(xp.count_nonzero(finite & ~kept & ~rough))
        trial = Trial(by_rule, total, tolerance, size, measured_size, drowned)
        return trial if np.isfinite(trial).all() else None
