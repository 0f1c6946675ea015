"""Inputs and constants, and the nodes that only check or pass on a tensor."""

from typing import Any

from graphlab import ops
from graphlab.core.output import Output
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import Shape, Tensor, is_float
from graphlab.interop.tensorflow.attrs import as_array
from graphlab.interop.tensorflow.node import TfNode, converts
from graphlab.ops.array.dynamic import refined_shape
from graphlab.ops.control.checks import DONE


@converts("Const HostConst", to="Const Variable")
def const(node: TfNode) -> Tensor:
    """In a frozen graph the float constants are the weights."""
    value, graph = as_array(node.attr("value", "tensor")), node.graph
    if node.dtype("dtype", node.attr("value", "tensor").dtype) != value.dtype:
        raise ValueError(f"it is declared as {node.dtype('dtype')}, but holds {value.dtype}")
    # A leaf waits for nothing. An Identity after it does, so that it is dead on a dead branch.
    gated = bool(graph.context.control_inputs)
    with node.unscoped():
        if is_float(value):
            leaf = graph.variable(node.name, value)
        else:
            leaf = graph.constant(value, name=f"{node.name}/(value)" if gated else node.name)
    return ops.identity(leaf) if gated else leaf


@converts("Placeholder PlaceholderV2", to="Placeholder")
def placeholder(node: TfNode) -> Tensor:
    shape: Shape = node.attr("shape", "shape", None)
    if shape == () and node.type == "Placeholder" and node.state.graph_def.versions.producer <= 21:
        shape = None  # until then, an unknown shape was written like a scalar's
    with node.unscoped():
        return node.graph.placeholder(node.name, node.dtype("dtype"), shape)


@converts("PlaceholderWithDefault", to="Placeholder")
def placeholder_with_default(node: TfNode, x: Output) -> Tensor:
    shape, graph = node.attr("shape", "shape", None), node.graph
    stored = x.operation.type in ("Const", "Variable") and not node.walk.scope
    if not stored or shape is None or graph.context.control_inputs:
        return ops.ensure_shape(x, shape)  # any tensor can be fed
    node.state.folder.relied_on.add(x)
    with node.unscoped():
        return graph.placeholder(node.name, x.dtype, shape, value=graph.stored[x])


@converts(
    "Identity RefIdentity Snapshot DeepCopy DebugGradientIdentity", "Identity", any_dtype=True
)
def identity(node: TfNode, x: Output) -> Tensor:
    return node.state.like(x, ops.identity(x))


@converts("Print", to="Identity", any_dtype=True)
def print_(node: TfNode, x: Output, *shown: Output) -> Tensor:
    return identity(node, x)


@converts("IdentityN", to="IdentityN", any_dtype=True)
def identity_n(node: TfNode, *values: Output) -> Tensor:
    return values if len(values) != 1 else identity(node, *values)


@converts("NoOp", to="NoOp")
def no_op(node: TfNode) -> Tensor:
    return node.graph.add_operation(built_in["NoOp"], [], {}, [DONE], None).outputs


@converts("PrintV2", to="NoOp", any_dtype=True)
def print_v2(node: TfNode, text: Output) -> Tensor:
    return no_op(node)


@converts("Assert", to="Assert", any_dtype=True)
def assert_(node: TfNode, condition: Output, *data: Output) -> Tensor:
    state = node.state
    message = " ".join(state.texts[x] for x in data if x in state.texts)
    return ops.assert_true(condition, [x for x in data if x not in state.unsupported], message)


@converts("CheckNumerics CheckNumericsV2")
def check_numerics(node: TfNode, x: Output) -> Tensor:
    message = f"{node.attr('message', 's', '')}: {x.label!r} holds a NaN or an infinity."
    with node.graph.control_dependencies([ops.assert_true(ops.isfinite(x), [], message)]):
        return ops.identity(x)


@converts("EnsureShape", to="EnsureShape")
def ensure_shape(node: TfNode, x: Output) -> Tensor:
    shape: Any = refined_shape(x.shape, node.attr("shape", "shape"))
    return ops.identity(x) if shape == x.shape else ops.ensure_shape(x, shape)
