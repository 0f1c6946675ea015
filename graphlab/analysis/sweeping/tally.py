"""Adding up the batches' outcomes, in memory that does not grow with their number."""

import math
from array import array
from dataclasses import dataclass, field, replace
from typing import Any

from graphlab.analysis.diagnosis.finding import SEVERITIES, place_of
from graphlab.analysis.sweeping.job import Outcome
from graphlab.analysis.sweeping.measuring import Gradient, add_units
from graphlab.core.source import Source
from graphlab.core.tensor_type import Array

MOST_INDICES = 100_000
"""For each finding, this many batches are listed. The rest are counted."""
MOST_FAILURES = 10_000


@dataclass(frozen=True)
class GradientStatistics:
    """Of one tensor's gradient. Its norm in each batch is the Euclidean one, and `mean`, `std`,
    `min` and `max` are over the finite norms: NaN if there is none."""

    batches: int = 0
    """In how many a gradient arrived."""
    non_finite: int = 0
    """In how many of those it held a NaN or an inf."""
    mean: float = math.nan
    std: float = math.nan
    min: float = math.nan
    max: float = math.nan
    max_batch: int | None = None
    """The index of the first batch with the greatest norm."""
    zeros: int = 0
    elements: int = 0
    """Both are summed over the batches."""

    def including(self, index: int, gradient: Gradient) -> "GradientStatistics":
        norm, zeros, size = gradient
        counts = {
            "batches": self.batches + 1,
            "zeros": self.zeros + zeros,
            "elements": self.elements + size,
        }
        count = self.batches + 1 - self.non_finite
        changed: dict[str, Any] = {"non_finite": self.non_finite + 1}
        if math.isfinite(norm) and count == 1:
            changed = {"mean": norm, "std": 0.0, "min": norm, "max": norm, "max_batch": index}
        elif math.isfinite(norm):
            # Welford's update, with no squares: those of exploding gradients would overflow.
            step, kept = norm - self.mean, math.sqrt(1 - 1 / count)
            changed = {
                "mean": self.mean + step / count,
                "std": kept * math.hypot(self.std, step / math.sqrt(count)),
                "min": min(self.min, norm),
                **({"max": norm, "max_batch": index} if norm > self.max else {}),
            }
        return replace(self, **counts, **changed)


@dataclass(eq=False, repr=False)
class SweepFinding:
    """One kind of fault at one node, with the batches that have it. The words are those of the
    first batch's diagnosis."""

    kind: str
    severity: str
    node: str
    source: Source
    title: str
    message: str
    fix: str
    count: int = 0
    """How many batches have it."""
    indices: "array[int]" = field(default_factory=lambda: array("q"))

    @property
    def batches(self) -> list[int]:
        """Their indices in order, up to 100,000 of them."""
        return self.indices.tolist()

    def __repr__(self) -> str:
        return f"<SweepFinding {self.severity} {self.kind} at {self.node!r}, in {self.count:,}>"


class Tally:
    """It takes the batches in order, so where they ran changes no digit."""

    def __init__(self) -> None:
        self.count = self.failed = 0
        self.failures: dict[int, str] = {}
        self.statistics: dict[str, GradientStatistics] = {}
        self.units: dict[str, Array] = {}
        self.reached: dict[str, Array] = {}
        self._findings: dict[tuple[Any, ...], SweepFinding] = {}

    def add(self, outcome: Outcome) -> bool:
        """Whether this batch is the first with one of its findings, or the first to fail."""
        index, statistics, is_first = self.count, {}, False
        if measures := outcome.measures:
            for name, gradient in measures.gradients.items():
                before = self.statistics.get(name) or GradientStatistics()
                statistics[name] = before.including(index, gradient)
            for name, states in measures.units.items():
                add_units(self.units, name, states)
            for name, mask in measures.reached.items():
                known: Array = self.reached.get(name, mask)
                self.reached[name] = known | mask if known.shape == mask.shape else known[:0]
        for key, found in {_key(found): found for found in reversed(outcome.findings)}.items():
            if key not in self._findings:
                self._findings[key], is_first = _finding(found), True
            finding = self._findings[key]
            finding.count += 1
            if finding.count <= MOST_INDICES:
                finding.indices.append(index)
        if outcome.failure:
            self.failed += 1
            is_first |= self.failed == 1
            if self.failed <= MOST_FAILURES:
                self.failures[index] = outcome.failure
        # Together and last, so that an interrupt leaves the statistics of whole batches.
        self.statistics, self.count = self.statistics | statistics, index + 1
        return is_first

    def findings(self) -> tuple[SweepFinding, ...]:
        return tuple(sorted(self._findings.values(), key=_rank))


def _key(found: dict[str, Any]) -> tuple[Any, ...]:
    return found["kind"], found["severity"], found["operation"], *found["source"].values()


def _finding(found: dict[str, Any]) -> SweepFinding:
    source = Source(found["source"]["file"], found["source"]["line"], found["text"], found["place"])
    words = found["title"], found["message"], found["fix"]
    return SweepFinding(found["kind"], found["severity"], found["operation"], source, *words)


def _rank(finding: SweepFinding) -> tuple[int, int]:
    return SEVERITIES.index(finding.severity), place_of(finding.kind)
