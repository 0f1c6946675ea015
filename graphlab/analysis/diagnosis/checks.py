"""Running every check on a recording, and keeping one finding per cause."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from graphlab.analysis.diagnosis.broadcast import find_broadcasts
from graphlab.analysis.diagnosis.depth import find_drift
from graphlab.analysis.diagnosis.disconnected import find_disconnected
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import KINDS, SEVERITIES, Finding
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.non_finite import find_non_finite
from graphlab.analysis.diagnosis.report import Report, Reporting
from graphlab.analysis.diagnosis.rules import find_wrong_rules
from graphlab.analysis.diagnosis.saturation import find_saturation
from graphlab.analysis.diagnosis.zeros import find_zeros
from graphlab.core.errors import GraphError, NonFiniteError
from graphlab.core.observation import Failure, passes_of
from graphlab.debug.as_debugger import as_debugger, as_passes
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run
from graphlab.ops.framework.dispatch import not_tracing

_OF_SIZES = ("exploding", "zero-gradient", "vanishing")
_STATISTICS = (
    "Most tensors have only statistics. Shapes and norms were checked everywhere, but dead units, "
    "saturation and whatever else needs elements only in the modules that keep= names."
)


def diagnose(thing: Any, /, *args: Any, **kwargs: Any) -> Report:
    """Where a gradient went wrong, why, and how to fix it.

    `thing` is a run or a watch; a debugger, a graph, an output or a path, with any feeds; or a
    function or a PyTorch module followed by its arguments. A debugger is left as it was, also by
    feeds.
    """
    if isinstance(thing, Reporting):
        return thing.report
    known: Report | None = thing.report if isinstance(thing, NonFiniteError) else None
    beyond = (x.operation is None or x.rank is not None for x in known.findings) if known else ()
    if known and any(beyond) and not (args or kwargs):
        return known  # the step alone cannot tell of the loop, nor of another rank
    # A twin takes the feeds, and keeps its rules whatever another thread swaps.
    if isinstance(thing, Debugger):
        return _of_pass(as_debugger(thing.twin(), *args, **kwargs))
    with noting_first_finding():
        found = as_passes(thing, *args, **kwargs)
    return _of_run(found) if isinstance(found, Run) else _of_pass(found.twin())


@contextmanager
def noting_first_finding() -> Iterator[None]:
    """An exception that holds a recording says what that shows."""
    try:
        yield
    except Exception as error:
        if (passes := passes_of(error)) and passes.graphs:
            with suppress(Exception):  # the user's exception matters more than ours
                findings = _of_run(Run(passes)).findings[:1]
                said = [
                    f"graphlab: {finding}" for finding in findings if finding.severity != "note"
                ]
                error.add_note("\n".join([*said, "gl.explore(sys.last_value) shows what ran."]))
        raise


def _of_run(run: Run) -> Report:
    """A fault that comes back in each pass is told once."""
    reports = [_of_pass(debugger.twin()) for debugger in run.debuggers]
    first: dict[Hashable, Finding] = {}
    for number, report in enumerate(reports, 1):
        for finding in report.findings:
            where = [f"This is in pass {number} of {len(reports)}."] * bool(reports[1:])
            node = finding.node
            key = finding.kind, finding.source, node.name if node.is_leaf else node.type
            first.setdefault(key, replace(finding, consequences=(*finding.consequences, *where)))
    unchecked = {kind: why for report in reports for kind, why in report.unchecked.items()}
    checked = tuple(kind for kind in KINDS if kind not in unchecked)
    error = next((report.error for report in reports if report.error), None)
    if run.passes.problem:
        error = GraphError(run.passes.problem)
    elif run.error and not any(finding.severity == "error" for finding in first.values()):
        error = GraphError(f"{type(run.error).__name__}: {run.error}")
    return Report(tuple(sorted(first.values(), key=_rank)), checked, unchecked, error)


def _of_pass(debugger: Debugger) -> Report:
    recording = debugger.recording()
    with debugger.graph.running(), recording.backend.computing(), not_tracing():
        evidence = Evidence(debugger)
        findings, unchecked = _run_checks(debugger, evidence)
        kept = _one_per_cause(evidence, findings)
    # Only a framework's own backward pass can fail for a write in place.
    kinds = [kind for kind in KINDS if evidence.observed or kind != "in-place"]
    checked = tuple(kind for kind in kinds if kind not in unchecked)
    unchecked = {kind: why for kind, why in unchecked.items() if kind in kinds}
    return Report(kept, checked, unchecked, recording.error)


def _run_checks(debugger: Debugger, evidence: Evidence) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and the kinds that could not be looked for, with the reason."""
    recording = evidence.recording
    if recording.plan.unfed:
        return [], dict.fromkeys(KINDS, "There are no numbers: give the inputs.")
    findings = list(find_non_finite(evidence))
    if recording.forward.error:
        return findings, dict.fromkeys(KINDS[1:], "The forward pass did not finish.")
    observed = evidence.observed
    if observed and not evidence.parameters and observed.is_forward_only:
        return findings, dict.fromkeys(KINDS[1:], "No backward() followed the forward pass.")
    if observed and observed.failure:
        findings.append(_of_failure(evidence, observed.failure))
    flow = Flow(evidence)
    wrong, doubt = find_wrong_rules(debugger, evidence)
    unchecked = {"wrong-rule": doubt} if doubt else {}
    if not evidence.is_whole:
        unchecked |= dict.fromkeys(("broadcast", "zero-gradient", "vanishing"), _STATISTICS)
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


def _of_failure(evidence: Evidence, failure: Failure) -> Finding:
    steps = (i for i, visit in enumerate(evidence.visits) if visit.operation is failure.operation)
    step = next(steps, None)
    return Finding(
        failure.kind,
        "error",
        failure.operation,
        failure.source,
        failure.title,
        failure.message,
        failure.fix,
        position=None if step is None else evidence.backward.get(step, step) + 1,
        consequences=("PyTorch's backward pass ends there. The later gradients are graphlab's.",),
    )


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
    if evidence.site(cause.node) == evidence.site(other.node):
        return other.kind in _OF_SIZES or (cause.kind, other.kind) == ("wrong-rule", "disconnected")
    # The layers that blow gradients up blow values up too, and so saturate what follows them.
    is_later = other.node.order > cause.node.order
    saturates = other.node.is_a("Softmax") or other.node.definition.flat_beyond
    return cause.kind == "exploding" and other.kind in _OF_SIZES and bool(saturates) and is_later
