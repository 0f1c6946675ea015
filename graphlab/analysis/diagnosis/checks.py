"""Running every check on a recording, and keeping one finding per cause."""

from collections.abc import Iterable
from typing import Any

from graphlab.analysis.diagnosis.broadcast import find_broadcasts
from graphlab.analysis.diagnosis.depth import find_drift
from graphlab.analysis.diagnosis.disconnected import find_disconnected
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import KINDS, SEVERITIES, Finding
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.non_finite import find_non_finite
from graphlab.analysis.diagnosis.report import Report
from graphlab.analysis.diagnosis.rules import find_wrong_rules
from graphlab.analysis.diagnosis.saturation import find_saturation
from graphlab.analysis.diagnosis.zeros import find_zeros
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger
from graphlab.ops.framework.dispatch import not_tracing

_OF_SIZES = ("exploding", "zero-gradient", "vanishing")


def diagnose(thing: Any, /, *args: Any, **kwargs: Any) -> Report:
    """Where a gradient went wrong, why, and how to fix it.

    `thing` is a debugger, a graph, an output or a path, with any feeds; or a function or a
    PyTorch module followed by its arguments. A debugger is left as it was, also by feeds.
    """
    # A twin takes the feeds, and keeps its rules whatever another thread swaps.
    if isinstance(thing, Debugger):
        debugger = as_debugger(thing.twin(), *args, **kwargs)
    else:
        debugger = as_debugger(thing, *args, **kwargs).twin()
    recording = debugger.recording()
    with debugger.graph.running(), recording.backend.computing(), not_tracing():
        evidence = Evidence(debugger)
        findings, unchecked = _run_checks(debugger, evidence)
        kept = _one_per_cause(evidence, findings)
    checked = tuple(kind for kind in KINDS if kind not in unchecked)
    return Report(kept, checked, unchecked, recording.error)


def _run_checks(debugger: Debugger, evidence: Evidence) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and the kinds that could not be looked for, with the reason."""
    recording = evidence.recording
    if recording.plan.unfed:
        return [], dict.fromkeys(KINDS, "There are no numbers: give the inputs.")
    findings = list(find_non_finite(evidence))
    if recording.forward.error:
        return findings, dict.fromkeys(KINDS[1:], "The forward pass did not finish.")
    flow = Flow(evidence)
    wrong, doubt = find_wrong_rules(debugger, evidence)
    unchecked = {"wrong-rule": doubt} if doubt else {}
    findings += [*wrong, *find_broadcasts(evidence, flow), *find_disconnected(evidence, flow)]
    if recording.error or not evidence.parameters:
        why = "The backward pass did not finish." if recording.error else "Nothing has a gradient."
        return findings, unchecked | dict.fromkeys(("non-finite-gradient", *_OF_SIZES), why)
    if any(finding.severity == "error" and finding.kind in KINDS[:2] for finding in findings):
        why = "Sizes mean nothing until the NaN or inf is gone."
        return findings, unchecked | dict.fromkeys(_OF_SIZES, why)
    drifts = list(find_drift(evidence, flow))
    faded = {node for drift in drifts if drift.kind == "vanishing" for node in drift.reached}
    findings += [*drifts, *find_zeros(evidence, flow, faded), *find_saturation(evidence, flow)]
    return findings, unchecked


def _one_per_cause(evidence: Evidence, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    kept: list[Finding] = []
    for finding in sorted(findings, key=_rank):
        if not any(_explains(evidence, earlier, finding) for earlier in kept):
            kept.append(finding)
    return tuple(kept)


def _rank(finding: Finding) -> tuple[int, int]:
    return SEVERITIES.index(finding.severity), KINDS.index(finding.kind)


def _explains(evidence: Evidence, cause: Finding, other: Finding) -> bool:
    """Whether a finding is only another symptom of one that ranks above it."""
    if evidence.site(cause.operation) == evidence.site(other.operation):
        return other.kind in _OF_SIZES or (cause.kind, other.kind) == ("wrong-rule", "disconnected")
    # The layers that blow gradients up blow values up too, and so saturate what follows them.
    is_later = other.operation.order > cause.operation.order
    saturates = other.operation.is_a("Softmax") or other.operation.definition.flat_beyond
    return cause.kind == "exploding" and other.kind in _OF_SIZES and bool(saturates) and is_later
