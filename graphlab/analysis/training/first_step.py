"""The diagnosis of a run's first step, less what later steps show to be harmless."""

from dataclasses import replace

import numpy as np

from graphlab.analysis.diagnosis import Finding, Report, diagnose
from graphlab.debug.run import Run
from graphlab.debug.statistics import norm_of
from graphlab.interop.torch.watching.events import Roster, Rows

PATIENCE = 10
"""For how many steps a parameter must stay without a gradient. A GAN's generator, an idle expert
and the layers behind a gate that starts at 0 get theirs a little later."""
_OF_STARVING = ("disconnected", "zero-gradient")


class FirstStep:
    def __init__(self, run: Run, step: int, names: dict[str, str]) -> None:
        """`names` gives each parameter's name in the roster, by its label in the run."""
        self.report: Report = diagnose(run)
        self._step, debugger = step, run.debuggers[-1]
        gradients = debugger.recording().gradients
        starved = {
            x.operation: x.label
            for x in debugger.wrt
            if x not in gradients or not norm_of(gradients[x])
        }
        self._starved: dict[Finding, set[str] | None] = {}
        for finding in self.report.findings:
            nodes = (finding.operation, *finding.reached) if finding.kind in _OF_STARVING else ()
            labels = [starved[node] for node in nodes if node in starved]
            parameters = {names[label] for label in labels if label in names}
            self._starved[replace(finding, step=step)] = parameters if labels else None
        self._trained: set[str] = set()

    def see(self, roster: Roster, norms: Rows, trained: Rows) -> None:
        if any(self._starved.values()):
            self._trained.update(roster.names[row] for row in np.flatnonzero(trained))
            fed = {roster.names[row] for row in np.flatnonzero(norms)}
            self._starved = {k: x for k, x in self._starved.items() if not x or fed.isdisjoint(x)}

    def findings(self, step: int, has_ended: bool) -> list[Finding]:
        """What is in no optimizer needs no gradient. A layer that is not used at all may be for a
        later phase, until the run ends."""
        is_due, found = has_ended or step >= self._step + PATIENCE, []
        for finding, starved in self._starved.items():
            if starved is None or (is_due and starved & self._trained):
                may_come = starved and finding.node.is_leaf and not has_ended
                found.append(replace(finding, severity="note") if may_come else finding)
        return found
