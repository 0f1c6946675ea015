"""The check before each update: it feeds the history and the detectors, and stops the run."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from graphlab.analysis.diagnosis import Finding
from graphlab.analysis.training.attempt import Attempt
from graphlab.analysis.training.failure import (
    Examination,
    examine_passes,
    examined,
    shared,
    state_of_weights,
    symptom,
)
from graphlab.analysis.training.faults.loop import LoopFaults
from graphlab.analysis.training.faults.not_optimized import Facts
from graphlab.analysis.training.keeper import Keeper
from graphlab.analysis.training.logbook import Logbook
from graphlab.analysis.training.overflows import Overflows
from graphlab.analysis.training.spikes import Spikes
from graphlab.core.errors import NonFiniteError
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run
from graphlab.interop.torch.watching.events import Rows, Update
from graphlab.interop.torch.watching.follower import Follower
from graphlab.interop.torch.watching.reading import Reading, look_closely, take_reading

BACKLOG = 256
"""How many events may wait for the device, in a loop that takes no steps."""


class Settings(NamedTuple):
    spikes: float | None
    keeps_steps: bool
    save: Callable[[Run | Debugger, int | None], str]
    """It is given a failing step, or a spike and its number, and says where that is now."""


class Monitor:
    def __init__(self, follower: Follower, logbook: Logbook, settings: Settings) -> None:
        self.follower, self._logbook, self._settings = follower, logbook, settings
        self._journal, self._keeper = follower.journal, Keeper(follower, logbook)
        self._overflows = Overflows(follower)
        self._faults: LoopFaults | None = None
        self._spikes: dict[Any, Spikes] = {}
        self._reading: Reading | None = None
        self._stepped: set[str | None] = set()
        """The parameters that this step has updated already. None stands for an update by hand."""
        self._is_first = settings.keeps_steps
        self._is_spoilt = False

    def check(
        self, update: Update | None, can_skip: bool = False, attempt: Attempt | None = None
    ) -> NonFiniteError | None:
        """Before an update; or with None, after a backward pass."""
        logbook, journal = self._logbook, self._journal
        logbook.passes, logbook.layers = self.follower.passes, journal.roster.layers
        if update is None:
            if journal.backlog > BACKLOG:
                self.digest()
            return None
        logbook.rank = self.follower.ranks.rank
        relevant = journal.held if update.optimizer else ~journal.roster.none()
        reading, is_new = self._read(relevant, closely=attempt is not None)
        self.digest()
        held = update.held if update.optimizer else relevant
        update.loss, update.norm = reading.loss, math.hypot(*reading.norms[held].tolist())
        update.scale = reading.scale if journal.scaled[update.held].any() else 1.0
        # A line after backward() may have made the NaN, as a clipping by 0 ÷ 0 does.
        is_bad = reading.has_bad_gradient or (
            is_new and not np.isfinite(update.gradients.rows).all()
        )
        overflowed = is_bad and can_skip and not reading.has_bad_loss
        overflowed = overflowed and self._overflows.is_harmless(reading, at_once=bool(attempt))
        self._add_to_history(update, reading, overflowed)
        is_spoilt = "non-finite-update" in logbook.of_loop and not self._is_spoilt
        is_spoilt = is_spoilt and not self.follower.ranks.is_joined
        if overflowed and not is_spoilt:
            update.is_skipped = not np.isfinite(reading.norms[held]).all() or bool(attempt)
        elif is_bad or reading.has_bad_loss or is_spoilt:
            update.is_skipped = True
            return self._fail(reading, update.step, attempt)
        elif not update.is_repeat:
            self._look_at_healthy(update, reading, held)
        self.follower.tape.next_step()
        return None

    def _read(self, relevant: Rows, closely: bool) -> tuple[Reading, bool]:
        """A second optimizer of the same gradients needs no second wait."""
        follower, journal, reading = self.follower, self._journal, self._reading
        is_known = reading is not None and len(reading.norms) == len(relevant)
        is_known = is_known and bool(journal.passes) and all(x.is_checked for x in journal.passes)
        is_new = not is_known or bool(journal.unmeasured.any())
        with follower.own_work():
            if is_new or reading is None or not np.isfinite(reading.norms).all():
                follower.ranks.join()
                is_new = True
                reading = self._reading = take_reading(journal, follower.ranks, relevant)
            if reading.has_bad_gradient or (closely and not follower.ranks.is_joined):
                rows = relevant & (reading.has_bad_gradient | (reading.norms == 0))
                look_closely(reading, journal, follower.ranks, rows)
        return reading, is_new

    def _add_to_history(self, update: Update, reading: Reading, overflowed: bool) -> None:
        history, roster = self._logbook.history, self._journal.roster
        rows = np.flatnonzero(update.held)
        own: set[str | None] = {roster.names[row] for row in rows} if update.optimizer else {None}
        if not update.is_repeat:
            if not (self._stepped and self._stepped.isdisjoint(own)):
                history.begin_step()
                self._stepped = set()
            fresh = [
                x for x in zip(reading.passes, reading.losses, strict=True) if not x[0].is_checked
            ]
            loss = sum(loss for _, loss in fresh) if reading.passes else self._journal.last_loss
            # What one loss leaves in a part that has had its step is no gradient of that part's.
            shown = reading.measured & [name not in self._stepped for name in roster.names]
            history.add(roster, loss, shown, reading.norms, update.rate, overflowed)
            self._stepped |= own
        for pending in reading.passes:
            pending.is_checked = True
        update.step = history.steps - 1

    def _look_at_healthy(self, update: Update, reading: Reading, held: Rows) -> None:
        logbook, roster, settings = self._logbook, self._journal.roster, self._settings
        if self._is_first and reading.passes and not update.is_guessed:
            self._is_first = False
            self._keeper.keep_first(reading, update.step)
        if logbook.first_step:
            is_first = update.step == min(logbook.kept) and not self._logbook.updates
            logbook.first_step.see(roster, reading.norms * (not is_first), held)
        if reading.was_cleaned:
            logbook.of_loop.setdefault("non-finite-gradient", _cleaned(update))
        is_told = any(x.step == update.step for x in logbook.of_loop.values())
        if (
            is_told
            and settings.keeps_steps
            and not (self.follower.ranks.is_joined or update.is_guessed)
        ):
            self._keeper.keep(reading, update.step)
        if settings.spikes:
            spikes = self._spikes.setdefault(update.optimizer, Spikes(settings.spikes))
            spike = spikes.see(roster, update.step, reading.norms * held)
            run = spike and self._keeper.keep_spike(reading, spike, update.source)
            if run and self.follower.ranks.rank == 0 and (said := settings.save(run, update.step)):
                logbook.of_spikes[-1] = replace(logbook.of_spikes[-1], consequences=(said,))

    def digest(self) -> None:
        """Hand the events that are complete to the detectors. It may wait for the device."""
        logbook, journal = self._logbook, self._journal
        with self.follower.own_work(), np.errstate(all="ignore"):
            for roster, event in journal.fetch():
                if self._faults is None or self._faults.roster is not roster:
                    self._note_findings()
                    facts = Facts(journal.sampled_weights, journal.in_any_optimizer)
                    self._faults, self._spikes = LoopFaults(roster, facts), {}
                if roster is journal.roster or isinstance(event, Update):
                    self._faults.see(event)
                if isinstance(event, Update) and (event.applied.any() or not event.is_guessed):
                    logbook.updates += 1
                    logbook.history.add_update(roster, event)
        self._note_findings()

    def _note_findings(self) -> None:
        """A kind is told once for the whole run. A detector may take its own finding back."""
        if not self._faults:
            return
        known, found = self._logbook.of_loop, {x.kind: x for x in self._faults.findings()}
        for kind in self._faults.told - found.keys():
            known.pop(kind, None)
        for kind, finding in found.items():
            if kind not in known or (known[kind].severity == "note" != finding.severity):
                step = self._logbook.history.steps - self._logbook.has_ended
                known[kind] = replace(finding, step=max(step, 0))
                self._faults.told.add(kind)

    def catch_up(self) -> None:
        with self.follower.own_work():
            self._journal.close(of_guesses=False)
        self.digest()

    def _look_at_weights(self) -> list[str]:
        with self.follower.own_work():
            names, new = self._journal.spoilt_weights()
        if self._faults and self._faults.roster is self._journal.roster:
            self._faults.non_finite.on_spoilt(new)
        everywhere = self.follower.ranks.gathered(names).values()
        return list(dict.fromkeys(name for names in everywhere for name in names))

    def _fail(self, reading: Reading, step: int, attempt: Attempt | None) -> NonFiniteError:
        follower, logbook, spoilt = self.follower, self._logbook, self._look_at_weights()
        self._is_spoilt = bool(spoilt)
        if self._faults:
            self._faults.rate.on_failure()
            logbook.ran_away = self._faults.rate.ran_away
        self._note_findings()
        for kind, finding in logbook.of_loop.items():
            logbook.of_loop[kind] = replace(finding, step=min(finding.step or 0, step))
        what = f"{symptom(reading, self._journal.roster.names)} at step {step:,}."
        if attempt and not follower.ranks.is_joined:
            found = examined(attempt.debugger)
        else:
            found = examine_passes(follower, reading)
        found = shared(found, follower.ranks)
        with follower.own_work():
            mended = attempt.undo() if attempt else follower.abandon_step()
        logbook.of_failure = [replace(finding, step=step) for finding in found.births]
        head = " ".join(filter(None, [what, state_of_weights(spoilt), mended]))
        return self._error(head, step, found)

    def _error(self, head: str, step: int, found: Examination) -> NonFiniteError:
        logbook = self._logbook
        ranked = [x for x in logbook.findings() if x.severity == "error" and x.step is not None]
        causes = [x for x in ranked if x.kind in logbook.of_loop]
        births = [x for x in logbook.findings() if x.step == step and x.kind.startswith("non-f")]
        births = [x for x in births if x not in causes and x.kind not in logbook.of_loop]
        lines = [head, *map(str, [*causes[:1], *births[:1]]), *found.remarks]
        report = found.report
        if report:
            others = [x for x in report.findings if x not in found.births]
            report = replace(report, findings=(*causes, *births, *others))
        if found.step:
            if logbook.error and logbook.error.step and logbook.error.debugger:
                logbook.kept.pop(logbook.error.step, None)  # a loop may skip many batches
            logbook.kept[step] = found.step
            lines.append("gl.explore(error) opens this step; the error is also watch.error.")
            lines += [self._settings.save(found.step, None)] if found.is_mine else []
        logbook.error = NonFiniteError(
            "\n\n".join(filter(None, lines)), step, found.debugger, report
        )
        return logbook.error

    def finish(self) -> NonFiniteError | None:
        """Gradients that no step came for are checked too."""
        logbook, journal, error = self._logbook, self._journal, None
        logbook.passes, logbook.layers = self.follower.passes, journal.roster.layers
        self.follower.ranks.part()  # the others may have gone already
        self.catch_up()
        if any(not x.is_checked for x in journal.passes):
            reading = self._read(~journal.roster.none(), closely=False)[0]
            if reading.has_bad_loss or (reading.has_bad_gradient and reading.scale == 1):
                error = self._fail(reading, logbook.history.steps, None)
        logbook.has_ended = True
        if self._faults:
            with self.follower.own_work():
                self._faults.on_end()
            self._look_at_weights()
        self._note_findings()
        self._reading, journal.passes = None, []
        self.follower.tape.close()
        return error


def _cleaned(update: Update) -> Finding:
    return Finding(
        "non-finite-gradient",
        "warning",
        None,
        update.source,
        "A NaN in the gradients is replaced before the step",
        f"The backward pass of step {update.step:,} made a NaN, which the loop has overwritten.",
        "Open this step to see where it is born, or leave the replacing out for one run.",
        step=update.step,
    )
