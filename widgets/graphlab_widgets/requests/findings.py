"""The diagnosis, the breakdown and the rule checks, as plain data for the page."""

import math
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from graphlab.analysis.breakdown import By, Part, breakdown
from graphlab.analysis.diagnosis import Finding, Fix, diagnose
from graphlab.analysis.gradcheck import check_rules
from graphlab.analysis.gradcheck.marking import mark_at
from graphlab.autodiff.rule import Rule
from graphlab.core.errors import GraphlabError, NotKeptError
from graphlab.core.tensor_type import Array
from graphlab.core.unkept import is_unkept
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.explain.steps import Term, term
from graphlab.explain.summary import number
from graphlab_widgets.requests.element import chain_rule
from graphlab_widgets.wire.schema import (
    BreakdownInfo,
    CheckResult,
    Diagnosis,
    FaultyElement,
    FindingInfo,
    FixInfo,
    GradientPart,
)
from graphlab_widgets.wire.structure import node_numbers, place

# What counts as quick goes by size, since a time would depend on what else the machine does.
_MOST_STEPS = 4000
_MOST_ELEMENTS = 2_000_000
_MOST_CHECKED = 50_000  # elements
_NEIGHBOURS = 4
_PARTS = 32


class DiagnosisRequests:
    """An `automatic` request comes without a click. It gets None where the answer would keep the
    kernel busy, or would run a user's rule, which may print or stop at a breakpoint."""

    REQUESTS = ("diagnosis", "fixes", "breakdown", "check")

    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self._known: WeakKeyDictionary[Recording, Diagnosis] = WeakKeyDictionary()

    def diagnosis(self, automatic: bool) -> Diagnosis | None:
        recording = self.debugger.recording()
        if recording not in self._known:
            if automatic and not _is_quick(recording, passes=1):
                return None
            self._known[recording] = diagnosis_of(self.debugger)
        return self._known[recording]

    def fixes(self, finding: int) -> list[FixInfo]:
        """Those of the finding with this number, where trying them has waited to be asked for."""
        found = diagnose(self.debugger).findings[finding]
        return _fixes(found, found.fixes)

    def breakdown(self, by: By, at: str | None, automatic: bool) -> BreakdownInfo | None:
        if automatic and not _is_quick(self.debugger.recording(), 4 if by == "term" else _PARTS):
            return None
        try:
            found = breakdown(self.debugger, by=by, at=at, limit=_PARTS)
        except GraphlabError as error:
            return {"title": str(error), "parts": []}
        return {"title": found.title, "parts": [_part(part) for part in found]}

    def check(self, node: str, automatic: bool) -> CheckResult | None:
        recording, operation = self.debugger.recording(), self.debugger.graph.operation(node)
        visits = [visit for visit in recording.steps if visit.operation is operation]
        values = (v for visit in visits for v in recording.forward.values_at(visit).values())
        slow = len(visits) > _MOST_STEPS // 100 or sum(v.size for v in values) > _MOST_CHECKED
        if automatic and (slow or not _is_ours(recording.rules.get(operation))):
            return None
        if operation.type in recording.rule_set.withheld and recording.rules.get(operation):
            mark = mark_at(self.debugger, operation)
            if mark is not None:
                return {"verdict": "passed" if mark else "wrong", "message": mark.message}
        (check,) = check_rules(self.debugger, [operation])
        return {"verdict": check.verdict, "message": check.message}


def diagnosis_of(debugger: Debugger) -> Diagnosis:
    report, recording = diagnose(debugger), debugger.recording()
    return {
        "headline": report.headline(),
        "coverage": report.coverage(),
        "findings": [_described(finding, recording) for finding in report.findings],
    }


def _is_quick(recording: Recording, passes: int) -> bool:
    elements = sum(value.size for value in recording.values.values() if not is_unkept(value))
    size = max(elements / _MOST_ELEMENTS, len(recording.steps) / _MOST_STEPS)
    return size * passes <= 1 and all(map(_is_ours, recording.rules.values()))


def _part(part: Part) -> GradientPart:
    cosine = None if math.isnan(part.cosine_to_rest) else part.cosine_to_rest
    share = None if math.isnan(part.share) else part.share
    return {"name": part.name, "norm": number(part.norm), "share": share, "cosine": cosine}


def _fixes(finding: Finding, fixes: Sequence[Fix]) -> list[FixInfo]:
    return [
        {
            "description": x.description,
            "diff": x.diff,
            "remedy": finding.remedy if x.is_rule else None,
        }
        for x in fixes
    ]


def _is_ours(rule: Rule | None) -> bool:
    return rule is None or rule.function.__module__.startswith("graphlab.")


def _described(finding: Finding, recording: Recording) -> FindingInfo:
    numbers, fixes = node_numbers(recording.plan), finding.fixes_at_hand
    return {
        **place(finding.source),
        "kind": finding.kind,
        "severity": finding.severity,
        "operation": finding.node.name,
        "title": finding.title,
        "message": finding.message,
        "fix": finding.fix,
        "position": finding.position,
        "consequences": finding.consequences,
        "fixes": None if fixes is None else _fixes(finding, fixes),
        "reached": [numbers[operation] for operation in finding.reached if operation in numbers],
        "element": _element(finding, recording),
    }


def _element(finding: Finding, recording: Recording) -> FaultyElement | None:
    """The element at fault among its neighbours, and the chain rule there."""
    tensor, index = finding.tensor, finding.element
    if tensor is None or not index:
        return None
    position = recording.completed if finding.position is None else finding.position
    value, gradient = recording.value_and_gradient(tensor, position)
    if value is None or is_unkept(value):
        return None
    first = max(0, min(index[-1] - _NEIGHBOURS // 2, value.shape[-1] - _NEIGHBOURS))
    near = (*index[:-1], slice(first, first + _NEIGHBOURS))

    def neighbours(array: Array | None, role: str) -> list[Term]:
        numbers = (
            []
            if array is None or is_unkept(array)
            else recording.backend.to_host(array[near]).tolist()
        )
        return [term(x, "", role) for x in numbers]

    origin, lines = finding.node, []
    result = recording.value_and_gradient(origin.outputs[0], position)[0]
    in_backward = position > recording.forward.length
    if in_backward and origin.definition.elementwise and getattr(result, "shape", 0) == value.shape:
        with suppress(NotKeptError):
            lines = chain_rule(recording, origin.outputs[0], position, index)
    return {
        "node": tensor.operation.name,
        "output": tensor.index,
        "index": index,
        "first": first,
        "values": neighbours(value, "value"),
        "gradients": neighbours(gradient, "gradient"),
        "lines": lines,
    }
