"""Turning what a loop does into events, with samples of the gradients and weights around each."""

import gc
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from graphlab.core.observation import EventKind
from graphlab.core.source import Source
from graphlab.interop.torch import internals
from graphlab.interop.torch.watching.events import (
    Backward,
    Change,
    Later,
    LoopEvent,
    Roster,
    Rows,
    Sample,
    Update,
)
from graphlab.interop.torch.watching.parameters import Parameters
from graphlab.interop.torch.watching.replay import TapedPass
from graphlab.interop.torch.watching.snapshot import has_non_finite
from graphlab.interop.torch.watching.transfer import Transfer, stacked_norms


@dataclass(eq=False)
class Pending:
    """A backward pass whose gradients are still there."""

    taped: TapedPass
    event: Backward
    remaining: Rows
    loss: torch.Tensor
    scale: Later | None
    value: Later = field(default_factory=Later)
    is_checked: bool = False

    @property
    def true_scale(self) -> float:
        return float(self.scale.value[0]) if self.scale else 1.0

    @property
    def true_loss(self) -> float:
        return float(self.value.value[0]) / (self.true_scale or math.nan)


class Journal:
    """Use it without grad mode."""

    def __init__(self, model: torch.nn.Module | None) -> None:
        self.parameters, self.transfer = Parameters(model), Transfer()
        self.passes: list[Pending] = []
        self._events: list[tuple[Roster, LoopEvent]] = []
        self._open: dict[Any, Change | Update] = {}
        self._awaiting: dict[int, Change] = {}  # the last write to each row's gradient
        self._addresses: dict[int, tuple[int, bool]] = {}
        none = self.roster.none
        self.held, self.unmeasured, self.read, self.scaled = none(), none(), none(), none()
        self.overwritten = none()
        """The weights that something other than an update has written to."""
        self._start_norms = Later()
        self._last_pass: Pending | None = None
        self._is_after_step = True
        self.measured: list[tuple[Rows, torch.Tensor, Later | None]] = []
        """Rows, the norms of their gradients before any clipping, and the scale in those."""

    @property
    def roster(self) -> Roster:
        return self.parameters.roster

    def include(self, modules: list[torch.nn.Module], tensors: list[torch.Tensor]) -> None:
        """Widen the roster. What is known of each row moves with it."""
        self.close()
        old = self.parameters.tensors()
        flags = [self.held, self.unmeasured, self.read, self.scaled]
        self.parameters.add(modules, tensors)
        places = [None if x is None else self.parameters.row_of(x) for x in old]

        def moved(rows: Rows) -> Rows:
            new = self.roster.none()
            new[[at for at, flag in zip(places, rows, strict=True) if flag and at is not None]] = 1
            return new

        self.held, self.unmeasured, self.read, self.scaled = map(moved, flags)
        for rows, _, _ in self.measured:
            self.unmeasured |= moved(rows)
        self.measured, self._addresses = [], {}
        self._sample_weights(self.roster.start, range(len(self.roster)))
        self._start_norms = self.transfer.add(stacked_norms(self.parameters.tensors()))
        self.overwritten = self.roster.none()
        for pending in self.passes:
            pending.remaining = moved(pending.remaining)

    def gradients(self, rows: Iterable[int] | None = None) -> list[tuple[int, Any]]:
        rows = range(len(self.roster)) if rows is None else rows
        return [(row, getattr(self.parameters.tensor(row), "grad", None)) for row in rows]

    def has_gradient(self) -> Rows:
        return np.array([grad is not None for _, grad in self.gradients()], bool)

    def _sample_weights(self, into: Sample, rows: Iterable[int]) -> None:
        self.transfer.sample(into, ((row, self.parameters.tensor(row)) for row in rows))

    def before_backward(self, source: Source, is_past: bool = False) -> tuple[Backward, list[Any]]:
        """The event, and marks by which to tell afterwards which gradients it added to. Of a pass
        that is past, those are all that there are."""
        self.close()
        gradients = [(row, None if is_past else grad) for row, grad in self.gradients()]
        found = Sample(self.roster)
        had = np.array([grad is not None for _, grad in gradients], bool)
        if self._is_after_step:
            self.transfer.sample(found, gradients)
            self.passes, self.measured = [], []
        self._forget(~had)
        self._is_after_step = False
        return Backward(source, had, found, self.roster.none()), [_mark(g) for _, g in gradients]

    def after_backward(self, pending: Pending, marks: list[Any]) -> None:
        gradients, event = self.gradients(), pending.event
        for row, grad in gradients:
            event.reached[row] = grad is not None and _mark(grad) != marks[row]
        pending.remaining = event.reached.copy()
        pending.value = self.transfer.add(pending.loss)
        self.unmeasured |= event.reached
        self.read &= ~event.reached
        self.scaled[event.reached] = pending.scale is not None
        self.passes.append(pending)
        self._last_pass = pending
        self._events.append((self.roster, event))
        self._addresses = {_address(x): (row, True) for row, x in gradients if x is not None}
        weights = enumerate(self.parameters.tensors())
        self._addresses |= {_address(x): (row, False) for row, x in weights if x is not None}

    def _forget(self, cleared: Rows | list[int]) -> None:
        """A pass of which nothing is left can harm no weight."""
        for pending in self.passes:
            pending.remaining[cleared] = False
        self.passes = [x for x in self.passes if x.remaining.any() or not x.event.reached.any()]
        self.unmeasured[cleared] = False
        if not self.passes:
            self.measured = []

    def rows_of(self, tensors: Iterable[torch.Tensor]) -> tuple[list[int], list[int]]:
        """Those whose gradients are among these tensors, and those whose weights are."""
        found: tuple[list[int], list[int]] = [], []
        for tensor in tensors if self._addresses else ():
            if known := self._addresses.get(address := _address(tensor)):
                row, is_gradient = known
                owner = self.parameters.tensor(row)
                current = owner.grad if is_gradient and owner is not None else owner
                if current is not None and _address(current) == address:  # else memory is reused
                    found[not is_gradient].append(row)
        return found

    def note_read(self, rows: list[int]) -> None:
        self.read[rows] = True
        for pending in self.passes:
            pending.event.was_read = True

    @property
    def scale(self) -> Later | None:
        return self.passes[-1].scale if self.passes else None

    @property
    def last_loss(self) -> float:
        """Even if its gradients are gone. Fetch first."""
        return self._last_pass.true_loss if self._last_pass else math.nan

    def measure(self) -> None:
        """The norms of the new gradients, once, and before anything changes them."""
        gradients = [x for x in self.gradients(np.flatnonzero(self.unmeasured)) if x[1] is not None]
        if gradients:
            rows = self.roster.none()
            rows[[row for row, _ in gradients]] = True
            norms = stacked_norms([grad for _, grad in gradients])
            self.measured.append((rows, norms, self.scale if self.scaled[rows].any() else None))
        self.unmeasured[:] = False

    def before_write(self, kind: EventKind, source: Source, rows: list[int]) -> None:
        """What one line does to gradient after gradient is one event."""
        if kind != "clear" and rows:
            self.measure()
        self._close_updates(of_optimizers=True)
        change = self._open.get((kind, source))
        if not isinstance(change, Change):
            samples = Sample(self.roster), Sample(self.roster)
            scale = self.scale if self.scaled[rows].any() else None
            change = Change(kind, source, self.roster.none(), *samples, scale)
            self._open[kind, source] = change
            self._events.append((self.roster, change))
        self._settle([row for row in rows if self._awaiting.get(row, change) is not change])
        new = [row for row in rows if not change.rows[row]]
        change.rows[new] = True
        if kind == "clear":
            self._forget(rows)
        elif kind == "unscale":
            self.scaled[rows] = False
        else:
            self.transfer.sample(change.before, self.gradients(new))
            self._awaiting.update(dict.fromkeys(new, change))

    def before_assigning(
        self, row: int, grad: torch.Tensor | None, source: Source, is_new: bool
    ) -> None:
        old = self.parameters.tensor(row).grad
        if grad is not old:
            self.before_write("clear" if grad is None or is_new else "change", source, [row])
        if grad is not None:
            self._addresses[_address(grad)] = row, True
            self.unmeasured[row] |= old is None

    def _settle(self, rows: Sequence[int]) -> None:
        """Sample what the last writes to these gradients have left."""
        by_change: dict[Change, list[int]] = {}
        for row in rows:
            by_change.setdefault(self._awaiting.pop(row), []).append(row)
        for change, own in by_change.items():
            self.transfer.sample(change.after, self.gradients(own))

    def new_update(self, source: Source, optimizer: Any = None, is_guessed: bool = False) -> Update:
        """It is in charge of no parameter yet."""
        if optimizer is not None:
            self.close()
        roster = self.roster
        samples = Sample(roster), Sample(roster), Sample(roster)
        update = Update(source, roster.none(), roster.none(), *samples)
        update.optimizer = None if optimizer is None else id(optimizer)
        self._open["update"] = update
        self._events.append((roster, update))
        update.is_guessed, self._is_after_step = is_guessed, True
        return update

    @property
    def update_by_hand(self) -> Update | None:
        update = self._open.get("update")
        return update if isinstance(update, Update) and update.optimizer is None else None

    def before_updating(self, update: Update, rows: Iterable[int]) -> None:
        new = [row for row in rows if not update.held[row]]
        gradients = [(row, grad) for row, grad in self.gradients(new) if grad is not None]
        update.held[new] = True
        update.has_gradient[[row for row, _ in gradients]] = True
        self.transfer.sample(update.gradients, gradients)
        self._sample_weights(update.before, new)

    def _close_updates(self, of_optimizers: bool) -> None:
        update = self._open.get("update")
        if isinstance(update, Update) and not (of_optimizers and update.optimizer is None):
            self._sample_weights(update.after, np.flatnonzero(update.held))
            del self._open["update"]

    def close(self, of_guesses: bool = True) -> None:
        """Every event so far is complete, once its numbers have been fetched."""
        self._settle(list(self._awaiting))
        if not of_guesses and self.update_by_hand and self.update_by_hand.is_guessed:
            return  # the update may be still to come
        self._close_updates(of_optimizers=False)
        self._open.clear()

    @property
    def backlog(self) -> int:
        return len(self._events)

    def fetch(self) -> list[tuple[Roster, LoopEvent]]:
        """Wait for the device, and hand over the complete events."""
        self.transfer.fetch()
        unfinished = set(self._open.values())
        count = next((i for i, (_, x) in enumerate(self._events) if x in unfinished), self.backlog)
        done, self._events = self._events[:count], self._events[count:]
        return done

    def in_any_optimizer(self) -> Rows:
        """Also in one that has not stepped yet, which only a search of all objects can find."""
        rows = self.roster.none()
        for found in gc.get_objects():
            if issubclass(type(found), torch.optim.Optimizer):
                groups = vars(found).get("param_groups", ())
                rows[self.parameters.rows_among(x for g in groups for x in g["params"])] = True
        return rows

    def spoilt_weights(self) -> tuple[list[str], Rows]:
        """The names of all that have a NaN or an inf, frozen ones too. Then the rows that only an
        update can have spoilt, in an element that is not sampled."""
        parameters, rows = self.parameters, self.roster.none()
        own = zip(self.roster.names, parameters.tensors(), strict=True)
        every = {id(x): (name, x) for name, x in (*parameters.named(), *own) if x is not None}
        spoilt = {name: x for name, x in every.values() if has_non_finite(x)}
        self.transfer.fetch()
        if spoilt:
            rows[parameters.rows_among(spoilt.values())] = True
            rows &= np.isfinite(self._start_norms.value) & ~self.overwritten
        return list(spoilt), rows & (self.roster.sizes > self.roster.counts)

    def sampled_weights(self) -> Rows:
        """Right now, with a wait of its own."""
        self._sample_weights(sample := Sample(self.roster), range(len(self.roster)))
        self.transfer.fetch()
        return sample.rows


def _mark(grad: torch.Tensor | None) -> Any:
    """It changes with the gradient. A shard is added to through its local part."""
    if grad is None:
        return None
    return id(grad), internals.version(grad), internals.version(internals.local_part(grad))


def _address(tensor: torch.Tensor) -> int:
    tensor = internals.local_part(tensor)
    has_one = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    return (has_one and tensor.data_ptr()) or id(tensor)
