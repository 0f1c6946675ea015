"""One ONNX node as its converter sees it, and the table of converters."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.spec import VARIABLE
from graphlab.core.tensor_type import Array, DType, Tensor
from graphlab.interop.onnx import dtypes
from graphlab.interop.tensorflow.attrs import CannotRun
from graphlab.interop.tensorflow.node import counting, rank, reshaped, size
from graphlab.ops.framework.define import Function

if TYPE_CHECKING:
    from graphlab.interop.onnx.walk import Walk

__all__ = [  # all that a family of converters needs
    "TABLE",
    "CannotRun",
    "Node",
    "converts",
    "counting",
    "dims",
    "one_of",
    "rank",
    "reshaped",
    "scalar",
    "size",
    "wide",
]


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Any]
    """Takes the Node, its inputs, and its attributes by keyword, and returns its output or a list
    of them. What is an attribute in one opset and an input in the next is one parameter."""
    ours: tuple[str, ...]
    """The op types of ours that do this op's work; none if it is made of several."""
    takes: str
    """What its inputs may be beside our tensors: "narrow" types, widened, or "sequences"."""

    @functools.cached_property
    def parameters(self) -> set[str]:
        """An attribute that is not among these would go unread."""
        found = inspect.signature(self.function).parameters.values()
        return {p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


TABLE: dict[str, Converter] = {}
"""By ONNX's op type. An op that is not here is built from its function body, if it has one."""


def converts(op_types: str, to: str = "", takes: str = "") -> Callable[[Function], Function]:
    """Enter a converter in the table. The op types are lists with spaces between."""

    def enter(function: Function) -> Function:
        TABLE.update(dict.fromkeys(op_types.split(), Converter(function, tuple(to.split()), takes)))
        return function

    return enter


class Node:
    def __init__(self, walk: Walk, source: Any, name: str) -> None:
        self.walk, self.state, self.graph = walk, walk.state, walk.state.graph
        self.source, self.name = source, name
        self.type: str = source.op_type
        self.version = 0
        """The opset in which the op's definition last changed."""
        self.count = len(source.outputs)

    def wants(self, output: int) -> bool:
        return output < self.count and bool(self.source.outputs[output].name)

    def known(self, setting: Any) -> Array | None:
        """The value of an attribute, or of an input if it is known before the graph runs.
        Such an input can no longer be fed, so this is not for those that have gradients."""
        if not isinstance(setting, Output):
            return np.asarray(setting)
        if setting.operation.definition is VARIABLE and setting.dtype.kind == "f":
            self.state.folder.relied_on.add(setting)
            return self.graph.stored[setting]
        return self.state.folder.value(setting)

    def numbers(self, setting: Any) -> Any:
        """A known setting as a flat list; else None."""
        value = self.known(setting)
        return None if value is None else value.ravel().tolist()

    def partial(self, setting: Any) -> tuple[Any, ...] | None:
        """Its elements, with None for the unknown ones."""
        return self.state.folder.partial(setting) if isinstance(setting, Output) else tuple(setting)

    def fixed(self, setting: Any, what: str) -> Any:
        """A flat list, for a setting that we cannot take at run time."""
        if (numbers := self.numbers(setting)) is None:
            raise CannotRun(f"its {what} must be known before the graph runs")
        return numbers

    def length(self, vector: Any, what: str) -> int:
        if (elements := self.partial(vector)) is None:
            raise CannotRun(f"the length of its {what} is unknown")
        return len(elements)

    def dtype(self, number: int) -> DType:
        if number not in dtypes.OURS:
            raise CannotRun(f"graphlab has no {dtypes.name_of(number)} tensors")
        return dtypes.OURS[number]

    def spend(self, size: int, what: Any = None) -> None:
        """Before taking memory whose amount the file decides."""
        self.state.store.spend((self.name, what), size)

    def constant(self, tensor: Any) -> Output:
        """The node for a tensor attribute."""
        result = self.graph.constant(self.state.store.read(self.name, tensor))
        if tensor.dtype not in dtypes.OURS:
            self.state.lacking[result] = dtypes.name_of(tensor.dtype)
        return result


def one_of(what: str, value: Any, *choices: Any) -> Any:
    if value not in choices:
        raise CannotRun(f"its {what} is {value!r}")
    return value


def dims(x: Output) -> list[Tensor]:
    """Each size: an int if it is known, else a tensor."""
    return [size(x, axis) for axis in range(rank(x))]


def scalar(x: Output) -> Tensor:
    """Exporters often give a vector of one where a scalar is asked for."""
    if any(n not in (1, None) for n in x.shape or ()):
        raise FormatError(f"{x.label!r} must be one number, but has shape {x.shape}")
    return x if x.shape == () else ops.reshape(x, ())


def wide(x: Tensor) -> Tensor:
    """For a formula of several steps, so that float16 rounds only once."""
    return ops.cast(x, "float32") if x.dtype == "float16" else x
