"""Running every check on a recording, and keeping one finding per cause."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import KINDS, SEVERITIES, Finding, place_of
from graphlab.analysis.diagnosis.fixes.trying import Fixer
from graphlab.analysis.diagnosis.registry import Check, Needs, checks
from graphlab.analysis.diagnosis.report import Report, Reporting
from graphlab.core.errors import (
    GraphError,
    MissingGradientError,
    NonFiniteError,
    NotKeptError,
    OpError,
    RuleError,
)
from graphlab.core.observation import passes_of
from graphlab.core.traits import Trait
from graphlab.debug.as_debugger import as_debugger, as_passes
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run
from graphlab.ops.framework.dispatch import not_tracing

_OF_SIZES = ("exploding", "zero-gradient", "vanishing")
_STATISTICS = (
    "Most tensors have only statistics. Shapes and norms were checked everywhere, but whatever "
    "needs elements only in the modules that keep= names."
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
    looked_at = dict.fromkeys(kind for report in reports for kind in report.checked)
    checked = tuple(sorted(looked_at.keys() - unchecked.keys(), key=place_of))
    inapplicable = {k: x for k, x in reports[-1].inapplicable.items() if k not in looked_at}
    error = next((report.error for report in reports if report.error), None)
    if run.passes.problem:
        error = GraphError(run.passes.problem)
    elif run.error and not any(finding.severity == "error" for finding in first.values()):
        error = GraphError(f"{type(run.error).__name__}: {run.error}")
    return Report(
        tuple(sorted(first.values(), key=_rank)),
        checked,
        unchecked,
        error,
        inapplicable=inapplicable,
    )


def _of_pass(debugger: Debugger) -> Report:
    recording = debugger.recording()
    with debugger.graph.running(), recording.backend.computing(), not_tracing():
        case, kinds = Case(debugger), dict[str, None]()
        for check in checks:
            kinds |= dict.fromkeys(check.kinds)
            _run(check, case)
        kept = _one_per_cause(case.evidence, case.findings)
    fixer = Fixer(debugger, _of_pass)
    kept = fixer.findings = tuple(replace(finding, fixer=fixer) for finding in kept)
    if not case.evidence.observed:  # only a framework's own backward pass can fail for that
        del kinds["in-place"]
    ordered = sorted(kinds, key=place_of)
    unchecked = {kind: case.unchecked[kind] for kind in ordered if kind in case.unchecked}
    inapplicable = {k: why for k, why in case.inapplicable.items() if k not in unchecked}
    checked = tuple(kind for kind in ordered if kind not in unchecked | inapplicable)
    return Report(kept, checked, unchecked, recording.error, inapplicable=inapplicable)


def _run(check: Check, case: Case) -> None:
    reached, why = _progress(case)
    if reached < check.needs:
        case.unchecked |= dict.fromkeys(check.kinds, why)
        return
    if reached < Needs.BACKWARD and check.needs == Needs.INPUTS:
        case.unchecked["non-finite-gradient"] = why
    if check.needs_elements and not case.evidence.is_whole:
        case.unchecked |= dict.fromkeys(check.kinds, _STATISTICS)
    try:
        case.findings += check.find(case)
    except NotKeptError:
        case.unchecked |= dict.fromkeys(check.kinds, _STATISTICS)
    except (RuleError, MissingGradientError, OpError) as error:  # in an experiment
        case.unchecked |= dict.fromkeys(check.kinds, str(error))


def _progress(case: Case) -> tuple[int, str]:
    """How far the recording got, and what kept it from going further."""
    evidence, recording, observed = case.evidence, case.evidence.recording, case.evidence.observed
    if recording.plan.unfed:
        return -1, "There are no numbers: give the inputs."
    if recording.forward.error:
        return Needs.INPUTS, "The forward pass did not finish."
    if observed and not evidence.parameters and observed.is_forward_only:
        return Needs.INPUTS, "No backward() followed the forward pass."
    if recording.error:
        return Needs.FORWARD, "The backward pass did not finish."
    if not evidence.parameters:
        return Needs.FORWARD, "Nothing has a gradient."
    if any(found.severity == "error" and found.kind in KINDS[:2] for found in case.findings):
        return Needs.BACKWARD, "Sizes mean nothing until the NaN or inf is gone."
    return Needs.FINITE, ""


def _one_per_cause(evidence: Evidence, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    kept: list[Finding] = []
    for finding in sorted(findings, key=_rank):
        if not any(_explains(evidence, earlier, finding) for earlier in kept):
            kept.append(finding)
    return tuple(kept)


def _rank(finding: Finding) -> tuple[int, int]:
    return SEVERITIES.index(finding.severity), place_of(finding.kind)


def _explains(evidence: Evidence, cause: Finding, other: Finding) -> bool:
    """Whether a finding is only another symptom of one that ranks above it."""
    if evidence.site(cause.node) == evidence.site(other.node):
        return other.kind in _OF_SIZES or (cause.kind, other.kind) == ("wrong-rule", "disconnected")
    if cause.kind == "underflow":
        return other.kind in _OF_SIZES and other.node in cause.reached
    if cause.kind == "loss-input":  # the loss is then another than was meant
        return other.kind in ("vanishing", "loss-balance") and other.node.order >= cause.node.order
    if other.kind == "loss-balance":
        return cause.kind in ("exploding", "broadcast", "wrong-rule") and cause.severity != "note"
    # The layers that blow gradients up blow values up too, and so saturate what follows them.
    is_later = other.node.order > cause.node.order
    saturates = other.node.is_a("Softmax", Trait.SATURATING) or "saturated" in other.title
    return cause.kind == "exploding" and other.kind in _OF_SIZES and saturates and is_later
