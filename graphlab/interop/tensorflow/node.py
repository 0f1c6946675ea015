"""One TensorFlow node as its converter sees it, and the table of converters."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, DType, Shape, Tensor
from graphlab.interop.common.conversion import Conversion, Node
from graphlab.interop.common.converters import ConverterTable, one_of
from graphlab.interop.tensorflow import attrs
from graphlab.interop.tensorflow.attrs import REQUIRED, Proto
from graphlab.interop.tensorflow.structure import Structure
from graphlab.ops.framework.dispatch import type_of

if TYPE_CHECKING:
    from graphlab.interop.tensorflow.walk import TfWalk


TABLE = ConverterTable()
converts = TABLE.converts


class TfConversion(Conversion):
    """One attempt at building a graph."""

    def __init__(self, structure: Structure, graph_def: Proto, loop_shapes: dict[str, Shape]):
        super().__init__()
        self.structure, self.graph_def = structure, graph_def
        self.loop_shapes = loop_shapes
        """The shapes that earlier attempts found for the Merge nodes of loops."""
        self.gated: set[Output] = set()
        """Tensors that may be dead, or that wait for a control input."""
        self.texts: dict[Output, str] = {}
        """What string constants say, for the messages of Assert."""
        self.custom_gradients: dict[str, None] = {}


class TfNode(Node[TfConversion]):
    def __init__(self, walk: TfWalk, proto: Proto, values: Mapping[str, Proto]) -> None:
        super().__init__(walk.state, walk.name_of(proto), proto.op)
        self.walk, self.proto, self.attrs = walk, proto, values
        self.waiting = ExitStack()
        """Holds the control dependencies of the nodes that its converter adds."""
        self.waited_for: set[Output] = set()

    def attr(self, name: str, kind: str, default: Any = REQUIRED) -> Any:
        """An attribute of a kind such as "i", "s" or "list i"."""
        return attrs.read(self.attrs, name, kind, default)

    def choice(self, name: str, *choices: str) -> str:
        """A string attribute. The first choice is its default."""
        return str(one_of(name, self.attr(name, "s", choices[0]), *choices))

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

    def known(self, setting: Any) -> Array | None:
        if (value := super().known(setting)) is not None:
            self.wait_for(setting)
        return value


def frozen(x: Output) -> Tensor:
    """For an input to which TensorFlow sends no gradient."""
    return ops.stop_gradient(x) if type_of(x).dtype.kind == "f" else x
