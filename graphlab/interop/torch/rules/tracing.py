"""A rule's work at one node, as lines of PyTorch code."""

import functools
from collections.abc import Container
from dataclasses import replace
from typing import Any, NamedTuple

from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule import Rule
from graphlab.core.graph import Graph
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST, PLACEHOLDER, Attribute, OpDefinition, OpSpec, Port
from graphlab.core.tensor_type import TensorType, is_float
from graphlab.interop.torch.rules.translation import number_of, statements
from graphlab.ops.framework.dispatch import apply, not_tracing

_PYTORCHS_RULE = OpDefinition(
    OpSpec("PyTorchsRule", (Port("grad"), Port("like")), (Port("y"),), (Attribute("slot"),)),
    lambda grad, like, slot: like,
    lambda grad, like, slot: like,
)


class Backward(NamedTuple):
    """Its code uses the names of the inputs, and `y`, `grad`, `dtype` and `device`."""

    node: Operation
    """A copy of the node, whose inputs are placeholders or constant numbers."""
    names: dict[Output, str]
    lines: list[str]
    results: list[str]
    """For each input."""
    arrays: dict[str, Output]


def input_names(node: Operation) -> list[str]:
    ports = node.definition.spec.plain_ports
    is_plain = (
        ports
        and node.definition.builtin
        and set(ports[:-1]).isdisjoint({"y", "grad", "min", "max"})
    )
    return list(ports[:-1]) if ports and is_plain else [f"x{i}" for i in range(len(node.inputs))]


def traced(
    rule: Rule,
    node: Operation,
    slots: Container[int],
    any_size: bool = False,
    asks_pytorch: bool = False,
) -> Backward:
    """With `asks_pytorch`, `op.default_rule` becomes a call of `default(grad, slot)`."""
    graph = Graph()

    def type_of(x: Output) -> TensorType:
        shape = (None,) * x.ndim if any_size and x.ndim else x.shape
        return TensorType(x.dtype, shape, x.tensor_type.weak)

    inputs = [
        graph.add_leaf(PLACEHOLDER, None, type_of(x), None)
        if number_of(x) is None
        else graph.add_leaf(CONST, None, x.tensor_type, x.graph.stored[x])
        for x in node.inputs
    ]
    definition = _asking_pytorch(node.definition) if asks_pytorch else node.definition
    copy = graph.add_operation(
        definition, inputs, node.attrs, [type_of(node.outputs[0])], node.name
    )
    grad = graph.add_leaf(PLACEHOLDER, None, type_of(node.outputs[0]), None)
    wanted = {x for slot, x in enumerate(inputs) if slot in slots and is_float(x)}
    with not_tracing():
        sent = send_back(rule, copy, [grad], wanted)
    names = {
        x: name for x, name in zip(inputs, input_names(node), strict=True) if number_of(x) is None
    }
    names |= {copy.outputs[0]: "y", grad: "grad"}

    def dtype_of(x: Output) -> str:
        """A rule computes in the gradient's dtype, which may be bfloat16, unless it widens that."""
        is_widened = x.operation.is_a("Cast") and x.dtype.itemsize > grad.dtype.itemsize
        return "dtype" if is_float(x) and not is_widened else f"torch.{x.dtype.name}"

    return Backward(copy, names, *statements(sent, names, dtype_of))


@functools.lru_cache(maxsize=256)
def _asking_pytorch(definition: OpDefinition) -> OpDefinition:
    def default(op: Any, grad: Output) -> Any:
        return tuple(
            apply(_PYTORCHS_RULE, [grad, x], {"slot": slot}) if is_float(x) else None
            for slot, x in enumerate(op.inputs)
        )

    return replace(definition, gradient=default, tensorflow_rule=None)
