"""Each step of a recording as a few lines of arithmetic."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphlab.autodiff.dispatch import rule_tensors, send_back
from graphlab.autodiff.rule import Rule, TypedOp
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST, by_port
from graphlab.core.tensor_type import Array
from graphlab.debug.formula import Formula, evaluate_local, formulas
from graphlab.debug.recording import Recording
from graphlab.debug.summary import Summary, number, op_title, shape_text, summarize, value_text
from graphlab.ops._index_key import key_text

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


class Sent(NamedTuple):
    """One contribution, and its tensor's gradient once it has been added."""

    slot: int
    amount: Summary
    total: Summary


class Explanation(NamedTuple):
    lines: list[Line]
    sent: list[Sent]


def explain(recording: Recording) -> Iterator[Explanation]:
    """An explanation for each completed step, in order."""
    explainer = _Explainer(recording)
    for index, operation in enumerate(recording.plan.steps[: recording.completed]):
        with recording.backend.computing():
            forward = index < len(recording.plan.forward)
            explanation = explainer.forward(operation) if forward else explainer.backward(index)
        yield explanation


def _fill(template: str, names: Mapping[str, str]) -> str:
    def text(match: re.Match[str]) -> str:
        found = names.get(match[1], match[1])
        before = template[: match.start()].rstrip()
        needs_brackets = before.endswith(tuple("−+×/^")) or template[match.end() :][:1] in (
            "²",
            "^",
        )
        return f"({found})" if found.startswith("−") and needs_brackets else found

    return re.sub(r"\{(\w+)\}", text, template)


def _term(array: Array, caption: str, role: str) -> Term:
    summary = summarize(array)
    if array.ndim:
        caption += f", shape {shape_text(array.shape)}"
    return Term(value_text(summary), caption, role if summary.finite else "bad")


class _Explainer:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.values = recording, recording.values
        self.totals: dict[Output, Array] = {}
        self.parts: dict[Output, list[Term]] = defaultdict(list)

    def name(self, output: Output) -> str:
        operation = output._operation
        if operation._definition is CONST and not operation._named and output.shape == ():
            return summarize(self.values[output]).text
        return output._label

    def names(self, operation: Operation, as_numbers: bool = False) -> dict[str, str]:
        """The text for each port and attribute, to fill a template with."""
        spec = operation._definition.spec
        names = {
            key: number(value) if type(value) is float else str(value)
            for key, value in operation.attrs.items()
        }
        for ports, tensors in (
            (spec.inputs, operation._inputs),
            (spec.outputs, operation._outputs),
        ):
            texts = [
                summarize(self.values[t]).text if as_numbers else self.name(t) for t in tensors
            ]
            for port, text in zip(ports, by_port(ports, texts), strict=True):
                names[port.name] = _listing(text) if port.iterable else text
            if "key" in names and ports is spec.inputs and operation._definition.builtin:
                names["key"] = key_text(operation.attrs["key"], by_port(ports, texts)[-1])
        names["grad"] = f"∇{operation.name}"
        return names

    def forward(self, operation: Operation) -> Explanation:
        definition = operation._definition
        ports = [f"{{{port.name}}}" for port in definition.spec.inputs]
        if definition.symbol:
            template = f" {definition.symbol} ".join(ports)
        elif operation.type == "GetItem":
            template = "{x}[{key}]"
        else:
            template = f"{op_title(operation)}({', '.join(ports).replace('{indices}', '[{key}]')})"
        written = _fill(template, self.names(operation))
        terms = [Term(operation.name, role="local"), Term("="), Term(written, role="local")]
        if all(
            self.values[tensor].ndim == 0 for tensor in (*operation._inputs, *operation._outputs)
        ):
            filled = _fill(template, self.names(operation, as_numbers=True))
            terms += [Term("="), Term(filled, role="local")] if filled != written else []
        terms.append(Term("="))
        for output in operation._outputs[:MOST_TERMS]:
            terms.append(_term(self.values[output], f"value of {output._label}", "value"))
        return Explanation([Line(None, terms)], [])

    def backward(self, index: int) -> Explanation:
        recording = self.recording
        operation = recording.plan.steps[index]
        rule = recording.rules[operation]
        arrived = [grad for grad in recording.upstream(operation) if grad is not None]
        if not arrived or rule is None:
            note = f"No gradient reaches {operation.name}, so it sends none on."
            return Explanation([Line(None, [Term(note, role="note")])], [])
        caption = f"upstream, ∂{recording.plan.loss._label}/∂{operation.name}"
        upstream = [_term(grad, caption, "gradient") for grad in arrived[:MOST_TERMS]]
        lines, sent = [], []
        for slot, grad in enumerate(recording.contributions(index)):
            source = operation._inputs[slot]
            if source not in recording.plan.route.tensors:
                continue
            if len(lines) < MOST_LINES:
                terms = self.chain_rule(operation, rule, slot, grad)
                lines.append(Line(source._label, [*upstream, *terms]))
            if grad is not None:
                total = self.add(source, grad, operation)
                sent.append(Sent(slot, summarize(grad), summarize(total)))
        # A tensor that is used twice here gets both lines first, and then one sum.
        for source in list(dict.fromkeys(operation._inputs[s.slot] for s in sent))[:MOST_LINES]:
            if len(self.parts[source]) > 1:
                lines.append(self.sum_line(source, index))
        if len(sent) > MOST_LINES:
            lines.append(
                Line(None, [Term(f"and {len(sent) - MOST_LINES} more inputs", role="note")])
            )
        return Explanation(lines, sent)

    def add(self, source: Output, grad: Array, sender: Operation) -> Array:
        parts = self.parts[source]
        if len(parts) == MOST_TERMS:
            parts[:] = [_term(self.totals[source], "earlier contributions", "gradient")]
        parts.append(_term(grad, f"from {sender.name}", "gradient"))
        self.totals[source] = self.totals[source] + grad if source in self.totals else grad
        return self.totals[source]

    def sum_line(self, source: Output, index: int) -> Line:
        terms = [term for part in self.parts[source] for term in (part, Term("+"))][:-1]
        complete = self.recording.plan.senders[source][-1][0] == index
        caption = f"{'total' if complete else 'so far'} at {source._label}"
        if summarize(self.totals[source]).is_norm:
            caption += ", added element by element"
        return Line(
            source._label, [*terms, Term("="), _term(self.totals[source], caption, "gradient")]
        )

    def chain_rule(self, operation: Operation, rule: Rule, slot: int, sent: Array) -> list[Term]:
        """What follows the upstream gradient: "× local = result", or "→ rule → result"."""
        source, definition = operation._inputs[slot], operation._definition
        label = f"rule {rule.name}" + (", a surrogate" if rule.surrogate else "")
        if sent is None:
            nothing = Term("nothing", f"sent to {source._label}", "note")
            return [Term("→"), Term(rule.name, label, "local"), Term("→"), nothing]
        formula = self.formula(operation, rule, slot)
        names = self.names(operation)
        result = _term(sent, f"sent to {source._label}{self.summed(operation, source)}", "gradient")
        if formula and formula.local:
            written = _fill(formula.local, names)
            if self.values[operation._outputs[0]].ndim and definition.elementwise:
                local = Term(written, "local, element by element", "local")
                return [
                    Term("×"),
                    local,
                    Term("→" if self.summed(operation, source) else "="),
                    result,
                ]
            if (factor := self.local_factor(operation, rule, formula, slot, sent)) is not None:
                steps = [written, _fill(formula.local, self.names(operation, as_numbers=True))]
                shown = [text for text in dict.fromkeys(steps) if text != summarize(factor).text]
                caption = (
                    "local"
                    + ", " * bool(shown)
                    + (": " if " if " in written else " = ").join(shown)
                )
                return [Term("×"), _term(factor, caption, "local"), Term("="), result]
        written = _fill(formula.whole, names) if formula and formula.whole else ""
        if rule.name == "default" and written:
            middle = Term(written, self.shapes(operation, slot) or label, "local")
        else:
            described = (rule.function.__doc__ or "").strip().partition("\n")[0]
            caption = described if rule.surrogate and rule._builtin else written
            middle = Term(rule.name, caption or label, "local")
        return [Term("→"), middle, Term("→"), result]

    def formula(self, operation: Operation, rule: Rule, slot: int) -> Formula | None:
        definition = operation._definition
        ports = definition.spec.inputs
        slots = by_port(ports, range(len(operation._inputs)))
        port = next(
            i for i, held in enumerate(slots) if slot in (held if ports[i].iterable else [held])
        )
        if rule.name == "default" and definition.formula and (text := definition.formula[port]):
            return Formula("", text, None) if definition.elementwise else Formula(text, None, None)
        derived = formulas(rule)
        return derived[port] if len(derived) == len(ports) and not ports[port].iterable else None

    def local_factor(
        self, operation: Operation, rule: Rule, formula: Formula, slot: int, sent: Array
    ) -> Array | None:
        """The number that the upstream gradient was multiplied by, if that is what happened."""
        upstream = self.recording.upstream(operation)
        if len(upstream) > 1 or upstream[0].ndim or sent.ndim:  # type: ignore[union-attr]
            return None
        backend = self.recording.backend
        if rule._builtin:
            one, wanted = (
                [backend.library.ones_like(upstream[0])],
                self.recording.plan.route.tensors,
            )
            factor = send_back(rule, operation, one, wanted, self.values)[slot]
        else:
            op = TypedOp(operation, *rule_tensors(operation, self.values, copy=True))
            try:
                factor = backend.asarray(evaluate_local(rule, formula, op), sent.dtype)
            except Exception:  # a user's expression: the arrows need no factor
                return None
        product: Any = backend.to_host(upstream[0] * factor)
        tolerance = 8 * float(np.finfo(min(sent.dtype, upstream[0].dtype)).eps)  # type: ignore[union-attr]
        agrees = np.allclose(product, backend.to_host(sent), tolerance, 0, equal_nan=True)
        return factor if agrees and product.ndim == 0 else None

    def summed(self, operation: Operation, source: Output) -> str:
        """Which axes the engine summed over, because the op had broadcast this input."""
        widen, shape = operation._definition.broadcast_shape, self.values[source].shape
        wide: Any = widen(shape, self.values[operation._outputs[0]].shape) if widen else shape
        padded = (None,) * (len(wide) - len(shape)) + shape
        axes = [str(axis) for axis, size in enumerate(wide) if size != padded[axis]]
        return (
            f", summed over ax{'is' if len(axes) == 1 else 'es'} {', '.join(axes)}" if axes else ""
        )

    def shapes(self, operation: Operation, slot: int) -> str:
        """For a matrix product, how the shapes fit. A vector counts as a row or a column."""
        if operation.type != "MatMul":
            return ""
        a, b = (self.values[source].shape for source in operation._inputs)
        a, b = a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
        y = (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])
        left, right = [(y, (*b[:-2], b[-1], b[-2])), ((*a[:-2], a[-1], a[-2]), y)][slot]
        return f"({shape_text(left)}) @ ({shape_text(right)})"


def _listing(texts: list[str]) -> str:
    return ", ".join(texts if len(texts) <= MOST_TERMS else [*texts[:2], "…", texts[-1]])
