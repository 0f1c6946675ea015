"""Which traced numbers are Python ints.

An int argument is held as a float, so that `x=3` has a gradient. The function must still see
it as an int, and so too `n - 1`.
"""

from collections.abc import Callable, Mapping

from graphlab.core.errors import DTypeError
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait

LARGEST_EXACT = 2**53


def gives_int(operation: Operation, ints: set[Output], value: Callable[[Output], Array]) -> bool:
    """Whether Python would have an int here, given the floats that stand for `ints`."""
    inputs, output = operation.inputs, operation.outputs[0]
    if not operation.is_a(Trait.INTEGER_PRESERVING) or not output.tensor_type.weak:
        return False
    if not all(source in ints or not is_float(source) for source in inputs):
        return False
    if operation.is_a(Trait.DIVISION) and abs(value(inputs[0])) > LARGEST_EXACT:
        raise DTypeError(
            f"{operation.describe()} needs every digit of an int above 2**53, but int arguments "
            "are traced as floats. Write int(n) where the argument is first used."
        )
    return operation.type != "Pow" or bool(value(inputs[1]) >= 0)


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
