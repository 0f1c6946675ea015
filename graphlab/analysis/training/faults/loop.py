"""All the detectors together, and what they have found over a run."""

from dataclasses import replace

import numpy as np

from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.training.faults.clipping import Clipping
from graphlab.analysis.training.faults.learning_rate import LearningRate
from graphlab.analysis.training.faults.modes import WrongMode
from graphlab.analysis.training.faults.not_optimized import Facts, NotOptimized
from graphlab.analysis.training.faults.stale import StaleGradients
from graphlab.analysis.training.faults.updates import LostUpdates, NonFiniteUpdates
from graphlab.interop.torch.watching.events import Backward, Change, LoopEvent, Roster

_CAUSES = {
    "learning-rate": ("stale-gradient", "clipping"),
    "update-lost": ("clipping", "learning-rate"),
}


class LoopFaults:
    """For one roster."""

    def __init__(self, roster: Roster, facts: Facts) -> None:
        self.roster = roster
        self.rate, self.non_finite = LearningRate(roster), NonFiniteUpdates(roster)
        self.told: set[str] = set()
        self.detectors = [
            StaleGradients(roster),
            NotOptimized(roster, facts),
            Clipping(roster),
            WrongMode(roster),
            self.rate,
            LostUpdates(roster),
            self.non_finite,
        ]

    @np.errstate(all="ignore")
    def see(self, event: LoopEvent) -> None:
        for detector in self.detectors:
            if isinstance(event, Backward):
                detector.on_backward(event)
            elif isinstance(event, Change):
                detector.on_change(event)
            elif event.is_skipped:
                detector.on_skip()
            else:
                detector.on_update(event)

    def on_end(self) -> None:
        for detector in self.detectors:
            detector.on_end()

    def findings(self) -> list[Finding]:
        """A fault that another may have caused becomes a note."""
        found = {x.kind: x.finding for x in self.detectors if x.finding}
        for kind, causes in _CAUSES.items():
            cause = next((found[x] for x in causes if x in found), None)
            if kind in found and cause and cause.severity != "note":
                follows = f"It may follow from the {cause.kind} fault, so mend that first."
                found[kind] = replace(found[kind], severity="note", consequences=(follows,))
        return list(found.values())
