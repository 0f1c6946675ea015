"""What a watch has found so far, and the steps that it has kept."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from graphlab.analysis.diagnosis import Finding, Report
from graphlab.analysis.diagnosis.finding import KINDS, LOOP_KINDS, SEVERITIES
from graphlab.analysis.training.faults.updates import WINDOW
from graphlab.analysis.training.first_step import FirstStep
from graphlab.analysis.training.history import History
from graphlab.core.errors import NonFiniteError
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run

_ORDER = (*LOOP_KINDS[:4], *KINDS[2:], *LOOP_KINDS[4:], *KINDS[:2])
"""What is wrong from the first step on may be why the loss later runs away, or stalls."""
_LATER = "It follows from the fault above. Mend that, and not this op."


class Logbook:
    def __init__(self, history: int) -> None:
        self.lock = threading.RLock()
        """The picture is drawn on another thread."""
        self.history = History(history)
        self.layers: list[str] = []
        self.kept: dict[int, Run | Debugger] = {}
        self.of_loop: dict[str, Finding] = {}
        self.of_spikes: list[Finding] = []
        self.of_failure: list[Finding] = []
        self.first_step: FirstStep | None = None
        self.not_diagnosed = "No step has been taken."
        self.error: NonFiniteError | None = None
        self.ran_away = self.has_ended = self.sees_the_loop = False
        self.passes = self.updates = self.rank = 0
        self.problem = ""

    def findings(self) -> list[Finding]:
        loop, failure = dict(self.of_loop), self.of_failure
        early = (
            self.first_step.findings(self.history.steps, self.has_ended) if self.first_step else []
        )
        causes = ["non-finite-update"]
        if self.ran_away:
            causes += ["stale-gradient", "clipping", "learning-rate"]
        for kind in set(causes).intersection(loop):
            loop[kind] = replace(loop[kind], severity="error")
        if not set(causes).isdisjoint(loop):
            failure = [replace(finding, fix=_LATER, remedy=None, fixer=None) for finding in failure]
        return _ranked([*loop.values(), *failure, *early]) + self.of_spikes

    def caveat(self) -> str:
        if self.problem:
            return self.problem
        if not self.passes:
            return "The watch has seen no backward pass, so it has checked nothing."
        if not self.updates:
            return "The watch has seen no optimizer take a step, nor any update by hand."
        return ""

    def report(self) -> Report:
        found = self.findings()
        unchecked = dict.fromkeys(KINDS[2:] if self.passes else KINDS, self.not_diagnosed)
        if self.first_step:
            unchecked = {
                k: why for k, why in self.first_step.report.unchecked.items() if k in KINDS[2:]
            }
        if self.updates < WINDOW:
            needy = LOOP_KINDS if self.updates < 3 else ("update-lost",)
            unchecked |= dict.fromkeys(needy, "The run has had too few updates.")
        if not self.sees_the_loop:
            unchecked["clipping"] = "Only a `with gl.Watch()` block sees what follows backward()."
        unchecked = {k: why for k, why in unchecked.items() if all(x.kind != k for x in found)}
        inapplicable = self.first_step.report.inapplicable if self.first_step else {}
        checked = tuple(x for x in (*KINDS, *LOOP_KINDS) if x not in {**unchecked, **inapplicable})
        ranked = sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
        return Report(tuple(ranked), checked, unchecked, None, inapplicable, self.caveat())


def _place(kind: str) -> int:
    return _ORDER.index(kind) if kind in _ORDER else len(_ORDER)


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda x: (SEVERITIES.index(x.severity), _place(x.kind)))
