"""Registering and choosing gradient rules."""

from __future__ import annotations

import importlib
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from graphlab.autodiff.rule import Rule
from graphlab.autodiff.rule_set import Examples, Layer, Place, RuleSet
from graphlab.core.errors import MissingGradientError, RuleError, unknown_name
from graphlab.core.extras import require_extra
from graphlab.core.graph import Graph
from graphlab.core.listeners import Listeners
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import warn
from graphlab.core.spec import definition_of

At = str | Operation | Output | None
"""A node, or the name of a node or a scope."""


class _Overrides(threading.local):
    choices: dict[Place, str] = {}  # noqa: RUF012 (replaced, never changed)


class GradientRegistry:
    """A set of gradient rules, and the choice of which one is active for each op type.

    It inherits from `parent`, by default `gl.rules`, and follows later changes to it. Its own
    choices take precedence over inherited ones. Within a registry, a choice for a node comes
    first, then one for its innermost scope, then one for the op type.
    """

    process_wide: GradientRegistry | None = None
    _lock = threading.RLock()  # one for all, so that a registry and its ancestors are read at once

    def __init__(self, parent: GradientRegistry | None = None) -> None:
        self.parent = self.process_wide if parent is None else as_registry(parent)
        self.layer = Layer()
        self.withheld: Mapping[str, Examples | None] = {}  # not in the Layer, which undo restores
        self.overrides = _Overrides()
        self.graph: Callable[[], Graph | None] = lambda: None
        """That of the debugger whose rules these are, which gives meaning to `at=`."""
        self.listeners = Listeners()  # told the Place that was chosen for, or None

    def register(
        self,
        op_type: str,
        fn: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        inputs: Callable[[Any], Any] | None = None,
        surrogate: bool = False,
        activate: bool = True,
    ) -> Any:
        """Add a typed rule, `fn(op, grad)`, and make it active. Also works as a decorator.

        `op` has the node's inputs, outputs and attributes by name. If `inputs` is a class, `op`
        is an instance of it, built from the `op` of `register_raw`. The rule returns a gradient,
        or None, for each input of the op. Reusing a name replaces that rule.
        """
        if inputs is not None and not (inspect.isclass(inputs) and _takes(inputs, 1)):
            raise RuleError(f"inputs={inputs!r} must be a class that is built from the op alone.")
        return self._register(op_type, fn, name, activate, inputs=inputs, surrogate=surrogate)

    def register_raw(
        self,
        op_type: str,
        fn: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        surrogate: bool = False,
        activate: bool = True,
    ) -> Any:
        """Add a raw rule, `fn(op, grads)`, which works by position.

        `op` has `inputs`, `outputs`, `attrs`, `name` and `type`; `grads` has a gradient per
        output; the rule returns a list with one per input.
        """
        return self._register(op_type, fn, name, activate, raw=True, surrogate=surrogate)

    def use(self, op_type: str, name: str, *, at: At = None) -> None:
        """Make the rule of this name active: for the op type, or only `at` a node or scope."""
        place = self._place(op_type, name, at)
        with self._lock:
            self.layer = replace(self.layer, choices={**self.layer.choices, place: name})
        self._chosen(place)

    def reset(self, op_type: str | None = None, *, at: At = None) -> None:
        """Undo the choice that `use` made with these arguments. With none, undo every choice."""
        if op_type is None and at is not None:
            raise RuleError("reset(at=...) needs the op type too.")
        place = op_type and Place(definition_of(op_type).spec.name, _name_of(at))
        with self._lock:
            kept = {p: name for p, name in self.layer.choices.items() if place and p != place}
            self.layer = replace(self.layer, choices=kept)
        self.listeners.notify(None)

    def withhold(self, *op_types: str, examples: Iterable[Sequence[Any]] | None = None) -> None:
        """Take away the built-in rules of these op types, for a student to write.

        Here and in every registry that inherits from this one, backprop stops at such a node
        until a rule is registered, and that rule cannot call `op.default_rule`.
        With `examples`, tuples of arguments for one op type, the rule is marked on these alone.
        """
        names = _known_types(op_types)
        if examples is not None and len(names) != 1:
            raise RuleError("examples= are for one op type. Call withhold once for each.")
        added = dict.fromkeys(names, None if examples is None else Examples(examples))
        with self._lock:
            self.withheld = {**self.withheld, **added}
        self.listeners.notify(None)

    def release(self, *op_types: str) -> None:
        """Restore the built-in rules that `withhold` removed: of these op types, or of all."""
        names = _known_types(op_types)
        with self._lock:
            self.withheld = {
                n: kept for n, kept in self.withheld.items() if names and n not in names
            }
        self.listeners.notify(None)

    def names(self, op_type: str) -> list[str]:
        """The names of the rules that are available for an op type."""
        return list(self.snapshot().available(definition_of(op_type)))

    def active(self, op_type: str, *, at: At = None) -> Rule:
        """The active rule, for the op type or `at` a node or scope."""
        rule = self.snapshot().active(definition_of(op_type), _name_of(at))
        if rule is None:
            raise MissingGradientError(f"There is no gradient rule for {op_type}.")
        return rule

    @contextmanager
    def override(self, **names: str) -> Iterator[GradientRegistry]:
        """Choose rules for op types inside a `with` block, in this thread only."""
        before = self.overrides.choices
        chosen = {self._place(op_type, name, None): name for op_type, name in names.items()}
        try:
            self.overrides.choices = {**before, **chosen}
            for place in chosen:
                self.listeners.notify(place)
            yield self
        finally:
            self.overrides.choices = before
            self.listeners.notify(None)

    def applied(self) -> AbstractContextManager[None]:
        """Make PyTorch's own backward pass follow these rules, for the ops that run inside a
        `with` block. A rule or an op that cannot be reached gives a warning."""
        require_extra("torch", "torch")
        graph = next(filter(None, (registry.graph() for registry in self.lineage())), None)
        applying = importlib.import_module("graphlab.interop.torch.rules.applying").applying
        return applying(self.snapshot(), graph)  # type: ignore[no-any-return]

    def as_pytorch(self, node: Operation | Output) -> str:
        """The source of an `autograd.Function` with this node's op and rule. It needs no
        graphlab."""
        if not isinstance(node, Operation | Output):
            raise RuleError('as_pytorch takes a node, such as debugger.graph["round"].')
        operation = node.graph.operation(node)
        if operation.is_leaf or (rule := self.snapshot().rule_for(operation)) is None:
            raise RuleError(f"{operation.type} has no rule to copy.")
        exporting = importlib.import_module("graphlab.interop.torch.rules.exporting")
        return str(exporting.as_function(rule, operation))

    def __repr__(self) -> str:
        choices = [
            f"{place.op_type}{'' if place.at is None else f' at {place.at!r}'}: {name}"
            for place, name in self.layer.choices.items()
        ]
        choices += [f"{op_type} withheld" for op_type in sorted(self.withheld)]
        return f"<GradientRegistry {', '.join(choices) or 'with no choices of its own'}>"

    def lineage(self) -> Iterator[GradientRegistry]:
        registry: GradientRegistry | None = self
        while registry:
            yield registry
            registry = registry.parent

    def snapshot(self) -> RuleSet:
        """The rules as this thread sees them now."""
        layers, withheld = [], self.withheld
        with self._lock:
            for registry in self.lineage():
                layer, more = registry.layer, registry.overrides.choices
                layers.append(replace(layer, choices={**layer.choices, **more}) if more else layer)
                withheld = {**registry.withheld, **withheld}
        return RuleSet(tuple(layers), withheld)

    def layers(self) -> list[Layer]:
        """While they are the same objects, nothing was swapped, not even there and back."""
        return [registry.layer for registry in self.lineage()]

    def restore(self, layer: Layer) -> None:
        """Go back to an earlier state, for undo."""
        with self._lock:
            self.layer = layer
        self.listeners.notify(None)

    def _chosen(self, place: Place) -> None:
        """The latest choice is in force, also in an `override` block."""
        self.overrides.choices = {p: n for p, n in self.overrides.choices.items() if p != place}
        self.listeners.notify(place)

    def _place(self, op_type: str, name: str, at: At) -> Place:
        if name not in (known := self.names(op_type)):
            raise unknown_name(f"rule for {op_type}", name, known)
        return Place(op_type, _name_of(at))

    def _register(
        self, op_type: str, fn: Any, name: str | None, activate: bool, **details: Any
    ) -> Any:
        if not isinstance(op_type, str):
            raise RuleError('Name the op type that the rule is for: @rules.register("Relu").')
        definition_of(op_type)
        if fn is None:
            return lambda fn: self._register(op_type, fn, name, activate, **details)
        if not callable(fn) or not _takes(fn, 2):
            raise RuleError(f"A rule for {op_type} must be a function of (op, grad), not {fn!r}.")
        rule = Rule(name or getattr(fn, "__name__", type(fn).__name__), op_type, fn, **details)
        if rule.name == "default":
            raise RuleError(f"'default' is the built-in rule for {op_type}. Use another name.")
        place = Place(op_type, None)
        with self._lock:
            layer = self.layer
            own = {**layer.registered.get(op_type, {}), rule.name: rule}
            in_force = own.get(layer.choices.get(place, ""))
            outranked = in_force.name if activate and in_force and in_force.raw > rule.raw else None
            self.layer = Layer(
                {**layer.registered, op_type: own},
                {**layer.choices, place: rule.name}
                if activate and not outranked
                else layer.choices,
            )
        if activate and not outranked:
            self._chosen(place)
        else:
            self.listeners.notify(None)
        if outranked:
            warn(
                f"The raw rule {outranked!r} for {op_type} stays in force, not {rule.name!r}. "
                f"To change that, call use({op_type!r}, {rule.name!r})."
            )
        return fn


def _known_types(op_types: tuple[str, ...]) -> frozenset[str]:
    if not all(isinstance(op_type, str) for op_type in op_types):
        raise RuleError('Name each op type by itself: rules.withhold("Sigmoid", "Mul").')
    return frozenset(definition_of(op_type).spec.name for op_type in op_types)


def _name_of(at: At) -> str | None:
    if isinstance(at, Output | Operation):
        return at.graph.operation(at).name
    if at is not None and not (isinstance(at, str) and at):
        raise RuleError(f"at= takes a node, or the name of a node or a scope, not {at!r}.")
    return at and at.removesuffix("/")


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # no signature to check
        pass
    return True


rules = GradientRegistry.process_wide = GradientRegistry()


def frozen(rule_set: RuleSet) -> GradientRegistry:
    """A registry with these rules, which follows no other, not even `gl.rules`."""
    parent = None
    for layer in reversed(rule_set.layers):
        registry = GradientRegistry()
        registry.parent, registry.layer, registry.withheld = parent, layer, rule_set.withheld
        parent = registry
    return registry


def as_registry(registry: GradientRegistry | None) -> GradientRegistry:
    """The registry that a `rules=` argument means."""
    if not isinstance(registry, GradientRegistry | None):
        raise RuleError(f"Expected a gl.GradientRegistry, not a {type(registry).__name__}.")
    return registry or rules
