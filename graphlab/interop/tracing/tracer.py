"""The tracer: it builds a function's graph, and computes every node as it goes.

Since it has the numbers, Python's `if` and `range` can run. What they relied on becomes a
guard, so that the graph refuses feeds for which the function would have done something else.
"""

import inspect
import re
import threading
import weakref
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import Context
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.backends import backend_of, get_backend
from graphlab.core.errors import DTypeError, GraphError, GraphlabError, SymbolicValueError
from graphlab.core.graph import upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.regions import building_in, region_of
from graphlab.core.source import user_source, warn
from graphlab.core.spec import CONST, PLACEHOLDER
from graphlab.core.tensor_type import (
    Array,
    DType,
    Tensor,
    TensorType,
    is_device_array,
    is_float,
    is_known,
    is_python_number,
    on_host,
    stored_array,
)
from graphlab.core.traits import Trait
from graphlab.interop.common.builder import GraphBuilder
from graphlab.interop.tracing.buffers import Buffer, Buffers
from graphlab.interop.tracing.ints import LARGEST_EXACT, gives_int, in_integers, stays_int
from graphlab.interop.tracing.memory import laid_out, owner_of, place_in_memory
from graphlab.interop.tracing.naming import Namer
from graphlab.interop.tracing.patching import proxies_installed
from graphlab.interop.tracing.sources import GradientSources
from graphlab.interop.tracing.traced import Traced
from graphlab.ops.framework.dispatch import as_tensor, not_tracing, tracing, type_of
from graphlab.ops.framework.kernel import compute
from graphlab.ops.linalg.matrices import MatrixError
from graphlab.runtime.forward import run_forward
from graphlab.runtime.needs import dead
from graphlab.runtime.schedule import schedule

NOT_FOR_JAX = "Tracing follows NumPy code. For a JAX function, use gl.explore or gl.from_jax."


class _OutsideLoops:
    def __contains__(self, tensor: Any) -> bool:
        return not tensor.operation.home.depth


_OUTSIDE = _OutsideLoops()


class Tracer(GraphBuilder):
    """One trace in progress. Ops reach it through the context variable `tracing`."""

    def __init__(self) -> None:
        super().__init__()
        self.backend = get_backend("numpy")  # until an array on a GPU comes along
        self._kernels = Context()  # which is quicker to enter than `backend.computing()`
        self._kernels.run(self.backend.take_context)
        self.thread: int | None = None  # the one that is being traced, while that lasts
        self.buffers = Buffers(self)
        self.follow = self.buffers.follow
        self.namer = Namer(self, self._output_in)
        self.ints: set[Output] = set()  # floats that stand for Python ints
        self.fixable: set[Output] = set()  # arguments whose gradient may be given up for a guard
        self.differentiated: set[Output] = set()  # gl.grad wants these gradients: never fix them
        self.gradient_sources = GradientSources(self.differentiated)
        self.int_arrays: dict[Output, DType] = {}  # floats that stand for NumPy's integers
        self.has_labels = False  # whether a pandas object or the like has taken part
        self.compacted: set[Output] = set()  # views whose values were copied out by `release`
        self.lent: set[Output] = set()  # arrays that NumPy holds a view of, which would go stale
        self.refusal: GraphlabError | None = None  # the last thing that we could not follow
        self.started_by: object = None  # the derivative whose numbers are all that is wanted
        self.failed: Operation | None = None  # the last node that raised, and was removed
        self._arrays: dict[Output, Array] = {}  # the caller's own, by the input made of each
        self._values: dict[Any, Array] = {}
        self._constants: dict[Any, tuple[weakref.ref[Array], Output]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token, self.thread = tracing.set(self), threading.get_ident()
        try:
            yield
        finally:
            tracing.reset(token)
            self.thread = None
            self.buffers.restore()
            self._values.clear()
            self._constants.clear()
            self._arrays.clear()

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        try:
            with (
                proxies_installed(function) as patched,
                self.namer.watching(inspect.currentframe()),
            ):
                returned = patched(*args, **kwargs)
        except GraphlabError:
            raise
        except Exception as error:
            if isinstance(error, ValueError) and isinstance(error.__cause__, GraphlabError):
                raise error.__cause__ from None  # NumPy hides our reason behind its own
            self.buffers.explain(error)
            if isinstance(error, TypeError) and re.search("JAX|abstract array", str(error)):
                error.add_note(NOT_FOR_JAX)
            raise
        self.buffers.check_missed_writes()
        refusal, self.refusal = self.refusal, None
        if refusal:
            warn(f"The function caught an error that only tracing raises: {refusal}")
        return returned

    def argument(self, name: str, value: Any) -> Traced:
        """An input of the graph. An int is held as a float, so that it has a gradient."""
        weak = is_python_number(value)
        example = stored_array(float(value) if weak else self._as_array(as_tensor(value)))
        while name in self.graph.operations_by_name:
            name += "_"
        type_ = TensorType(example.dtype, example.shape, weak)
        output = self.graph.add_leaf(PLACEHOLDER, name, type_, example)
        if type(value) is int:
            self.ints.add(output)
            self.fixable.add(output)
        is_array = isinstance(value, np.ndarray) or is_device_array(value)
        if is_array:
            self._arrays[output] = value
            if is_device_array(value) or value.flags.writeable:
                self.lay_out(output, value)
        return Traced(self, output, is_array=is_array)

    def _as_array(self, value: Any) -> Array:
        """A value as an array. If it is on a GPU, the trace goes on there."""
        backend = backend_of([value])
        if backend.on_device and not self.backend.on_device:
            self.backend = backend
            self._kernels.run(backend.take_context)
            self.use_gpu()
            for key, array in self._values.items():
                self._values[key] = laid_out(backend.asarray(array), like=array)
        return backend.asarray(value)

    @contextmanager
    def outside(self) -> Iterator[None]:
        """For a node that stands for an array from before the branch or loop being built."""
        with building_in(None), self.graph.building(frame=None):
            yield

    def _check_not_in_region(self) -> None:
        if region_of(self.graph):
            raise GraphError(
                f"{user_source()} writes into an array inside ops.cond or ops.while_loop, which "
                "may run any number of times. Return a new array: gl.ops.setitem makes one."
            )

    def check_writable(self, written: Output) -> None:
        """Refuse a write that should show in another array, but cannot."""
        self._check_not_in_region()
        if written in self.lent:
            raise GraphError(
                f"{user_source()} writes into an array after a NumPy function that graphlab "
                "lacks has taken a view of it. Give that function a copy."
            )
        for other, array in self._arrays.items() if written in self._arrays else ():
            if other is not written and _overlap(array, self._arrays[written]):
                raise GraphError(
                    f"{user_source()} writes into {written.label!r}, which shares its memory "
                    f"with the argument {other.label!r}. Pass a copy for one of them."
                )

    def value(self, tensor: Output) -> Array:
        output = tensor.current()
        if output not in self._values:
            if region_of(self.graph) and type(tensor) is not Traced:
                raise output.no_value_error("Python code")
            self.compute([output])
            if output not in self._values:
                raise dead(output)
        return self._values[output]

    def compute(self, outputs: Sequence[Output], is_last: bool = False) -> None:
        """Find several values at one go, so that a loop that they share runs once."""
        wanted = [output.operation for output in outputs if output not in self._values]
        operations = upstream(wanted, self._values.__contains__)
        # While the function runs, only a loop's values are let go: it may use any of the others.
        keep = _OUTSIDE if any(operation.frame.depth for operation in operations) else None
        block = schedule(operations, {*outputs, *self._values} if is_last else keep)
        with self.backend.computing(), not_tracing():
            run_forward(block, self._values, self.backend)

    def values_of(self, operations: Sequence[Operation]) -> Mapping[Output, Array] | None:
        """With those of these nodes' inputs and outputs; None if `release` has let some go."""
        tensors = (x for node in operations for side in (node.inputs, node.outputs) for x in side)
        missing = [x for x in tensors if x not in self._values]
        if not all(x.operation.is_leaf for x in missing):
            return None
        self.compute(missing)
        return self._values

    def values_with(self, outputs: Sequence[Output], leaf: Output, value: Array) -> list[Array]:
        """What these would be if a leaf had another value."""
        values = ChainMap[Any, Array]({leaf: self.backend.asarray(value)}, self._values)
        wanted = [y.operation for y in outputs if y not in values]
        with self.backend.computing(), not_tracing():
            run_forward(schedule(upstream(wanted, values.__contains__), None), values, self.backend)  # type: ignore[arg-type]
        return [values[y] for y in outputs]

    def release(self, overwritten: Output) -> None:
        """Forget an array's old value if only parts of it were read. Otherwise filling n rows
        would keep n copies. If the value is needed after all, it is computed again."""
        whole, users = self._values.get(overwritten), self.graph.users(overwritten.operation)
        if whole is None or not overwritten.operation.is_a("SetItem", "AddAt"):
            return
        if not all(user.is_a("GetItem", "SetItem", "AddAt") for user in users):
            return
        for user in users:
            for view in user.outputs if user.definition.view else ():
                if view in self._values and np.may_share_memory(self._values[view], whole):
                    self._values[view] = self._values[view].copy()
                    self.compacted.add(view)
                    users += self.graph.users(user)
        del self._values[overwritten]

    def handles(self, outputs: Sequence[Output]) -> list[Tensor]:
        """Inside a branch or a loop there are no numbers yet, so tensors stay plain Outputs."""
        if not outputs or outputs[0].graph is not self.graph or region_of(self.graph):
            return list(outputs)
        self.compute(outputs)
        return [Traced(self, y) if y in self._values else y for y in outputs]

    def lay_out(self, output: Output, like: Array) -> None:
        """Store a value with the strides of `like`: they decide whether reshape makes a copy."""
        self._values[output] = laid_out(self.value(output), like)

    def constant(self, value: Any) -> Output:
        if type(value) is float and value == value:  # only a NaN can be a stale read
            return self.graph.constant(value)
        array = self._as_array(value)
        self.buffers.check_not_stale(array)
        if is_python_number(value):
            return self.graph.constant(value)
        # An array that is used twice is one node, unless it has been changed in between.
        place = place_in_memory(array)
        if place in self._constants:
            reference, known = self._constants[place]
            stored = self.graph.stored.get(known)  # a discarded loop takes its constants along
            if reference() is not None and stored is not None and _same(stored, array):
                return known
        output = self.graph.constant(array)
        self._constants[place] = weakref.ref(owner_of(array)), output
        self.namer.name_constant(output.operation, array)
        return output

    def wrap(self, operation: Operation, operands: Sequence[Tensor]) -> list[Tensor]:
        self.namer.look(operation)
        self.buffers.check_missed_writes()
        if region_of(self.graph):
            return list(operation.outputs)
        self._compute_or_remove(operation)
        if not all(map(self._values.__contains__, operation.outputs)):  # it is dead
            return self.handles(operation.outputs)
        if gives_int(operation, self.ints, self.value):
            self.ints.add(operation.outputs[0])
        elif self.ints and (exact := in_integers(self, operation)) is not None:
            return [exact]
        parent, results = operands[0], []
        # CuPy has no scalars: what comes of an array is an array, also if it has no axes.
        stays_array = self.backend.on_device and any(map(_is_array_in_a_trace, operands))
        for output in operation.outputs:
            value = self._values[output]
            is_view = (
                operation.definition.view
                and type(parent) is Traced
                and parent.is_array
                and (value.ndim > 0 or stays_array or _keeps_array(operation))
                and np.may_share_memory(value, self.value(parent))
            )
            is_array = is_view or (stays_array and not output.tensor_type.weak)
            results.append(Traced(self, output, parent if is_view else None, is_array))
        return results

    def _compute_or_remove(self, operation: Operation) -> None:
        """The function may catch an error, such as of an index, and so rely on that index."""
        try:
            if not self._compute_at_once(operation):
                self.compute(operation.outputs)
        except GraphlabError as error:
            self.graph.remove([operation])
            self.failed = operation
            for source in operation.inputs:
                if not is_float(source) or isinstance(error, MatrixError):
                    self.guard(source)
            raise

    def _compute_at_once(self, operation: Operation) -> bool:
        """The usual case needs no schedule: one of our own ops, whose inputs are at hand."""
        definition, values, arrays = operation.definition, self._values, []
        is_plain = definition.builtin and Trait.ROUTING not in definition.traits
        if not (is_plain and operation.inputs) or operation.control_inputs:
            return False
        for x in operation.inputs:
            if x not in values:
                if x.operation.definition is not CONST or x.operation.control_inputs:
                    return False
                values[x] = self.backend.asarray(self.graph.stored[x])
            arrays.append(values[x])
        results = self._kernels.run(compute, operation, arrays, self.backend)
        values.update(zip(operation.outputs, results, strict=True))
        return True

    def restore_failed(self) -> Output:
        """Put back the node whose error has ended the function, so that a debugger can show it."""
        old = self.failed
        assert old
        types = [y.tensor_type for y in old.outputs]
        with self.graph.building(source=old.source):
            node: Operation = self.graph.add_operation(
                old.definition, old.inputs, old.attrs, types, None
            )
        result: Output = node.outputs[0]
        return result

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
        shape = type_of(target).shape
        if isinstance(result, Output) and is_known(shape) and result.tensor_type.shape == shape:
            return self._replace(target, ops.to_dtype(result, target.dtype))
        return self._replace(target, ops.setitem(target, ..., result))

    def assign(self, target: Any, key: Any, value: Any) -> None:
        """target[key] = value, where any of the three is traced."""
        self._check_not_in_region()
        target = self.follow(target)
        self._replace(target, ops.setitem(target, key, value))

    def _replace(self, target: Tensor, new: Tensor) -> Tensor:
        """Give an array a new value. Returns what stands for it from now on."""
        if not isinstance(target, Output):
            if isinstance(new, Output) and region_of(self.graph):
                self.buffers.note_missed_write(target)
                return new
            if not isinstance(new, Output) or not is_float(target):  # no gradient to lose
                np.asarray(target)[...] = self.fix(new, "An assignment")
                return target
            if type(target) is not Buffer:
                self.buffers.note_missed_write(target)
                self.lay_out(new.current(), target)
                return Traced(self, new.current(), is_array=True)
            target = self.buffers.take_over(target)
        target.become(new)
        return target

    def fix(self, tensor: Any, use: str, may_fix: Callable[[Output], bool] | None = None) -> Array:
        """A tensor's numbers, with a guard. Refused if that would lose a gradient, except those
        of the `fixable` arguments and of the ones that `may_fix` gives up."""
        if not isinstance(tensor, Output):
            return tensor
        if tracing.get() is not self:
            raise tensor.no_value_error(use)
        sources = self.gradient_sources(tensor)
        needed = [s for s in sources if s not in self.fixable and not (may_fix and may_fix(s))]
        if lost := [s for s in sources if s in self.differentiated] or needed:
            source = user_source()
            self.refusal = SymbolicValueError(
                f"{use} at {source} needs plain numbers, which would cut the gradient of "
                f"{lost[0].label!r}. A graph tensor must be fetched by running it. While tracing, "
                "use np functions, not math or float(); make an array to assign "
                "into with np.zeros_like(a traced array); or, if no gradient should flow here, "
                f"call gl.ops.stop_gradient first.\n    {source.text}".rstrip()
            )
            raise self.refusal
        self.record.fixed.update(sources)
        return self.guard(tensor)

    def guard(self, tensor: Output) -> Array:
        """A tensor's numbers. From now on the graph refuses feeds that would change them."""
        value = stored_array(on_host(self.value(tensor)))
        if tensor.current() not in self.graph.guards:
            self.add_guard(tensor.current(), value, user_source())
        return value

    def integer(self, value: Output) -> Any:
        if not (is_float(value) and region_of(self.graph)):
            return self.whole_numbers(value)
        # It may change from one iteration to the next, or be out of range if this is not run.
        if type(value) is Traced:
            is_int = value.current() in self.ints
        else:
            is_int = stays_int(value, self.ints, self.graph.stored)
        return ops.cast(value, int) if is_int else self.whole_numbers(value)

    def whole_numbers(self, value: Output) -> Any:
        """Like `integer`, for Python code, which can do nothing with a node."""
        if not is_float(value) or (type(value) is not Traced and region_of(self.graph)):
            return value
        sources, numbers = self.gradient_sources(value), self.value(value)
        from_ints = sources and self.ints.issuperset(sources)
        if not (from_ints or value.current() in self.ints):
            return value
        if not ((abs(numbers) <= LARGEST_EXACT) & (numbers == np.trunc(numbers))).all():
            return value
        # The other ints come from round(), which has no gradient to lose.
        return (self.fix(value, "An index") if from_ints else self.guard(value)).astype(int)

    def setting(self, value: Output) -> Any:
        numbers = self.fix(
            self.whole_numbers(value), "An op's attribute", lambda s: s.tensor_type.weak
        )
        return numbers.item() if numbers.ndim == 0 else numbers

    def _output_in(self, value: Any) -> Output | None:
        """The tensor that a local variable holds, if it holds one."""
        if type(value) is Output:
            return value if value.graph is self.graph else None
        if type(value) is not Traced:
            value = self.buffers.whole(value)
        return value.latest if value is not None and value.tracer is self else None


def _keeps_array(operation: Operation) -> bool:
    """Whether NumPy gives a result with no axes as an array, as x[..., 0], and not as a scalar."""
    return not operation.is_a("GetItem") or any(part is ... for part in operation.attrs["key"])


def _is_array_in_a_trace(operand: Tensor) -> bool:
    return operand.is_array if type(operand) is Traced else is_device_array(operand)


def _same(a: Array, b: Array) -> bool:
    return bool(a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True))


def _overlap(a: Array, b: Array) -> bool:
    return is_device_array(a) == is_device_array(b) and bool(np.shares_memory(a, b))
