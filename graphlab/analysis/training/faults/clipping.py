"""Clipping that comes too early, too late, or while the gradients are scaled."""

from collections import defaultdict

import numpy as np

from graphlab.analysis.diagnosis.wording import factor
from graphlab.analysis.training.faults.detector import Detector, cleared_by
from graphlab.core.source import Source
from graphlab.explain.summary import number
from graphlab.interop.torch.watching.events import Backward, Change, Roster, Update

IN_A_ROW = 3
TINY_NORM = 0.02
"""Nobody means to clip to less than this."""
_BETWEEN = "Clip between backward() and the optimizer's step."


class Clipping(Detector):
    kind = "clipping"

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster)
        self._new = roster.none()
        """The gradients that a backward pass has made, and no step has used."""
        self._used = roster.none()
        self._early: Source | None = None
        self._late: tuple[Change, float] | None = None
        self._is_clipped, self._habit = False, 0
        self._while_scaled: dict[Source, list[float]] = defaultdict(list)

    def on_backward(self, event: Backward) -> None:
        if self._late and not event.had[self._late[0].rows].any():
            self._tell_late()
        self._late = None
        self._new = (self._new & event.had) | event.reached
        self._used &= event.had & ~event.reached

    def on_change(self, event: Change) -> None:
        if (cleared := cleared_by(event)).any():
            if self._late and cleared[self._late[0].rows].all():
                self._tell_late()
            self._new &= ~cleared
            self._used &= ~cleared
        elif event.kind != "unscale" and (event.rows & self._new).any():
            self._is_clipped = True
            if event.scale:
                self._look_at_scaled(event, float(event.scale.value[0]))
        elif (event.rows & self._used).any():
            kept = self._share_kept(event)
            self._late = (event, kept) if kept < 0.999 else self._late
        elif event.kind == "clip" and not self._new.any():
            self._early = event.source

    def _share_kept(self, event: Change) -> float:
        before, after = (
            np.linalg.norm(self.roster.norms(x.rows)) for x in (event.before, event.after)
        )
        return float(after / before) if before else 1.0

    def _tell_late(self) -> None:
        assert self._late
        event, kept = self._late
        self.tell(
            event.source,
            "Gradients are clipped after the step",
            f"This line shrinks the gradients to {factor(kept)} of their norm, but the optimizer "
            "has used them already. They are then cleared.",
            _BETWEEN,
        )

    def _look_at_scaled(self, event: Change, scale: float) -> None:
        """A division by a fixed number is the same before and after unscaling. Clipping is not."""
        kept, shares = self._share_kept(event), self._while_scaled[event.source]
        left = float(np.linalg.norm(self.roster.norms(event.after.rows))) / scale
        if np.isfinite(kept):
            shares[:] = [*shares[1 - IN_A_ROW :], kept] if kept < 0.2 and left < TINY_NORM else []
        if len(shares) == IN_A_ROW and max(shares) > 1.01 * min(shares):
            self.tell(
                event.source,
                "Gradients are clipped while they are still scaled",
                f"The gradients are {number(scale)} times their true size here, and this line "
                f"shrinks them to {factor(kept)} of that. After unscaling, their norm is only "
                f"{factor(left)}.",
                "Call scaler.unscale_(optimizer) before clipping.",
            )

    def on_update(self, event: Update) -> None:
        if not event.applied.any():
            return
        self._habit = self._habit + 1 if self._early and not self._is_clipped else 0
        if self._early and self._habit >= IN_A_ROW:
            self.tell(
                self._early,
                "Gradients are clipped before they exist",
                "This line runs before the backward pass, when there is nothing to clip. The step "
                f"at {event.source} uses the gradients as they came.",
                _BETWEEN,
            )
        self._early, self._is_clipped = None, False
        self._new &= ~event.applied
        self._used |= event.applied
