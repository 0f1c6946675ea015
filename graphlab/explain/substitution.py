"""A formula at one node: in the user's names, and with the numbers filled in."""

import ast
from collections.abc import Mapping, Sequence

from graphlab.autodiff.rule import Rule
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST, by_port
from graphlab.core.tensor_type import Array
from graphlab.debug.statistics import LISTED
from graphlab.explain.formula import Formula, body_of, names_in
from graphlab.explain.local import Index, index_in
from graphlab.explain.summary import number, short, summarize
from graphlab.explain.typeset import Precedence, Tree, Typesetter, joined, node, plain, row
from graphlab.ops.array.index_key import key_text

MOST_TERMS = 4
LONG_NAME = 14
_LONGEST = 72  # characters of numbers, or of source


def maths(*parts: Tree) -> Tree:
    return node("m", *parts)


def nearby(name: str, step: Operation) -> str:
    """A long name without the scopes that it shares with a step's node, whose frames say them."""
    if len(name) > LONG_NAME:
        for scope in step.name.split("/")[:-1]:
            if not name.startswith((f"{scope}/", f"{scope}.")):
                break
            name = name[len(scope) + 1 :]
    return short(name)


def labels(operation: Operation) -> dict[Output, str]:
    """What a node's tensors are called in its step. No two lose what tells them apart."""
    tensors = dict.fromkeys((*operation.outputs, *operation.inputs))
    full = {x: x.operation.name if x.operation.is_a("Switch") else x.label for x in tensors}
    for shorten in (lambda name: nearby(name, operation), short):
        brief = {x: shorten(name) for x, name in full.items()}
        if len(set(brief.values())) == len(set(full.values())):
            return brief
    return full


class Symbols:
    """What a formula's names stand for at one node. With an `index`, a tensor's number is that of
    its element there."""

    def __init__(
        self,
        operation: Operation,
        values: Mapping[Output, Array],
        upstream: Sequence[Array | None] = (),
        index: Index | None = None,
    ) -> None:
        self.operation, self.values, self.upstream, self.index = operation, values, upstream, index
        self.labels, spec = labels(operation), operation.definition.spec
        self.ports: dict[str, Output | list[Output]] = {}
        for ports, tensors in ((spec.outputs, operation.outputs), (spec.inputs, operation.inputs)):
            self.ports.update(zip((p.name for p in ports), by_port(ports, tensors), strict=True))
        taken = self.labels.values()
        self.in_names = Typesetter(lambda name: self.look_up(name, False), taken)
        self.in_numbers = Typesetter(lambda name: self.look_up(name, True), taken)

    def look_up(self, name: str, as_number: bool) -> Tree:
        operation, (stem, _, item) = self.operation, name.rpartition("_")
        if name == "grad" or (stem == "grad" and item.isdigit()):
            output = int(item) if stem else 0
            if not stem and len(operation.outputs) > 1:
                return row("∇", ["v", nearby(operation.name, operation)])
            numbers = self.numbers(self.upstream[output]) if as_number else None
            return numbers or row("∇", ["v", self.labels[operation.outputs[output]]])
        if name == "key" and operation.definition.builtin:
            names = [plain(self.tensor(x, as_number)) for x in self.ports["indices"]]
            return key_text(operation.attrs["key"], names)
        if name in operation.attrs:
            value = operation.attrs[name]
            return number(value) if type(value) is float else str(value).replace("-", "−")
        held = self.held(name)
        if not isinstance(held, list):
            return name if held is None else self.tensor(held, as_number)
        shown = held if len(held) <= MOST_TERMS else [*held[:2], None, held[-1]]
        return joined(", ", ("…" if x is None else self.tensor(x, as_number) for x in shown))

    def held(self, name: str) -> Output | list[Output] | None:
        """What a port holds. `values_1` is one tensor of a list."""
        stem, _, item = name.rpartition("_")
        group = self.ports.get(stem)
        if name not in self.ports and item.isdigit() and isinstance(group, list):
            return group[int(item)] if int(item) < len(group) else None
        return self.ports.get(name)

    def array(self, name: str) -> Array | None:
        """None unless the name stands for one tensor."""
        if name == "grad":
            return None if self.upstream[1:] else self.upstream[0]
        held = self.held(name)
        return self.values.get(held) if isinstance(held, Output) else None

    def tensor(self, tensor: Output, as_number: bool) -> Tree:
        source = tensor.operation
        literal = source.definition is CONST and not source.named and tensor.shape == ()
        numbers = self.numbers(self.values.get(tensor)) if as_number or literal else None
        return numbers or ["v", self.labels[tensor]]

    def numbers(self, array: Array | None) -> str | None:
        """Those of a scalar or a short vector."""
        if array is None:
            return None
        if self.index is not None or array.ndim == 0:
            return number(array[index_in(array.shape, self.index or ())].item())
        return summarize(array).text if array.ndim == 1 and array.size <= LISTED else None

    def whose(self, rule: Rule) -> str:
        return "local" if rule.name == "default" else f"local by {rule.name}"

    def filled(self, formula: Formula, expression: ast.expr) -> tuple[str, Tree] | None:
        """ "=" and the expression in numbers; or, where that would read badly, "at" and what its
        tensors are. None if that says nothing, or a tensor is too large to write out."""
        used = [expression, *(value for _, value in formula.definitions)]
        known: dict[str, Tree] = {}
        if self.index and not formula.is_pointwise:
            return None
        for name in dict.fromkeys(name for part in used for name in names_in(part)):
            symbol, numbers = self.look_up(name, False), self.look_up(name, True)
            if not isinstance(numbers, str):
                return None
            if symbol != numbers:
                known[plain(symbol)] = row(symbol, " = ", numbers)
        if not known:
            return None
        tree, binding = self.in_numbers.piece(expression)
        if binding > Precedence.CHOICE and not formula.definitions and len(plain(tree)) <= _LONGEST:
            return "=", tree
        return "at", joined(", ", known.values())

    def letters(self, formula: Formula) -> list[Tree]:
        """A caption's parts: where n = 6, σ = …"""
        named = self.in_names
        lines = [maths(named(ast.Name(name)), " = ", named(x)) for name, x in formula.definitions]
        return [node("", "where ", joined(", ", lines, ""))] if lines else []

    def factor(self, formula: Formula, rule: Rule, value: float) -> Tree:
        """local, p × (1 − p) = 0.731 × (1 − 0.731)"""
        assert formula.local
        parts: list[Tree] = [self.whose(rule)]
        names, filled = self.in_names(formula.local), self.filled(formula, formula.local)
        if filled and filled[0] == "=" and filled[1] != number(value):
            names = row(names, " = ", filled[1])
        parts += [] if names == number(value) else [maths(names)]
        parts += self.letters(formula)
        parts += [node("", "at ", maths(filled[1]))] if filled and filled[0] == "at" else []
        return joined(", ", parts, "")

    def rule(self, rule: Rule, formula: Formula | None) -> Tree:
        """The caption under a rule's name: its expression, or else its source."""
        borrows = formula is None or "default_rule" in names_in(formula.whole)
        if rule.builtin and rule.surrogate and borrows:
            return (rule.function.__doc__ or "").removesuffix(".")
        if formula:
            return maths(self.in_names(formula.whole))
        if rule.name == "default" and (library := self.operation.definition.foreign):
            return f"{library}'s rule for {self.operation.type}"
        code = body_of(rule) or f"rule for {self.operation.type}"
        return code if len(code) <= _LONGEST else f"{code[: _LONGEST - 1]}…"
