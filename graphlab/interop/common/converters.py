"""A table with a converter for each op type of a file format: a function that builds our ops."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from graphlab.ops.framework.define import Function


class CannotRun(Exception):
    """A node that is well formed, but that we have no way to compute. It becomes opaque."""


def one_of(what: str, value: Any, *choices: Any) -> Any:
    if value not in choices:
        raise CannotRun(f"its {what} is {value!r}")
    return value


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Any]
    """Takes the Node and then its inputs, and returns its output or a list of them."""
    ours: tuple[str, ...] = ()
    """The op types of ours that do this op's work; none if it is made of several."""
    ports: tuple[str, ...] = ()
    """The names of the outputs, where the format's edges refer to them."""
    attributes: tuple[str, ...] = ()
    """Those that the function takes as `**keywords`."""
    any_dtype: bool = False
    """Whether an input may have a dtype that graphlab does not support."""
    sequences: bool = False
    """Whether an input may be a sequence of tensors."""

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @functools.cached_property
    def keywords(self) -> set[str]:
        found = self.signature.parameters.values()
        named = {p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        return named.union(self.attributes)


class ConverterTable(dict[str, Converter]):
    def converts(
        self, op_types: str, to: str = "", ports: str = "", attributes: str = "", **takes: bool
    ) -> Callable[[Function], Function]:
        """A decorator that enters a converter. Each string is a list of names, with spaces."""

        def enter(function: Function) -> Function:
            ours, outputs, keywords = (tuple(names.split()) for names in (to, ports, attributes))
            converter = Converter(function, ours, outputs, keywords, **takes)
            self.update(dict.fromkeys(op_types.split(), converter))
            return function

        return enter

    def names_of_our_ops(self) -> dict[str, tuple[str, ...]]:
        """For each op type of ours, the format's names for it."""
        return {
            ours: tuple(sorted(theirs for theirs in self if ours in self[theirs].ours))
            for ours in sorted({ours for converter in self.values() for ours in converter.ours})
        }
