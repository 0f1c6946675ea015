"""What can be checked of a GraphDef before anything is built: its edges, its order, its size."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from graphlab.core.errors import FormatError, GraphlabError
from graphlab.interop.common.file_errors import RAISE_THE_LIMIT
from graphlab.interop.tensorflow.attrs import Proto, declared_bytes

MAX_NODES = 1_000_000
"""Counting each output, and a function's nodes once for each call."""
MAX_NESTING = 24
BACK_EDGES = ("NextIteration", "RefNextIteration")
HOW_TO_FREEZE = (
    "graphlab reads frozen graphs, whose weights are constants. In TensorFlow 2, pass a concrete "
    "function to convert_variables_to_constants_v2 (in tensorflow.python.framework."
    "convert_to_constants), and save the result's graph with tf.io.write_graph. In TensorFlow 1, "
    "freeze it with tf.compat.v1.graph_util.convert_variables_to_constants"
)
_UNFROZEN = (
    *("Variable", "VariableV2", "VarHandleOp"),
    *("ReadVariableOp", "ResourceGather", "ResourceGatherNd"),
)
_CALLING = ("If", "While", "Case", "PartitionedCall")


class Edge(NamedTuple):
    """A tensor's name. In a function it gives the port, and the place within that."""

    node: str
    port: str
    place: int


def parse_edge(text: str) -> Edge:
    node, *rest = text.split(":")
    place = rest.pop() if rest and rest[-1].isdecimal() and len(rest[-1]) < 10 else "0"
    if len(rest) > 1 or int(place) > MAX_NODES:
        raise FormatError(f"{text!r} is not the name of a tensor")
    return Edge(node, "".join(rest), int(place))


@contextmanager
def errors_at(node: Proto) -> Iterator[None]:
    """Report any error in converting a node as a fault of the file, at that node."""
    try:
        yield
    except (GraphlabError, ValueError, IndexError, OverflowError) as error:
        cause = str(error).partition("\n")[0]  # without the user's line, which only loads a file
        raise FormatError(f"node {node.name!r} ({node.op}): {cause}") from error


class Body:
    """The nodes of a graph or of a function, each after those that it needs."""

    def __init__(self, nodes: Sequence[Proto], arguments: Sequence[str] = ()) -> None:
        self.nodes: dict[str, Proto] = {}
        for node in nodes:
            if not node.name or not node.op or ":" in node.name or node.name.startswith("^"):
                raise FormatError(f"a node has the name {node.name!r} and the op {node.op!r}")
            if node.name in self.nodes:
                raise FormatError(f"two nodes are named {node.name!r}")
            self.nodes[node.name] = node
        self.inputs: dict[str, list[Edge]] = {}
        self.controls: dict[str, list[str]] = {}
        self.readers: dict[str, list[tuple[Edge, Proto, int]]] = defaultdict(list)
        """For each node: which of its tensors is read, by whom, and as which input."""
        self.children: dict[str, set[str]] = defaultdict(set)
        """For each scope, the names that lie directly in it."""
        self.arguments = set(arguments)
        for node in nodes:
            with errors_at(node):
                self._connect(node)
        self.order = self._sorted()

    def _connect(self, node: Proto) -> None:
        controls = self.controls[node.name] = [t[1:] for t in node.input if t.startswith("^")]
        edges = self.inputs[node.name] = [parse_edge(t) for t in node.input if t[:1] != "^"]
        for name in (*controls, *(edge.node for edge in edges)):
            if name not in self.nodes and name not in self.arguments:
                raise FormatError(f"its input {name!r} is missing")
        for slot, edge in enumerate(edges):
            self.readers[edge.node].append((edge, node, slot))
        scope, _, child = node.name.rpartition("/")
        while scope and child not in self.children[scope]:
            self.children[scope].add(child)
            scope, _, child = scope.rpartition("/")

    def is_back_edge(self, edge: Edge, reader: Proto) -> bool:
        source = self.nodes.get(edge.node)
        return reader.op.endswith("Merge") and source is not None and source.op in BACK_EDGES

    def needs(self, name: str) -> Iterator[str]:
        edges = [e for e in self.inputs[name] if not self.is_back_edge(e, self.nodes[name])]
        # In a function, an argument and a node may share a name: then no port means the argument.
        nodes = [e.node for e in edges if e.port or e.node not in self.arguments]
        return (other for other in (*nodes, *self.controls[name]) if other in self.nodes)

    def _sorted(self) -> list[Proto]:
        """As near to the file's order as may be."""
        done: dict[str, Proto] = {}
        for start in self.nodes:
            path = {} if start in done else {start: self.needs(start)}
            stack = list(path)
            while stack:
                name = next(path[stack[-1]], None)
                if name is None:
                    del path[name := stack.pop()]
                    done[name] = self.nodes[name]
                elif name in path:
                    cycle = ", ".join(map(repr, stack[stack.index(name) :][:6]))
                    raise FormatError(f"there is a cycle outside any loop, through {cycle}")
                elif name not in done:
                    path[name] = self.needs(name)
                    stack.append(name)
        return list(done.values())


class _Size(NamedTuple):
    nodes: int
    bytes: int
    depth: int


class Structure:
    """A GraphDef's body and those of the functions that it calls, within our limits."""

    def __init__(self, graph_def: Proto, max_bytes: int) -> None:
        self.functions = {f.signature.name: f for f in graph_def.library.function}
        self.main = Body(graph_def.node)
        self.bodies: dict[str, Body] = {}
        self._sizes: dict[str, _Size] = {}
        size = self._measure(self.main, ())
        if size.bytes > max_bytes:
            raise FormatError(
                f"its tensors would take {size.bytes:,} bytes, past the limit of {max_bytes:,}. "
                f"{RAISE_THE_LIMIT}"
            )
        if size.nodes > MAX_NODES:
            raise FormatError(f"it unfolds to {size.nodes:,} tensors; the limit is {MAX_NODES:,}")

    def _measure(self, body: Body, callers: tuple[str, ...]) -> _Size:
        nodes, total, depth = 0, 0, 0
        for node in body.order:
            with errors_at(node):
                if node.op in _UNFROZEN:
                    raise FormatError(f"this variable's value is not in the file. {HOW_TO_FREEZE}")
                attrs: Mapping[str, Proto] = node.attr
                counts = [attrs[n].i for n in ("num", "num_split", "num_partitions") if n in attrs]
                places = [edge.place for edge, *_ in body.readers.get(node.name, ())]
                nodes += max([1, *counts, *places])
                for value in attrs.values():
                    tensors = [value.tensor] if value.HasField("tensor") else value.list.tensor
                    total += sum(map(declared_bytes, tensors))
                for size in (self._measure_function(f, callers) for f in self._called(node)):
                    nodes, total = nodes + size.nodes, total + size.bytes
                    depth = max(depth, size.depth + 1)
        return _Size(nodes, total, depth)

    def _called(self, node: Proto) -> Iterator[str]:
        if node.op in self.functions:
            yield node.op
        elif node.op.endswith(_CALLING):
            for value in node.attr.values():
                yield from (f.name for f in ([value.func] if value.func.name else value.list.func))

    def _measure_function(self, name: str, callers: tuple[str, ...]) -> _Size:
        if name not in self.functions:
            raise FormatError(f"the function {name!r} is missing")
        if name in callers:
            raise FormatError(f"the function {name!r} calls itself, which graphlab cannot unfold")
        if name not in self._sizes and len(callers) < MAX_NESTING:
            function = self.functions[name]
            body = Body(function.node_def, [a.name for a in function.signature.input_arg])
            for edge in map(parse_edge, function.ret.values()):
                body.readers[edge.node].append((edge, None, 0))
            self.bodies[name], self._sizes[name] = body, self._measure(body, (*callers, name))
        if name not in self._sizes or len(callers) + self._sizes[name].depth >= MAX_NESTING:
            raise FormatError(f"functions are nested more than {MAX_NESTING} deep")
        return self._sizes[name]
