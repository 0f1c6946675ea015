"""Which rule is in force for a node, at one moment."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from graphlab.autodiff.library import library
from graphlab.autodiff.rule import Rule
from graphlab.core.errors import RuleError, unknown_name
from graphlab.core.operation import Operation
from graphlab.core.source import warn
from graphlab.core.spec import OpDefinition
from graphlab.core.tensor_type import is_device_array, on_host


class Place(NamedTuple):
    """What a choice applies to: an op type, everywhere (None) or at a node or scope."""

    op_type: str
    at: str | None


@dataclass(frozen=True)
class Layer:
    """What one registry holds. A change makes a new Layer, so readers need no lock."""

    registered: Mapping[str, Mapping[str, Rule]] = field(default_factory=dict)
    choices: Mapping[Place, str] = field(default_factory=dict)


class Examples:
    """Tuples of arguments for an op's function. They are copied, and equal only to themselves."""

    def __init__(self, examples: Iterable[Any]) -> None:
        given = list(examples) if isinstance(examples, Iterable) else []
        if not given or not all(isinstance(example, tuple) for example in given):
            raise RuleError(
                "examples= is a list, and each example is a tuple of the op's arguments, such as "
                "(x,) or (a, b)."
            )
        self.arguments = [tuple(map(_own_copy, example)) for example in given]


def _own_copy(argument: Any) -> Any:
    if isinstance(argument, float) or is_device_array(argument):
        return np.array(on_host(argument))
    return copy.deepcopy(argument)


def enclosing(name: str | None) -> Iterator[str | None]:
    """A node's name, its scopes from the innermost out, and last None for everywhere."""
    while name:
        yield name
        name = name.rpartition("/")[0]
    yield None


def warn_if_unmatched(place: Place, operations: Sequence[Operation]) -> None:
    of_type = [op.name for op in operations if op.definition.spec.name == place.op_type]
    places = {at for name in of_type for at in enclosing(name)} if place.at else {None}
    if not of_type:
        types = sorted({operation.type for operation in operations if not operation.is_leaf})
        warn(
            f"The rule for {place.op_type} matches no node. "
            f"This graph has: {', '.join(types) or 'no ops'}."
        )
    elif place.at not in places:
        known = [at for at in places if at]
        error = unknown_name(f"{place.op_type} node or scope with one", place.at, sorted(known))
        warn(f"The rule for {place.op_type} matches no node. {error}")


@dataclass(frozen=True)
class RuleSet:
    """A registry and its ancestors, nearest first. A backward pass uses one from start to end."""

    layers: tuple[Layer, ...]
    withheld: Mapping[str, Examples | None] = field(default_factory=dict)
    """The op types whose built-in rules are left for a student to write, and what to mark on."""

    @property
    def is_default(self) -> bool:
        """Whether no rule has been registered, chosen or withheld."""
        return not (self.withheld or any(x.registered or x.choices for x in self.layers))

    def _library(self, definition: OpDefinition) -> Mapping[str, Rule]:
        rules = library(definition)
        return {"zero": rules["zero"]} if definition.spec.name in self.withheld else rules

    def available(self, definition: OpDefinition, depth: int = 0) -> dict[str, Rule]:
        """The rules, by name, that the registry at this depth can choose from."""
        rules = dict(self._library(definition))
        for layer in reversed(self.layers[depth:]):
            rules.update(layer.registered.get(definition.spec.name, {}))
        return rules

    def places(self) -> list[Place]:
        """Where choices were made, but for those of `gl.rules`, which serves every graph."""
        return [place for layer in self.layers[:-1] for place in layer.choices]

    def choice(self, op_type: str, at: str | None) -> tuple[int, Place] | None:
        """The choice that decides, and the depth of the registry that made it."""
        for depth, layer in enumerate(self.layers):
            for place in enclosing(at) if layer.choices else ():
                if (op_type, place) in layer.choices:
                    return depth, Place(op_type, place)
        return None

    def active(self, definition: OpDefinition, at: str | None) -> Rule | None:
        if choice := self.choice(definition.spec.name, at):
            depth, place = choice
            return self.available(definition, depth).get(self.layers[depth].choices[place])
        return self._library(definition).get("default")

    def rule_for(self, operation: Operation) -> Rule | None:
        rule = self.active(operation.definition, operation.name)
        if rule and rule.name == "default" and "convention" in operation.attrs:
            return _with_function(rule, operation.definition.default_rule(operation.attrs))
        if rule and rule.op_type in self.withheld and not rule.builtin:
            return _unaided(rule)
        return rule

    def rules_for(self, operations: Iterable[Operation]) -> dict[Operation, Rule | None]:
        """Nodes of one type share a lookup, unless a choice was made `at=` one of that type."""
        local = {p.op_type for layer in self.layers for p in layer.choices if p.at is not None}
        rules, shared = {}, dict[Any, Rule | None]()
        for operation in operations:
            definition, attrs = operation.definition, operation.attrs
            kind: Any = definition
            if definition.spec.name in local:
                kind = operation
            elif "convention" in attrs:
                kind = definition, str(attrs["convention"])
            if kind not in shared:
                shared[kind] = self.rule_for(operation)
            rules[operation] = shared[kind]
        return rules


DEFAULTS = RuleSet((Layer(),))
"""Every op's default rule, whatever has been chosen in `gl.rules`."""


@functools.lru_cache(maxsize=256)  # a recording tells by identity whether a rule has changed
def _with_function(rule: Rule, function: Callable[..., Any]) -> Rule:
    return rule if function is rule.function else replace(rule, function=function)


@functools.lru_cache(maxsize=256)
def _unaided(rule: Rule) -> Rule:
    return replace(rule, unaided=True)
