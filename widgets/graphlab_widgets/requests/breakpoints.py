"""Setting breakpoints from the page."""

from dataclasses import dataclass

from graphlab.debug.debugger import Debugger
from graphlab.debug.step import Step
from graphlab_widgets.wire.schema import Limits


@dataclass(frozen=True)
class _BreakOnLimits:
    non_finite: bool = False
    above: float | None = None
    below: float | None = None

    def __call__(self, step: Step) -> bool:
        if self.non_finite and step.starts_non_finite:
            return True
        if self.above is None and self.below is None:
            return False
        norm = step.sent_norm
        too_large = self.above is not None and norm > self.above
        return too_large or (self.below is not None and norm < self.below)


class BreakpointRequests:
    REQUESTS = ("toggle_breakpoint", "break_on_numbers")

    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self._stops: tuple[object, object, list[int]] = None, None, []

    def toggle_breakpoint(self, node: str) -> None:
        if node in self.nodes():
            self.debugger.clear_breakpoints(node)
        else:
            self.debugger.break_on(self.debugger.graph.operation(node))

    def break_on_numbers(self, limits: Limits) -> None:
        self.debugger.clear_breakpoints(self._on_limits())
        wanted = _BreakOnLimits(limits["nonFinite"], limits["above"], limits["below"])
        if wanted != _BreakOnLimits():
            self.debugger.break_on(wanted)

    def nodes(self) -> list[str]:
        return [where for where, _ in self.debugger.breakpoints if isinstance(where, str)]

    def limits(self) -> Limits:
        found = self._on_limits()
        return {"nonFinite": found.non_finite, "above": found.above, "below": found.below}

    def positions(self) -> list[int]:
        """Where `run` would stop, so that the page can play without the kernel."""
        debugger = self.debugger
        recording, breakpoints = debugger.recording(), debugger.breakpoints
        if self._stops[:2] != (recording, breakpoints):
            steps = debugger.steps[: recording.completed] if breakpoints else ()
            stops = [i + 1 for i, step in enumerate(steps) if self._breaks_at(step)]
            self._stops = recording, breakpoints, stops
        return self._stops[2]

    def _breaks_at(self, step: Step) -> bool:
        try:
            return self.debugger.breaks_at(step)
        except Exception:  # `run` would stop here too, with the error
            return True

    def _on_limits(self) -> _BreakOnLimits:
        points = (point.where for point in self.debugger.breakpoints)
        return next((at for at in points if isinstance(at, _BreakOnLimits)), _BreakOnLimits())
