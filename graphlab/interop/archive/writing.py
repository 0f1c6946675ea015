"""A graph as a .graphlab file."""

import json
import zipfile
from collections import Counter
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source, warn
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import Array, TensorType, on_host
from graphlab.core.unkept import require_kept
from graphlab.interop.archive import DOCUMENT, FORMAT, GRAPH_VERSION
from graphlab.interop.archive.values import encode
from graphlab.ops.framework.opaque import Opaque, is_opaque


def write(graph: Graph, file: BinaryIO) -> None:
    """The same graph always gives the same bytes."""
    with graph.running(), graph.lock, zipfile.ZipFile(file, "w") as archive:
        _warn_of_redefined_ops(graph)
        _warn_of_foreign_ops(graph)
        require_kept(*graph.stored.values())
        write_document(archive, GRAPH_VERSION, Writer(graph, archive).document())


def write_document(archive: zipfile.ZipFile, version: int, document: dict[str, Any]) -> None:
    text = _as_text({"format": FORMAT, "version": version, **document})
    archive.writestr(zipfile.ZipInfo(DOCUMENT), text, zipfile.ZIP_DEFLATED)


def _warn_of_redefined_ops(graph: Graph) -> None:
    used = {node.definition for node in graph.operations if _origin(node) == {"kind": "user"}}
    for op_type, count in Counter(definition.spec.name for definition in used).items():
        if count > 1:
            warn(
                f"This graph's {op_type} nodes come from {count} calls of gl.define_op. The file "
                "keeps only the name, so all will follow one definition when it is loaded."
            )


def _warn_of_foreign_ops(graph: Graph) -> None:
    foreign = [node.definition for node in graph.operations if node.definition.foreign]
    if foreign:
        types = ", ".join(sorted({definition.spec.name for definition in foreign}))
        warn(
            f"{foreign[0].foreign} runs this graph's {types} nodes, and a file holds no code. Once "
            "it is loaded, they run only if you supply them with gl.define_op."
        )


class Writer:
    def __init__(self, graph: Graph, archive: zipfile.ZipFile) -> None:
        self.graph, self.archive = graph, archive
        self.sources: dict[tuple[Source, str], int] = {}

    def document(self) -> dict[str, Any]:
        graph = self.graph
        nodes = [self.node(operation) for operation in graph.operations]
        guards = [
            {
                "tensor": tensor.name,
                "expected": encode(np.asarray(guard.expected), self.store),
                "source": self.source(guard.source),
            }
            for tensor, guard in graph.guards.items()
            if graph.holds(tensor.operation)
        ]
        loops = [
            _given(
                name=name, parent=f.parent and f.parent.name, mirrors=f.mirrors and f.mirrors.name
            )
            for name, f in graph.frames.items()
        ]
        sources = [
            {"file": source.file, "line": source.line, "text": text, "place": str(source)}
            for source, text in self.sources
        ]
        record = import_record(graph)
        return {
            "inputs": self.names(graph.inputs),
            "variables": self.names(graph.variables.values()),
            "outputs": self.names(graph.outputs),
            "fixed": sorted(self.names(record.fixed)),
            "folded": sorted(self.names(record.folded)),
            **({} if record.trained is None else {"trained": self.names(record.trained)}),
            "aliases": {alias: tensor.name for alias, tensor in record.aliases.items()},
            "notes": list(record.notes),
            "guards": guards,
            "loops": loops,
            "sources": sources,
            "nodes": nodes,
        }

    def node(self, operation: Operation) -> dict[str, Any]:
        stored = self.graph.stored.get(operation.outputs[0])
        forward = operation.gradient_of
        optional = () if is_opaque(operation) else operation.definition.spec.optional_attributes
        return _given(
            name=operation.name,
            type=operation.type,
            **_origin(operation),
            inputs=[source.name for source in operation.inputs],
            after=[control.name for control in operation.control_inputs],
            attrs={key: self.attribute(operation, key) for key in operation.attrs},
            unset=[a.name for a in optional if a.name not in operation.attrs],
            outputs=[_type(output.tensor_type) for output in operation.outputs],
            value=None if stored is None else self.array(stored),
            loop=operation.frame.name,
            forward=forward.name if forward and self.graph.holds(forward) else None,
            named=operation.named,
        ) | {"source": self.source(operation.source)}

    def array(self, array: Array) -> Any:
        return encode(np.asarray(on_host(array)), self.store)

    def attribute(self, operation: Operation, key: str) -> Any:
        try:
            return encode(operation.attrs[key], self.store)
        except GraphError as error:
            problem = f"The attribute {key!r} of {operation.describe()} cannot be saved"
            raise GraphError(f"{problem}: {error}.") from None

    def names(self, tensors: Iterable[Output]) -> list[str]:
        return [tensor.name for tensor in tensors if self.graph.holds(tensor.operation)]

    def source(self, source: Source) -> int:
        return self.sources.setdefault((source, source.text), len(self.sources))

    def store(self, array: Array) -> str:
        name = f"arrays/{len(self.archive.filelist)}.npy"
        with self.archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return name


def _origin(operation: Operation) -> dict[str, str]:
    """Where a node's op is to be found again, unless it is one of ours."""
    definition = operation.definition
    if isinstance(definition, Opaque):
        return {"kind": "opaque", "reason": definition.reason}
    if definition.foreign:
        reason = f"{definition.foreign} ran it before the graph was saved"
        return {"kind": "opaque", "reason": reason, "library": definition.foreign}
    if operation.is_leaf or built_in.get(definition.spec.name) is definition:
        return {}
    return {"kind": "user"}


def _type(type_: TensorType) -> dict[str, Any]:
    shape = None if type_.shape is None else [n if n is None else int(n) for n in type_.shape]
    return {"dtype": type_.dtype.name, "shape": shape, **_given(weak=type_.weak)}


def _given(**fields: Any) -> dict[str, Any]:
    """What is empty is left out."""
    return {key: value for key, value in fields.items() if value}


def _as_text(document: dict[str, Any]) -> str:
    """JSON with a line for each node, so that two files can be compared."""

    def text(value: Any) -> str:
        if type(value) is list and value and type(value[0]) is dict:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f' "{k}": {text(value)}' for k, value in document.items()) + "\n}\n"
