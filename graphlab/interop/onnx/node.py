"""One ONNX node as its converter sees it, and the table of converters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from graphlab import ops
from graphlab.core.errors import FormatError
from graphlab.core.output import Output
from graphlab.core.spec import VARIABLE
from graphlab.core.tensor_type import Array, DType, Tensor
from graphlab.interop.common.conversion import Node
from graphlab.interop.common.converters import CannotRun, ConverterTable
from graphlab.interop.onnx import dtypes

if TYPE_CHECKING:
    from graphlab.interop.onnx.model import OnnxConversion  # noqa: F401 (a base class names it)
    from graphlab.interop.onnx.walk import OnnxWalk

TABLE = ConverterTable()
"""A converter takes attributes by keyword, so what is an attribute in one opset and an input in the
next is one parameter. An op that is not here is built from its function body, if it has one."""
converts = TABLE.converts


class OnnxNode(Node["OnnxConversion"]):
    def __init__(self, walk: OnnxWalk, source: Any, names: list[str], attributes: Any) -> None:
        """`names` are those of its results."""
        name = next(filter(None, names), f"{walk.scope}{source.op_type}")
        super().__init__(walk.state, name, source.op_type)
        self.walk, self.source, self.names, self.attributes = walk, source, names, attributes
        self.version = 0
        """The opset in which the op's definition last changed."""
        self.count = len(source.outputs)

    def wants(self, output: int) -> bool:
        return output < self.count and bool(self.source.outputs[output].name)

    def known(self, setting: Any) -> Array | None:
        is_variable = isinstance(setting, Output) and setting.operation.definition is VARIABLE
        if is_variable and setting.dtype.kind == "f":  # such as the scales of a Resize
            self.state.folder.relied_on.add(setting)
            return self.graph.stored[setting]
        return super().known(setting)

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
        self.state.tensors.spend((self.name, what), size)

    def constant(self, tensor: Any) -> Output:
        """The node for a tensor attribute."""
        result = self.graph.constant(self.state.tensors.read(self.name, tensor))
        if tensor.dtype not in dtypes.OURS:
            self.state.unsupported[result] = dtypes.name_of(tensor.dtype)
        return result


def scalar(x: Output) -> Tensor:
    """Exporters often give a vector of one where a scalar is asked for."""
    if any(n not in (1, None) for n in x.shape or ()):
        raise FormatError(f"{x.label!r} must be one number, but has shape {x.shape}")
    return x if x.shape == () else ops.reshape(x, ())


def widened(x: Tensor) -> Tensor:
    """For a formula of several steps, so that float16 rounds only once."""
    return ops.cast(x, "float32") if x.dtype == "float16" else x
