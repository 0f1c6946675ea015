"""The cheapest calls that give exactly what a node's kernel gives, down to the last bit."""

import functools
import math
from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter, methodcaller
from typing import Any, cast

import numpy as np

from graphlab.backends import Backend
from graphlab.core.errors import GraphlabError
from graphlab.core.frames import ROOT
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array, DType, Shape, is_known, on_host
from graphlab.ops.framework.kernel import compute, infer
from graphlab.ops.framework.summing import LONG_SUM
from graphlab.runtime.compiler.ir import Kind, Value

FOLDED_BYTES = 2**24  # how much one program may spend on values worked out beforehand
_TRANSPOSED = attrgetter("T")


class Calls:
    """Lowers the nodes that compute. `add(call, inputs, kind, waits)` makes a statement."""

    def __init__(self, backend: Backend, add: Callable[..., Value]) -> None:
        self.backend, self.add = backend, add
        self._budget = FOLDED_BYTES
        self._scalars: dict[tuple[DType, bytes], Value] = {}
        self._numbers: dict[tuple[Value, DType], Value] = {}

    def constant(self, stored: Array) -> Value:
        """Equal scalars become one value."""
        if stored.ndim:
            return _constant(self.backend.asarray(stored))
        key = stored.dtype, on_host(stored).tobytes()
        if key not in self._scalars:
            self._scalars[key] = _constant(self.backend.asarray(stored))
        return self._scalars[key]

    def results(self, operation: Operation, inputs: list[Value], waits: list[Value]) -> list[Value]:
        shapes = _output_shapes(operation, inputs)
        results = None
        if shapes is not None and all(map(is_known, shapes)):
            inputs = self._without_likes(operation, inputs)
            results = None if waits else self._folded(operation, inputs, shapes)
            if not results and (result := self._direct(operation, inputs, waits, shapes[0])):
                results = [result]
        if not results:
            results = self._by_kernel(operation, inputs, waits, shapes is not None)
        for index, (result, output) in enumerate(zip(results, operation.outputs, strict=True)):
            result.dtype, result.shape = output.dtype, shapes[index] if shapes else output.shape
        return results

    def _without_likes(self, operation: Operation, inputs: list[Value]) -> list[Value]:
        """A port named `like` is only asked for its shape, so its array need not be kept."""
        ports = operation.definition.spec.inputs
        if any(port.iterable for port in ports):
            return inputs
        library = self.backend.library
        return [
            _constant(library.broadcast_to(library.zeros((), value.dtype), value.shape))
            if port.name == "like" or operation.is_a("Size")
            else value
            for port, value in zip(ports, inputs, strict=True)
        ]

    def _folded(self, operation: Operation, inputs: list[Value], shapes: Any) -> list[Value] | None:
        if not all(value.constant for value in inputs):
            return None
        pairs = zip(operation.outputs, shapes, strict=True)
        size = sum(output.dtype.itemsize * math.prod(shape) for output, shape in pairs)
        if size > self._budget:
            return None
        try:
            arrays = compute(operation, [value.given for value in inputs], self.backend)
        except GraphlabError:  # it fails again in its turn, if that comes
            return None
        self._budget -= size
        return [_constant(array) for array in arrays]

    def _by_kernel(
        self, operation: Operation, inputs: list[Value], waits: list[Value], sizes_fit: bool
    ) -> list[Value]:
        backend, count = self.backend, len(operation.outputs)

        def kernel(*arrays: Array) -> Any:
            results = compute(operation, arrays, backend, sizes_fit)
            return results[0] if count == 1 else results

        made = self.add(kernel, inputs, Kind.ANY, waits)
        if count == 1:
            return [made]
        kind = Kind.FRESH if operation.is_a("DynamicPartition") else Kind.PURE
        return [self.add(itemgetter(index), [made], kind, [made]) for index in range(count)]

    def _direct(
        self, operation: Operation, inputs: list[Value], waits: list[Value], shape: Any
    ) -> Value | None:
        """The array library's own function, for the commonest ops on floats of one dtype."""
        if not inputs:
            return None
        attrs, dtype = operation.attrs, operation.outputs[0].dtype
        x, size = inputs[0], math.prod(cast(Any, inputs[0].shape))
        statement = functools.partial(self._statement, waits=waits, shape=shape)
        if operation.definition.ufunc:
            return self._ufunc(operation, inputs, statement)
        if operation.is_a("SwapAxes"):
            i, j = attrs["axis1"], attrs["axis2"]
            is_matrix = len(shape) == 2 and (i - j) % 2
            call = _TRANSPOSED if is_matrix else methodcaller("swapaxes", i, j)
            return statement(call, [x], Kind.PURE)
        if operation.is_a("Reshape", "ReshapeLike"):
            return statement(methodcaller("reshape", shape), [x], Kind.PURE)
        if operation.is_a("SumLike") and x.shape == shape and not waits:
            return x
        if x.dtype != dtype or dtype.kind != "f" or dtype.itemsize < 4:
            return None
        if operation.is_a("MatMul") and inputs[1].dtype == dtype:
            return statement(self.backend.library.matmul, inputs, Kind.FRESH)
        if dtype.itemsize == 4 and size > LONG_SUM * math.prod(shape):
            return None  # the kernel may add up in float64
        if operation.is_a("Sum"):
            return statement(methodcaller("sum", **attrs), [x], Kind.FRESH)
        if operation.is_a("Mean") and 0 < size <= 2**24:  # so the count is exact
            total = self.add(methodcaller("sum", **attrs), [x], Kind.FRESH, waits)
            count = self.constant(np.array(size // math.prod(shape), dtype))
            return statement(self.backend.library.divide, [total, count], Kind.UFUNC)
        if operation.is_a("SumLike") and (axes := _leading_axes(x.shape, shape)):
            return statement(methodcaller("sum", axes), [x], Kind.FRESH)
        return None

    def _ufunc(self, operation: Operation, inputs: list[Value], statement: Any) -> Value | None:
        name, types = str(operation.definition.ufunc), [x.tensor_type for x in operation.inputs]
        strong = [type_ for type_ in types if not type_.weak]
        dtype, *others = {type_.dtype for type_ in strong or types}
        numbers = 0 < len(strong) < len(types)
        # Integers can fail, by a negative power or a Python number that is too large.
        can_fail = dtype.kind != "f" and (numbers or name == "power")
        if others or can_fail or name.startswith("logical"):
            return None
        if numbers:
            pairs = zip(inputs, types, strict=True)
            inputs = [self._number(value, dtype) if type_.weak else value for value, type_ in pairs]
        result: Value = statement(getattr(self.backend.library, name), inputs, Kind.UFUNC)
        return result

    def _number(self, value: Value, dtype: DType) -> Value:
        """A Python number in the dtype that it meets. NumPy would convert it in every call."""
        asarray, on_device = self.backend.asarray, self.backend.on_device

        def converted(array: Array) -> Array:
            return array.astype(dtype) if on_device else asarray(array.item(), dtype)

        if not value.constant:
            return self.add(converted, [value], Kind.PURE, [value])
        if (value, dtype) not in self._numbers:
            self._numbers[value, dtype] = _constant(converted(value.given))
        return self._numbers[value, dtype]

    def _statement(
        self, call: Any, inputs: list[Value], kind: Kind, waits: Any, shape: Shape
    ) -> Value:
        result = self.add(call, inputs, kind, waits)
        if shape == ():  # NumPy gives a scalar, where kernels expect an array
            return self.add(self.backend.library.asarray, [result], Kind.PURE, [result])
        return result


def _constant(array: Array) -> Value:
    return Value(ROOT, array.dtype, array.shape, given=array, constant=True)


def _output_shapes(operation: Operation, inputs: Sequence[Value]) -> list[Shape] | None:
    """For one of our ops whose inputs' sizes are known by now, and fit. Else None."""
    if not operation.definition.builtin or not all(is_known(value.shape) for value in inputs):
        return None
    if all(is_known(source.shape) for source in operation.inputs):
        return [output.shape for output in operation.outputs]
    pairs = zip(operation.inputs, inputs, strict=True)
    sized = [source.tensor_type._replace(shape=value.shape) for source, value in pairs]
    try:
        return [type_.shape for type_ in infer(operation.definition, sized, operation.attrs)]
    except Exception:  # the kernel says so in its turn, if that comes
        return None


def _leading_axes(wide: Any, shape: Any) -> tuple[int, ...]:
    """The axes to sum over, if that is all that it takes to get from one shape to the other."""
    extra = len(wide) - len(shape)
    return tuple(range(extra)) if wide[extra:] == shape else ()
