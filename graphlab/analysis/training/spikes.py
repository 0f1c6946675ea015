"""Steps whose gradient is far larger than those before them."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis import Finding
from graphlab.analysis.diagnosis.wording import factor
from graphlab.core.operation import Operation
from graphlab.core.source import Source
from graphlab.debug.debugger import Debugger
from graphlab.explain.summary import number
from graphlab.interop.torch.watching.events import Roster, Rows, layer_of

RECENT, FEWEST = 50, 5
"""The usual norm is the median of this many steps, once there are that many."""


class Spike(NamedTuple):
    step: int
    norm: float
    ratio: float
    ratios: dict[str, float]
    """By parameter, in the roster's order."""


class Spikes:
    """For one optimizer."""

    def __init__(self, threshold: float) -> None:
        self._threshold, self._norms = threshold, deque[Rows](maxlen=RECENT)
        self._was_high = False

    def see(self, roster: Roster, step: int, norms: Rows) -> Spike | None:
        """A run of high steps is one spike."""
        spike = None
        if len(self._norms) >= FEWEST:
            recent = np.array(self._norms)
            norm, usual = np.linalg.norm(norms), np.median(np.linalg.norm(recent, axis=1))
            is_high = bool(0 < usual < norm / self._threshold)
            if is_high and not self._was_high:
                # A gradient that is only rounding noise may jump by any factor.
                each = np.maximum(np.median(recent, axis=0), 1e-5 * usual)
                ratios = dict(zip(roster.names, (norms / each).tolist(), strict=True))
                spike = Spike(step, float(norm), float(norm / usual), ratios)
            self._was_high = is_high
        self._norms.append(norms)
        return spike


def finding_of(
    spike: Spike, source: Source, debugger: Debugger | None, names: dict[str, str]
) -> Finding:
    """The jump starts at the layer nearest the loss that has a good part of it."""
    users: dict[str, Operation] = {}
    for node in debugger.graph.operations if debugger else ():
        users.update((names[x.label], node) for x in node.inputs if x.label in names)
    order = sorted(users, key=lambda name: users[name].order) or list(spike.ratios)
    order = [name for name in order if name in spike.ratios]
    enough = min(math.sqrt(max(spike.ratios[name] for name in order)), spike.ratio / 2)
    name = next(name for name in reversed(order) if spike.ratios[name] >= enough)
    later = [
        spike.ratios[other]
        for other in order[order.index(name) + 1 :]
        if layer_of(other) != layer_of(name)
    ]
    where = f"The layers after it have at most {factor(max(later))} times theirs." if later else ""
    user = users.get(name)
    return Finding(
        "exploding",
        "warning",
        user,
        user.source if user else source,
        f"The gradient spikes at step {spike.step:,}, starting in {layer_of(name)}",
        f"Its norm is {number(spike.norm)}, which is {factor(spike.ratio)} times its recent level. "
        f"Going back from the loss, the jump first shows in {name}, with "
        f"{factor(spike.ratios[name])} times its usual gradient. "
        + (where or "That is the last layer, so look at the loss, the targets and the inputs."),
        "Look at this step's batch. Clipping the gradient's norm limits the harm.",
        step=spike.step,
    )
