"""Each step of a recording as a few lines of arithmetic."""

import ast
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from graphlab.autodiff.rule import Rule
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.debug.disagreement import disagreements
from graphlab.debug.recording import Recording
from graphlab.explain.formula import Formula
from graphlab.explain.local import formula_for, local_factor
from graphlab.explain.one_element import worked_element
from graphlab.explain.substitution import LONG_NAME, MOST_TERMS, Symbols, maths, nearby
from graphlab.explain.summary import (
    Summary,
    gradient_text,
    number,
    op_title,
    shape_phrase,
    short,
    summarize,
    value_text,
)
from graphlab.explain.tensor_notes import matrix_shapes, routing, summed_axes
from graphlab.explain.typeset import Precedence, Tree, Typesetter, joined, node, plain, row
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.visits import Visit

MOST_LINES = 4
_MOST_WORKED = 2**12
"""A user's formula is worked out on whole tensors, and so only up to this many elements."""
Summarizer = Callable[[Array], Summary]
_OPERATORS = {"÷": ast.Div(), "^": ast.Pow()}


class Term(NamedTuple):
    """A number, a formula or a sign, with a caption under it."""

    text: Tree
    caption: Tree = ""
    role: str = "sign"
    """Or "value", "gradient", "local", "formula", "note", and "bad" for NaN and inf."""


def term(value: float, caption: Tree, role: str) -> Term:
    return Term(number(value), caption, role if math.isfinite(value) else "bad")


class Line(NamedTuple):
    of: str | None
    """The tensor whose gradient this line is about, if it is about one."""
    terms: list[Term]


class Explanation(NamedTuple):
    lines: list[Line]


def explain(
    recording: Recording, steps: range | None = None, summary_of: Summarizer = summarize
) -> Iterator[Explanation]:
    """An explanation for each of these consecutive steps that was completed; by default, all.

    `summary_of` may know a large tensor's summary already.
    """
    explainer, steps = _Explainer(recording, summary_of), steps or range(recording.completed)
    for index in range(steps.start, min(steps.stop, recording.completed)):
        with recording.backend.computing(), not_tracing():
            explanation = explainer.step(index)
        yield explanation


class _Explainer:
    def __init__(self, recording: Recording, summary_of: Summarizer) -> None:
        self.summary_of = summary_of
        self.recording, self.senders = recording, recording.forward.senders
        self.totals: dict[Any, Array] = {}
        self.parts: dict[Any, list[Term]] = {}

    def step(self, index: int) -> Explanation:
        self.visit = visit = self.recording.steps[index]
        self.values = self.recording.forward.values_at(visit)
        is_backward = index >= self.recording.forward.length
        upstream = self.recording.upstream(visit) if is_backward else ()
        self.symbols = Symbols(visit.operation, self.values, upstream)
        self.labels = self.symbols.labels
        self.has_elements = not any(map(is_unkept, (*self.values.values(), *upstream)))
        if is_backward:
            return self.backward(index)
        if note := self.routing_note(visit.operation):
            return Explanation([Line(None, [Term(note, role="note")])])
        return self.forward(visit.operation)

    def routing_note(self, operation: Operation) -> str | None:
        """In words, where a routing op sent its tensor."""
        if not operation.is_a(Trait.ROUTING):
            return None
        slot = next(i for i, key in enumerate(self.visit.inputs) if key is not None)
        source = operation.inputs[slot]
        x = self.labels[source]
        if self.values[source].ndim == 0:
            both = (plain(self.symbols.tensor(source, as_number)) for as_number in (False, True))
            x = " = ".join(dict.fromkeys(both))
        if operation.is_a("Switch"):
            predicate = operation.inputs[1]
            taken, other = ("true", "false") if self.values[predicate] else ("false", "true")
            reason = f"{self.labels[predicate]} is {taken}"
            return f"{reason}, so {x} takes the {taken} port. The {other} port is dead."
        if operation.is_a("LoopCond"):
            return f"{x}, so the loop {'goes on' if self.values[source] else 'ends'}."
        if operation.is_a("Merge"):
            return f"{short(operation.name)} takes its input {slot}, {x}."
        return (narration := operation.definition.narration) and narration.format(x=x)

    def forward(self, operation: Operation) -> Explanation:
        """z = w × x = 2 × 3 = 6"""
        symbols, terms = self.symbols, []
        written = [["v", nearby(operation.name, operation)], _call(operation, symbols.in_names)]
        if self.has_elements and all(value.ndim == 0 for value in self.values.values()):
            written.append(_call(operation, symbols.in_numbers))
        for tree in {plain(tree): tree for tree in written}.values():
            terms += [Term(maths(tree), role="formula"), Term("=")]
        for output in operation.outputs[:MOST_TERMS]:
            caption = f"value of {self.labels[output]}"
            terms.append(self.tensor_term(self.values[output], caption, "value"))
        return Explanation([Line(None, terms + _left_out(len(operation.outputs) - MOST_TERMS))])

    def backward(self, index: int) -> Explanation:
        recording = self.recording
        operation = self.visit.operation
        rule = recording.rules[operation]
        if rule is None or all(grad is None for grad in recording.upstream(self.visit)):
            note = f"No gradient reaches {short(operation.name)}, so it sends none on."
            return Explanation([Line(None, [Term(note, role="note")])])
        contributions = recording.contributions(index)
        slots = [i for i, key in enumerate(self.visit.inputs) if key in self.senders]
        ours = disagreements(recording, index)
        lines = [
            self.chain_rule(operation, rule, i, contributions[i])
            if self.has_elements and i not in ours and not is_unkept(contributions[i])
            else self.without_arithmetic(operation, rule, i, contributions[i], ours)
            for i in slots[:MOST_LINES]
        ]
        if len(slots) > MOST_LINES:
            lines.append(Line(None, _left_out(len(slots) - MOST_LINES)))
        receivers = {}
        for slot, grad in enumerate(contributions):
            if grad is not None and self.senders_to(slot)[1:]:
                self.catch_up(slot, index)
                self.add(self.visit, slot, grad)
                receivers[self.visit.inputs[slot]] = slot
        summed = [slot for key, slot in receivers.items() if self.parts[key][1:]]
        lines += [self.sum_line(slot, index) for slot in summed[:MOST_LINES]]
        if len(summed) > MOST_LINES:
            lines.append(Line(None, _left_out(len(summed) - MOST_LINES)))
        return Explanation(lines)

    def without_arithmetic(
        self,
        operation: Operation,
        rule: Rule,
        slot: int,
        sent: Array | None,
        ours: Mapping[int, Array | None],
    ) -> Line:
        """Where the elements were not kept, or our rule does not give what PyTorch sent."""
        label = self.labels[operation.inputs[slot]]
        result = Term("nothing", f"sent to {label}", "note")
        if sent is not None:
            result = self.tensor_term(sent, f"sent to {label}", "gradient")
        how = Term(rule.name, "the elements were not kept", "local")
        if slot in ours:
            mine = "nothing" if ours[slot] is None else gradient_text(summarize(ours[slot]))
            how = Term("PyTorch", f"graphlab's rule differs: it gives {mine}", "local")
        return Line(
            label, [Term(":"), *self.upstream(operation), Term("→"), how, Term("→"), result]
        )

    def chain_rule(self, operation: Operation, rule: Rule, slot: int, sent: Array | None) -> Line:
        """upstream × local = result; or upstream → rule → result, where it is no such product."""
        source, upstream = operation.inputs[slot], self.upstream(operation)
        caption, formula = f"sent to {self.labels[source]}", None
        if sent is None:
            result, product = Term("nothing", caption, "note"), None
        else:
            summed = summed_axes(operation, source, self.values)
            result = self.tensor_term(sent, caption, "gradient", summed)
            formula = formula_for(operation, rule, slot, self.values)
            product = self.as_product(rule, slot, formula, sent) if formula else None
        if product is None:
            steps = [*upstream, Term("→"), self.rule_term(rule, slot, formula, sent), Term("→")]
            return Line(self.labels[source], [Term(":"), *steps, result])
        # With several senders, this is only one part of the gradient.
        relation = Term("+=" if len(self.senders_to(slot)) > 1 else "=")
        return Line(self.labels[source], [relation, *upstream, Term("×"), *product, result])

    def senders_to(self, slot: int) -> list[tuple[int, int]]:
        key = self.visit.inputs[slot]
        return [] if key is None else self.senders[key]

    def upstream(self, operation: Operation) -> list[Term]:
        terms, arrived = [], self.recording.upstream(self.visit)
        for output, grad in zip(operation.outputs, arrived, strict=True):
            if grad is not None and grad.ndim == 0:
                name = self.recording.plan.loss_label
                loss = "loss" if len(name) > LONG_NAME else name
                caption = f"upstream, ∂{loss}/∂{self.labels[output]}"
                terms.append(self.tensor_term(grad, caption, "gradient"))
            elif grad is not None:
                whole = self.tensor_term(grad, "upstream", "gradient")
                symbol = maths("∇", ["v", self.labels[output]])
                terms.append(Term(symbol, f"{whole.caption}, {whole.text}", whole.role))
        return terms[:MOST_TERMS] + _left_out(len(terms) - MOST_TERMS)

    def as_product(self, rule: Rule, slot: int, formula: Formula, sent: Array) -> list[Term] | None:
        """The local factor, and the sign that leads to the result."""
        operation, symbols = self.visit.operation, self.symbols
        upstream = symbols.upstream[0]
        if formula.local is None or upstream is None:
            return None
        if not (upstream.ndim and operation.definition.elementwise):
            factor = local_factor(self.recording, self.visit, slot, formula, sent)
            if factor is None:
                return None
            return [term(factor, symbols.factor(formula, rule, factor), "local"), Term("=")]
        notes = [symbols.whose(rule), "element by element", *symbols.letters(formula)]
        is_summed = rule.builtin and sent.size < upstream.size
        worked = worked_element(symbols, rule, slot, formula, sent) if is_summed else []
        if rule.builtin and formula.routes:
            notes += routing(symbols, rule, slot)
        elif not worked and upstream.size and (rule.builtin or upstream.size <= _MOST_WORKED):
            notes += self.first_element(slot, formula, sent)
        notes += [node("", ["n"], *worked)] if worked else []
        written = maths(symbols.in_names(formula.local, Precedence.NEGATIVE))
        return [Term(written, joined(", ", notes, ""), "local"), Term("→")]

    def first_element(self, slot: int, formula: Formula, sent: Array) -> list[Tree]:
        """at [0, 0]: 0.731 × (1 − 0.731) = 0.197"""
        assert formula.local
        operation = self.visit.operation
        first = (0,) * self.values[operation.outputs[0]].ndim
        filled = Symbols(operation, self.values, index=first).filled(formula, formula.local)
        if filled is None:
            return []
        if (factor := local_factor(self.recording, self.visit, slot, formula, sent, first)) is None:
            return []
        steps = [filled[1]] if filled[0] == "=" and filled[1] != number(factor) else []
        worked = maths(joined(" = ", [*steps, number(factor)]))
        return [node("", f"at {list(first)}: ", worked)]

    def rule_term(self, rule: Rule, slot: int, formula: Formula | None, sent: Array | None) -> Term:
        symbols = self.symbols
        if sent is None and rule.name == "default":
            return Term("default", "this op sends it no gradient", "local")
        if rule.name != "default" or formula is None or sent is None:
            return Term(rule.name, symbols.rule(rule, formula), "local")
        notes = [*symbols.letters(formula), *matrix_shapes(symbols, slot)]
        if rule.builtin and formula.routes:
            notes += routing(symbols, rule, slot)
        if rule.builtin and not symbols.operation.is_a(Trait.ROUTING):
            worked = worked_element(symbols, rule, slot, formula, sent)
            notes += [node("", ["n"], *worked)] if notes and worked else worked
        elif (filled := symbols.filled(formula, formula.whole)) and filled[0] == "=":
            notes.append(maths("= ", filled[1]))
        caption = joined(", ", notes, "") or "default rule"
        return Term(maths(symbols.in_names(formula.whole)), caption, "local")

    def tensor_term(
        self, array: Array, caption: str, role: str, remark: str = "", shaped: bool = True
    ) -> Term:
        summary = self.summary_of(array)
        text = (gradient_text if summary.is_norm and role == "gradient" else value_text)(summary)
        parts = [caption, shape_phrase(array.shape) if array.ndim and shaped else "", remark]
        return Term(text, ", ".join(filter(None, parts)), role if summary.finite else "bad")

    def catch_up(self, slot: int, index: int) -> None:
        """Add what a value got before the first step that is explained."""
        if (key := self.visit.inputs[slot]) in self.parts:
            return
        senders = list(itertools.takewhile(lambda s: s[0] < index, self.senders_to(slot)))
        self.parts[key] = []
        for place, (step, earlier) in enumerate(senders, MOST_TERMS - len(senders)):
            if (grad := self.recording.contributions(step)[earlier]) is None:
                continue
            if place >= 0:
                self.add(self.recording.steps[step], earlier, grad)
            else:  # `add` will fold it into "earlier contributions", so it needs no text
                self.parts[key] = [Term("")] * MOST_TERMS
                self.totals[key] = self.totals[key] + grad if key in self.totals else grad

    def add(self, sender: Visit, slot: int, grad: Array) -> None:
        source, parts = sender.inputs[slot], self.parts[sender.inputs[slot]]
        as_part = functools.partial(self.tensor_term, role="gradient", shaped=False)
        if len(parts) == MOST_TERMS:
            parts[:] = [as_part(self.totals[source], "earlier contributions")]
        name = nearby(sender.operation.name, self.visit.operation)
        turn = f" in iteration {sender.iteration[-1]}" if sender.iteration else ""
        parts.append(as_part(grad, f"from {name}{turn}"))
        self.totals[source] = self.totals[source] + grad if source in self.totals else grad

    def sum_line(self, slot: int, index: int) -> Line:
        source, label = self.visit.inputs[slot], self.labels[self.visit.operation.inputs[slot]]
        complete = self.senders_to(slot)[-1][0] == index
        caption, last_sign = f"{'total' if complete else 'so far'} at {label}", "="
        if self.totals[source].ndim:  # tensors add, but their norms do not
            caption, last_sign = f"{caption}, added element by element", "→"
        terms = [item for part in self.parts[source] for item in (Term("+"), part)][1:]
        whole = self.totals[source]
        if self.recording.observed and self.senders_to(slot)[-1] == (index, slot):
            whole = self.recording.gradients.get(source, whole)  # as PyTorch rounded it
        total = self.tensor_term(whole, caption, "gradient")
        return Line(label, [Term("=" if complete else ":"), *terms, Term(last_sign), total])


def _left_out(count: int) -> list[Term]:
    return [Term(f"and {count} more", role="note")] if count > 0 else []


def _call(operation: Operation, typeset: Typesetter) -> Tree:
    """An op on its inputs: w × x, x[0], or tanh(z)."""
    definition = operation.definition
    ports = [ast.Name(f".{port.name}") for port in definition.spec.inputs]
    if definition.symbol in _OPERATORS:
        return typeset(ast.BinOp(ports[0], _OPERATORS[definition.symbol], ports[1]))
    if definition.symbol:
        return joined(f" {definition.symbol} ", (typeset(x, Precedence.ATOM) for x in ports))
    arguments = [typeset(port) for port in ports]
    if definition.builtin and "key" in operation.attrs:
        arguments[-1] = row("[", typeset(ast.Name(".key")), "]")
    if operation.is_a("GetItem"):
        return row(*arguments)
    return row(op_title(operation), "(", joined(", ", filter(None, arguments)), ")")
