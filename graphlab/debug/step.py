"""One step of a recording, as a user sees it."""

import math
from collections.abc import Iterable
from typing import Any

from graphlab.autodiff.rule import Rule
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import Unkept
from graphlab.debug.recording import Recording
from graphlab.debug.statistics import norm_of


def for_user(recording: Recording, array: Array | None) -> Array | None:
    """A copy, so that the recording stays true whatever is done with it."""
    return None if array is None else recording.backend.for_user(array.copy())


class Step:
    """One node's part of the forward or the backward pass.

    It keeps the numbers that were recorded for it, even if a rule is swapped later.
    """

    __slots__ = ("_index", "_recording")

    def __init__(self, recording: Recording, index: int) -> None:
        self._recording = recording
        self._index = index

    @property
    def phase(self) -> str:
        """Either "forward" or "backward"."""
        return "forward" if self._index < self._recording.forward.length else "backward"

    @property
    def operation(self) -> Operation:
        return self._recording.steps[self._index].operation

    @property
    def iteration(self) -> tuple[int, ...]:
        """The iteration of each enclosing loop, counted from 0, outermost first.

        It is () outside a loop, and also in a Python loop, which tracing unrolls.
        """
        return self._recording.steps[self._index].iteration

    @property
    def rule(self) -> Rule | None:
        """The gradient rule that a backward step used."""
        return self._recording.rules[self.operation] if self.phase == "backward" else None

    @property
    def upstream(self) -> Any:
        """The gradient at the node's output, or a tuple if the op has several outputs.

        None at a forward step, and if no gradient reached the node.
        """
        if self.phase == "forward":
            return None
        self._recording.require(self._index - 1)
        arrived = self._recording.upstream(self._recording.steps[self._index])
        if all(grad is None for grad in arrived):
            return None
        grads = tuple(for_user(self._recording, grad) for grad in arrived)
        ports = self.operation.definition.spec.outputs
        return grads[0] if len(ports) == 1 and not ports[0].iterable else grads

    @property
    def contributions(self) -> tuple[Array | None, ...]:
        """The gradient that a backward step sent to each input, or None if it sent none."""
        sent = self._recording.contributions(self._index) if self.phase == "backward" else []
        return tuple(for_user(self._recording, grad) for grad in sent)

    @property
    def sent_norm(self) -> float:
        """The largest norm among the contributions. NaN if there are none, so that a
        comparison is false: `debugger.break_on(lambda step: step.sent_norm > 1e3)`."""
        sent = self._recording.contributions(self._index) if self.phase == "backward" else []
        norms = [norm_of(grad) for grad in sent if grad is not None]
        return max((norm for norm in norms if not math.isnan(norm)), default=math.nan)

    @property
    def starts_non_finite(self) -> bool:
        """Whether this step produces an inf or a NaN that it did not get from an earlier step.
        A mask's −inf does not count, as long as the loss is finite."""
        recording, visit = self._recording, self._recording.steps[self._index]
        if self.phase == "backward":
            made = recording.contributions(self._index)
            return _trouble(made) > _trouble(recording.upstream(visit))
        values, computed_at = recording.values, recording.forward.computed_at
        given = [values.get(key) for key in visit.inputs if key is not None and computed_at[key]]
        made = [values.get(key) for key in visit.outputs]
        loss = values.get(recording.plan.loss)
        masks = loss is not None and not _trouble([loss])
        return _trouble(made, masks) > _trouble(given, masks)

    def __repr__(self) -> str:
        rule = f", rule {self.rule.name!r}" if self.rule else ""
        turn = f", iteration {', '.join(map(str, self.iteration))}" if self.iteration else ""
        return f"<Step {self._index + 1}: {self.phase} {self.operation.label!r}{turn}{rule}>"


def _trouble(arrays: Iterable[Array | None], masks: bool = False) -> int:
    """2 if there is a NaN, 1 if an inf, else 0."""
    worst = 0
    for array in arrays:
        if isinstance(array, Unkept):
            nans, infs, negative = array.non_finite
            worst = max(worst, 2 if nans else int(bool(infs or (negative and not masks))))
        elif array is not None and array.dtype.kind == "f" and array.size:
            low, high = float(array.min()), float(array.max())
            infinite = high == math.inf or (low == -math.inf and not masks)
            worst = max(worst, 2 if math.isnan(high) else int(infinite))
    return worst
