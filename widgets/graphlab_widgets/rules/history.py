"""The states that a registry has been in, for undo, redo, and restoring one rule."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphlab.autodiff.registry import GradientRegistry
from graphlab.autodiff.rule_set import Layer, Place


class History:
    """It follows every change, whether that is made on the page or in Python."""

    def __init__(self, rules: GradientRegistry) -> None:
        self.rules = rules
        self.past: list[Layer] = []
        self.undone: list[Layer] = []
        self._present = rules.layer
        rules.listeners.add(self._note)

    def _note(self, place: object) -> None:
        if self.rules.layer != self._present:
            self.past.append(self._present)
            self._present, self.undone = self.rules.layer, []

    def undo(self) -> None:
        self._go(self.past, self.undone)

    def redo(self) -> None:
        self._go(self.undone, self.past)

    def _go(self, source: list[Layer], behind: list[Layer]) -> None:
        if source:
            behind.append(self._present)
            self._present = source.pop()
            self.rules.restore(self._present)

    @contextmanager
    def one_change(self) -> Iterator[None]:
        length = len(self.past)
        try:
            yield
        finally:
            del self.past[length + 1 :]

    def earlier_choices(self, place: Place) -> list[Layer]:
        """The present state, but with each earlier rule at this one place; the latest first."""
        now, found = self._present, []
        for old in reversed(self.past):
            choices = {at: name for at, name in now.choices.items() if at != place}
            own = dict(now.registered.get(place.op_type, {}))
            if (name := old.choices.get(place)) is not None:
                choices[place] = name
                own.pop(name, None)
                own |= {n: r for n, r in old.registered.get(place.op_type, {}).items() if n == name}
            layer = Layer(
                {**now.registered, place.op_type: own} if own else now.registered, choices
            )
            if layer != now and layer not in found:
                found.append(layer)
        return found
