"""The chain rule at one element of an elementwise op."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlab.autodiff.dispatch import rule_tensors, send_back
from graphlab.autodiff.rule import Rule, TypedOp
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import Array
from graphlab.debug.explain import Term
from graphlab.debug.formula import Formula, evaluate_local
from graphlab.debug.local import formula_for
from graphlab.debug.recording import Recording
from graphlab.debug.summary import name_of, number
from graphlab.ops._dispatch import not_tracing

_LONGEST_NAME = 24


def chain_rule(
    recording: Recording, tensor: Output, position: int, index: Sequence[int]
) -> list[list[Term]]:
    """A line for each input that takes a gradient; or a note on why there is none."""
    operation, forward = tensor.operation, recording.forward
    position = min(position, recording.completed)
    computed_at = forward.computed_at.get(forward.key_at(tensor, position))
    if operation._is_leaf or not computed_at:
        return []
    if not operation._definition.elementwise:
        return _note(f"{operation.type} is not elementwise, so no one factor applies here.")
    visit = recording.steps[computed_at - 1]
    backward = range(forward.length, len(recording.steps))
    step = next((i for i in backward if recording.steps[i] is visit), None)
    if step is None:
        return _note("The backward pass does not go through this node.")
    if position <= step:
        return _note("The chain rule shows here once this node's backward step is done.")
    rule, upstream = recording.rules[operation], recording.upstream(visit)[0]
    if rule is None or upstream is None:
        return _note("No gradient reaches this node, so it sends none on.")
    sent = recording.contributions(step)
    element = _Element(recording, step, rule, upstream, tuple(index))
    with recording.backend.computing(), not_tracing():
        return [
            element.line(slot, sent[slot])
            for slot, key in enumerate(visit.inputs)
            if key in forward.senders
        ]


def term(value: float, caption: str, role: str) -> Term:
    return Term(number(value), caption, role if math.isfinite(value) else "bad")


class _Element:
    def __init__(
        self, recording: Recording, step: int, rule: Rule, upstream: Array, index: tuple[int, ...]
    ) -> None:
        visit = recording.steps[step]
        self.operation, self.values = visit.operation, recording.forward.values_at(visit)
        self.backend, self.xp = recording.backend, recording.backend.library
        self.rule, self.upstream, self.index = rule, upstream, index

    def line(self, slot: int, sent: Array | None) -> list[Term]:
        """upstream × local = sent; or upstream → rule → sent, where it is no such product."""
        rule, source = self.rule, self.operation.inputs[slot]
        shape = self.values[source].shape
        arrived = self.upstream[self.index].item()
        upstream, caption = term(arrived, "upstream", "gradient"), f"sent to {self.label(source)}"
        formula = formula_for(self.operation, rule, slot)
        whole = self.fill(formula.whole) if formula else ""
        if rule._builtin and rule.surrogate:  # its docstring reads better than its code
            whole = (rule.function.__doc__ or "").removeprefix("Surrogate: ").rstrip(".")
        through = [upstream, Term("→"), Term(rule.name, whole or "rule", "local"), Term("→")]
        if sent is None:
            return [*through, Term("nothing", caption, "note")]
        total = sent[self.index_in(shape)]
        shared = self.upstream.size // sent.size  # the elements that this one was broadcast to
        summed = f", the sum of {shared:,} such terms" if shared > 1 else ""
        result = term(total.item(), caption + summed, "gradient")
        factor = self.factor(slot, formula, total) if formula and formula.local else None
        if factor is None or not formula or not formula.local:
            return [*through, result]
        whose = "local" if rule.name == "default" else f"local by {rule.name}"
        written = self.fill(formula.local)
        working = whose if written == number(factor) else f"{whose}, {written}"
        product = [upstream, Term("×"), term(factor, working + self.at(formula.local), "local")]
        share = [term(arrived * factor, "this element's term", "gradient"), Term("→")]
        return [*product, Term("="), *(share if shared > 1 else []), result]

    def factor(self, slot: int, formula: Formula, total: Array) -> float | None:
        """The local factor here, if the products with it add up to what was really sent."""
        xp, operation, wide = self.xp, self.operation, self.upstream.shape
        shape = self.values[operation.inputs[slot]].shape
        padded = (1,) * (len(wide) - len(shape)) + shape
        # Every element of the output that sends to the same element of the input.
        spread = [size == 1 for size in padded]
        pairs = list(zip(self.index, spread, strict=True))
        group = (*(slice(None) if all_of else slice(i, i + 1) for i, all_of in pairs), ...)
        upstream = self.upstream[group]
        factors: Any
        if self.rule._builtin:
            parts = {t: xp.broadcast_to(value, wide)[group] for t, value in self.values.items()}
            ones = [xp.ones_like(upstream)]
            factors = send_back(self.rule, operation, ones, operation.inputs, parts)[slot]
        else:  # a user's expression may look at the whole tensor, or write into it
            op = TypedOp(operation, *rule_tensors(operation, self.values, copy=True))
            try:
                factors = self.backend.asarray(evaluate_local(self.rule, formula, op), total.dtype)
                factors = xp.broadcast_to(factors, wide)[group]
            except Exception:  # the line can be shown without it
                return None
        if factors is None:
            return None
        products = upstream * factors
        expected, really = products.sum(dtype=float).item(), total.item()
        rounding = 8 * float(np.finfo(min(total.dtype, upstream.dtype)).eps)
        slack = rounding * math.sqrt(products.size) * xp.abs(products).sum(dtype=float).item()
        if math.isfinite(slack) and math.isfinite(really):
            agrees = abs(expected - really) <= slack
        else:
            agrees = str(expected) == str(really)
        here = tuple(0 if not all_of else i for i, all_of in pairs)
        return float(factors[here].item()) if agrees else None

    def index_in(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Where this element came from in a tensor that was broadcast."""
        last = self.index[len(self.index) - len(shape) :]
        return tuple(0 if size == 1 else i for i, size in zip(last, shape, strict=True))

    def label(self, tensor: Output) -> str:
        index = self.index_in(self.values[tensor].shape)
        return self.name(tensor) + (str(list(index)) if index else "")

    def name(self, tensor: Output) -> str:
        if self.is_literal(tensor):
            text = self.number_of(tensor)
            return f"({text})" if text.startswith("−") else text
        name = name_of(tensor)
        return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"

    def is_literal(self, tensor: Output) -> bool:
        operation = tensor.operation
        return operation._definition is CONST and not operation._named and tensor.shape == ()

    def number_of(self, tensor: Output) -> str:
        value = self.values[tensor]
        return number(value[self.index_in(value.shape)].item())

    def ports(self) -> dict[str, Output]:
        operation, spec = self.operation, self.operation._definition.spec
        names = [port.name for port in (*spec.outputs, *spec.inputs)]
        return dict(zip(names, (*operation.outputs, *operation.inputs), strict=False))

    def fill(self, template: str) -> str:
        attrs = self.operation.attrs
        names = {k: number(v) if type(v) is float else str(v) for k, v in attrs.items()}
        names |= {port: self.name(tensor) for port, tensor in self.ports().items()}
        names["grad"] = "upstream"
        return re.sub(r"\{(\w+)\}", lambda match: names.get(match[1], match[1]), template)

    def at(self, template: str) -> str:
        """The numbers that a formula's tensors have here."""
        used = [t for port, t in self.ports().items() if f"{{{port}}}" in template]
        known = [f"{self.name(t)} = {self.number_of(t)}" for t in used if not self.is_literal(t)]
        bare = re.fullmatch(r"\{\w+\}", template)  # the factor is that number
        return f" at {', '.join(dict.fromkeys(known))}" if known and not bare else ""


def _note(text: str) -> list[list[Term]]:
    return [[Term(text, role="note")]]
