"""Trying each proposal on the recording, and keeping those that cure the finding."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding, Fix, remedy_code
from graphlab.analysis.diagnosis.fixes.lines import Line, is_written
from graphlab.analysis.diagnosis.fixes.proposals import Proposal, proposals_for
from graphlab.analysis.diagnosis.fixes.rewriting import rewritten
from graphlab.analysis.diagnosis.report import Report
from graphlab.autodiff.registry import frozen
from graphlab.core.errors import GraphlabError
from graphlab.core.import_record import import_record
from graphlab.debug.debugger import Debugger

MOST_FAULTS = 3
"""How many NaNs of different origins one fix may take on together."""
QUICK_STEPS, QUICK_ELEMENTS = 1000, 1_000_000


class _Trial(NamedTuple):
    description: str
    diff: str | None
    apply: Callable[[], Debugger]
    is_rule: bool = False


class Fixer:
    """For the findings of one debugger, which never changes."""

    def __init__(
        self,
        debugger: Debugger,
        diagnose: Callable[[Debugger], Report],
        is_torch: bool | None = None,
    ) -> None:
        self._debugger, self._diagnose = debugger, diagnose
        is_observed = import_record(debugger.graph).observed is not None
        self._is_torch = is_observed if is_torch is None else is_torch
        self.findings: tuple[Finding, ...] = ()

    @property
    def is_quick(self) -> bool:
        """Whether a report may try fixes just to be printed. A user's rule may print too."""
        recording = self._debugger.recording()
        is_small = sum(value.size for value in recording.values.values()) < QUICK_ELEMENTS
        are_ours = all(
            not rule or rule.builtin or rule.name == "default" for rule in recording.rules.values()
        )
        return is_small and are_ours and len(recording.steps) < QUICK_STEPS

    def __call__(self, finding: Finding, depth: int = 1) -> tuple[Fix, ...]:
        """The best change to the code, and the rule that the finding suggests, if they work."""
        with warnings.catch_warnings(action="ignore"):
            rules = [self._tried(finding, x, depth) for x in self._with_remedy(finding)]
            edits = (self._tried(finding, trial, depth) for trial in self._edits(finding))
            return tuple(filter(None, [next(filter(None, edits), None), *rules]))

    def _with_remedy(self, finding: Finding) -> Iterator[_Trial]:
        if remedy := finding.remedy:

            def apply() -> Debugger:
                twin = self._debugger.twin(frozen(self._debugger.recording().rule_set))
                twin.rules.use(remedy.op_type, remedy.rule, at=remedy.at)
                return twin

            yield _Trial(remedy_code(remedy), None, apply, True)

    def _edits(self, finding: Finding) -> Iterator[_Trial]:
        recording = self._debugger.recording()
        with recording.backend.computing():
            evidence = Evidence(self._debugger)
            if not evidence.is_whole or recording.plan.routed or recording.forward.error:
                return
            proposals = list(proposals_for(evidence, finding, self._is_torch))
        for proposal in proposals:
            yield self._everywhere(proposal)
        is_half = any(value.dtype == np.float16 for value in recording.values.values())
        if is_half and (finding.kind.startswith("non-finite") or finding.kind == "underflow"):
            yield _Trial("Compute in float32.", None, partial(rewritten, self._debugger, {}, True))

    def _everywhere(self, proposal: Proposal) -> _Trial:
        """A change to a line changes every node that the same expression makes."""
        node, line = proposal.node, Line(proposal.node.source)
        twins = [
            other
            for other in self._debugger.latest.plan.operations
            if (other.source, other.type) == (node.source, node.type)
            if is_written(other) == is_written(node)
        ]
        names = (node.type.lower(),) if is_written(node) else proposal.types
        found = line.expressions(*names) or line.expressions(*proposal.types)
        diff = None
        if found and not len(twins) % len(found):
            place = twins.index(node) % len(found)
            twins = twins[place :: len(found)]
            change = proposal.reword and proposal.reword(line, found[place])
            diff = line.diff([change]) if change else None
        edits = dict.fromkeys(twins, proposal.edit)
        said = f"{proposal.description[:-1]}, at {node.source}."
        return _Trial(said, diff, partial(rewritten, self._debugger, edits))

    def _tried(self, finding: Finding, trial: _Trial, depth: int) -> Fix | None:
        try:
            after = self._diagnose(debugger := trial.apply())
        except (GraphlabError, ValueError, TypeError):  # it does not fit another node of that line
            return None
        left = [x for x in after.findings if x.severity != "note" or _cause(x) == _cause(finding)]
        others = set(map(_cause, self.findings)) - {_cause(finding)}
        is_non_finite = finding.kind.startswith("non-finite")
        # A NaN hides whatever else is wrong. But the fix must do no harm where it is made.
        new = [x for x in left if _cause(x) not in others]
        harm = [
            x
            for x in new
            if x.severity == "error" or (not is_non_finite and x.kind == finding.kind)
        ]
        harm += [
            x for x in new if x.kind in ("exploding", finding.kind) and x.source == finding.source
        ]
        later = [x for x in left if x.kind.startswith("non-finite")] if is_non_finite else []
        if after.error or any(x not in later or _cause(x)[1:] == _cause(finding)[1:] for x in harm):
            return None
        if not later:
            return Fix(trial.description, trial.diff, trial.apply, trial.is_rule)
        if depth == MOST_FAULTS or trial.is_rule:
            return None
        fixer = Fixer(debugger, self._diagnose, self._is_torch)
        fixer.findings = after.findings
        for rest in fixer(later[0], depth + 1)[:1]:
            # Two changes to one line cannot be shown as if each were alone.
            is_apart = trial.diff and rest.diff and later[0].source != finding.source
            diff = f"{trial.diff}\n{rest.diff}" if is_apart else None
            return Fix(f"{trial.description} {rest.description}", diff, rest.apply)
        return None


def _cause(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.source, finding.node.type
