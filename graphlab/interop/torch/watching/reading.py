"""The look at the loss and the gradients that comes before each update."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from graphlab.interop.torch.observing.measuring import measure
from graphlab.interop.torch.watching.events import Rows
from graphlab.interop.torch.watching.journal import Journal, Pending
from graphlab.interop.torch.watching.ranks import Ranks, share_of


@dataclass
class Reading:
    passes: list[Pending]
    measured: Rows
    norms: Rows
    """From before any clipping, and without the loss scale."""
    scale: float = 1.0
    has_bad_loss: bool = False
    """Whether a loss is NaN or inf, on any rank. Likewise the next."""
    has_bad_gradient: bool = False
    was_cleaned: bool = False
    """Whether a gradient had a NaN, which the loop has replaced since."""

    @property
    def losses(self) -> list[float]:
        return [pending.true_loss for pending in self.passes]

    @property
    def loss(self) -> float:
        return sum(self.losses) if self.passes else math.nan


def take_reading(journal: Journal, ranks: Ranks, relevant: Rows) -> Reading:
    """It waits for the device once, unless something is not finite."""
    journal.measure()
    transfer, roster = journal.transfer, journal.roster
    parts = [(rows, transfer.add(norms), scale) for rows, norms, scale in journal.measured]
    shares = np.array(
        [share_of(x) for x in journal.parameters.tensors()] if ranks.is_joined else []
    )
    totals = ranks.is_joined and transfer.add(ranks.summed(_to_sum(journal, shares, relevant)))
    transfer.fetch()

    reading = Reading(list(journal.passes), roster.none(), np.zeros(len(roster)))
    reading.scale = journal.passes[-1].true_scale if journal.passes else 1.0
    scales = np.ones(len(roster))
    for rows, norms, scale in parts:
        reading.measured[rows], reading.norms[rows] = True, norms.value
        scales[rows] = scale.value[0] if scale else 1.0
    reading.has_bad_loss = not all(map(math.isfinite, reading.losses))
    reading.has_bad_gradient = not np.isfinite(reading.norms[relevant]).all()
    if totals:
        loss, gradient, *squares, absent = totals.value
        if absent:
            ranks.part()
        else:
            reading.has_bad_loss = not math.isfinite(loss)
            reading.has_bad_gradient = not math.isfinite(gradient)
            reading.norms[shares > 0] = np.sqrt(squares * shares[shares > 0])
    with np.errstate(all="ignore"):
        reading.norms /= scales
    return reading


def _to_sum(journal: Journal, shares: Rows, relevant: Rows) -> torch.Tensor:
    """The loss, a number that is finite if the gradients are, and the shards' squared norms."""
    device = next(x for x in journal.parameters.tensors() if x is not None).device
    zero = torch.zeros((), dtype=torch.float32, device=device)
    norms = [zero] * len(shares)
    for rows, measured, _ in journal.measured:
        for row, norm in zip(np.flatnonzero(rows), measured.to(zero).unbind(), strict=True):
            norms[row] = norm
    loss = sum((pending.loss.to(zero) for pending in journal.passes), zero)
    gradient = torch.stack([zero, *(norms[row] for row in np.flatnonzero(relevant))]).sum()
    shards = [norms[row].square() for row in np.flatnonzero(shares)]
    return torch.stack([loss, gradient, *shards])


def look_closely(reading: Reading, journal: Journal, ranks: Ranks, rows: Rows) -> None:
    """At these gradients as they are now. A norm can be out of range though no element is."""
    gradients = [x for x in journal.gradients(np.flatnonzero(rows)) if x[1] is not None]
    exact = np.array([found.norm for found in measure([grad for _, grad in gradients])])
    places = [row for row, _ in gradients]
    reading.was_cleaned = bool(np.isnan(reading.norms[rows]).any())
    is_odd = (
        ~np.isfinite(reading.norms[places]) | (reading.norms[places] == 0) | ~np.isfinite(exact)
    )
    exact /= np.where(journal.scaled[places], reading.scale, 1)
    reading.norms[places] = np.where(is_odd, exact, reading.norms[places])
    reading.has_bad_gradient = ranks.any(not np.isfinite(exact).all())
