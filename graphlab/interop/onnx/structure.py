"""What is checked of a model before anything is built: its order, its depth and its size."""

from collections.abc import Iterable, Iterator
from typing import Any

import onnx_ir as ir

from graphlab.core.errors import FormatError, UnsupportedOpError

MAX_DEPTH = 32
"""Of subgraphs and function calls inside one another."""
MAX_NODES = 200_000
"""With every function call written out."""
TOO_DEEP = f"its subgraphs and function calls are nested more than {MAX_DEPTH} deep"
TOO_MANY = f"with its function calls and loops written out, it has more than {MAX_NODES:,} nodes"


def checked_model(proto: Any) -> ir.Model:
    """The model, with each node after those that it needs."""
    if not proto.graph.output:
        raise FormatError("it holds no graph with an output: it is damaged, or is no ONNX model")
    if not proto.opset_import:
        raise FormatError("it does not say which opset it is written in: it may be truncated")
    try:
        model = ir.serde.deserialize_model(proto)
        # An input that is also an output has been given the output's type, which may say less.
        for declared, value in zip(proto.graph.input, model.graph.inputs, strict=True):
            ir.serde.deserialize_value_info_proto(declared, value)
        _Sizes(model).of(model.graph, ())
        for body in (model.graph, *(function.graph for function in model.functions.values())):
            body.sort()
    except FormatError:
        raise
    except (RuntimeError, ValueError, TypeError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, NotImplementedError):
            raise UnsupportedOpError(f"graphlab cannot read this model: {cause}") from error
        problem = TOO_DEEP if isinstance(cause, RecursionError) else f"it is damaged: {cause}"
        raise FormatError(problem[:300]) from error
    return model


def subgraphs(attributes: Iterable[ir.Attr]) -> Iterator[ir.Graph]:
    for attribute in attributes:
        if attribute.type == ir.AttributeType.GRAPH and attribute.value is not None:
            yield attribute.value


class _Sizes:
    """Counts each function once, however often it is called."""

    def __init__(self, model: ir.Model) -> None:
        self.functions = model.functions
        self.known: dict[Any, int] = {}

    def of(self, body: ir.Graph | ir.Function, around: tuple[Any, ...]) -> int:
        if len(around) > MAX_DEPTH:
            raise FormatError(TOO_DEEP)
        total = 0
        for node in body:
            key = node.op_identifier()
            if key in around:
                raise FormatError(f"its function {node.op_type!r} calls itself")
            if key in self.functions and key not in self.known:
                self.known[key] = self.of(self.functions[key], (*around, key))
            total += 1 + self.known.get(key, 0)
            total += sum(self.of(g, (*around, None)) for g in subgraphs(node.attributes.values()))
        if total > MAX_NODES:
            raise FormatError(TOO_MANY)
        return total
