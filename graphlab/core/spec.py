"""What an op type is: its spec, its behaviour, and the catalogue of all of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

from graphlab.core.errors import unknown_name
from graphlab.core.tensor_type import Shape
from graphlab.core.traits import Trait

Interval: TypeAlias = tuple[float, float]
Formulas: TypeAlias = tuple[str | list[str] | None, ...]
"""One for each input port. A list port has one for all its tensors, or a list."""


@dataclass(frozen=True)
class Port:
    """An input or output of an op type. An `iterable` port holds a list of tensors."""

    name: str
    dtype: str | None = None
    iterable: bool = False
    description: str = ""
    default: float | None = field(default=None, repr=False)
    """The number that stands in for an input that is left out or None, such as a bias."""


@dataclass(frozen=True)
class Attribute:
    """A setting of an op type, fixed when a node is built, such as an axis."""

    name: str
    type: str = "any"
    default: Any = None
    iterable: bool = False
    description: str = ""


@dataclass(frozen=True)
class OpSpec:
    """The interface of an op type. `endpoints` are the names of its functions in `gl.ops`.

    A `hidden` op is for rules, and is not listed. `deprecation` says why not to use an op.
    """

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attributes: tuple[Attribute, ...] = ()
    optional_attributes: tuple[Attribute, ...] = ()
    endpoints: tuple[str, ...] = ()
    hidden: bool = False
    deprecation: str | None = None
    description: str = ""
    deprecated_endpoints: tuple[str, ...] = ()
    """Those of the endpoints that warn, although the op itself is not deprecated."""

    @cached_property
    def one_output(self) -> bool:
        """Whether the op gives a tensor, and not a list of them."""
        return len(self.outputs) == 1 and not self.outputs[0].iterable

    @cached_property
    def plain_ports(self) -> tuple[str, ...] | None:
        """The names of the inputs and the output, if there is one output and no list."""
        ports = (*self.inputs, *self.outputs)
        plain = len(self.outputs) == 1 and not any(port.iterable for port in ports)
        return tuple(port.name for port in ports) if plain else None


@dataclass(frozen=True, eq=False)
class OpDefinition:
    """An op type's spec together with how it is computed and differentiated."""

    spec: OpSpec
    forward: Callable[..., Any]
    """Arrays, one argument per input port, and attributes by keyword, to arrays."""
    infer: Callable[..., Any]
    """The same, from TensorTypes to a (dtype, shape) per output."""
    gradient: Callable[..., Any] | None = None
    tensorflow_rule: Callable[..., Any] | None = None
    """The default rule of a node with convention="tensorflow", where that differs from PyTorch."""
    jax_rule: Callable[..., Any] | None = None
    """Likewise for convention="jax". Only an op with a `tensorflow_rule` has the attribute."""
    surrogates: Mapping[str, Callable[..., Any]] | None = None
    """Library rules by name, beside those that autodiff/library.py gives to many ops."""
    builtin: bool = True
    foreign: str | None = None
    """The library that runs and differentiates it, if we do not."""
    elementwise: bool = False
    ufunc: str | None = None
    """The name of NumPy's function, if `forward` does nothing but call it."""
    broadcast_shape: Callable[[Shape, Shape], Shape] | None = None
    """For an op that broadcasts: from an input's and the output's shape, the input's as used."""
    view: bool = False
    """Whether NumPy's result can share memory with the first input."""
    singular: bool = False
    """Whether the derivative is infinite or undefined at some point."""
    domain: Interval | None = None
    """The inputs for which it has a value, if not all."""
    flat_beyond: float | None = None
    """For an S-shaped curve: the |x| from which it has under 1% of its greatest slope."""
    fix: str | None = None
    """What a diagnosis suggests near a singular point, in place of its general advice."""
    not_derivative: str | None = None
    """Why the default rule differs from the derivative, if it does so on purpose."""
    traits: Sequence[Trait] = ()
    symbol: str | None = None
    formula: Formulas | Callable[[Any], Formulas] | None = None
    """The default rule as mathematics, where its code reads poorly; or a function that writes it
    for a recorded node, given as to a rule. Only a function serves `tensorflow_rule` too.
    ops/framework/formulas.py has the notation."""
    narration: str | None = None
    """For a routing op: what the explorer says that it did with its tensor, `{x}`."""
    samples: Sequence[Any] = ()

    def default_rule(self, attrs: Mapping[str, Any]) -> Callable[..., Any] | None:
        """The function of the default rule, for a node with these attributes."""
        others = {"tensorflow": self.tensorflow_rule, "jax": self.jax_rule}
        return others.get(str(attrs.get("convention"))) or self.gradient

    @cached_property
    def kinds(self) -> frozenset[str]:
        """What `Operation.is_a` answers to."""
        return frozenset([self.spec.name, *self.traits] if self.builtin else ())


definitions: dict[str, OpDefinition] = {}
built_in: dict[str, OpDefinition] = {}
"""Our own ops. Operators and rules keep using these when a user's op takes one's name."""


def definition_of(op_type: str) -> OpDefinition:
    """The current definition of an op type."""
    if op_type not in definitions:
        raise unknown_name("op type", op_type, definitions)
    return definitions[op_type]


def op_spec(op_type: str) -> OpSpec:
    """The spec of an op type, such as "Relu"."""
    return definition_of(op_type).spec


def port_lengths(ports: Sequence[Port], count: int) -> Mapping[str, int]:
    """How `count` tensors are shared among ports. Lists on one side are equally long."""
    lists = sum(port.iterable for port in ports)
    return {port.name: (count - len(ports)) // lists + 1 if port.iterable else 1 for port in ports}


def by_port(ports: Sequence[Port], tensors: Sequence[Any]) -> list[Any]:
    """Flat tensors regrouped as one item per port: a tensor, or a list of them."""
    for port in ports:  # a plain loop, since this runs for every node
        if port.iterable:
            break
    else:
        return list(tensors)
    lengths, rest = port_lengths(ports, len(tensors)), iter(tensors)
    return [list(islice(rest, lengths[p.name])) if p.iterable else next(rest) for p in ports]


def _leaf(name: str, description: str) -> OpDefinition:
    def stored() -> None:
        raise AssertionError("A leaf's value is stored or fed, never computed.")

    spec = OpSpec(name, (), (Port("y"),), hidden=True, description=description)
    definitions[name] = OpDefinition(spec, stored, stored)
    return definitions[name]


PLACEHOLDER = _leaf("Placeholder", "An input, fed when the graph is run.")
VARIABLE = _leaf("Variable", "A trainable value stored in the graph.")
CONST = _leaf("Const", "A fixed value stored in the graph.")
LEAVES = (PLACEHOLDER, VARIABLE, CONST)
