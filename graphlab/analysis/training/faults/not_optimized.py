"""Parameters that get gradients which nothing applies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphlab.analysis.training.faults.detector import Detector
from graphlab.core.source import Source
from graphlab.interop.torch.watching.events import Backward, Roster, Rows, Update

SURE, UNSURE, IDLE_OPTIMIZER = 3, 20, 200
"""After how many steps it is said: if there is a sign of the slip; if there is none; and if some
optimizer that has not stepped yet holds the parameter."""


class Facts(NamedTuple):
    """What is too costly to find out at every step."""

    weights: Callable[[], Rows]
    """A sample of the weights as they are now."""
    in_optimizers: Callable[[], Rows]
    """The rows that any optimizer in this process holds."""


class NotOptimized(Detector):
    kind = "not-optimized"

    def __init__(self, roster: Roster, facts: Facts) -> None:
        super().__init__(roster)
        self._facts = facts
        self._new, self._ever, self._settled = roster.none(), roster.none(), roster.none()
        self._held, self._told = roster.none(), roster.none()
        self._waited = np.zeros(len(roster), int)
        self._source: Source | None = None
        self._has_stepped = self._is_blind = False

    def on_backward(self, event: Backward) -> None:
        self._ever |= event.reached
        self._new |= event.reached
        if (event.reached & ~self._settled).any():
            self._source = event.source
        if not (self._has_stepped or self._is_blind or event.had[event.reached].any()):
            self._count()

    def on_update(self, event: Update) -> None:
        self._has_stepped |= bool(event.applied.any()) or not event.is_guessed
        self._is_blind |= event.is_guessed
        self._held |= event.held & bool(event.optimizer)
        self._settled |= event.applied if event.is_guessed else event.held
        if self._told.any() and self._settled[self._told].all():
            self.finding, self._told = None, self.roster.none()
        if not event.is_guessed:
            self._count()

    def _count(self) -> None:
        self._waited += self._new
        due = self._new & ~self._settled & np.isin(self._waited, (SURE, UNSURE, IDLE_OPTIMIZER))
        self._new = self.roster.none()
        if due.any():
            self._judge(int(self._waited[due].max()))

    def on_end(self) -> None:
        self._judge(IDLE_OPTIMIZER)

    def _judge(self, patience: int) -> None:
        rows = ~self._settled & (self._waited >= SURE)
        if self.finding or not (self._source and rows.any()):
            return
        orphans = self._held & ~self._ever & self.roster.is_outside
        is_sure = orphans.any() or self.roster.is_unregistered[rows].any()
        if patience < UNSURE and not is_sure:
            return
        self._settled |= (self._facts.weights() != self.roster.start.rows).any(
            axis=1
        )  # by unseen writes
        idle = self._facts.in_optimizers()
        rows &= ~self._settled & (~idle | (patience >= IDLE_OPTIMIZER))
        if not rows.any():
            return
        self._told = rows
        names, steps = self.names(rows), int(self._waited[rows].max())
        message = f"This backward pass has reached {names} in {steps:,} steps, and nothing has "
        message += "changed those weights."
        fix = (
            "Give them to the optimizer. If they are meant to stay as they are, call "
            "requires_grad_(False) on them, which also saves their gradients."
        )
        if idle[rows].any() or not self._has_stepped:
            message += " An optimizer holds them, but takes no step." * bool(idle[rows].any())
            fix = "Call optimizer.step() after backward()."
        elif self.roster.is_unregistered[rows].any():
            message += " They are in a plain list or dict, where parameters() does not look."
            fix = "Keep them in an nn.ModuleList, an nn.ModuleDict or an nn.ParameterList."
        elif orphans.any():
            message += " The optimizer holds others in their place, which get no gradient."
            fix = "Build the optimizer after the last change to the model, such as a new layer."
        is_copy = self._is_copy(rows) and not orphans.any()
        self.tell(
            self._source,
            "Parameters get gradients, but are never updated",
            message + " They began as a copy of the trained ones. Is that meant?" * is_copy,
            fix,
            severity="note" if is_copy else "warning",
        )

    def _is_copy(self, rows: Rows) -> bool:
        """As a target network is."""
        start = self.roster.start.rows
        trained = {sample.tobytes() for sample in start[self._settled & self._ever]}
        matrices = start[rows & self.roster.is_matrix]
        return bool(len(matrices)) and all(sample.tobytes() in trained for sample in matrices)
