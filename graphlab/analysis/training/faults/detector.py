"""What the detectors have in common."""

from collections.abc import Iterable

import numpy as np

from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.wording import listed
from graphlab.core.source import Source
from graphlab.explain.tables import counted
from graphlab.interop.torch.watching.events import Backward, Change, Roster, Rows, Update


class Detector:
    """One is made for each roster."""

    kind: str

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.finding: Finding | None = None

    def on_backward(self, event: Backward) -> None:
        pass

    def on_change(self, event: Change) -> None:
        pass

    def on_update(self, event: Update) -> None:
        pass

    def on_skip(self) -> None:
        """An update did not happen, since a gradient was not finite."""

    def on_end(self) -> None:
        pass

    def tell(
        self,
        source: Source,
        title: str,
        message: str,
        fix: str,
        consequences: Iterable[str] = (),
        severity: Severity = "warning",
    ) -> None:
        """Only the first time counts, unless that was a note."""
        if self.finding is None or (self.finding.severity == "note" and severity != "note"):
            self.finding = Finding(
                self.kind,
                severity,
                None,
                source,
                title,
                message,
                fix,
                consequences=(*consequences,),
            )

    def names(self, rows: Rows) -> str:
        names = [self.roster.names[row] for row in np.flatnonzero(rows)]
        if len(names) <= 2:
            return listed(names)
        every = "all " * (len(names) == len(self.roster))
        return f"{every}{counted(len(names), 'parameter')} ({listed(names)})"


def cleared_by(change: Change) -> Rows:
    """The gradients that a write leaves None or 0."""
    if change.kind in ("clear", "unscale"):
        return change.rows & (change.kind == "clear")
    before, after = change.before.rows, change.after.rows
    return change.rows & (bool(before.any()) and not after.any())
