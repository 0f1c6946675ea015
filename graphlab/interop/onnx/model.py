"""A whole model: its inputs and initializers, then its nodes, then what is left to tidy."""

import contextlib
from typing import Any

import numpy as np
import onnx_ir as ir

from graphlab import ops
from graphlab.core.errors import FormatError, GraphError, UnsupportedOpError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import VARIABLE
from graphlab.core.tensor_type import TensorType
from graphlab.interop.common import folding
from graphlab.interop.onnx import dtypes
from graphlab.interop.onnx.naming import Names
from graphlab.interop.onnx.node import CannotRun
from graphlab.interop.onnx.tensors import Store, declared_shape, lacking
from graphlab.interop.onnx.walk import Walk
from graphlab.interop.torch.budget import Progress
from graphlab.ops.framework.opaque import opaque


class _Folder(folding.Folder):
    """Exporters keep shapes and axes in initializers. No training changes an integer one."""

    def _step(self, tensor: Output) -> Any:
        if tensor.operation.definition is VARIABLE and tensor.dtype.kind != "f":
            return folding._whole(tensor.graph.stored[tensor])
        return super()._step(tensor)


class Import:
    def __init__(self, model: ir.Model, store: Store) -> None:
        self.model, self.store = model, store
        self.graph, self.folder = Graph(), _Folder()
        self.initializers: dict[ir.Value, Output] = {}
        self.lacking: dict[Output, str] = {}
        """Stand-ins for values of a type that we lack, with its name."""
        self.guessed: set[Output] = set()
        """Tensors whose dtype is a guess, since they come of an op that we do not know."""
        self.kept: set[Operation] = set()
        """The nodes that stand for one of the file's."""
        self.converted = self.depth = self.loops = 0
        """How many nodes have been converted, and inside how many bodies and loops we are."""
        self.names, self.progress = Names(self.graph, model.graph), Progress(shown=True)

    def run(self) -> Graph:
        main, graph = self.model.graph, self.graph
        with graph.building(source=user_source()), contextlib.closing(self.progress):
            inputs = {x.name: self._input(x) for x in main.inputs if not x.is_initializer()}
            self._read_initializers()
            walk = Walk(self, "main", main, main.opset_imports, inputs)
            results = walk.run()
            graph.outputs = [
                self._output(*pair) for pair in zip(main.outputs, results, strict=True)
            ]
        self._drop_unused()
        import_record(graph).folded |= {
            x for x in self.folder.relied_on if graph.holds(x.operation)
        }
        graph.aliases = self.names.aliases()
        return graph

    def _input(self, value: ir.Value) -> Output:
        if kind := lacking(value):
            raise UnsupportedOpError(
                f"The model's input {value.name!r} is of the type {kind}. graphlab works on "
                "tensors of float16, float32, float64, integers and bool."
            )
        if not value.dtype or not value.name:
            raise FormatError(f"its input {value.name!r} lacks a name or a type")
        try:
            return self.graph.placeholder(
                value.name, dtypes.OURS[value.dtype], declared_shape(value)
            )
        except GraphError:
            raise FormatError(f"two of its inputs are named {value.name!r}") from None

    def _read_initializers(self) -> None:
        """Those of subgraphs too, since a variable is made once and a loop's body more often."""
        main, graph = self.model.graph, self.graph
        bodies = [*self.model.graphs()]
        bodies += [g for function in self.model.functions.values() for g in function.subgraphs()]
        values = [value for body in bodies for value in body.initializers.values()]
        for value in values:
            self.store.declare(value, value.const_value)
        for done, value in enumerate(values):
            self.progress.say("initializer", done, len(values))
            tensor: Any = value.const_value
            name = str(value.name)
            while value.graph is not main and (
                name in self.names.reserved or name in graph.operations_by_name
            ):
                name += "_"
            try:
                result = graph.variable(name, self.store.read(value, tensor))
            except CannotRun as error:
                type_ = TensorType(np.dtype("uint8"), None)
                (result,) = opaque(graph, "Constant", [], [type_], name=name, reason=str(error))
            if tensor.dtype not in dtypes.OURS:
                self.lacking[result] = dtypes.name_of(tensor.dtype)
            self.initializers[value] = result
            self.kept.add(result.operation)
        narrow = {kind for x, kind in self.lacking.items() if x in graph.stored}
        if narrow:
            import_record(graph).notes.append(
                f"The {' and '.join(sorted(narrow))} initializers are held, unchanged in value, "
                "in the next wider type that graphlab has."
            )

    def _output(self, value: ir.Value, result: Any) -> Output:
        """What is no tensor of ours is refused when it is asked for."""
        if not isinstance(result, Output):
            reason, inputs = "the output is a sequence, not a tensor", result.items
        elif result in self.lacking and result in self.graph.stored:
            reason, inputs = f"graphlab has no {self.lacking[result]} tensors", [result]
        elif (
            result.operation.name != value.name and value.name not in self.graph.operations_by_name
        ):
            # It lies in a scope, and the model's outputs keep their very names.
            with self.graph.building(source=result.operation.source):
                return ops.identity(result, name=value.name)
        else:
            return result
        type_ = TensorType(np.dtype("uint8"), None)
        return opaque(self.graph, "Output", inputs, [type_], name=value.name, reason=reason)[0]

    def _drop_unused(self) -> None:
        """Converters and function bodies compute sizes and outputs that nothing then asks for."""
        graph, topology = self.graph, self.graph.nx
        self.kept.update(x.operation for x in (*graph.inputs, *graph.outputs))
        for operation in reversed(graph.operations):
            is_used = operation in self.kept or topology.out_degree(operation.name)
            if not is_used and not operation.is_a("Exit"):
                graph.remove([operation])
        used = {operation.leads_to.name for operation in graph.operations}
        graph.frames = {name: frame for name, frame in graph.frames.items() if name in used}
