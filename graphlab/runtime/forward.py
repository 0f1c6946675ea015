"""The forward pass, one node at a time."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from graphlab.backends import Backend
from graphlab.core.errors import GraphlabError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import LEAVES, by_port
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.ops.framework.kernel import compute
from graphlab.runtime.needs import check_guards
from graphlab.runtime.schedule import Block
from graphlab.runtime.visits import Router, Values, Visit

Results: TypeAlias = Sequence[Array | None]
"""One for each output of a node. None stands for a dead one."""


def walk_forward(
    visits: Iterable[Visit], values: Values, evaluate: Callable[[Visit], Results]
) -> Iterator[Visit]:
    """Evaluate the nodes in order, and yield each once its results are in `values`.

    `values` starts with whatever was fed, and a fed value is never replaced.
    """
    for visit in visits:
        for key, result in zip(visit.outputs, evaluate(visit), strict=True):
            if result is not None and key not in values:
                values[key] = result
        yield visit


def run_forward(
    block: Block, values: Values, backend: Backend, fed: Container[Output] = ()
) -> None:
    """Walk to the end. Call it inside `backend.computing()`."""
    visits = Router(values, fed).visits(block)
    for _ in walk_forward(visits, values, partial(evaluate, values, backend, fed)):
        pass


def evaluate(values: Values, backend: Backend, fed: Container[Output], visit: Visit) -> Results:
    """A node's results, from its inputs' values."""
    operation, _, inputs, outputs = visit
    graph, definition = operation.graph, operation.definition
    results: Results
    if Trait.ROUTING in definition.traits:
        arrays = [values.get(key) for key in inputs]
        if operation.is_a("LoopSum") and (total := outputs[0]) in values:
            if total not in fed:
                values[total] = backend.asarray(values[total] + arrays[0])
            results = [None]
        else:
            results = route(operation, arrays)
    elif definition not in LEAVES:
        results = compute(operation, [*map(values.__getitem__, inputs)], backend)
    elif outputs[0] in values:
        results = [None]
    else:
        results = [backend.asarray(graph.stored[operation.outputs[0]])]
    if graph.guards:
        made = {y: values.get(y, result) for y, result in zip(outputs, results, strict=True)}
        check_guards(graph, {y: value for y, value in made.items() if value is not None}, backend)
    return results


def route(operation: Operation, arrays: Sequence[Array | None]) -> Results:
    """A routing node's outputs."""
    definition = operation.definition
    try:
        result = definition.forward(*by_port(definition.spec.inputs, arrays))
    except GraphlabError as error:
        raise type(error)(f"{operation.describe()} failed: {error}.") from error
    return result if len(operation.outputs) > 1 else [result]
