"""Converting a file's graph: a Walk takes each Node in turn to its converter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.interop.common.builder import GraphBuilder
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.common.folding import Folder


class Conversion(GraphBuilder):
    """The graph so far, and what is known of its tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Folder()
        self.unsupported: dict[Output, str] = {}
        """Tensors that stand for a value of a type that graphlab lacks, with that type's name."""

    def check_supported(self, *tensors: Output) -> None:
        for x in tensors:
            if x in self.unsupported:
                raise CannotRun(f"graphlab has no {self.unsupported[x]} tensors")

    def like(self, x: Output, copy: Output) -> Output:
        """A copy of a tensor of an unsupported type has that type too."""
        if x in self.unsupported:
            self.unsupported[copy] = self.unsupported[x]
        return copy

    def finish(self, may_remove: Callable[[Operation], bool]) -> Graph:
        self.remove_unused(may_remove)
        self.record.folded |= {x for x in self.folder.relied_on if self.graph.holds(x.operation)}
        return self.graph


State = TypeVar("State", bound=Conversion)


class Node(Generic[State]):
    """One node of the file, as its converter sees it.

    A setting is an attribute, or an input such as an axis. An input whose value is used here can
    no longer be fed, so this is not for those that have gradients.
    """

    def __init__(self, state: State, name: str, op_type: str) -> None:
        self.state, self.graph, self.name, self.type = state, state.graph, name, op_type

    def known(self, setting: Any) -> Array | None:
        """Its value, if that is known before the graph runs."""
        is_input = isinstance(setting, Output)
        return self.state.folder.value(setting) if is_input else np.asarray(setting)

    def numbers(self, setting: Any) -> Any:
        """A known setting as a flat list; else None."""
        value = self.known(setting)
        return None if value is None else value.ravel().tolist()

    def partial(self, setting: Any) -> tuple[Any, ...] | None:
        """Its elements, with None for the unknown ones."""
        return self.state.folder.partial(setting) if isinstance(setting, Output) else tuple(setting)

    def fixed(self, setting: Any, what: str) -> Any:
        """A flat list, for a setting that our op cannot take at run time."""
        if (numbers := self.numbers(setting)) is None:
            raise CannotRun(f"its {what} is known only when the graph runs")
        return numbers

    def integer(self, setting: Any, what: str) -> int:
        (number,) = self.fixed(setting, what)
        return int(number)


class Walk(ABC, Generic[State]):
    """Converts the nodes of one graph, subgraph or function, and puts them under `scope`.
    `settings` are the attributes that a function leaves to its caller."""

    def __init__(self, state: State, scope: str, settings: Mapping[str, Any]) -> None:
        self.state, self.scope, self.settings = state, scope, settings

    def convert(self, node: Any, inputs: list[Any]) -> list[Any]:
        start = self.state.graph.next_order
        try:
            results = self.run_converter(node, inputs)
        except CannotRun as error:
            results = self.add_opaque(node, inputs, str(error))
        return self.name_results(node, inputs, results, start)

    @abstractmethod
    def run_converter(self, node: Any, inputs: list[Any]) -> list[Any]: ...

    @abstractmethod
    def add_opaque(self, node: Any, inputs: list[Any], reason: str) -> list[Any]:
        """Add a node that cannot run, so that the rest of the graph stays usable."""

    @abstractmethod
    def name_results(self, node: Any, inputs: list[Any], results: Any, start: int) -> list[Any]:
        """Give the results the file's names. The nodes from order `start` on are this node's."""
