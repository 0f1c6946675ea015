"""Marking a student's rule: finite differences on many inputs, so that luck does not pass it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.analysis.gradcheck.nodes import check_rules
from graphlab.analysis.gradcheck.results import RuleCheck
from graphlab.autodiff.registry import GradientRegistry
from graphlab.autodiff.rule import Rule
from graphlab.autodiff.rule_set import Layer, Place
from graphlab.core.errors import RuleError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.spec import OpDefinition, definition_of
from graphlab.core.tensor_type import is_float, on_host
from graphlab.debug.debugger import Debugger
from graphlab.debug.statistics import LISTED
from graphlab.explain.summary import shape_phrase, summarize
from graphlab.ops.framework.define import function_for, functions
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.ops.framework.samples import Floats, Sample, floats

_MOST_NODES = 16
_SCALES = (1, 1, 4)
"""Each sample is drawn this often. The wide draw reaches kinks such as Relu6's second."""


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
    """Mark a rule against finite differences, on the samples that come with its op.

    Args:
        op_type: The op that the rule is for, such as "Sigmoid".
        answer: A function of (op, grad); or a registry, a debugger or an explorer, whose rule in
            force is marked. In the last two it is marked at the graph's own nodes too.
        examples: Tuples of arguments for the op's function, in place of its samples.
    """
    definition = definition_of(op_type)
    debugger = getattr(answer, "debugger", answer)
    if not isinstance(debugger, Debugger):
        return _mark(definition, _rule_of(definition, answer), examples, [])
    rules = debugger.recording().rules
    nodes = [node for node in rules if node.definition is definition][:_MOST_NODES]
    answers = {rules[node]: None for node in nodes} or {_rule_of(definition, debugger.rules): None}
    examples = None if examples is None else list(examples)
    marks = []
    for rule in answers:
        checks = check_rules(debugger, [node for node in nodes if rules[node] is rule])
        marks.append(_mark(definition, rule, examples, checks))
    return min(marks, key=bool)


def mark_at(debugger: Debugger, node: Operation) -> RuleMark | None:
    """The mark for the rule in force at one node; None if there is nothing to mark it on."""
    rule = debugger.recording().rules.get(node)
    try:
        return _mark(node.definition, rule, None, check_rules(debugger, [node]))
    except RuleError:
        return None


def _mark(
    definition: OpDefinition,
    rule: Rule | None,
    examples: Iterable[Sequence[Any]] | None,
    in_graph: Iterable[RuleCheck],
) -> RuleMark:
    op_type = definition.spec.name
    if rule is None or rule.builtin or rule.name == "default":
        return RuleMark(False, f"No rule has been written for {op_type} yet.")
    agreed = 0
    for check in in_graph:
        if check.verdict == "wrong":
            return RuleMark(False, _with_hint(check.message))
        agreed += check.verdict == "ok"
    lucky = "It is right in this graph, but not everywhere. " if agreed else ""
    with not_tracing():
        for inputs, check in _on_samples(definition, rule, examples):
            if check.verdict == "wrong":
                return RuleMark(False, _with_hint(f"{lucky}With {inputs}: {check.message}"))
            agreed += check.verdict == "ok"
    if not agreed:
        raise RuleError(
            f"There are no inputs on which to mark a rule for {op_type}. Pass examples=, a list "
            "of tuples of arguments, with floats at which the op has a derivative."
        )
    count = f"{agreed} {'sets' if agreed > 1 else 'set'} of inputs"
    return RuleMark(True, f"Rule {rule.name!r} agrees with finite differences on {count}.")


def _with_hint(message: str) -> str:
    if "truth value of an array" in message or "converted to Python scalars" in message:
        message = message.partition(" Use a.any()")[0].rstrip(".")
        return f"{message}. A rule gets arrays: use np.where for `if`, and np for `math`."
    return message


def _rule_of(definition: OpDefinition, answer: Any) -> Rule | None:
    if isinstance(answer, Rule):
        return answer
    if not isinstance(answer, GradientRegistry):
        if not callable(answer):
            raise RuleError(
                "Expected a function of (op, grad), a registry, a debugger or an explorer, "
                f"not a {type(answer).__name__}."
            )
        name = getattr(answer, "__name__", "default")
        return Rule("answer" if name == "default" else name, definition.spec.name, answer)
    return answer.snapshot().active(definition, None)


def _on_samples(
    definition: OpDefinition, rule: Rule, examples: Iterable[Sequence[Any]] | None
) -> Iterator[tuple[str, RuleCheck]]:
    """For each sample, its inputs in words and the verdict."""
    op_type, endpoints = definition.spec.name, definition.spec.endpoints
    function = functions[endpoints[0]] if endpoints else function_for(definition)
    # On its own, so that neither a choice in gl.rules nor surrogate=True has a say.
    rules, rule = GradientRegistry(), replace(rule, surrogate=False, unaided=True)
    rules.parent = None
    for args, kwargs in _drawn(definition) if examples is None else map(_given, examples):
        graph = Graph()
        result = function(*_filled(args, np.ndarray, _feeder(graph)), **kwargs)
        results = result if isinstance(result, list | tuple) else [result]
        results = [y for y in results if getattr(y, "graph", None) is graph and is_float(y)]
        if not results or (node := results[0].operation).type != op_type:
            continue
        rules.layer = Layer({op_type: {rule.name: rule}}, {Place(op_type, node.name): rule.name})
        loss = sum(map(ops.sum, results[1:]), ops.sum(results[0]))
        debugger = Debugger(graph, loss, rules=rules)
        yield _inputs_text(debugger, node), check_rules(debugger, [node])[0]


def _drawn(definition: OpDefinition) -> Iterator[Sample]:
    """The op's samples with numbers in them. Empty tensors are no fair question."""
    rng, anywhere = np.random.default_rng(0), floats()[1:]
    for scale in _SCALES:
        for args, kwargs in definition.samples:
            arrays: list[Any] = []

            def draw(wanted: Floats, scale: int = scale, arrays: list[Any] = arrays) -> Any:
                numbers = rng.uniform(wanted.low, wanted.high, wanted.shape)
                arrays.append(np.asarray(numbers * (scale if wanted[1:] == anywhere else 1)))
                return arrays[-1]

            filled = _filled(args, Floats, draw)
            if arrays and all(array.size for array in arrays):
                yield Sample(filled, kwargs)


def _given(example: Sequence[Any]) -> Sample:
    if not isinstance(example, tuple):
        raise RuleError("Each example is a tuple of the op's arguments, such as (x,) or (a, b).")
    return Sample(tuple(np.asarray(x) if isinstance(x, float) else x for x in example), {})


def _feeder(graph: Graph) -> Callable[[Any], Any]:
    return lambda array: graph.variable(f"input_{len(graph.variables)}", array)


def _filled(value: Any, kind: type, fill: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return fill(value)
    if type(value) in (list, tuple):
        return type(value)(_filled(item, kind, fill) for item in value)
    return value


def _inputs_text(debugger: Debugger, node: Operation) -> str:
    """x = 0.5; or a of shape 2 × 3, axis = 1."""
    spec, parts = node.definition.spec, []
    names = [
        f"op.{port.name}" for port in spec.inputs for _ in range(node.input_list_length(port.name))
    ]
    for name, tensor in zip(names, node.inputs, strict=True):
        value = np.asarray(on_host(debugger.value(tensor)))
        if value.ndim > 1 or value.size > LISTED:
            parts.append(f"{name} of {'shape ' * (value.ndim > 1)}{shape_phrase(value.shape)}")
        else:
            parts.append(f"{name} = {summarize(value).text}")
    defaults = {attribute.name: attribute.default for attribute in spec.optional_attributes}
    changed = (item for item in node.attrs.items() if item not in defaults.items())
    return ", ".join([*parts, *(f"{name} = {value}" for name, value in changed)])
