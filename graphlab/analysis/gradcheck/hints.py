"""Naming the slip in a wrong rule, by mending it in one way and marking it again."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from graphlab.autodiff.rule import Rule
from graphlab.core.spec import OpDefinition


def mended(definition: OpDefinition, rule: Rule) -> Iterator[tuple[Rule, str]]:
    """The rule with each common slip undone, and what to say if it is then right."""
    ports, function = definition.spec.plain_ports, rule.function
    if not ports or rule.raw or rule.inputs or len(definition.spec.outputs) > 1:
        return
    *inputs, y = ports
    if len(inputs) == 2:
        a, b = inputs
        hint = f"The two gradients are swapped: return the one for op.{a} first, then op.{b}'s."
        yield replace(rule, function=lambda op, grad: tuple(function(op, grad))[::-1]), hint
    if len(inputs) == 1:
        (x,) = inputs
        for used, meant, role in ((x, y, "output"), (y, x, "input")):
            hint = f"It uses op.{used} where the formula needs the op's {role}, op.{meant}."
            yield replace(rule, function=_reading(function, used, meant)), hint


def _reading(function: Callable[..., Any], used: str, meant: str) -> Callable[..., Any]:
    def rule(op: Any, grad: Any) -> Any:
        other = copy.copy(op)
        setattr(other, used, getattr(op, meant))
        return function(other, grad)

    return rule
