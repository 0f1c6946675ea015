"""The checks that a diagnosis runs: graphlab's, and those that a user adds."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from graphlab.analysis.diagnosis.broadcast import find_broadcasts
from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.depth import find_drift
from graphlab.analysis.diagnosis.disconnected import find_disconnected
from graphlab.analysis.diagnosis.experiments.balance import find_imbalance
from graphlab.analysis.diagnosis.experiments.leak import find_leaks
from graphlab.analysis.diagnosis.experiments.mixing import find_mixing
from graphlab.analysis.diagnosis.experiments.underflow import find_underflow
from graphlab.analysis.diagnosis.finding import SEVERITIES, Finding
from graphlab.analysis.diagnosis.loss_input import find_loss_inputs
from graphlab.analysis.diagnosis.non_finite import find_non_finite
from graphlab.analysis.diagnosis.rules import find_failure, find_wrong_rules
from graphlab.analysis.diagnosis.saturation import find_saturation
from graphlab.analysis.diagnosis.zeros import find_zeros
from graphlab.core.errors import GraphError, unknown_name
from graphlab.debug.debugger import Debugger


class Needs(IntEnum):
    """How far a recording must have got."""

    INPUTS = 0
    FORWARD = 1
    BACKWARD = 2
    FINITE = 3


class Check(NamedTuple):
    kinds: tuple[str, ...]
    find: Callable[[Case], Iterable[Finding]]
    needs: Needs
    needs_elements: bool = False
    """Whether it misses something where a recording has only statistics."""


_OURS = (
    Check(("non-finite-value", "non-finite-gradient"), find_non_finite, Needs.INPUTS),
    Check(("in-place",), find_failure, Needs.FORWARD),
    Check(("wrong-rule",), find_wrong_rules, Needs.FORWARD),
    Check(("broadcast",), find_broadcasts, Needs.FORWARD, True),
    Check(("disconnected",), find_disconnected, Needs.FORWARD),
    Check(("loss-input",), find_loss_inputs, Needs.FINITE, True),
    Check(("batch-mixing",), find_mixing, Needs.FINITE, True),
    Check(("future-leak",), find_leaks, Needs.FINITE, True),
    Check(("underflow",), find_underflow, Needs.FINITE, True),
    Check(("exploding", "vanishing"), find_drift, Needs.FINITE),
    Check(("zero-gradient",), find_zeros, Needs.FINITE, True),
    Check(("zero-gradient", "vanishing"), find_saturation, Needs.FINITE, True),
    Check(("loss-balance",), find_imbalance, Needs.FINITE, True),
)
UserCheck = Callable[[Debugger], Iterable[Finding] | None]


class Checks:
    """The checks of `gl.diagnose`, the Findings tab, a watch and a sweep in this process."""

    def __init__(self) -> None:
        self._added: dict[str, Check] = {}

    def register(self, kind: str, check: UserCheck | None = None) -> Any:
        """Add `check(debugger)`, which yields a `Finding` for each fault of this kind. Also works
        as a decorator. Reusing a kind replaces that check."""
        if not isinstance(kind, str) or not kind:
            raise GraphError('Name the kind of fault: @gl.checks.register("large-logits").')
        if any(kind in ours.kinds for ours in _OURS):
            raise GraphError(f"{kind!r} is one of graphlab's own kinds. Choose another name.")
        if check is None:
            return lambda check: self.register(kind, check)
        if not callable(check):
            raise GraphError(f"A check is a function of a debugger, not {check!r}.")
        self._added = self._added | {kind: Check((kind,), _guarded(kind, check), Needs.BACKWARD)}
        return check

    def remove(self, kind: str) -> None:
        """Take out a check that was registered."""
        if kind not in self._added:
            raise unknown_name("registered check", kind, self._added)
        self._added = {name: check for name, check in self._added.items() if name != kind}

    def __iter__(self) -> Iterator[Check]:
        return iter([*_OURS, *self._added.values()])

    def __repr__(self) -> str:
        kinds = dict.fromkeys(kind for check in self for kind in check.kinds)
        return f"<Checks: {', '.join(kinds)}>"


def _guarded(kind: str, check: UserCheck) -> Callable[[Case], list[Finding]]:
    """A check that fails must not hide what the others find."""

    def find(case: Case) -> list[Finding]:
        twin = case.debugger.twin()
        twin.seek(len(twin.steps))
        try:
            found = list(check(twin) or ())
            for finding in found:
                is_whole = isinstance(finding, Finding) and finding.severity in SEVERITIES
                if not (is_whole and finding.operation and finding.operation.graph is twin.graph):
                    raise TypeError(f"{finding!r:.60} is no gl.Finding at a node of this graph.")
        except Exception as error:
            case.unchecked[kind] = f"The check raised {type(error).__name__}: {error}"
            return []
        return found

    return find


checks = Checks()
