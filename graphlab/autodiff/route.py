"""Which nodes the backward pass has to visit."""

from collections.abc import Container, Iterable
from operator import attrgetter
from typing import NamedTuple

from graphlab.core.errors import DTypeError
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_float


class Route(NamedTuple):
    """The part of a graph that lies between the loss and what it is differentiated by."""

    operations: list[Operation]
    """Last first, so that a node's gradient is complete when its turn comes."""
    tensors: set[Output]


def require_float(loss: Output) -> None:
    if not is_float(loss):
        raise DTypeError(f"{loss.label!r} is {loss.dtype}. Only a float can be differentiated.")


def find_route(loss: Output, wrt: Iterable[Output], fed: Container[Output] = ()) -> Route:
    """Where gradients can flow, whatever the rules. Only floats carry them, and a fed tensor
    does not depend on its node's inputs."""
    require_float(loss)
    # Back from the loss, then forward from what it is differentiated by. Loops make cycles.
    feeds_into: dict[Output, list[Output]] = {loss: []}
    stack = [loss]
    while stack:
        output = stack.pop()
        for source in () if output in fed else output.operation.inputs:
            if source in feeds_into:
                feeds_into[source].append(output)
            elif source.tensor_type.dtype.kind == "f":
                feeds_into[source] = [output]
                stack.append(source)
    tensors = {output for output in wrt if output in feeds_into} - import_record(loss.graph).fixed
    operations = set()
    stack = list(tensors)
    while stack:
        for output in feeds_into[stack.pop()]:
            operations.add(output.operation)
            if output not in tensors:
                tensors.add(output)
                stack.append(output)
    return Route(sorted(operations, key=attrgetter("order"), reverse=True), tensors | {loss})
