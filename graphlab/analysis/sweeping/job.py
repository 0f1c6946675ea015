"""What is done with each batch, in whichever process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphlab.analysis.diagnosis import diagnose
from graphlab.analysis.sweeping.measuring import Measures, measure
from graphlab.autodiff.registry import frozen
from graphlab.autodiff.rule_set import RuleSet
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.source import on_behalf_of
from graphlab.core.tensor_type import Array
from graphlab.debug.debugger import Debugger, WaitingDebugger

LONGEST_MESSAGE = 2000


class Outcome(NamedTuple):
    """What one batch gave, as plain data."""

    findings: tuple[dict[str, Any], ...] = ()
    measures: Measures | None = None
    failure: str | None = None


def failed(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE]


@dataclass(frozen=True, eq=False)
class Job:
    """All that a debugger has, but for the batch."""

    loss: Output
    wrt: list[Output] | None
    feeds: Mapping[Output, Array]
    rule_set: RuleSet
    backend: str | None
    max_steps: int
    retrace: Callable[[Mapping[str, Array]], Graph] | None
    _last: dict[str, tuple[Any, Debugger]] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, tuple(value for name, value in vars(self).items() if name != "_last")

    def run(self, feeds: Mapping[str, Array]) -> Outcome:
        try:
            debugger = self._fed(feeds)
            report = diagnose(debugger)
            findings = tuple(
                {**found.to_dict(), "place": str(found.source), "text": found.source.text}
                for found in report.findings
            )
            if report.error:
                return Outcome(findings, failure=failed(report.error))
            return Outcome(findings, measure(debugger, self.loss.graph, feeds))
        except Exception as error:
            return Outcome(failure=failed(error))

    def debugger(self, feeds: Mapping[str, Array]) -> Debugger:
        """A debugger of its own for a batch."""
        return self._feed(self._unfed(), feeds)

    def forget(self) -> None:
        self._last.clear()

    def _fed(self, feeds: Mapping[str, Array]) -> Debugger:
        """Going on from a batch with the same names saves the planning, and whatever the batch
        does not affect."""
        names = set(feeds)
        last_names, last = self._last.get("batch", (None, None))
        debugger = last.twin() if last and last_names == names else self._unfed()
        if self._feed(debugger, feeds).graph is self.loss.graph:  # else it was traced again
            self._last["batch"] = names, debugger
        return debugger

    def _feed(self, debugger: Debugger, feeds: Mapping[str, Array]) -> Debugger:
        # The inputs of another trace come from the same line as those of the first.
        first = next(iter(self.loss.graph.inputs), self.loss)
        with on_behalf_of(first.operation.source):
            debugger.feed(feeds)
        return debugger

    def _unfed(self) -> Debugger:
        debugger = WaitingDebugger(
            self.loss.graph,
            self.loss,
            self.feeds,
            self.wrt,
            frozen(self.rule_set),
            self.backend,
            max_steps=self.max_steps,
        )
        debugger.retrace = self.retrace
        return debugger
