"""The backward pass. The debugger runs it on arrays, `gl.gradients` on graph tensors."""

from collections.abc import Container, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from graphlab.core.errors import DTypeError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float


class Route(NamedTuple):
    """The part of a graph that lies between the loss and what it is differentiated by."""

    operations: list[Operation]
    """Last first, so that a node's gradient is complete when its turn comes."""
    tensors: set[Output]


def find_route(loss: Output, wrt: Iterable[Output], fed: Container[Output] = ()) -> Route:
    """Where gradients can flow, whatever the rules. Only floats carry them, and a fed tensor
    does not depend on its node's inputs."""
    if not is_float(loss):
        raise DTypeError(f"{loss._label!r} is {loss.dtype}. Only a float can be differentiated.")
    # Back from the loss, then forward from what it is differentiated by. Loops make cycles.
    feeds_into: dict[Output, list[Output]] = {loss: []}
    stack = [loss]
    while stack:
        output = stack.pop()
        for source in () if output in fed else output._operation._inputs:
            if source in feeds_into:
                feeds_into[source].append(output)
            elif source._type.dtype.kind == "f":
                feeds_into[source] = [output]
                stack.append(source)
    tensors = {output for output in wrt if output in feeds_into} - loss.graph._fixed
    operations = set()
    stack = list(tensors)
    while stack:
        for output in feeds_into[stack.pop()]:
            operations.add(output._operation)
            if output not in tensors:
                tensors.add(output)
                stack.append(output)
    return Route(sorted(operations, key=attrgetter("_order"), reverse=True), tensors | {loss})


def accumulate(
    gradients: dict[Any, Tensor], sources: Sequence[Any], contributions: Sequence[Tensor | None]
) -> None:
    """Add what a node sent to its inputs' gradients.

    A tensor that nothing has reached has no entry. Zeros would not do: 0 × inf is NaN.
    """
    for slot, source in enumerate(sources):
        if (contribution := contributions[slot]) is not None:
            so_far = gradients.get(source)
            gradients[source] = contribution if so_far is None else so_far + contribution
