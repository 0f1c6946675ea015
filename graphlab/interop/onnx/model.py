"""A whole model: its inputs and initializers, then its nodes, then what is left to tidy."""

from typing import Any

import numpy as np
import onnx_ir as ir

from graphlab import ops
from graphlab.autodiff.route import find_route
from graphlab.core.errors import FormatError, GraphError, UnsupportedOpError
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.progress import Progress
from graphlab.core.source import user_source
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import TensorType, is_float
from graphlab.interop.common.conversion import Conversion
from graphlab.interop.common.converters import CannotRun
from graphlab.interop.onnx import dtypes
from graphlab.interop.onnx.naming import Names
from graphlab.interop.onnx.tensors import TensorReader, declared_shape, unsupported_type
from graphlab.interop.onnx.walk import OnnxWalk
from graphlab.ops.framework.opaque import opaque


class OnnxConversion(Conversion):
    def __init__(self, model: ir.Model, tensors: TensorReader, progress: Progress) -> None:
        super().__init__()
        self.model, self.tensors, self.progress = model, tensors, progress
        self.initializers: dict[ir.Value, Output] = {}
        self.guessed: set[Output] = set()
        """Tensors whose dtype is a guess, since they come from an op that we do not know."""
        self.kept: set[Operation] = set()
        """The nodes that stand for one of the file's."""
        self.converted = self.depth = self.loops = 0
        """How many nodes have been converted, and inside how many bodies and loops we are."""
        self.names = Names(self.graph, model.graph)

    def run(self) -> Graph:
        main, graph = self.model.graph, self.graph
        with graph.building(source=user_source()):
            inputs = {x.name: self._input(x) for x in main.inputs if not x.is_initializer()}
            self._read_initializers()
            walk = OnnxWalk(self, "main", main, main.opset_imports, inputs)
            results = walk.run()
            graph.outputs = [
                self._output(*pair) for pair in zip(main.outputs, results, strict=True)
            ]
        # Converters and function bodies compute sizes and outputs that nothing then asks for.
        self.kept.update(x.operation for x in (*graph.inputs, *graph.outputs))
        self.finish(lambda node: node not in self.kept and not node.is_a("Exit"))
        self.keep_loops({operation.leads_to.name for operation in graph.operations})
        for weight in self._weights_in_constants():
            self.make_variable(weight)
        self.record.aliases = self.names.aliases()
        return graph

    def _weights_in_constants(self) -> list[Output]:
        """Some exporters, such as Paddle's, write no initializers. A weight is an array of finite
        floats that a gradient can reach, and that has not been read as a setting."""
        graph = self.graph
        candidates = [
            x
            for x, value in graph.stored.items()
            if x.operation.definition is CONST and x.operation in self.kept and value.ndim
            if is_float(x) and np.isfinite(value).all() and not x.operation.frame.depth
            if x not in self.record.folded and x not in self.unsupported
        ]
        routes = [find_route(y, candidates) for y in graph.outputs if candidates and is_float(y)]
        if candidates and not routes:  # the model ends in a label
            return candidates
        return [x for x in candidates if any(x in route.tensors for route in routes)]

    def _input(self, value: ir.Value) -> Output:
        if kind := unsupported_type(value):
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
            self.tensors.declare(value, value.const_value)
        for done, value in enumerate(values):
            self.progress("Importing weights", done, len(values))
            tensor: Any = value.const_value
            name = str(value.name)
            while value.graph is not main and (
                name in self.names.reserved or name in graph.operations_by_name
            ):
                name += "_"
            try:
                result = graph.variable(name, self.tensors.read(value, tensor))
            except CannotRun as error:
                type_ = TensorType(np.dtype("uint8"), None)
                (result,) = opaque(graph, "Constant", [], [type_], name=name, reason=str(error))
            if tensor.dtype not in dtypes.OURS:
                self.unsupported[result] = dtypes.name_of(tensor.dtype)
            self.initializers[value] = result
            self.kept.add(result.operation)
        narrow = {kind for x, kind in self.unsupported.items() if x in graph.stored}
        if narrow:
            self.record.notes.append(
                f"The {' and '.join(sorted(narrow))} initializers are held, unchanged in value, "
                "in the next wider type that graphlab has."
            )

    def _output(self, value: ir.Value, result: Any) -> Output:
        """An output of an unsupported type raises when it is run, not when it is imported."""
        if not isinstance(result, Output):
            reason, inputs = "the output is a sequence, not a tensor", result.items
        elif result in self.unsupported and result in self.graph.stored:
            reason, inputs = f"graphlab has no {self.unsupported[result]} tensors", [result]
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
