"""Changing inputs and parameters from the page: setting, nudging, descending; and the loss."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from graphlab.core.errors import FeedError, GraphError, NotKeptError
from graphlab.core.import_record import import_record
from graphlab.core.output import Output
from graphlab.core.spec import VARIABLE
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.unkept import is_unkept
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.explain.summary import number
from graphlab_widgets.teaching.curve import curve
from graphlab_widgets.teaching.paths import paths
from graphlab_widgets.wire.schema import Experiments, Nudge

_MOST_TYPED = 12
_MOST_STEPS = 1000
_MOST_LISTED = 12
_DATA = {"x", "xs", "y", "ys", "t", "data", "inputs", "target", "targets", "label", "labels"}


class ExperimentRequests:
    REQUESTS = (
        *("experiments", "set_value", "nudge", "descend", "reset_values", "feed_random"),
        *("set_loss", "reset_loss"),
    )

    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self._first: dict[str, Array] = {}
        self._losses: list[float] = []
        self._first_loss = (
            debugger.latest.plan.loss_label,
            debugger.loss.label,
            debugger.latest.plan.part,
        )

    @property
    def loss_changed(self) -> bool:
        return self.debugger.latest.plan.loss_label != self._first_loss[0]

    def set_loss(self, node: str, output: int, index: str) -> None:
        """`index` is as it was typed: nothing, a class, or an index such as "0, :, 3"."""
        parts = re.split(r"\s*[,; ]\s*", index.replace("−", "-").strip("[]() "))
        if not all(re.fullmatch(r"-?\d{1,9}|:", part) for part in parts if parts != [""]):
            raise GraphError(f"Type a class, such as 3, or an index, such as 0, 3; not {index!r}.")
        key = tuple(slice(None) if part == ":" else int(part) for part in parts if part)
        tensor = self.debugger.graph.operation(node).outputs[output]
        self.debugger.set_loss(tensor, key[0] if len(key) == 1 else key or None)
        self._losses = []

    def reset_loss(self) -> None:
        _, name, part = self._first_loss
        self.debugger.set_loss(name, part and part.key[:-1])
        self._losses = []

    def experiments(self, node: str, position: int) -> Experiments:
        """What there is to try on a node."""
        recording, operation = self.debugger.recording(), self.debugger.graph.operation(node)
        leaf = operation.outputs[0]
        value = recording.values.get(leaf) if operation in recording.plan.leaves else None
        value = None if is_unkept(value) else value
        movable = (
            value is not None and is_float(leaf) and leaf not in import_record(leaf.graph).fixed
        )
        wrt = [x for x in recording.plan.wrt if x.operation in recording.plan.leaves]
        trained, listed = _trained(wrt), wrt if len(wrt) <= _MOST_LISTED else []
        with recording.backend.computing():
            return {
                "values": _typed(value) if movable else None,
                "canNudge": movable and not recording.error and leaf in recording.gradients,
                "paths": _if_kept(paths, recording, leaf) if movable else None,
                "curve": _if_kept(curve, recording, operation, position),
                "leaves": [{"name": x.label, "trained": x in trained} for x in listed],
                "losses": [loss if math.isfinite(loss) else None for loss in self._losses],
                "lossText": number(self._losses[-1]) if self._losses else "",
                "canReset": bool(self._first),
            }

    def set_value(self, node: str, element: int, value: float) -> None:
        self._losses = []
        array = self.debugger.recording().values[self.debugger.graph[node]].copy()
        array.reshape(-1)[element] = value
        self._feed({node: array})

    def nudge(self, node: str, step: float) -> Nudge:
        """Move the element that the loss depends on most, and see if the gradient predicted it."""
        before = self._complete()
        leaf = self.debugger.graph[node]
        gradient = before.gradients[leaf]
        element = int(abs(gradient).argmax())
        old = float(before.values[leaf].ravel()[element])
        self.set_value(node, element, old + step)
        after = self._complete()
        moved = float(after.values[self.debugger.graph[node]].ravel()[element]) - old
        slope = float(gradient.ravel()[element])
        index = ", ".join(map(str, np.unravel_index(element, gradient.shape)))
        return {
            "leaf": f"{node}[{index}]" if index else node,
            "step": number(moved),
            "gradient": number(slope),
            "predicted": number(slope * moved),
            "change": number(_loss(after) - _loss(before)),
        }

    def descend(self, rate: float, steps: int, leaves: list[str] | None) -> None:
        if not 0 < steps <= _MOST_STEPS:
            raise FeedError(f"Descend takes 1 to {_MOST_STEPS} steps at a time.")
        recording = self._complete()
        names = [x.label for x in _trained(list(recording.plan.wrt))] if leaves is None else leaves
        if not self._losses or self._losses[-1] != _loss(recording):
            self._losses = [_loss(recording)]
        for _ in range(steps):
            if not math.isfinite(self._losses[-1]):
                raise FeedError("The loss is no longer finite. Reset the values; lower the rate.")
            values, gradients = recording.values, recording.gradients
            moving = [x for name in names if (x := self.debugger.graph[name]) in gradients]
            with recording.backend.computing():
                self._feed({x.label: values[x] - rate * gradients[x] for x in moving})
            recording = self._complete()
            self._losses.append(_loss(recording))

    def reset_values(self) -> None:
        self.debugger.feed(self._first)
        self._first, self._losses = {}, []

    def feed_random(self) -> None:
        """Fill the inputs that have no value. An unknown first size becomes 1, any other 32."""
        rng, feeds = np.random.default_rng(0), {}
        for operation in self.debugger.recording().plan.unfed:
            (x,) = operation.outputs
            sizes = enumerate(x.shape or ())
            shape = [(32 if axis else 1) if size is None else size for axis, size in sizes]
            # 0 and 1 are valid as token ids, masks and classes alike.
            feeds[x] = rng.standard_normal(shape) if is_float(x) else rng.integers(2, size=shape)
        self.debugger.feed(feeds)

    def _feed(self, feeds: dict[str, Array]) -> None:
        values, graph = self.debugger.recording().values, self.debugger.graph
        old = {name: values[graph[name]] for name in feeds}
        self.debugger.feed(feeds)
        self._first = old | self._first

    def _complete(self) -> Recording:
        recording = self.debugger.recording()
        recording.require(len(recording.steps))
        return recording


def _if_kept(function: Callable[..., Any], *args: Any) -> Any:
    with suppress(NotKeptError):
        return function(*args)


def _loss(recording: Recording) -> float:
    value, part = recording.values[recording.plan.loss], recording.plan.part
    return float((value[part.key] if part else value).sum(dtype=float))


def _typed(value: Array) -> list[str]:
    """With every digit, so that a box that is left alone changes nothing."""
    small = value.size <= _MOST_TYPED
    return [str(value.dtype.type(x)) for x in value.ravel().tolist()] if small else []


def _trained(wrt: list[Output]) -> set[Output]:
    """A guess, which the page lets one change: the variables, or what is not named like data."""
    variables = {x for x in wrt if x.operation.definition is VARIABLE}
    return variables or {x for x in wrt if x.label.lower() not in _DATA} or set(wrt)
