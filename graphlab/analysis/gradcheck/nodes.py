"""Which nodes are checked, at which steps, and by which inputs."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlab.analysis.gradcheck.differences import largest
from graphlab.analysis.gradcheck.intent import excuse
from graphlab.analysis.gradcheck.judge import Judge, Judgement, worst
from graphlab.analysis.gradcheck.point import Point
from graphlab.analysis.gradcheck.results import RuleCheck, RuleChecks
from graphlab.backends import xp
from graphlab.core.errors import GraphlabError, RuleError, ran_out_of_memory
from graphlab.core.graph import TensorRef
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.unkept import OUTSIDE
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.ops.framework.dispatch import not_tracing

ITERATIONS = {"built-in": 8, "other": 64}
"""In how many iterations of a loop a rule is checked, at most."""


def check_gradients(thing: Any, /, *args: Any, **kwargs: Any) -> RuleChecks:
    """Check each node's rule alone, against finite differences at that node's recorded inputs.

    Takes a debugger, a graph, an output, a path, or a function or a module and its arguments.
    Gives an entry per node of the backward pass, with `operation`, `message` and `verdict`:
    "ok", "wrong", "kink", "surrogate" or "unchecked".
    """
    checker = _Checker(as_debugger(thing, *args, **kwargs).recording())
    forward = checker.recording.forward
    checks = RuleChecks(map(checker.check, checker.steps))
    if forward.error and all(check.verdict == "unchecked" for check in checks):
        raise forward.error.with_traceback(None)
    return checks


def check_rules(debugger: Debugger, operations: Iterable[Operation | TensorRef]) -> list[RuleCheck]:
    """Like `check_gradients`, for these nodes only. One with no backward step is "unchecked"."""
    checker, graph = _Checker(debugger.recording()), debugger.graph
    nodes = (n if isinstance(n, Operation) else graph.operation(n) for n in operations)
    return list(map(checker.check, nodes))


class _Checker:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.steps: dict[Operation, list[int]] = {}
        for index in range(recording.forward.length, len(recording.steps)):
            self.steps.setdefault(recording.steps[index].operation, []).append(index)
        self.trained = _reached_from_wrt(recording)

    def check(self, operation: Operation) -> RuleCheck:
        recording = self.recording
        with recording.plan.graph.running(), recording.backend.computing(), not_tracing():
            return RuleCheck(operation, *self._judge_node(operation))

    def _judge_node(self, operation: Operation) -> Judgement:
        recording, steps = self.recording, self.steps.get(operation)
        if not steps:
            return Judgement("unchecked", "It takes no backward step.")
        if (rule := recording.rules[operation]) is None:
            if recording.is_observed(operation):
                return Judgement("unchecked", "A saved run has its numbers, but not its code.")
            return Judgement("unchecked", f"There is no rule for {operation.type}.")
        if recording.failed is operation and not recording.forward.error:
            return _failure(recording.error, str(recording.error))
        if rule.surrogate:
            return Judgement("surrogate", f"Rule {rule.name!r} is declared a surrogate.")
        if rule.name == "default" and (reason := operation.definition.not_derivative):
            return Judgement("surrogate", reason)
        count = min(len(steps), ITERATIONS["built-in" if rule.builtin else "other"])
        found = []
        for place in np.linspace(0, len(steps) - 1, count).round().astype(int):
            verdict, reason = self._judge_step(steps[place])
            if verdict != "ok" and (turns := recording.steps[steps[place]].iteration):
                reason += f" (Iteration {', '.join(map(str, turns))}.)"
            found.append(Judgement(verdict, reason))
            if verdict == "wrong":
                break
        return worst(found)

    def _judge_step(self, index: int) -> Judgement:
        recording, visit = self.recording, self.recording.steps[index]
        operation, on_route = visit.operation, recording.plan.route.tensors
        rule, upstream = recording.rules[operation], recording.upstream(visit)
        assert rule is not None
        if not any(key in recording.values for key in visit.outputs):
            return Judgement("unchecked", "The forward pass failed before it had a value.")
        if recording.observed and not recording.observed.has_elements(operation, upstream):
            keep = recording.observed.observed.modules.get(operation, OUTSIDE)
            return Judgement("unchecked", f"Its tensors were not kept. Record with keep={keep!r}.")
        by_pytorch = rule.name == "default" and operation.definition.foreign
        if by_pytorch and operation.type == "Hook":
            return self._judge_hook(index)

        given = zip(operation.inputs, visit.inputs, strict=True)
        inputs = list(dict.fromkeys(x for x, key in given if key is not None and x in on_route))
        trained = [x for x in inputs if x in self.trained]
        reached = [port for port, grad in enumerate(upstream) if grad is not None]
        # A backward that PyTorch would never call need not work.
        is_unused = by_pytorch and not (trained and (reached or recording.error))
        alive = [port for port, key in enumerate(visit.outputs) if key in recording.values]
        ports = [port for port in alive if operation.outputs[port] in on_route]
        if is_unused or not (inputs and ports):
            return Judgement("unchecked", "No gradient passes through it.")

        rng = np.random.default_rng([zlib.crc32(operation.name.encode()), *visit.iteration])
        try:
            point = Point(recording, visit, trained or inputs, reached or ports)
        except Exception as error:
            return Judgement("unchecked", f"The op could not be run again: {error}")
        try:
            judgement = Judge(point, _largest(upstream), rng).verdict()
        except RuleError as error:
            return _failure(error, str(error))
        except GraphlabError as error:  # what it sent did not fit
            return _failure(error, f"Rule {rule.name!r} failed: {error}")
        if judgement.verdict != "wrong":
            return judgement
        is_default = rule.name == "default" or point.sends_as_default(rng)
        if is_default and (reason := excuse(point, rng)):
            return Judgement("surrogate", reason)
        who = f"{operation.type}.backward" if by_pytorch else f"Rule {rule.name!r}"
        return Judgement("wrong", f"{who} {judgement.reason}.")

    def _judge_hook(self, index: int) -> Judgement:
        """From the recording alone: a hook may log or count, and must not get made-up numbers."""
        recording = self.recording
        if index >= recording.completed:
            return Judgement("unchecked", "The backward pass failed before it.")
        pairs = zip(recording.upstream(recording.steps[index]), recording.contributions(index))  # noqa: B905
        if all(a is None or b is None or xp.array_equal(a, b, True) for a, b in pairs):
            return Judgement("ok", "The hook left the gradient as it was.")
        return Judgement("surrogate", "A hook changes the gradient.")


def _failure(error: Exception | None, message: str) -> Judgement:
    return Judgement("unchecked" if ran_out_of_memory(error) else "wrong", message)


def _largest(grads: Sequence[Any]) -> float:
    return max((largest(g[xp.isfinite(g)]) for g in grads if g is not None), default=0)


def _reached_from_wrt(recording: Recording) -> set[Output]:
    """The tensors whose gradient matters. A rule may well send nothing to a detached target."""
    users = defaultdict(list)
    for operation, rule in recording.rules.items():
        if not (operation.is_a("StopGradient") and rule and rule.name == "default"):
            for tensor in operation.inputs:
                users[tensor].append(operation)
    stack = list(recording.plan.wrt)
    reached = set(stack)
    while stack:
        new = {y for operation in users.pop(stack.pop(), ()) for y in operation.outputs} - reached
        reached |= new
        stack += new
    return reached
