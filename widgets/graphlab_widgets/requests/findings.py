"""The diagnosis and the rule checks, as plain data for the page."""

from weakref import WeakKeyDictionary

from graphlab.analysis.diagnosis import Finding, diagnose
from graphlab.analysis.gradcheck import check_rules
from graphlab.analysis.gradcheck.marking import mark_at
from graphlab.autodiff.rule import Rule
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab_widgets.requests.element import chain_rule, term
from graphlab_widgets.wire.structure import Json, drawn, place

# What counts as quick goes by size, since a time would depend on what else the machine does.
_MOST_STEPS = 4000
_MOST_ELEMENTS = 2_000_000
_MOST_CHECKED = 50_000  # elements
_NEIGHBOURS = 4


class Findings:
    """The page also asks `unasked`, with no gesture behind it. That gets None where the answer
    would hold the kernel up, or run a user's rule, which may print or stop."""

    REQUESTS = ("diagnosis", "check")

    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger
        self._known: WeakKeyDictionary[Recording, Json] = WeakKeyDictionary()

    def diagnosis(self, unasked: bool) -> Json | None:
        recording = self.debugger.recording()
        if recording not in self._known:
            rules = recording.rules
            elements = sum(value.size for value in recording.values.values())
            slow = elements > _MOST_ELEMENTS or len(recording.steps) > _MOST_STEPS
            if unasked and (slow or not all(map(_is_ours, rules.values()))):
                return None
            self._known[recording] = diagnosis_of(self.debugger)
        return self._known[recording]

    def check(self, node: str, unasked: bool) -> Json | None:
        recording, operation = self.debugger.recording(), self.debugger.graph.operation(node)
        visits = [visit for visit in recording.steps if visit.operation is operation]
        values = (v for visit in visits for v in recording.forward.values_at(visit).values())
        slow = len(visits) > _MOST_STEPS // 100 or sum(v.size for v in values) > _MOST_CHECKED
        if unasked and (slow or not _is_ours(recording.rules.get(operation))):
            return None
        if operation.type in recording.rule_set.withheld and recording.rules.get(operation):
            mark = mark_at(self.debugger, operation)
            if mark is not None:
                return {"verdict": "passed" if mark else "wrong", "message": mark.message}
        (check,) = check_rules(self.debugger, [operation])
        return {"verdict": check.verdict, "message": check.message}


def diagnosis_of(debugger: Debugger) -> Json:
    report, recording = diagnose(debugger), debugger.recording()
    return {
        "headline": report.headline(),
        "coverage": report.coverage(),
        "findings": [_described(finding, recording) for finding in report.findings],
    }


def _is_ours(rule: Rule | None) -> bool:
    return rule is None or rule.function.__module__.startswith("graphlab.")


def _described(finding: Finding, recording: Recording) -> Json:
    number = drawn(recording.plan)
    return {
        **finding.to_dict(),
        **place(finding.source),
        "reached": [number[operation] for operation in finding.reached if operation in number],
        "element": _element(finding, recording),
    }


def _element(finding: Finding, recording: Recording) -> Json | None:
    """The element at fault among its neighbours, and the chain rule there."""
    tensor, index = finding.tensor, finding.element
    if tensor is None or not index:
        return None
    position = recording.completed if finding.position is None else finding.position
    value, gradient = recording.on_show(tensor, position)
    if value is None:
        return None
    first = max(0, min(index[-1] - _NEIGHBOURS // 2, value.shape[-1] - _NEIGHBOURS))
    near = (*index[:-1], slice(first, first + _NEIGHBOURS))
    rows = {
        role: [term(x, "", role)._asdict() for x in recording.backend.to_host(array[near]).tolist()]
        for role, array in (("value", value), ("gradient", gradient))
        if array is not None
    }
    origin, lines = finding.operation, []
    result = recording.on_show(origin.outputs[0], position)[0]
    in_backward = position > recording.forward.length
    if in_backward and origin.definition.elementwise and getattr(result, "shape", 0) == value.shape:
        lines = chain_rule(recording, origin.outputs[0], position, index)
    return {
        "node": tensor.operation.name,
        "output": tensor.index,
        "index": index,
        "first": first,
        "rows": rows,
        "lines": [[part._asdict() for part in line] for line in lines],
    }
