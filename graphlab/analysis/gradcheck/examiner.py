"""Trying one rule on made-up inputs, each time in a graph of a single node."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from graphlab import ops
from graphlab.analysis.gradcheck import draws
from graphlab.analysis.gradcheck.nodes import check_rules
from graphlab.autodiff.registry import frozen
from graphlab.autodiff.rule import Rule
from graphlab.autodiff.rule_set import Examples, Layer, Place, RuleSet
from graphlab.core.errors import GraphlabError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.spec import OpDefinition
from graphlab.core.tensor_type import is_float, on_host
from graphlab.debug.debugger import Debugger
from graphlab.debug.statistics import LISTED
from graphlab.explain.summary import shape_phrase, summarize
from graphlab.ops.framework.define import function_for, functions
from graphlab.ops.framework.dispatch import apply
from graphlab.ops.framework.samples import Sample

_UPSTREAM_SIZES = (1, 1, 1, 1, 1000)
"""Taken in turn. The large one shows a rule that clips."""
_LEAST_RESULT = 1e-8
"""Far out in a tail, a textbook formula such as 1 + erf(x) is all rounding, and still right."""


class Answer(NamedTuple):
    """How a rule did on one set of inputs."""

    verdict: str
    message: str = ""


class Examiner:
    def __init__(self, definition: OpDefinition, rule: Rule) -> None:
        self.definition, endpoints = definition, definition.spec.endpoints
        self.function = functions[endpoints[0]] if definition.builtin else function_for(definition)
        # On its own, so that neither a choice in gl.rules nor surrogate=True has a say.
        self.rule = replace(rule, surrogate=False, unaided=True)

    def answers(self, examples: Examples | None, like: Sample | None) -> Iterator[Answer]:
        """On the examples; else on draws in the shapes of `like`, or of the op's samples."""
        if examples:
            yield from (self._ask(Sample(args, {}), least=0) for args in examples.arguments)
            return
        definition, rng = self.definition, np.random.default_rng(0)
        if like:  # the op's name may stand for another definition by now
            self.function = lambda *inputs, **attrs: apply(definition, inputs, attrs)
        drawn = draws.from_node(like, rng) if like else draws.from_samples(definition, rng)
        for sample, size in zip(drawn, itertools.cycle(_UPSTREAM_SIZES)):
            try:
                yield self._ask(sample, size)
            except GraphlabError:  # a user's op may refuse these numbers
                if definition.builtin:
                    raise
        if definition.elementwise:
            for sample in draws.over_domain(definition, self.function, rng):
                answer = self._ask(sample)
                yield self._narrowed(sample, answer) if answer.verdict == "wrong" else answer

    def _ask(
        self, sample: Sample, upstream_size: float = 1, least: float = _LEAST_RESULT
    ) -> Answer:
        graph, rule, op_type = Graph(), self.rule, self.definition.spec.name

        def variable(array: Any) -> Any:
            return graph.variable(f"input_{len(graph.variables)}", array)

        args = draws.replaced(sample.args, np.ndarray, variable)
        args = draws.replaced(args, draws.Recorded, lambda x: graph.constant(x.value))
        result = self.function(*args, **sample.kwargs)
        results = result if isinstance(result, list | tuple) else [result]
        results = [y for y in results if getattr(y, "graph", None) is graph and is_float(y)]
        if not results or (node := results[0].operation).type != op_type:
            return Answer("unchecked")
        layer = Layer({op_type: {rule.name: rule}}, {Place(op_type, node.name): rule.name})
        loss = reduce(ops.add, map(ops.sum, results)) * upstream_size
        debugger = Debugger(graph, loss, rules=frozen(RuleSet((layer,))))
        values = debugger.recording().values
        if not all(y in values and not np.isnan(values[y]).any() for y in results):
            return Answer("unchecked")  # outside the op's domain
        if 0 < max(np.abs(values[y]).max(initial=0) for y in results) < least:
            return Answer("unchecked")
        (check,) = check_rules(debugger, [node])
        if check.verdict != "wrong":
            return Answer(check.verdict)
        return Answer("wrong", f"With {_inputs_text(debugger, node)}: {check.message}")

    def _narrowed(self, sample: Sample, answer: Answer) -> Answer:
        """From a long vector on which the rule is wrong to one short number that shows it."""
        count = next(x.size for x in sample.args if isinstance(x, np.ndarray))
        while count > 1:
            for half in np.array_split(np.arange(count), 2):
                part = draws.elements(sample, half if half.size > 1 else half[0])
                if (closer := self._ask(part)).verdict == "wrong":
                    sample, answer, count = part, closer, half.size
                    break
            else:
                return answer
        for digits in range(1, 8):
            rounded = draws.replaced(sample.args, np.ndarray, partial(_rounded, digits))
            shorter = self._ask(Sample(rounded, sample.kwargs))
            if shorter.verdict == "wrong" and "beside a kink" not in shorter.message:
                return shorter
        return answer


def _rounded(digits: int, number: Any) -> Any:
    return np.asarray(float(f"{number.item():.{digits}g}"))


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
            # Rounded to "6", a number just beside a kink would seem to lie on it.
            exact = f"{value:.8g}" if value.ndim == 0 and value.dtype.kind == "f" else ""
            is_short = exact and float(exact) == value
            parts.append(
                f"{name} = {exact.replace('-', '−') if is_short else summarize(value).text}"
            )
    defaults = {attribute.name: attribute.default for attribute in spec.optional_attributes}
    changed = (item for item in node.attrs.items() if item not in defaults.items())
    return ", ".join([*parts, *(f"{name} = {value}" for name, value in changed)])
