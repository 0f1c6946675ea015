"""What happens to the parameters and their gradients, told from the writes to their memory.

So an update or a clipping that is written by hand is seen like one of PyTorch's.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import torch

from graphlab.core.observation import Event, EventKind
from graphlab.core.source import Source
from graphlab.interop.torch import internals
from graphlab.interop.torch.observing.measuring import fetched, norm

SAMPLED = 2**16
"""A larger parameter's update is measured on about this many of its elements."""
Norms = list[torch.Tensor]


@dataclass
class _Entry:
    """An event whose numbers are still on the device."""

    kind: EventKind
    source: Source
    before: Norms
    after: Norms | None = None
    weights: dict[int, torch.Tensor] = field(default_factory=dict)
    updates: dict[int, Norms] = field(default_factory=dict)


class History:
    def __init__(self) -> None:
        self.parameters: dict[int, torch.Tensor] = {}
        self._entries: list[_Entry] = []
        self._weights: dict[int, list[torch.Tensor]] = {}  # by storage
        self._gradients: set[int] = set()
        self._anchors: list[object] = []

    def before_backward(self, source: Source, parameters: Iterable[torch.Tensor]) -> None:
        self._close()
        self.parameters.update((id(parameter), parameter) for parameter in parameters)
        self._entries.append(_Entry("backward", source, self._norms()))

    def after_backward(self) -> None:
        self._close()
        self._weights = {}
        for parameter in self.parameters.values():
            self._weights.setdefault(internals.storage_id(parameter), []).append(parameter)
        self._gradients = set(map(internals.storage_id, self._grads()))
        self._anchors = list(map(internals.anchor, (*self.parameters.values(), *self._grads())))

    def is_weight(self, tensor: torch.Tensor) -> bool:
        return internals.storage_id(tensor) in self._weights

    def is_gradient(self, tensor: torch.Tensor) -> bool:
        return internals.storage_id(tensor) in self._gradients

    def before_update(self, written: torch.Tensor, source: Source) -> None:
        entry = self.begin("step", source)
        for parameter in self._weights[internals.storage_id(written)]:
            if id(parameter) not in entry.weights:
                entry.weights[id(parameter)] = _sampled(parameter)

    def before_assigning(
        self, parameter: torch.Tensor, grad: torch.Tensor | None, source: Source
    ) -> None:
        """For `parameter.grad = grad`."""
        if id(parameter) in self.parameters and grad is not parameter.grad:
            self.begin("clear" if grad is None else "change", source)
            if grad is not None:
                self._gradients.add(internals.storage_id(grad))
                self._anchors.append(internals.anchor(grad))

    def begin(self, kind: EventKind, source: Source) -> _Entry:
        """What one line does to parameter after parameter is one event."""
        last = self._entries[-1]
        if last.after is not None or (last.kind, last.source) != (kind, source):
            self._close()
            self._entries.append(_Entry(kind, source, last.after or []))
        return self._entries[-1]

    def _close(self) -> None:
        if self._entries and (entry := self._entries[-1]).after is None:
            entry.after = self._norms()
            while entry.weights:
                key, old = entry.weights.popitem()
                entry.updates[key] = [norm(_sampled(self.parameters[key]) - old), norm(old)]

    def _grads(self) -> list[torch.Tensor]:
        return [x.grad for x in self.parameters.values() if x.is_leaf and x.grad is not None]

    def _norms(self) -> Norms:
        return [norm(grad) for grad in self._grads()]

    def events(self, name_of: Callable[[torch.Tensor], str]) -> list[Event]:
        self._close()
        events = []
        for entry in self._entries:
            before, after = (
                math.hypot(*fetched(norms)) if norms else None
                for norms in (entry.before, entry.after)
            )
            moved = [key for key in self.parameters if key in entry.updates]
            sizes = fetched([size for key in moved for size in entry.updates[key]])
            updates = {
                name_of(self.parameters[key]): change / size if size else change and math.inf
                for key, change, size in zip(moved, sizes[::2], sizes[1::2], strict=True)
            }
            events.append(Event(entry.kind, entry.source, before, after, updates))
        return events


def _sampled(parameter: torch.Tensor) -> torch.Tensor:
    """An odd stride, so that it does not keep to a few columns."""
    parameter = internals.local_part(parameter)
    stride = parameter.numel() // SAMPLED | 1
    wide = torch.promote_types(parameter.dtype, torch.float32)
    return parameter.detach().reshape(-1)[::stride].to(wide, copy=True)


def kind_of_write(op: str, operands: int, written: int) -> EventKind:
    """What an op that writes to gradients does. Clipping multiplies by a factor that was computed,
    and so is a tensor."""
    if "unscale" in op:
        return "unscale"
    if "zero" in op:
        return "clear"
    return "clip" if "clamp" in op or ("mul" in op and operands > written) else "change"
