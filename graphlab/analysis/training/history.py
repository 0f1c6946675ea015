"""The numbers of each step, as plain data."""

import math
from collections import deque
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from graphlab.interop.torch.watching.events import Roster, Rows, Update, layer_of


class _Fields(NamedTuple):
    step: int
    loss: float
    """The sum of the losses whose gradients the step has, without the loss scale."""
    norms: Mapping[str, float]
    """Of each layer's gradient, before any clipping and without the loss scale. A layer that has
    no gradient is left out."""
    overflowed: bool = False
    """Whether the loss scale was too large. There are no norms then."""


class Record(_Fields):
    """One step. It unpacks as its first four attributes."""

    learning_rate: float = math.nan
    """The largest of the optimizer's; NaN for an update by hand."""
    updates: Mapping[str, float] = MappingProxyType({})
    """The norm of each layer's change, as a share of the norm of its weights. An estimate."""

    def scalars(self) -> dict[str, float]:
        return {
            "step": self.step,
            "loss": self.loss,
            "learning_rate": self.learning_rate,
            "gradient_norm": math.hypot(*self.norms.values()) if self.norms else math.nan,
            **{f"gradient_norm/{layer}": norm for layer, norm in self.norms.items()},
            **{f"update/{layer}": share for layer, share in self.updates.items()},
        }


class History:
    def __init__(self, length: int) -> None:
        self.records = deque[Record](maxlen=length)
        self.steps = 0
        self._roster: Roster | None = None

    def _by_layer(self, roster: Roster, rows: Rows, norms: Rows) -> dict[str, float]:
        if roster is not self._roster:
            self._roster, self._layers = roster, list(map(layer_of, roster.names))
        found: dict[str, float] = {}
        for row, norm in zip(np.flatnonzero(rows).tolist(), norms[rows].tolist(), strict=True):
            found[self._layers[row]] = math.hypot(found.get(self._layers[row], 0), norm)
        return found

    def begin_step(self) -> None:
        self.records.append(Record(self.steps, 0.0, {}))
        self.steps += 1

    def add(
        self, roster: Roster, loss: float, rows: Rows, norms: Rows, rate: float, overflowed: bool
    ) -> None:
        """To the last step, in which several optimizers may take their turns."""
        old = self.records[-1]
        layers = {} if overflowed else {**old.norms, **self._by_layer(roster, rows, norms)}
        new = Record(old.step, old.loss + loss, layers, old.overflowed or overflowed)
        new.learning_rate, new.updates = float(np.fmax(old.learning_rate, rate)), dict(old.updates)
        self.records[-1] = new

    def add_update(self, roster: Roster, update: Update) -> None:
        back = self.steps - update.step
        if 0 < back <= len(self.records) and not update.is_repeat:
            changes = self._by_layer(roster, update.applied, roster.norms(update.change))
            sizes = self._by_layer(roster, update.applied, roster.norms(update.before.rows))
            shares = {
                x: size / sizes[x] if sizes[x] else size and math.inf for x, size in changes.items()
            }
            record = self.records[-back]
            record.updates = {**record.updates, **shares}
