"""Telling a loss scale that is too large from a NaN that no scale will mend."""

import math

from graphlab.interop.torch.watching.follower import Follower
from graphlab.interop.torch.watching.reading import Reading
from graphlab.interop.torch.watching.replay import TINY_SCALE, Replay

TRIED_EVERY = 3
"""A healthy scaler overflows now and then, and the trial runs the model again. So it waits for
this many skipped steps during which the scale has only fallen."""


class Overflows:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._scale, self._skips = follower, math.inf, 0
        self._last: Reading | None = None

    def is_harmless(self, reading: Reading, at_once: bool) -> bool:
        if self._last is None or self._last.passes != reading.passes:
            self._skips = self._skips + 1 if reading.scale < self._scale else 1
        self._scale, self._last = reading.scale, reading
        if not reading.scale > TINY_SCALE:
            return False
        if self._skips % TRIED_EVERY and not at_once:
            return True
        follower, is_real = self._follower, False
        for pending in reading.passes:
            replay = Replay(pending.taped, follower.journal.parameters)
            try:
                if at_once or replay.is_harmless:
                    is_real |= not math.isfinite(replay.gradient_norm(TINY_SCALE))
            except Exception:  # then only the falling scale can tell
                continue
        return not follower.ranks.any(is_real)
