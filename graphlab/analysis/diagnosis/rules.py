"""Rules that are not the derivative of their op. Only those that are not ours are checked."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding
from graphlab.analysis.diagnosis.wording import also_at, listed
from graphlab.analysis.gradcheck import RuleCheck, check_rules
from graphlab.core.errors import MissingGradientError, ran_out_of_memory
from graphlab.core.operation import Operation
from graphlab.runtime.visits import tensor_of


def find_wrong_rules(case: Case) -> list[Finding]:
    debugger, evidence = case.debugger, case.evidence
    steps = {evidence.operation(step): step for step in reversed(evidence.backward)}
    suspects = [operation for operation in steps if _is_suspect(evidence, operation)]
    groups: dict[Hashable, list[RuleCheck]] = defaultdict(list)
    for check in check_rules(debugger, reversed(suspects)) if suspects else ():
        groups[check.verdict, evidence.site(check.operation)].append(check)
    error = evidence.recording.error
    findings = [_of_failure(evidence)] if error and not ran_out_of_memory(error) else []
    unchecked = []
    for group in groups.values():
        step = steps[group[0].operation]
        if group[0].verdict in ("wrong", "surrogate"):
            findings.append(_of_checks(evidence, step, group))
        elif group[0].verdict == "unchecked" and evidence.upstream_norm(step):
            unchecked += group
    if unchecked:
        names = listed(check.operation.name for check in unchecked)
        case.unchecked["wrong-rule"] = f"At {names}: {unchecked[0].message}"
    return findings


def find_failure(case: Case) -> Iterator[Finding]:
    """What stopped PyTorch's own backward pass."""
    evidence = case.evidence
    if not (evidence.observed and (failure := evidence.observed.failure)):
        return
    steps = (i for i, visit in enumerate(evidence.visits) if visit.operation is failure.operation)
    step = next(steps, None)
    yield Finding(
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


def _is_suspect(evidence: Evidence, operation: Operation) -> bool:
    rule = evidence.recording.rules[operation]
    if rule is None and evidence.recording.is_observed(operation):  # saved without its code
        return not operation.type.startswith("Aten")
    if rule is None or rule.name != "default":
        return rule is not None
    is_the_librarys = operation.definition.foreign and operation.type.startswith(("Aten", "Jax"))
    return not (rule.builtin or is_the_librarys)


def _of_checks(evidence: Evidence, step: int, checks: list[RuleCheck]) -> Finding:
    operation, is_wrong = checks[0].operation, checks[0].verdict == "wrong"
    inputs = [key for key in evidence.operands(step) if key in evidence.gradients]
    reached = evidence.ancestors(inputs, lambda key: key in evidence.gradients) if is_wrong else []
    harmed = evidence.parameters_among(reached)
    reaches = f"It reaches the gradient of {evidence.parameters_text(harmed)}."
    nodes = [check.operation for check in checks]
    rule = evidence.recording.rules[operation]
    is_chosen = rule is not None and rule.name != "default"
    fix = (
        "For each input, return the incoming gradient times the op's derivative with respect to "
        "that input, in the order of the inputs."
    )
    if not is_wrong:
        fix = "Nothing, if it is meant. Else make it the derivative."
    elif is_chosen:
        fix += " If it differs on purpose, register it with surrogate=True."
    return evidence.finding(
        "wrong-rule",
        "error" if is_wrong else "note",
        step,
        title=f"The rule at {operation.name} is {'wrong' if is_wrong else 'not the derivative'}",
        message=checks[0].message + " Is that meant?" * (not is_wrong),
        fix=fix,
        tensor=tensor_of(inputs[0]) if inputs else None,
        consequences=[reaches] * bool(harmed) + also_at(nodes, operation),
        reached=reached,
        remedy=evidence.remedy(nodes, "default") if is_wrong and is_chosen else None,
    )


def _of_failure(evidence: Evidence) -> Finding:
    """The rule at which the backward pass ended."""
    recording = evidence.recording
    operation = recording.steps[recording.completed].operation
    is_missing = isinstance(recording.error, MissingGradientError)
    is_exercise = is_missing and operation.type in recording.rule_set.withheld
    return Finding(
        "wrong-rule",
        "note" if is_exercise else "error",
        operation,
        operation.source,
        title=f"The rule at {operation.name} {'is missing' if is_missing else 'fails'}",
        message=str(recording.error),
        fix="Give it a rule that returns one gradient per input, each in that input's shape.",
        position=recording.completed + 1,
        consequences=("The backward pass ends there.",),
    )
