"""From a GraphDef to a Graph, without TensorFlow."""

from typing import Any

from graphlab.core.errors import FormatError
from graphlab.core.extras import require_extra
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.source import warn
from graphlab.core.tensor_type import Shape, is_float
from graphlab.interop.common.file_errors import MAX_BYTES, errors_prefixed
from graphlab.interop.tensorflow.attrs import Proto
from graphlab.interop.tensorflow.node import TfConversion
from graphlab.interop.tensorflow.structure import HOW_TO_FREEZE, Structure
from graphlab.interop.tensorflow.walk import TfWalk
from graphlab.ops.framework.dispatch import not_tracing

SAVED_MODEL = f"this is a SavedModel. {HOW_TO_FREEZE}"
_NO_RESULTS = ("Const", "Placeholder", "NoOp", "Assert", "Switch")


def from_graph_def(graph_def: Any, *, max_bytes: int = MAX_BYTES) -> Graph:
    """A frozen TensorFlow graph, with its names kept. Its float constants become variables.

    Args:
        graph_def: A GraphDef or a MetaGraphDef, or the bytes of one.
        max_bytes: A graph whose tensors would take more than this is refused.
    """
    kind = getattr(getattr(graph_def, "DESCRIPTOR", None), "name", None)
    if kind not in ("GraphDef", "MetaGraphDef", "SavedModel") and not isinstance(graph_def, bytes):
        raise FormatError(
            f"Expected a GraphDef, a MetaGraphDef or bytes, not a {type(graph_def).__name__}. "
            "gl.load takes a path, and a tf.Graph has as_graph_def()."
        )
    with errors_prefixed("Cannot import this graph"):
        if kind == "SavedModel":
            raise FormatError(SAVED_MODEL)
        # TensorFlow's own classes have the same fields as those of the extra.
        return build(graph_def if kind else parse_binary(graph_def), max_bytes)


def message_classes() -> tuple[Any, Any]:
    require_extra("tensorflow", "tensorboard")
    from tensorboard.compat.proto.graph_pb2 import GraphDef
    from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

    return GraphDef, MetaGraphDef


def parse_binary(data: bytes) -> Proto:
    """The bytes do not say which message they are, but only one reading gives whole nodes."""
    graph_def, meta_graph = message_classes()
    from google.protobuf.message import DecodeError

    if not data:
        raise FormatError("it is empty")
    for kind in (meta_graph, graph_def):
        try:
            message = kind.FromString(data)
        except (DecodeError, UnicodeDecodeError):
            continue
        nodes = (message.graph_def if kind is meta_graph else message).node
        if nodes and (kind is graph_def or all(node.name and node.op for node in nodes)):
            return message
    if data.startswith(b"\x08\x01\x12"):  # schema version 1, and then its graphs
        raise FormatError(SAVED_MODEL)
    raise FormatError("it is truncated or damaged, or is no GraphDef or MetaGraphDef")


def build(message: Proto, max_bytes: int) -> Graph:
    is_meta = message.DESCRIPTOR.name == "MetaGraphDef"
    graph_def = message.graph_def if is_meta else message
    if not graph_def.node:
        raise FormatError("it is empty: it holds no nodes")
    structure = Structure(graph_def, max_bytes)
    # What holds of a loop's variable is only known once its body is built. So build again,
    # knowing less, until each Merge's shape holds for its back edge too.
    loop_shapes: dict[str, Shape] = {}
    while True:
        before, state = dict(loop_shapes), TfConversion(structure, graph_def, loop_shapes)
        walk = TfWalk(state, structure.main)
        try:
            with not_tracing():
                walk.run()
        except FormatError:
            if loop_shapes == before:
                raise
        if loop_shapes == before:
            break
    # Unused tensors of unsupported types go: an Assert's texts, or inputs left by freezing.
    body = structure.main
    ends = {n for n, x in body.nodes.items() if n not in body.readers and x.op not in _NO_RESULTS}
    graph = state.finish(
        lambda node: node.name not in ends and all(x in state.unsupported for x in node.outputs)
    )
    graph.outputs = _signature_outputs(message, graph) if is_meta else []
    graph.outputs = graph.outputs or _unused_tensors(walk)
    if state.custom_gradients:
        first, *others = state.custom_gradients
        note = (
            f"{first!r}{f' and {len(others)} more nodes name' if others else ' names'} a custom "
            "gradient that is not in the file. The default rule is used: for IdentityN, identity."
        )
        state.record.notes.append(note)
        warn(note)
    return graph


def _signature_outputs(meta_graph: Proto, graph: Graph) -> list[Output]:
    signatures = [meta_graph.signature_def[key] for key in sorted(meta_graph.signature_def)]
    names = [s.outputs[key].name for s in signatures for key in sorted(s.outputs)]
    return list(dict.fromkeys(graph[name] for name in names if name in graph))


def _unused_tensors(walk: TfWalk) -> list[Output]:
    """A debugger's loss is the first output, so float scalars lead, the last made first."""
    body, ends = walk.body, list[Output]()
    waited_for = {name for names in body.controls.values() for name in names}
    for name, node in body.nodes.items():
        if name in body.readers or name in waited_for or node.op in _NO_RESULTS:
            continue
        # tf.cond leaves an Identity on each side of its Switch, one of which is always dead.
        if node.op != "Identity" or body.nodes[body.inputs[name][0].node].op != "Switch":
            ends += walk.tensors[name]
    ends = [x for x in ends if not x.operation.home.depth and x not in walk.state.unsupported]
    losses = [x for x in reversed(ends) if is_float(x) and x.shape == ()]
    return list(dict.fromkeys([*losses, *sorted(ends, key=lambda x: not is_float(x))]))
