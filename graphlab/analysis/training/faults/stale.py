"""Gradients that are used twice, used for the wrong loss, or thrown away unused."""

from dataclasses import dataclass

import numpy as np

from graphlab.analysis.training.faults.detector import Detector, cleared_by
from graphlab.core.source import Source
from graphlab.interop.torch.watching.events import Backward, Change, Roster, Rows, Update

IN_A_ROW = 3
"""A loop may drop a bad batch now and then. After this many steps it is a habit."""
_CLEAR = "Call optimizer.zero_grad() once per step: after step(), or before its first backward()."


@dataclass(eq=False)
class _Sent:
    """A backward pass, and the gradients that still hold a part of it."""

    event: Backward
    rows: Rows
    is_used: bool = False


class StaleGradients(Detector):
    kind = "stale-gradient"

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster)
        self._sent: list[_Sent] = []
        self._used, self._stale = roster.none(), roster.none()
        self._stepped = roster.none()  # by an optimizer, and not by hand
        self._stale_at: Source | None = None
        self._dropped: tuple[Backward, Source | None] | None = None
        self._habit = 0

    def on_backward(self, event: Backward) -> None:
        if self._used.any():
            carried = event.had & event.found.rows.any(axis=1)
            if (self._used & carried & event.reached).any():
                self._stale |= self._used & carried & event.reached
                self._stale_at = event.source
        self._clear(~event.had, None)
        self._used &= ~event.reached
        self._stepped &= ~event.reached
        self._sent = [*self._sent[-255:], _Sent(event, event.reached.copy())]

    def on_change(self, event: Change) -> None:
        self._clear(cleared_by(event), event.source)
        if event.kind == "change":  # it is carried over on purpose, as a momentum
            self._used &= ~event.rows
            self._stepped &= ~event.rows

    def _clear(self, rows: Rows, source: Source | None) -> None:
        for flags in (self._used, self._stale, self._stepped, *(x.rows for x in self._sent)):
            flags &= ~rows
        for sent in self._sent:
            is_lost = not (sent.rows.any() or sent.is_used or sent.event.trains_inputs)
            if is_lost and sent.event.reached.any():
                self._dropped = sent.event, source
        self._sent = [sent for sent in self._sent if sent.rows.any()]

    def on_skip(self) -> None:
        self._sent = []

    def on_update(self, event: Update) -> None:
        if event.is_guessed and not event.applied.any():
            return
        rows = event.applied & event.gradient.any(axis=1)
        if self._stale_at and (rows & self._stale).any():
            self.tell(
                self._stale_at,
                "Gradients are not cleared between steps",
                f"This backward pass adds to the gradients of {self.names(rows & self._stale)}, "
                f"which an earlier step has used. So the step at {event.source} uses them again.",
                _CLEAR,
            )
        elif event.optimizer and (rows & self._stepped).any():
            self.tell(
                event.source,
                "A step uses gradients that an earlier step used",
                f"No backward pass has reached {self.names(rows & self._stepped)} since the last "
                "step, and the gradients were not cleared.",
                "Step once for each backward pass, and give each parameter to one optimizer only. "
                "Clear every gradient that the optimizer holds: optimizer.zero_grad().",
            )
        self._look_for_leftovers(event, rows)
        self._look_for_dropped(event)
        for sent in self._sent:
            sent.is_used |= bool((sent.rows & event.applied).any())
            sent.rows &= ~event.applied
        self._used |= event.applied
        self._stepped |= event.applied & bool(event.optimizer)

    def _look_for_leftovers(self, event: Update, rows: Rows) -> None:
        """One loss has served another optimizer, and a second one comes on top."""
        own = [x.event for x in self._sent if not x.is_used and (x.rows & rows).any()]
        for left in (x for x in self._sent if x.is_used and (x.rows & rows).any() and own):
            # The same loss is accumulated; and a trunk is meant to learn from all of its heads.
            reached = left.event.reached
            is_same = any(
                x.source == left.event.source and (x.reached == reached).all() for x in own
            )
            has_own_head = any((x.reached & ~reached & ~event.held).any() for x in own)
            if not (is_same or has_own_head or event.is_guessed):
                self.tell(
                    own[0].source,
                    "A step uses gradients that another loss left",
                    f"The backward pass at {left.event.source} was for another optimizer, but it "
                    f"also reached {self.names(left.rows & rows)}. This one adds to what it left, "
                    f"and the step at {event.source} uses the sum.",
                    "Call this optimizer's zero_grad() right before this backward(). Or detach, so "
                    "that the other loss does not reach these parameters.",
                )

    def _look_for_dropped(self, event: Update) -> None:
        dropped, self._dropped = self._dropped, None
        is_empty = not np.any([(sent.rows & event.applied).any() for sent in self._sent])
        if not dropped or not (dropped[0].reached & event.held).any():
            self._habit = 0 if not is_empty else self._habit
            return
        backward, cleared = dropped
        self._habit = self._habit + 1 if is_empty or not backward.was_read else 0
        if self._habit >= IN_A_ROW:
            where = f" at {cleared}" if cleared else ""
            self.tell(
                backward.source,
                "Gradients are cleared before they are used",
                f"The gradients of this backward pass are cleared{where}, before the step at "
                f"{event.source}. That step has {'nothing' if is_empty else 'only a later pass'} "
                "to apply.",
                _CLEAR,
            )
