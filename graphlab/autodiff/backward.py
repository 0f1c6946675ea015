"""The backward pass. The debugger runs it on arrays, `gl.gradients` on graph tensors."""

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

from graphlab.core.errors import DTypeError
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Tensor, is_float


class Route(NamedTuple):
    """The part of a graph that lies between the loss and what it is differentiated by."""

    operations: list[Operation]
    """Last first, so that a node's gradient is complete when its turn comes."""
    tensors: set[Output]


def outputs_of(graph: Graph, keys: Any) -> list[Output]:
    """What to differentiate by, given as one output or name, or as several."""
    several: Iterable[Any] = [keys] if isinstance(keys, Output | str) else keys
    return [graph[key] for key in several]


def find_route(loss: Output, wrt: Iterable[Output], fed: Container[Output] = ()) -> Route:
    """Where gradients can flow, whatever the rules. Only floats carry them, and a fed tensor
    does not depend on its node's inputs."""
    if not is_float(loss):
        raise DTypeError(f"{loss._label!r} is {loss.dtype}. Only a float can be differentiated.")
    before = upstream([loss._operation], stop_at=fed.__contains__)
    varying = {output for output in wrt if is_float(output)} - loss.graph._fixed
    for operation in before:
        if any(source in varying for source in operation._inputs):
            varying.update(y for y in operation._outputs if is_float(y) and y not in fed)
    route = Route([], {loss})
    for operation in reversed(before):
        if any(y in route.tensors and y not in fed for y in operation._outputs):
            sources = [source for source in operation._inputs if source in varying]
            if sources:
                route.operations.append(operation)
                route.tensors.update(sources)
    return route


def accumulate(
    gradients: dict[Output, Tensor], operation: Operation, contributions: Sequence[Tensor | None]
) -> None:
    """Add what a node sent to its inputs' gradients.

    A tensor that nothing has reached has no entry. Zeros would not do: 0 × inf is NaN.
    """
    for source, contribution in zip(operation._inputs, contributions, strict=True):
        if contribution is not None:
            so_far = gradients.get(source)
            gradients[source] = contribution if so_far is None else so_far + contribution
