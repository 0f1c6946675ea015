"""A learning rate that makes the loss run away, or that falls to nothing too soon."""

import math
import statistics
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from graphlab.analysis.diagnosis.wording import factor
from graphlab.analysis.training.faults.detector import Detector
from graphlab.explain.summary import number
from graphlab.interop.torch.watching.events import Roster, Rows, Update

HIGH = 2.0
"""A loss is high at this many times both its first value and its recent level."""
RUNAWAY, EPISODE = 4, 12
"""It runs away if it is high in this many steps, of so many from the first overshoot on."""
NOTHING = 1e-2
"""A rate's share of its peak."""
PATIENCE = 20


@dataclass
class _Episode:
    first: Update
    level: float
    after_a_spike: bool
    losses: list[float] = field(default_factory=list)


@dataclass
class _Course:
    """One optimizer's steps."""

    first_loss: float
    first_norm: float
    losses: deque[float] = field(default_factory=lambda: deque(maxlen=20))
    norms: deque[float] = field(default_factory=lambda: deque(maxlen=20))
    last: Update | None = None
    episode: _Episode | None = None
    steps: int = 0
    peak: float = 0.0
    fell_at: int | None = None
    agreements: deque[float] = field(default_factory=lambda: deque(maxlen=200))
    """Inner products of successive gradients. Their mean is the true gradient's squared norm."""


class LearningRate(Detector):
    kind = "learning-rate"

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster)
        self._courses: dict[int | None, _Course] = {}
        self.ran_away = False

    def _dot(self, a: Rows, b: Rows) -> float:
        return float(self.roster.dots(a, b).sum())

    def on_update(self, event: Update) -> None:
        if not event.applied.any() or event.is_repeat or not math.isfinite(event.loss):
            return
        norm = math.sqrt(self._dot(event.gradient, event.gradient))
        course = self._courses.setdefault(event.optimizer, _Course(abs(event.loss), norm))
        if course.last:
            self._look_for_overshoot(course, course.last, event)
        self._look_for_stall(course, event, norm)
        course.last, course.steps = event, course.steps + 1
        course.losses.append(event.loss)
        course.norms.append(event.norm)

    def _look_for_overshoot(self, course: _Course, last: Update, event: Update) -> None:
        """A step has overshot if the new gradient says that undoing it would undo the rise. After
        a wild batch or a new task, the gradient has nothing to do with the last step."""
        if course.episode is None:
            sizes = [abs(loss) for loss in course.losses]
            # A loss that changes sign says nothing by doubling.
            is_signed = min(course.losses) <= 0
            level = (
                5 * max(sizes) if is_signed else max(course.first_loss, statistics.median(sizes))
            )
            unclipped = event.norm / math.sqrt(
                self._dot(event.gradient, event.gradient) or math.inf
            )
            slope = self._dot(event.gradient, last.change) * max(unclipped, 1)
            if event.loss > max(HIGH * level, last.loss) and slope > 0.5 * (event.loss - level):
                usual = statistics.median(course.norms)
                course.episode = _Episode(last, level, last.norm > 20 * usual)
        if episode := course.episode:
            episode.losses.append(event.loss)
            if sum(loss > HIGH * episode.level for loss in episode.losses) >= RUNAWAY:
                self._tell_runaway(episode)
            if len(episode.losses) >= EPISODE:
                course.episode = None

    def on_failure(self) -> None:
        """The run has met a NaN or an inf."""
        for course in self._courses.values():
            if episode := course.episode or self._giant_step(course.last):
                self._tell_runaway(episode)
                self.ran_away = True
            elif self.finding and course.losses and course.losses[-1] > 1e3 * course.first_loss:
                self.ran_away = True

    def _giant_step(self, last: Update | None) -> _Episode | None:
        """One step can be so large that the next loss is beyond measuring."""
        if last is None:
            return None
        change, size = (self._dot(x, x) for x in (last.change, last.before.rows))
        return _Episode(last, abs(last.loss), False) if 100 * size < change < math.inf else None

    def _tell_runaway(self, episode: _Episode) -> None:
        first, peak = episode.first, max(episode.losses, default=math.inf)
        rate = f", at a learning rate of {number(first.rate)}" * (first.rate > 0)
        fix = (
            "Lower the learning rate, to a tenth at first. Warm it up, or clip the gradient's norm."
        )
        if episode.after_a_spike:
            fix = (
                "One gradient was far larger than usual. Clip the gradient's norm before the step."
            )
        self.tell(
            first.source,
            "Steps overshoot, and the loss runs away",
            f"Step {first.step:,} went so far that the loss rose{rate}. Within a few steps the "
            f"loss climbed from {number(first.loss)} to {number(peak)}.",
            fix,
        )

    def _look_for_stall(self, course: _Course, event: Update, norm: float) -> None:
        rate = event.rate
        if math.isnan(rate):  # by hand
            rate = math.sqrt(self._dot(event.change, event.change)) / (norm or math.inf)
        course.peak = max(course.peak, rate)
        if rate >= NOTHING * course.peak and course.peak > 0:
            course.fell_at = None
            course.agreements.clear()
            return
        course.fell_at = course.steps if course.fell_at is None else course.fell_at
        if course.last:
            course.agreements.append(self._dot(event.gradient, course.last.gradient))
        since, count = course.steps - course.fell_at, len(course.agreements)
        is_held_back = not course.peak and any(x.peak for x in self._courses.values())
        if since < max(PATIENCE, course.fell_at / 2) or since % 10 or is_held_back:
            return
        signal, noise = np.mean(course.agreements), np.std(course.agreements) / math.sqrt(count)
        if course.peak and not (signal > 4 * noise and signal > (0.2 * course.first_norm) ** 2):
            return
        said = f"The learning rate has been 0 for all {course.steps:,} steps."
        if course.peak:
            said = (
                f"The rate fell below {NOTHING:.0%} of its peak after {course.fell_at:,} steps, "
                f"and is now {factor(rate / course.peak)} of it. But the gradients still agree "
                "from batch to batch, so the loss could fall further."
            )
        self.tell(
            event.source,
            "The learning rate is all but 0, and the loss could still fall",
            said,
            "Check how often scheduler.step() is called, and the schedule's length. One that is "
            "counted in epochs steps once per epoch, and one with a warm-up once per batch.",
        )
