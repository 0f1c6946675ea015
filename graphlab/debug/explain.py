"""Each step of a recording as a few lines of arithmetic."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphlab.autodiff.rule import Rule
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST, by_port
from graphlab.core.tensor_type import Array
from graphlab.debug.local import formula_for, local_factor
from graphlab.debug.recording import Recording
from graphlab.debug.summary import (
    gradient_text,
    name_of,
    number,
    op_title,
    shape_phrase,
    shape_text,
    short,
    summarize,
    value_text,
)
from graphlab.ops._index_key import key_text
from graphlab.ops._routing import ROUTING
from graphlab.runtime.execute import Visit

MOST_LINES = 4
MOST_TERMS = 4


class Term(NamedTuple):
    """A number or a sign, with a caption under it."""

    text: str
    caption: str = ""
    role: str = "sign"
    """Or "value", "gradient", "local", "note", and "bad" for NaN and inf."""


class Line(NamedTuple):
    of: str | None
    """The tensor whose gradient this line is about, if it is about one."""
    terms: list[Term]


class Explanation(NamedTuple):
    lines: list[Line]


def explain(recording: Recording, steps: range | None = None) -> Iterator[Explanation]:
    """An explanation for each of these consecutive steps that was completed; by default, all."""
    explainer, steps = _Explainer(recording), steps or range(recording.completed)
    for index in range(steps.start, min(steps.stop, recording.completed)):
        with recording.backend.computing():
            explanation = explainer.step(index)
        yield explanation


class _Explainer:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.senders = recording, recording.forward.senders
        self.totals: dict[Any, Array] = {}
        self.parts: dict[Any, list[Term]] = {}

    def step(self, index: int) -> Explanation:
        self.visit = visit = self.recording.steps[index]
        self.values = self.recording.forward.values_at(visit)
        if index >= self.recording.forward.length:
            return self.backward(index)
        if note := self.routing_note(visit.operation):
            return Explanation([Line(None, [Term(note, role="note")])])
        return self.forward(visit.operation)

    def routing_note(self, operation: Operation) -> str | None:
        """In words, where a routing op sent its tensor."""
        if not operation._is(*ROUTING):
            return None
        slot = next(i for i, key in enumerate(self.visit.inputs) if key is not None)
        source = operation.inputs[slot]
        x = name_of(source)
        if self.values[source].ndim == 0:
            x = " = ".join(dict.fromkeys([self.text(source, False), self.text(source, True)]))
        if operation._is("Switch"):
            predicate = operation.inputs[1]
            taken, other = ("true", "false") if self.values[predicate] else ("false", "true")
            reason = f"{name_of(predicate)} is {taken}"
            return f"{reason}, so {x} takes the {taken} port. The {other} port is dead."
        if operation._is("LoopCond"):
            return f"{x}, so the loop {'goes on' if self.values[source] else 'ends'}."
        return {
            "Merge": f"{short(operation.name)} takes its input {slot}, {x}.",
            "Enter": f"{x} enters the loop.",
            "NextIteration": f"{x} goes round to the next iteration.",
            "Exit": f"{x} leaves the loop.",
            "LoopSum": f"{x} is added to the sum over the iterations.",
        }[operation.type]

    def forward(self, operation: Operation) -> Explanation:
        """z = w × x = 2 × 3 = 6"""
        definition = operation._definition
        ports = [f"{{{port.name}}}" for port in definition.spec.inputs]
        if definition.symbol:
            template = f" {definition.symbol} ".join(ports)
        elif operation.type == "GetItem":
            template = "{x}[{key}]"
        else:
            arguments = ", ".join(ports)
            if definition.builtin:
                arguments = arguments.replace("{indices}", "[{key}]")
            template = f"{op_title(operation)}({arguments})"
        written = [short(operation.name), self.fill(template, operation)]
        if all(self.values[t].ndim == 0 for t in (*operation.inputs, *operation.outputs)):
            written.append(self.fill(template, operation, with_numbers=True))
        terms = [
            t for text in dict.fromkeys(written) for t in (Term(text, role="local"), Term("="))
        ]
        for output in operation.outputs[:MOST_TERMS]:
            terms.append(_term(self.values[output], f"value of {name_of(output)}", "value"))
        return Explanation([Line(None, terms)])

    def backward(self, index: int) -> Explanation:
        recording = self.recording
        operation = self.visit.operation
        rule = recording.rules[operation]
        if rule is None or all(grad is None for grad in recording.upstream(self.visit)):
            note = f"No gradient reaches {short(operation.name)}, so it sends none on."
            return Explanation([Line(None, [Term(note, role="note")])])
        contributions = recording.contributions(index)
        slots = [i for i, key in enumerate(self.visit.inputs) if key in self.senders]
        lines = [self.chain_rule(operation, rule, i, contributions[i]) for i in slots[:MOST_LINES]]
        if len(slots) > MOST_LINES:
            lines.append(Line(None, [Term(f"and {len(slots) - MOST_LINES} more", role="note")]))
        receivers = {}
        for slot, grad in enumerate(contributions):
            if grad is not None and self.senders_to(slot)[1:]:
                self.catch_up(slot, index)
                self.add(self.visit, slot, grad)
                receivers[self.visit.inputs[slot]] = slot
        shown = list(receivers.items())[:MOST_LINES]
        lines += [self.sum_line(slot, index) for key, slot in shown if self.parts[key][1:]]
        return Explanation(lines)

    def chain_rule(self, operation: Operation, rule: Rule, slot: int, sent: Array | None) -> Line:
        """upstream × local = result; or upstream → rule → result, where it is no such product."""
        source, upstream = operation.inputs[slot], self.upstream(operation)
        caption = f"sent to {name_of(source)}"
        if sent is None:
            result, product = Term("nothing", caption, "note"), None
        else:
            result = _term(sent, caption + self.summed_axes(operation, source), "gradient")
            product = self.as_product(operation, rule, slot, sent)
        if product is None:
            middle = self.rule_term(operation, rule, slot)
            return Line(
                name_of(source), [Term(":"), *upstream, Term("→"), middle, Term("→"), result]
            )
        # With several senders, this is only one part of the gradient.
        relation = Term("+=" if len(self.senders_to(slot)) > 1 else "=")
        return Line(name_of(source), [relation, *upstream, Term("×"), *product, result])

    def senders_to(self, slot: int) -> list[tuple[int, int]]:
        key = self.visit.inputs[slot]
        return [] if key is None else self.senders[key]

    def upstream(self, operation: Operation) -> list[Term]:
        terms, arrived = [], self.recording.upstream(self.visit)
        for output, grad in zip(operation.outputs, arrived, strict=True):
            if grad is not None and grad.ndim == 0:
                caption = f"upstream, ∂{name_of(self.recording.plan.loss)}/∂{name_of(output)}"
                terms.append(_term(grad, caption, "gradient"))
            elif grad is not None:
                term = _term(grad, "upstream", "gradient")
                terms.append(Term(f"∇{name_of(output)}", f"{term.caption}, {term.text}", term.role))
        return terms[:MOST_TERMS]

    def as_product(
        self, operation: Operation, rule: Rule, slot: int, sent: Array
    ) -> list[Term] | None:
        """The local factor, and the sign that leads to the result."""
        formula = formula_for(operation, rule, slot)
        if not formula or not formula.local:
            return None
        written = self.fill(formula.local, operation)
        whose = "local" if rule.name == "default" else f"local by {rule.name}"
        if operation._definition.elementwise and self.values[operation.outputs[0]].ndim:
            bracketed = f"({written})" if re.search(r" [−+] | if ", written) else written
            return [Term(bracketed, f"{whose}, element by element", "local"), Term("→")]
        factor = local_factor(self.recording, self.visit, slot, formula, sent)
        if factor is None:
            return None
        working = [written]
        if " if " not in written:
            working.append(self.fill(formula.local, operation, with_numbers=True))
        shown = " = ".join(t for t in dict.fromkeys(working) if t != summarize(factor).text)
        return [_term(factor, f"{whose}, {shown}" if shown else whose, "local"), Term("=")]

    def rule_term(self, operation: Operation, rule: Rule, slot: int) -> Term:
        formula = formula_for(operation, rule, slot)
        written = self.fill(formula.whole, operation) if formula else ""
        if rule.name == "default" and written:
            return Term(written, self.matrix_shapes(operation, slot) or "default rule", "local")
        if rule.surrogate and rule._builtin:
            written = (rule.function.__doc__ or "").removesuffix(".")
        return Term(rule.name, written or f"rule for {operation.type}", "local")

    def catch_up(self, slot: int, index: int) -> None:
        """Add what a value got before the first step that is explained."""
        if (key := self.visit.inputs[slot]) not in self.parts:
            self.parts[key] = []
            for step, earlier in itertools.takewhile(lambda s: s[0] < index, self.senders_to(slot)):
                if (grad := self.recording.contributions(step)[earlier]) is not None:
                    self.add(self.recording.steps[step], earlier, grad)

    def add(self, sender: Visit, slot: int, grad: Array) -> None:
        source, parts = sender.inputs[slot], self.parts[sender.inputs[slot]]
        if len(parts) == MOST_TERMS:
            parts[:] = [_term(self.totals[source], "earlier contributions", "gradient")]
        turn = f" in iteration {sender.iteration[-1]}" if sender.iteration else ""
        parts.append(_term(grad, f"from {short(sender.operation.name)}{turn}", "gradient"))
        self.totals[source] = self.totals[source] + grad if source in self.totals else grad

    def sum_line(self, slot: int, index: int) -> Line:
        source, label = self.visit.inputs[slot], name_of(self.visit.operation.inputs[slot])
        complete = self.senders_to(slot)[-1][0] == index
        caption, last_sign = f"{'total' if complete else 'so far'} at {label}", "="
        if self.totals[source].ndim:  # tensors add, but their norms do not
            caption, last_sign = f"{caption}, added element by element", "→"
        terms = [term for part in self.parts[source] for term in (Term("+"), part)][1:]
        total = _term(self.totals[source], caption, "gradient")
        return Line(label, [Term("=" if complete else ":"), *terms, Term(last_sign), total])

    def summed_axes(self, operation: Operation, source: Output) -> str:
        """What the engine summed over, because the op had broadcast this input."""
        widen, shape = operation._definition.broadcast_shape, self.values[source].shape
        wide: Any = widen(shape, self.values[operation.outputs[0]].shape) if widen else shape
        padded = (None,) * (len(wide) - len(shape)) + shape
        axes = [str(axis) for axis, size in enumerate(wide) if size != padded[axis]]
        return f", summed over {'axes' if axes[1:] else 'axis'} {', '.join(axes)}" if axes else ""

    def matrix_shapes(self, operation: Operation, slot: int) -> str:
        """For a matrix product, how the shapes fit. A vector counts as a row or a column."""
        if operation.type != "MatMul" or not operation._definition.builtin:
            return ""
        a, b = (self.values[source].shape for source in operation.inputs)
        a, b = a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
        y = (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
        left, right = [(y, (*b[:-2], b[-1], b[-2])), ((*a[:-2], a[-1], a[-2]), y)][slot]
        return f"({shape_text(left)}) @ ({shape_text(right)})"

    def fill(self, template: str, operation: Operation, with_numbers: bool = False) -> str:
        """A template with the node's tensors and attributes in it."""
        spec = operation._definition.spec
        names = {k: number(v) if type(v) is float else str(v) for k, v in operation.attrs.items()}
        for ports, tensors in ((spec.outputs, operation.outputs), (spec.inputs, operation.inputs)):
            texts = by_port(ports, [self.text(tensor, with_numbers) for tensor in tensors])
            for port, text in zip(ports, texts, strict=True):
                names[port.name] = _listing(text) if port.iterable else text
        if "key" in names and operation._definition.builtin:
            names["key"] = key_text(operation.attrs["key"], texts[-1])
        return _fill(template, {**names, "grad": f"∇{short(operation.name)}"})

    def text(self, tensor: Output, as_number: bool) -> str:
        operation = tensor.operation
        literal = operation._definition is CONST and not operation._named and tensor.shape == ()
        shown = (as_number or literal) and tensor in self.values
        return summarize(self.values[tensor]).text if shown else name_of(tensor)


def _fill(template: str, names: Mapping[str, str]) -> str:
    def text(match: re.Match[str]) -> str:
        found = names.get(match[1], match[1])
        before, after = template[: match.start()].rstrip(), template[match.end() :].lstrip()
        touches_a_sign = before.endswith(tuple("−+×/^")) or after.startswith(("²", "^"))
        return f"({found})" if found.startswith("−") and touches_a_sign else found

    return re.sub(r"\{(\w+)\}", text, template)


def _term(array: Array, caption: str, role: str) -> Term:
    summary = summarize(array)
    text = gradient_text(summary) if summary.is_norm and role == "gradient" else value_text(summary)
    if array.ndim:
        caption += f", {shape_phrase(array.shape)}"
    return Term(text, caption, role if summary.finite else "bad")


def _listing(texts: list[str]) -> str:
    return ", ".join(texts if len(texts) <= MOST_TERMS else [*texts[:2], "…", texts[-1]])
