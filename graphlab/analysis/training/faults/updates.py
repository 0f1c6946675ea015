"""Updates that leave a weight as it was, or make it NaN or inf."""

import math

import numpy as np

from graphlab.analysis.diagnosis.wording import factor
from graphlab.analysis.training.faults.detector import Detector
from graphlab.explain.summary import number
from graphlab.interop.torch.watching.events import Roster, Rows, Update

WINDOW = 30
"""Over how many of its steps a parameter is judged."""
STUCK = 0.9
"""The share of a parameter's elements that have a gradient and do not move."""
TINY, ALL_TINY = 1e-6, 3e-6
"""An update as a share of the weight: of one parameter that matters, or of every matrix."""
_SHORT = ("float16", "bfloat16")


class _Window:
    """What one optimizer has done over some steps."""

    def __init__(self, first: Update) -> None:
        self.start, self.rates = first.before.rows, first.rates
        self.steps = np.zeros(len(first.held), int)
        self.gradient, self.changes = np.zeros_like(self.start), np.zeros(len(first.held))
        self.losses: list[float] = []


class LostUpdates(Detector):
    kind = "update-lost"

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster)
        self._windows: dict[int | None, _Window] = {}
        self._peaks, self._loss = np.zeros(len(roster)), 0.0
        self._is_short = np.isin(roster.dtypes, _SHORT)

    def on_update(self, event: Update) -> None:
        if not event.applied.any() or event.is_repeat or self.finding:
            return
        if event.optimizer not in self._windows:
            self._windows[event.optimizer] = _Window(event)
        window = self._windows[event.optimizer]
        self._peaks, self._loss = np.fmax(self._peaks, event.rates), self._loss or abs(event.loss)
        window.steps += event.applied
        window.gradient += event.gradient
        window.changes += self.roster.norms(event.change)
        window.losses.append(event.loss)
        if len(window.losses) == WINDOW:
            self._judge(window, event)
            self._windows[event.optimizer] = _Window(event)

    def _judge(self, window: _Window, last: Update) -> None:
        roster, weights = self.roster, last.after.rows
        # A rate that warms up, has decayed or is 0 is meant to do little.
        rates = last.rates
        is_meant = (rates > 1.05 * window.rates) | (rates < 0.3 * self._peaks) | (rates == 0)
        pushed = window.gradient != 0
        rows = (window.steps == WINDOW) & ~is_meant & pushed.any(axis=1)
        if not rows.any() or (last.optimizer is None and len(self._windows) > 1):
            return  # by hand beside an optimizer, it is a copy from master weights
        sizes = roster.norms(weights * pushed)
        relative = window.changes / WINDOW / sizes
        # What the loss would lose if the parameter moved by its own size, as a share of the loss.
        loss = max(self._loss, abs(float(np.mean(window.losses))))
        stake = roster.norms(window.gradient / WINDOW) * sizes / loss
        stuck = ((weights == window.start) & pushed).sum(axis=1) / pushed.sum(axis=1)
        early, late = np.array_split(window.losses, 2)
        is_learning = early.mean() - late.mean() > 3 * np.std(window.losses) / math.sqrt(WINDOW / 4)
        is_learning &= early.mean() - late.mean() > 0.01 * loss

        rounded = rows & self._is_short & (stuck >= STUCK) & (stake > 1e-2)
        matrices = rows & (roster.is_matrix | ~roster.is_matrix[rows].any())
        are_all_tiny = (relative[matrices] < ALL_TINY).all() and (stake[rows] > 1e-2).any()
        tiny = matrices if are_all_tiny else rows & (relative < TINY) & (stake > 0.3)
        if rounded.any():
            self._tell_rounded(last, rounded, float(stuck[rounded].min()))
        elif tiny.any() and not (is_learning and are_all_tiny):
            self.tell(
                last.source,
                "Updates are too small to matter",
                f"A step changes {self.names(tiny)} by at most {factor(relative[tiny].max())} of "
                "the weights' size, though the loss depends on them. A share near 0.001 is usual.",
                "Raise the learning rate"
                + (f" from {number(last.rate)}." if last.rate > 0 else ".")
                + " If a parameter is far larger than the others, rescale it, or give it its own "
                "rate." * (not are_all_tiny),
            )

    def _tell_rounded(self, last: Update, rows: Rows, stuck: float) -> None:
        dtype = self.roster.dtypes[int(rows.argmax())]
        self.tell(
            last.source,
            f"Updates round away in {dtype}",
            f"In {WINDOW} steps, {stuck:.0%} or more of the elements of {self.names(rows)} have "
            f"not moved, though they have gradients. A step is less than half the gap between "
            f"two numbers in {dtype}."
            + " Does the optimizer save up what is lost?"
            * last.may_keep_remainder,
            "Keep the weights in float32, and use torch.autocast for the forward pass.",
            severity="note" if last.may_keep_remainder else "warning",
        )


class NonFiniteUpdates(Detector):
    kind = "non-finite-update"

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster)
        self._last: Update | None = None

    def on_update(self, event: Update) -> None:
        if event.applied.any() or not event.is_guessed:
            self._last = event
            was_finite = np.isfinite(event.before.rows).all(axis=1)
            self.on_spoilt(event.held & was_finite & ~np.isfinite(event.after.rows).all(axis=1))

    def on_spoilt(self, rows: Rows) -> None:
        """These weights have a NaN or an inf that they did not have before the last update."""
        last = self._last
        if last is None or not (rows := rows & last.held).any():
            return
        dtype = self.roster.dtypes[int(rows.argmax())]
        fix = "Lower the learning rate. If the update divides, keep the divisor away from 0."
        if dtype == "float16":
            is_lost = last.epsilon is not None and not np.float16(last.epsilon)
            fix = f"The optimizer's eps of {last.epsilon} is 0 in float16. " * is_lost + (
                "Keep the weights in float32 and use torch.autocast, or set eps to 1e-4 or more."
            )
        elif last.epsilon == 0:
            fix = "The optimizer's eps is 0, so a gradient of 0 gives 0 ÷ 0. Make it positive."
        self.tell(
            last.source,
            "The update makes NaN or inf of finite gradients",
            f"At step {last.step:,}, the loss and every gradient were finite. After the update, "
            f"{self.names(rows)} had NaN or inf.",
            fix,
            ["The weights are spoilt: start again from a checkpoint."],
            "error",
        )
