"""Applying an op: to graph tensors it adds a node, on arrays it computes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np

from graphlab import ops
from graphlab.backends import Backend, backend_of
from graphlab.backends.base import active
from graphlab.core.errors import DTypeError, GraphError, GraphlabError, OpError
from graphlab.core.graph import Graph
from graphlab.core.nested import flatten
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import OpDefinition, built_in
from graphlab.core.tensor_type import (
    PYTHON_FLOAT,
    Tensor,
    TensorType,
    as_dtype,
    fitting,
    is_python_number,
)
from graphlab.ops.framework.kernel import call_forward, infer, type_error


class Tracing(Protocol):
    """What ops need of the tracer, a layer above, while it follows a NumPy function."""

    graph: Graph

    def follow(self, value: Any) -> Any:
        """The traced array that a NumPy array has become, or else the value itself."""

    def constant(self, value: Any) -> Output:
        """The node for a number or an array that the function brought along."""

    def wrap(self, operation: Operation, operands: Sequence[Tensor]) -> list[Tensor]:
        """A new node's outputs as the function should receive them."""

    def handles(self, outputs: Sequence[Output]) -> list[Tensor]:
        """Likewise, the results of a branch, a loop or a gradient."""

    def write_into(self, target: Any, result: Tensor) -> Tensor:
        """Change an array in place, as `+=` and `out=` do."""

    def integer(self, value: Output) -> Any:
        """Whole numbers for an index that was computed from the function's int arguments."""

    def setting(self, value: Output) -> Any:
        """The number for an attribute that was computed from the function's arguments."""


tracing: ContextVar[Tracing | None] = ContextVar("tracing", default=None)


@contextmanager
def not_tracing() -> Iterator[None]:
    """For running kernels and rules, which are no part of the function being traced."""
    token = tracing.set(None)
    try:
        yield
    finally:
        tracing.reset(token)


def has_output(value: Any) -> bool:
    """Whether a graph tensor is anywhere in a nested value."""
    items = flatten(value)
    if tracer := tracing.get():
        return any(isinstance(tracer.follow(item), Output) for item in items)
    return any(issubclass(kind, Output) for kind in set(map(type, items)))


def as_tensor(value: Any) -> Tensor:
    """An Output or an array, from anything that NumPy would take as an array."""
    if tracer := tracing.get():
        value = tracer.follow(value)
    if isinstance(value, Output) or (type(value) is np.ndarray and value.dtype.char in "efd?"):
        return value
    if isinstance(value, list | tuple) and has_output(value):
        return ops.stack(value)
    if isinstance(value, np.ma.MaskedArray | np.matrix):
        raise DTypeError(
            f"A {type(value).__name__} at {user_source()} follows other arithmetic than a plain "
            "array. Convert it first."
        )
    try:
        array = backend_of([value]).asarray(value)
        as_dtype(array.dtype)
    except (DTypeError, ValueError) as error:
        raise DTypeError(
            f"A {type(value).__name__} at {user_source()} cannot be a tensor: {error}"
        ) from error
    return array


def as_operand(value: Any) -> Tensor:
    """Like `as_tensor`, but a Python number stays one, and so stays weakly typed."""
    if type(value) is float or isinstance(value, Output):
        return value
    return fitting(value) if is_python_number(value) else as_tensor(value)


def type_of(operand: Tensor) -> TensorType:
    """An operand's dtype and shape. On a traced array, unlike `.shape`, this sets no guard."""
    if isinstance(operand, Output):
        return operand.tensor_type
    if type(operand) is float:
        return PYTHON_FLOAT
    if is_python_number(operand):
        return TensorType(np.result_type(operand), (), weak=True)
    return TensorType(operand.dtype, operand.shape)


def call(op_type: str, *operands: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """Apply one of our ops by its type, to flat inputs and finished attributes."""
    return apply(built_in[op_type], operands, attrs, name)


def apply(
    definition: OpDefinition,
    operands: Sequence[Any],
    attrs: Mapping[str, Any],
    name: str | None = None,
    weak: bool = False,
) -> Tensor:
    """An op's result, or a list of them if it has several."""
    if definition.ufunc and (backend := active.get()) and _are_floats(operands, backend):
        try:  # as in a rule in the debugger. The long way is for saying what went wrong
            if attrs.get("convention", "pytorch") == "pytorch":
                return getattr(backend.library, definition.ufunc)(*operands)
        except (TypeError, ValueError, OverflowError):
            pass
    operands = [*map(as_operand, operands)]
    types = [*map(type_of, operands)]
    if graph := _graph_of(definition, operands):
        output_types = _infer_here(definition, types, attrs)
        if weak:
            output_types = [type_._replace(weak=True) for type_ in output_types]
        results = _add_node(graph, definition, operands, attrs, output_types, name)
    else:
        results = _compute_now(definition, operands, types, attrs)
    return results[0] if definition.spec.one_output else results


def _are_floats(operands: Sequence[Any], backend: Backend) -> bool:
    """Whether these are arrays of floats, with nothing to convert and no trace to follow."""
    for operand in operands:
        if type(operand) is not backend.library.ndarray or operand.dtype.char not in "efd":
            return False
    return not tracing.get()


def _infer_here(
    definition: OpDefinition, types: Sequence[TensorType], attrs: Mapping[str, Any]
) -> list[TensorType]:
    try:
        return infer(definition, types, attrs)
    except (GraphlabError, TypeError, ValueError, IndexError) as error:
        source = user_source()
        message = (
            f"{definition.spec.name} at {source} cannot take "
            f"{' and '.join(map(str, types))}: {str(error).rstrip('.')}.\n    {source.text}"
        )
        raise type_error(error, message.rstrip()) from error


def _graph_of(definition: OpDefinition, operands: Sequence[Tensor]) -> Graph | None:
    graph: Graph | None = None
    for operand in operands:
        if isinstance(operand, Output):
            graph = graph or operand.graph
            if operand.graph is not graph:
                raise GraphError(
                    f"{definition.spec.name} at {user_source()} mixes tensors of different graphs. "
                    "Was one kept from an earlier trace, or made in an earlier run of the cell? "
                    "For gl.grad to work within a graph, give it a tensor, such as "
                    "graph.constant(x)."
                )
    return graph


def _add_node(
    graph: Graph,
    definition: OpDefinition,
    operands: Sequence[Tensor],
    attrs: Mapping[str, Any],
    types: Sequence[TensorType],
    name: str | None,
) -> list[Tensor]:
    tracer = tracing.get()
    if tracer and tracer.graph is not graph:
        tracer = None
    constant = (tracer or graph).constant
    context = graph.context
    control_inputs, source = context.control_inputs, context.source
    try:  # `graph.building`, written out since this runs for every node
        # The node waits for the control inputs; the numbers written in its call need not.
        context.control_inputs, context.source = (), source or user_source()
        inputs = [v.current() if isinstance(v, Output) else constant(v) for v in operands]
        context.control_inputs = control_inputs
        operation = graph.add_operation(definition, inputs, attrs, types, name)
    finally:
        context.control_inputs, context.source = control_inputs, source
    return tracer.wrap(operation, operands) if tracer else list(operation.outputs)


def _compute_now(
    definition: OpDefinition,
    operands: Sequence[Tensor],
    types: Sequence[TensorType],
    attrs: Mapping[str, Any],
) -> list[Tensor]:
    backend = backend_of(operands)
    values = [backend.asarray(operand) for operand in operands]
    expected = _infer_here(definition, types, attrs) if definition.builtin else None
    try:
        with nullcontext() if active.get() is backend else backend.computing():
            results = call_forward(definition, values, types, attrs, backend)
    except Exception as error:
        kind = type(error) if isinstance(error, GraphlabError) else OpError
        raise kind(f"{definition.spec.name} at {user_source()} failed: {error}") from error
    if expected:
        results = [r.astype(t.dtype, copy=False) for r, t in zip(results, expected, strict=True)]
    return [backend.for_user(result) for result in results]
