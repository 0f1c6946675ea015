"""Marking a student's rule: finite differences on many inputs, so that luck does not pass it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab.analysis.gradcheck import draws
from graphlab.analysis.gradcheck.examiner import Examiner
from graphlab.analysis.gradcheck.hints import mended
from graphlab.analysis.gradcheck.nodes import check_rules
from graphlab.analysis.gradcheck.results import RuleCheck
from graphlab.autodiff.registry import GradientRegistry
from graphlab.autodiff.rule import Rule
from graphlab.autodiff.rule_set import Examples
from graphlab.backends import get_backend
from graphlab.core.errors import RuleError
from graphlab.core.operation import Operation
from graphlab.core.spec import OpDefinition, definition_of
from graphlab.core.tensor_type import on_host
from graphlab.debug.debugger import Debugger
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.ops.framework.samples import Sample

_MOST_NODES = 16


@dataclass(frozen=True)
class RuleMark:
    """Whether a rule is its op's derivative, and why not. It is true if the rule has passed."""

    passed: bool
    message: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{'✓' if self.passed else '✕'} {self.message}"


def mark_rule(
    op_type: str, answer: Any, *, examples: Iterable[Sequence[Any]] | None = None
) -> RuleMark:
    """Mark a rule against finite differences, all over its op's domain.

    Args:
        op_type: The op that the rule is for, such as "Sigmoid".
        answer: A function of (op, grad); or a registry, a debugger or an explorer, whose rule in
            force is marked. In the last two it is marked at the graph's own nodes too.
        examples: Tuples of arguments for the op's function, to mark on these alone. By default,
            those that were given to `withhold`.
    """
    definition = definition_of(op_type)
    chosen = None if examples is None else Examples(examples)
    debugger = getattr(answer, "debugger", answer)
    if isinstance(debugger, Debugger):
        rules = debugger.recording().rules
        nodes = [node for node in rules if node.type == op_type][:_MOST_NODES]
        marks = [
            _mark_nodes(debugger, [node for node in nodes if rules[node] is rule], chosen)
            for rule in dict.fromkeys(map(rules.get, nodes))
        ]
        if marks:
            return min(marks, key=bool)
        answer = debugger.rules
    if not isinstance(answer, GradientRegistry):
        return _mark(definition, _as_rule(op_type, answer), chosen)
    rule_set = answer.snapshot()
    return _mark(
        definition, rule_set.active(definition, None), chosen or rule_set.withheld.get(op_type)
    )


def mark_at(debugger: Debugger, node: Operation) -> RuleMark | None:
    """The mark for the rule in force at one node; None if there is nothing to mark it on."""
    try:
        return _mark_nodes(debugger, [node], None)
    except RuleError:
        return None


def _mark_nodes(debugger: Debugger, nodes: list[Operation], examples: Examples | None) -> RuleMark:
    """Of nodes that share a rule."""
    recording, first = debugger.recording(), nodes[0]
    examples = examples or recording.rule_set.withheld.get(first.type)
    like = None if first.definition.builtin else _call_at(debugger, first)
    rule, checks = recording.rules.get(first), check_rules(debugger, nodes)
    return _mark(first.definition, rule, examples, checks, like)


def _mark(
    definition: OpDefinition,
    rule: Rule | None,
    examples: Examples | None,
    in_graph: Iterable[RuleCheck] = (),
    like: Sample | None = None,
) -> RuleMark:
    op_type = definition.spec.name
    if rule is None or rule.builtin or rule.name == "default":
        return RuleMark(False, f"No rule has been written for {op_type} yet.")
    in_graph = list(in_graph)
    fault = next((check.message for check in in_graph if check.verdict == "wrong"), None)
    agreed, elsewhere = sum(check.verdict == "ok" for check in in_graph), 0
    if fault is None:
        elsewhere, fault = _examined(definition, rule, examples, like)
        if fault and agreed:
            fault = f"It is right in this graph, but not everywhere. {fault}"
    if fault:
        for other, hint in mended(definition, rule):
            passes, still_wrong = _examined(definition, other, examples, like)
            if passes and not still_wrong:
                return RuleMark(False, f"{hint} {fault}")
        return RuleMark(False, _with_hint(fault))
    if not elsewhere:  # the graph's own point is not enough: a constant would pass there
        raise RuleError(
            f"There are no inputs on which to mark a rule for {op_type}. Pass examples=, a list "
            "of tuples of arguments, with floats at which the op has a derivative."
        )
    agreed += elsewhere
    count = f"{agreed} {'sets' if agreed > 1 else 'set'} of inputs"
    return RuleMark(True, f"Rule {rule.name!r} agrees with finite differences on {count}.")


def _examined(
    definition: OpDefinition, rule: Rule, examples: Examples | None, like: Sample | None
) -> tuple[int, str | None]:
    """On how many sets of inputs it is right, and what is wrong on the first where it is not."""
    passes = 0
    with not_tracing(), get_backend("numpy").computing():
        for verdict, message in Examiner(definition, rule).answers(examples, like):
            if verdict == "wrong":
                return passes, message
            passes += verdict == "ok"
    return passes, None


def _with_hint(message: str) -> str:
    if "truth value of an array" in message or "converted to Python scalars" in message:
        message = message.partition(" Use a.any()")[0].rstrip(".")
        return f"{message}. A rule gets arrays: use np.where for `if`, and np for `math`."
    return message


def _as_rule(op_type: str, answer: Any) -> Rule:
    if isinstance(answer, Rule):
        return answer
    if not callable(answer):
        raise RuleError(
            "Expected a function of (op, grad), a registry, a debugger or an explorer, "
            f"not a {type(answer).__name__}."
        )
    name = getattr(answer, "__name__", "default")
    return Rule("answer" if name == "default" else name, op_type, answer)


def _call_at(debugger: Debugger, node: Operation) -> Sample | None:
    """The arguments that a node had at its first step, if it had one."""
    recording = debugger.recording()
    visit = next((visit for visit in recording.steps if visit.operation is node), None)
    values = recording.forward.values_at(visit) if visit else {}
    if not all(x in values for x in node.inputs):
        return None
    on_route = recording.plan.route.tensors
    inputs = [draws.Recorded(np.asarray(on_host(values[x])), x in on_route) for x in node.inputs]
    return Sample(tuple(inputs), dict(node.attrs))
