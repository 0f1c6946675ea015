"""Which traced numbers are Python ints.

An int argument is held as a float, so that `x=3` has a gradient. The function must still see
it as an int, and so too `n - 1`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from graphlab import ops
from graphlab.core.errors import DTypeError, GraphlabError
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import Array, Tensor, is_float
from graphlab.core.traits import Trait
from graphlab.ops.framework.dispatch import apply, not_tracing

if TYPE_CHECKING:
    from graphlab.interop.tracing.tracer import Tracer

LARGEST_EXACT = 2**53


def gives_int(operation: Operation, ints: set[Output], value: Callable[[Output], Array]) -> bool:
    """Whether Python would have an int here, given the floats that stand for `ints`."""
    inputs, (output, *_) = operation.inputs, operation.outputs
    if not output.tensor_type.weak or not operation.is_a(Trait.INTEGER_PRESERVING):
        return False
    if not all(source in ints or not is_float(source) for source in inputs):
        return False
    if operation.is_a(Trait.DIVISION) and abs(value(inputs[0])) > LARGEST_EXACT:
        raise DTypeError(
            f"{operation.describe()} needs every digit of an int above 2**53, but int arguments "
            "are traced as floats. Write int(n) where the argument is first used."
        )
    return operation.type != "Pow" or bool(value(inputs[1]) >= 0)


def in_integers(tracer: Tracer, operation: Operation) -> Tensor | None:
    """Where an int argument meets an integer array, NumPy computes in integers. If floats give
    another result, having lost a digit or not wrapped around, this is the node to use instead."""
    inputs, (output, *others) = operation.inputs, operation.outputs
    floats = list(filter(is_float, inputs))
    if others or not floats or not operation.definition.builtin:
        return None
    if not all(x in tracer.ints or x in tracer.int_arrays for x in floats):
        return None
    if all(x.tensor_type.weak for x in inputs):
        return None

    def as_integer(x: Output) -> Any:
        value = tracer.value(x).astype(tracer.int_arrays.get(x, int if is_float(x) else x.dtype))
        return value.item() if x.tensor_type.weak else value

    try:
        with not_tracing(), tracer.backend.computing():
            exact = apply(operation.definition, list(map(as_integer, inputs)), operation.attrs)
    except GraphlabError:  # such as a negative power
        return None
    if is_float(exact):
        return None
    if (exact == tracer.value(output)).all() and (abs(exact) <= LARGEST_EXACT).all():
        if is_float(output):
            tracer.int_arrays[output] = exact.dtype
        return None
    for source in {source for x in floats for source in tracer.gradient_sources(x)}:
        tracer.fix(source, "Integer arithmetic")

    def operand(x: Output) -> Any:
        if x in tracer.ints:
            return int(tracer.guard(x))
        return ops.cast(x, tracer.int_arrays[x]) if is_float(x) else x

    name = operation.name.rpartition("/")[2] if operation.named else None
    tracer.graph.remove([operation])
    operands = list(map(operand, inputs))
    return apply(operation.definition, operands, operation.attrs, name)


def stays_int(tensor: Output, ints: set[Output], stored: Mapping[Output, Array]) -> bool:
    """Likewise inside a branch or a loop, where only the nodes can tell."""

    def is_int(source: Output) -> bool:
        whole = source in stored and source.operation.definition is CONST
        return source in ints or not is_float(source) or (whole and not (stored[source] % 1).any())

    nodes = upstream([tensor.operation], stop_at=is_int)
    return any(source in ints for node in nodes for source in node.inputs) and all(
        node.is_a(Trait.INTEGER_PRESERVING, Trait.ROUTING, "Cast") and not node.is_a("Pow")
        for node in nodes
    )
