"""Running one op: first on types, then on numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphlab.backends import Backend
from graphlab.core.errors import DTypeError, GraphlabError, IndexRangeError, OpError, ShapeError
from graphlab.core.operation import Operation
from graphlab.core.spec import OpDefinition, by_port
from graphlab.core.tensor_type import Array, TensorType, as_dtype, as_shape, shapes_fit
from graphlab.ops.framework.probe import promoted


def infer(
    definition: OpDefinition, types: Sequence[TensorType], attrs: Mapping[str, Any]
) -> list[TensorType]:
    """The types of an op's outputs."""
    if definition.elementwise and definition.builtin:  # the same, for the most common ops
        return [definition.infer(*types, **attrs)]
    inferred = definition.infer(*by_port(definition.spec.inputs, types), **attrs)
    inferred = [inferred] if definition.spec.one_output else inferred
    if definition.builtin:
        return [TensorType(type_[0], type_[1]) for type_ in inferred]
    return [TensorType(as_dtype(type_[0]), as_shape(type_[1])) for type_ in inferred]


def type_error(error: Exception, message: str) -> GraphlabError:
    """Our counterpart of the error that NumPy or an `infer` function raised."""
    if isinstance(error, GraphlabError):
        return type(error)(message)
    if isinstance(error, TypeError):
        return DTypeError(message)
    return IndexRangeError(message) if isinstance(error, IndexError) else ShapeError(message)


def _with_numbers(values: Sequence[Array], types: Sequence[TensorType]) -> Sequence[Any]:
    """Weak values as Python numbers again, so that float32 * 2.0 stays float32."""
    operands, only_numbers = list(values), True
    for index, type_ in enumerate(types):
        if type_.weak:
            operands[index] = operands[index].item()
        else:
            only_numbers = False
    return values if only_numbers else operands


def call_forward(
    definition: OpDefinition,
    values: Sequence[Array],
    types: Sequence[TensorType],
    attrs: Mapping[str, Any],
    backend: Backend,
) -> list[Array]:
    """An op's results. Call it inside `backend.computing()`."""
    if not definition.builtin:
        values = [value.copy() for value in values]  # a user's kernel may work in place
    if definition.elementwise and backend.on_device and (dtype := promoted(*types)).kind == "f":
        # The same as with Python's numbers, without fetching each from the device.
        pairs = zip(values, types, strict=True)
        values = [v.astype(dtype, copy=False) if t.weak else v for v, t in pairs]
    elif definition.elementwise or not definition.builtin:
        values = _with_numbers(values, types)
    if definition.ufunc:
        return [backend.asarray(getattr(backend.library, definition.ufunc)(*values))]
    result = definition.forward(*by_port(definition.spec.inputs, values), **attrs)
    results = list(map(backend.asarray, [result] if definition.spec.one_output else result))
    if definition.builtin:
        return results
    ports = definition.spec.outputs
    if len(results) != len(ports) and not any(port.iterable for port in ports):
        raise OpError(f"it returned {len(results)} results for {len(ports)} outputs.")
    return [value.astype(as_dtype(value.dtype)) for value in results]  # it may reuse its buffer


def compute(
    operation: Operation, values: Sequence[Array], backend: Backend, sizes_fit: bool = False
) -> list[Array]:
    """A node's results from its inputs' values. Call it inside `backend.computing()`."""
    definition, attrs = operation.definition, operation.attrs
    types, sized = [], True
    for source in operation.inputs:  # plain loops, since this runs for every node
        types.append(type_ := source.tensor_type)
        sized = sized and type_.shape is not None and None not in type_.shape
    try:
        if definition.builtin and not (sized or sizes_fit):
            # The checks that had to wait for the real sizes.
            pairs = zip(types, values, strict=True)
            infer(definition, [TensorType(t.dtype, v.shape, t.weak) for t, v in pairs], attrs)
        results = call_forward(definition, values, types, attrs, backend)
        if not definition.builtin:
            _check_declared(operation, results)
    except Exception as error:
        raise failure(operation, error) from error
    for index, output in enumerate(operation.outputs):
        if results[index].dtype != output.tensor_type.dtype:
            results[index] = results[index].astype(output.tensor_type.dtype)
    return results


def failure(operation: Operation, error: Exception) -> GraphlabError:
    """What a kernel raised, as an error that names its node."""
    if isinstance(error, GraphlabError):
        return type(error)(f"{operation.describe()} failed: {error}")
    return OpError(f"{operation.describe()} failed: {type(error).__name__}: {error}")


def _check_declared(operation: Operation, results: Sequence[Array]) -> None:
    if len(results) != operation.num_outputs:
        raise OpError(f"it returned {len(results)} results for {operation.num_outputs} outputs.")
    for result, output in zip(results, operation.outputs, strict=True):
        if result.dtype.kind != output.dtype.kind or not shapes_fit(result.shape, output.shape):
            raise OpError(
                f"it returned {result.dtype} {result.shape}, but {output.tensor_type} was "
                "inferred. Give gl.define_op an infer= that says so; None stands for a size that "
                "varies."
            )
