"""The tracer: it builds a function's graph, and computes every node as it goes.

Since it has the numbers, Python's `if` and `range` can run. What they relied on becomes a
guard, so that the graph refuses feeds for which the function would have done something else.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import get_backend
from graphlab.core.errors import DTypeError, GraphError, GraphlabError, SymbolicValueError
from graphlab.core.graph import Graph, Guard, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import CONST, PLACEHOLDER
from graphlab.core.tensor_type import (
    Array,
    Tensor,
    TensorType,
    is_float,
    is_python_number,
    stored_array,
)
from graphlab.interop.tracing.buffers import Buffers
from graphlab.interop.tracing.naming import Namer
from graphlab.interop.tracing.numpy_stand_in import standing_in
from graphlab.interop.tracing.traced import Traced
from graphlab.ops._dispatch import as_tensor, not_tracing, tracing
from graphlab.runtime.execute import execute

_NUMPY = get_backend("numpy")


class Tracer:
    def __init__(self) -> None:
        self.graph = Graph()
        self.buffers = Buffers(self)
        self.namer = Namer(self.graph, self._output_in)
        self.int_arguments: set[Output] = set()
        self.differentiated: set[Output] = set()  # gl.grad wants these gradients: never fix them
        self._values: dict[Output, Array] = {}
        self._constants: dict[int, tuple[Array, Output]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = tracing.set(self)
        try:
            yield
        finally:
            tracing.reset(token)
            self.buffers.restore()
            self._values.clear()
            self._constants.clear()

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        try:
            with standing_in(function), self.namer.watching():
                return function(*args, **kwargs)
        except ValueError as error:
            if isinstance(error.__cause__, GraphlabError) and not isinstance(error, GraphlabError):
                raise error.__cause__ from None  # NumPy hides our reason behind its own
            raise

    def argument(self, name: str, value: Any) -> Traced:
        """An input of the graph. An int is held as a float, so that it has a gradient."""
        weak = is_python_number(value)
        example = stored_array(float(value) if weak else _NUMPY.asarray(as_tensor(value)))
        while name in self.graph._operations:
            name += "_"
        type_ = TensorType(example.dtype, example.shape, weak)
        output = self.graph._leaf(PLACEHOLDER, name, type_, example)
        if type(value) is int:
            self.int_arguments.add(output)
        return Traced(self, output)

    def value(self, tensor: Output) -> Array:
        output = tensor._current()
        if output not in self._values:
            with _NUMPY.computing(), not_tracing():
                for operation in upstream([output._operation], self._values.__contains__):
                    execute(operation, self._values, _NUMPY)
        return self._values[output]

    def follow(self, value: Any) -> Any:
        return self.buffers.follow(value)

    def constant(self, value: Any) -> Output:
        if is_python_number(value):
            return self.graph.constant(value)
        array = _NUMPY.asarray(value)
        self.buffers.refuse_stale(array)
        # An array that is used twice is one node, unless it has been changed in between.
        _, known = self._constants.get(id(value), (None, None))
        if known is not None and _same(self.graph._stored[known], array):
            return known
        output = self.graph.constant(array)
        self._constants[id(value)] = value, output
        self.namer.name_constant(output.operation, value)
        return output

    def wrap(self, operation: Operation, operands: Sequence[Tensor]) -> list[Tensor]:
        self.namer.look(operation)
        parent, results = operands[0], []
        for output in operation._outputs:
            value = self.value(output)
            is_view = (
                operation._definition.view
                and type(parent) is Traced
                and value.ndim > 0
                and np.may_share_memory(value, self.value(parent))
            )
            results.append(Traced(self, output, parent if is_view else None))
        return results

    def write_into(self, target: Any, result: Tensor) -> Tensor:
        target, result = self.follow(target), as_tensor(result)
        if type(target) is Output:
            raise GraphError(f"{target!r} cannot be changed in place, at {user_source()}.")
        if not is_float(target) and isinstance(result, Output):
            result = self.integer(result)
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise DTypeError(
                f"{user_source()} writes {result.dtype} into an array of {target.dtype}, "
                "which NumPy does not allow in place."
            )
        if isinstance(result, Output) and result._type.shape == np.shape(target):
            if isinstance(target, Output) or is_float(target):
                target = self.buffers.take_over(target)
                target._become(ops.to_dtype(result, target.dtype))
                return target
        self.assign(target, ..., result)
        return self.follow(target)

    def assign(self, target: Any, key: Any, value: Any) -> None:
        """target[key] = value, where any of the three is traced."""
        target = self.follow(target)
        if isinstance(target, Output) or is_float(target):
            target = self.buffers.take_over(target)
            target._become(ops.setitem(target, key, value))
        else:  # no gradient is lost in an array of integers or bools
            np.asarray(target)[...] = self.fix(ops.setitem(target, key, value), "An assignment")

    def fix(self, tensor: Any, use: str, may_fix: Callable[[Output], bool] | None = None) -> Array:
        """A tensor's numbers, with a guard. Refused if that would lose a gradient, except the
        gradients of arguments that `may_fix` gives up: by default, the ints."""
        if not isinstance(tensor, Output):
            return tensor
        if tracing.get() is not self:
            raise tensor._no_value(use)
        sources = self.gradient_sources(tensor)
        may_fix = may_fix or self.int_arguments.__contains__
        if lost := [s for s in sources if s in self.differentiated or not may_fix(s)]:
            source = user_source()
            raise SymbolicValueError(
                f"{use} at {source} needs plain numbers, which would cut the gradient of "
                f"{lost[0]._label!r}. A graph tensor must be fetched by running it. While tracing, "
                "use np functions, not math, float() or np.asarray(); make an array to assign "
                "into with np.zeros_like(a traced array); or, if no gradient should flow here, "
                f"call gl.ops.stop_gradient first.\n    {source.text}".rstrip()
            )
        self.graph._fixed.update(sources)
        value = stored_array(self.value(tensor))
        self.graph._guards.setdefault(tensor._current(), Guard(value, user_source()))
        return value

    def gradient_sources(self, tensor: Output) -> list[Output]:
        """The arguments that a gradient could reach from here."""

        def blocks(output: Output) -> bool:
            return not is_float(output) or output._operation.type == "StopGradient"

        output = tensor._current()
        before = [] if blocks(output) else upstream([output._operation], stop_at=blocks)
        return [
            operation._outputs[0]
            for operation in before
            if (operation._is_leaf and operation._definition is not CONST)
            or operation._outputs[0] in self.differentiated
        ]

    def integer(self, value: Output) -> Any:
        if not is_float(value):
            return value
        sources, numbers = self.gradient_sources(value), self.value(value)
        from_ints = sources and self.int_arguments.issuperset(sources)
        if not from_ints or not (np.isfinite(numbers) & (numbers == np.trunc(numbers))).all():
            return value
        return self.fix(value, "An index").astype(int)

    def setting(self, value: Output) -> Any:
        numbers = self.fix(self.integer(value), "An op's attribute", lambda s: s._type.weak)
        return numbers.item() if numbers.ndim == 0 else numbers

    def _output_in(self, value: Any) -> Output | None:
        """The tensor that a local variable holds, if it holds one."""
        if type(value) is not Traced:
            value = self.buffers.whole(value)
        return value._output if value is not None and value._tracer is self else None


def _same(a: Array, b: Array) -> bool:
    return bool(a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True))
