"""One TensorFlow node as its converter sees it, and the table of converters."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from graphlab import ops
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, DType, Shape, Tensor
from graphlab.interop.common.folding import Folder
from graphlab.interop.tensorflow import attrs
from graphlab.interop.tensorflow.attrs import REQUIRED, CannotRun, Proto
from graphlab.interop.tensorflow.structure import Structure
from graphlab.ops.framework.define import Function
from graphlab.ops.framework.dispatch import type_of

if TYPE_CHECKING:
    from graphlab.interop.tensorflow.walk import Walk


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Tensor]
    """Takes the Node and then its inputs, and returns its output or a list of them."""
    ours: tuple[str, ...]
    """The op types of ours that do this op's work; none if it is made of several."""
    ports: tuple[str, ...]
    """The names of the outputs, if there are several ports. A function's edges use them."""
    any_dtype: bool
    """Whether it only hands its inputs on, so that their dtype may be one that we lack."""

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)


TABLE: dict[str, Converter] = {}
"""By TensorFlow's op type."""


def converts(
    op_types: str, to: str = "", ports: str = "", any_dtype: bool = False
) -> Callable[[Function], Function]:
    """Enter a converter in the table. Each argument is a list of names with spaces between."""

    def enter(function: Function) -> Function:
        converter = Converter(function, tuple(to.split()), tuple(ports.split()), any_dtype)
        TABLE.update(dict.fromkeys(op_types.split(), converter))
        return function

    return enter


class Import:
    """One attempt at building a graph."""

    def __init__(self, structure: Structure, graph_def: Proto, loop_shapes: dict[str, Shape]):
        self.structure, self.graph_def = structure, graph_def
        self.loop_shapes = loop_shapes
        """The shapes that earlier attempts found for the Merge nodes of loops."""
        self.graph, self.folder = Graph(), Folder()
        self.gated: set[Output] = set()
        """Tensors that may be dead, or that wait for a control input."""
        self.foreign: dict[Output, str] = {}
        """Stand-ins for tensors of a dtype that we lack, with its name."""
        self.texts: dict[Output, str] = {}
        """What string constants say, for the messages of Assert."""
        self.custom_gradients: dict[str, None] = {}


class Node:
    def __init__(self, walk: Walk, proto: Proto, values: Mapping[str, Proto]) -> None:
        self.walk, self.proto, self.attrs = walk, proto, values
        self.state, self.graph = walk.state, walk.state.graph
        self.type: str = proto.op
        self.name = walk.name_of(proto)
        self.waiting = ExitStack()
        """Holds the control dependencies of the nodes that its converter adds."""
        self.waited_for: set[Output] = set()

    def attr(self, name: str, kind: str, default: Any = REQUIRED) -> Any:
        """An attribute of a kind such as "i", "s" or "list i"."""
        return attrs.read(self.attrs, name, kind, default)

    def choice(self, name: str, *choices: str) -> str:
        """A string attribute. The first choice is its default."""
        value: str = self.attr(name, "s", choices[0])
        if value not in choices:
            raise CannotRun(f"its {name} is {value!r}")
        return value

    def dtype(self, name: str, default: Any = REQUIRED) -> DType:
        return attrs.as_dtype(self.attr(name, "type", default))

    def unscoped(self) -> AbstractContextManager[None]:
        """For a leaf, which takes the node's full name and waits for nothing."""
        return self.graph.building(scope="", control_inputs=())

    def wait_for(self, tensor: Output) -> None:
        """Make the nodes added from here on dead where this tensor is, without reading it."""
        if tensor in self.state.gated and tensor not in self.waited_for:
            self.waited_for.add(tensor)
            gate = tensor if tensor.operation.type != "Switch" else ops.no_op([tensor])
            self.waiting.enter_context(self.graph.control_dependencies([gate]))

    def known(self, tensor: Output) -> Array | None:
        """The tensor's value, if it is known before the graph runs."""
        value = self.state.folder.value(tensor)
        if value is not None:
            self.wait_for(tensor)
        return value

    def partial(self, tensor: Output) -> tuple[Any, ...] | None:
        """Its elements, with None for the unknown ones."""
        return self.state.folder.partial(tensor)

    def fixed(self, tensor: Output, what: str) -> Any:
        """Python numbers, for a setting that we cannot take at run time."""
        if (value := self.known(tensor)) is None:
            raise CannotRun(f"its {what} is known only when the graph runs")
        return value.tolist()

    def integer(self, tensor: Output, what: str) -> int:
        value = self.fixed(tensor, what)
        (number,) = value if isinstance(value, list) else [value]
        return int(number)


def rank(x: Output) -> int:
    if x.shape is None:
        raise CannotRun(f"the rank of {x.label!r} is unknown")
    return len(x.shape)


def size(x: Output, axis: int) -> Tensor:
    """An int if it is known, else an int64 tensor."""
    known = None if x.shape is None else x.shape[axis]
    return ops.count(x, axis) if known is None else known


def reshaped(x: Tensor, sizes: Sequence[Tensor]) -> Tensor:
    """x in a shape whose sizes are ints or tensors."""
    known = [None if isinstance(n, Output) else int(n) for n in sizes]
    if None not in known or (known.count(None) == 1 and 0 not in known):
        return ops.reshape(x, [-1 if n is None else n for n in known])
    return ops.dynamic_reshape(x, ops.stack(list(sizes)), known)


def counting(x: Output, axis: int) -> Tensor:
    """0, 1, 2, ... for an axis of x."""
    return ops.dynamic_range(0, ops.count(x, axis), 1, (x.shape and x.shape[axis],))


def frozen(x: Output) -> Tensor:
    """For an input to which TensorFlow sends no gradient."""
    return ops.stop_gradient(x) if type_of(x).dtype.kind == "f" else x
