"""What a traced function holds in place of an array.

A graph's tensors never change, but NumPy code writes `y[i] = v`. So a Traced is a handle that
points at the tensor which is its value now, and an assignment points it at a new one. As in
NumPy, a view shares its parent's elements: a write to either shows in the other.
"""

from __future__ import annotations

import dis
import math
import opcode
import operator
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import (
    DTypeError,
    GraphError,
    GraphlabError,
    ShapeError,
    UnsupportedOpError,
)
from graphlab.core.nested import flatten, map_nested
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.spec import by_port, definition_of
from graphlab.core.tensor_type import (
    Array,
    Shape,
    Tensor,
    is_device_array,
    is_float,
    is_known,
    on_host,
)
from graphlab.interop.common.user_code import is_users, running_frames
from graphlab.interop.tracing import labelled
from graphlab.interop.tracing.memory import is_array, laid_out
from graphlab.ops.array.index_key import join_key, split_key
from graphlab.ops.array.numpy_calls import call_function, call_like_numpy, call_ufunc
from graphlab.ops.array.numpy_protocol import (
    BINARY_OPERATORS,
    COMPARISONS,
    METHODS,
    UNARY,
)
from graphlab.ops.framework.dispatch import apply, call, not_tracing, tracing
from graphlab.ops.framework.stand_in import refusal

if TYPE_CHECKING:
    from graphlab.interop.tracing.tracer import Tracer

# Our ops for these copy where NumPy gives a view, or the other way round, or order the memory
# differently. That shows once the result is written into.
_REARRANGING = {
    *(np.ravel, np.take, np.diag, np.diagonal, np.repeat, np.roll, np.sort, np.tile),
    *(np.copy, np.zeros_like, np.ones_like, np.empty_like, np.full_like),
}
_PERCENT = next(
    bytes([x.opcode, x.arg or 0])
    for x in dis.get_instructions(lambda a, b: a % b)
    if x.argrepr == "%"
)


class _OnlyOnTheClass:
    """NumPy looks for `__array_ufunc__` on the class. CuPy looks on the object, and leaves an
    operator to it only if it finds None there."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type) -> Any:
        return self._method if instance is None else None


class Traced(Output):
    __slots__ = (
        "_root", "is_array", "latest", "original", "owner_seen", "parent", "real_object", "tracer",
    )  # fmt: skip
    __pandas_priority__ = 10_000  # so that `series - x` is left to x

    def __init__(
        self, tracer: Tracer, output: Output, parent: Traced | None = None, is_array: bool = False
    ) -> None:
        self.tracer = tracer
        self.is_array = is_array or output.tensor_type.shape != ()  # a 0-d array is not a scalar
        self.tensor_type = output.tensor_type
        self.latest = self.original = output  # since its last write, and when it was made
        self.parent = parent
        self.real_object: Any = None  # the Series or the like that it would be, untraced
        # The array that owns the elements, and its tensor when this view last looked.
        self._root: Traced | None = None if parent is None else parent.owner()
        self.owner_seen = None if parent is None else parent.owner().latest

    def owner(self) -> Traced:
        return self if self._root is None else self._root

    def current(self) -> Output:
        if self.tracer.thread not in (None, threading.get_ident()):
            raise GraphError(f"Tracing cannot follow an array into the thread at {user_source()}.")
        if self._root is None:
            return self.latest
        stale, view = [], self
        while view.parent is not None and view.owner_seen is not self._root.latest:
            stale.append(view)
            view = view.parent
        for child in reversed(stale):  # take each view again, from its parent's new value
            made = child.original.operation
            with not_tracing(), self.tracer.outside():
                again = apply(made.definition, [view.latest, *made.inputs[1:]], made.attrs)
                child.latest = again[child.original.index] if type(again) is list else again
                if child.original not in self.tracer.compacted:
                    self.tracer.lay_out(child.latest, self.tracer.value(child.original))
            child.owner_seen, view = self._root.latest, child
        return self.latest

    def become(self, tensor: Output) -> None:
        """Take a new value, and write it through to the arrays that this is a view of."""
        view, root = self, self.owner()
        self.tracer.check_writable(root.original)
        while view.parent is not None:
            key, view = view.key_in(view.parent), view.parent
            tensor = ops.setitem(view, key, tensor)
        self.tracer.lay_out(tensor.current(), like=self.tracer.value(root))
        overwritten, root.latest = root.latest, tensor.current()  # its views follow when read
        self.tracer.release(overwritten)

    def key_in(self, parent: Traced) -> Any:
        """Which of its parent's elements a view shows."""
        made = self.original.operation
        if made.type == "GetItem":
            return join_key(made.attrs["key"], made.inputs[1:])
        if made.type == "BroadcastTo":
            raise GraphError(f"A broadcast array is read-only, at {user_source()}.")
        shape: Any = parent.shape
        if not shape:
            return (None,) * self.ndim
        numbered = np.arange(math.prod(shape)).reshape(shape)
        definition = made.definition
        shown = definition.forward(*by_port(definition.spec.inputs, [numbered]), **made.attrs)
        return np.unravel_index(shown[self.original.index] if type(shown) is list else shown, shape)

    @property
    def _operation(self) -> Operation:  # type: ignore[override]
        return self.current().operation

    @property
    def _index(self) -> int:  # type: ignore[override]
        return self.current().index

    @property
    def graph(self) -> Any:
        return self.tracer.graph

    @property
    def shape(self) -> Shape:
        if is_known(self.tensor_type.shape):
            return self.tensor_type.shape
        # It depends on the data, as that of x[x > 0] does.
        axes = range(self.tracer.value(self).ndim)
        return tuple(operator.index(ops.count(self, axis)) for axis in axes)

    @property
    def ndim(self) -> int:
        shape = self.tensor_type.shape
        return len(self.tracer.value(self).shape if shape is None else shape)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that the function's own isinstance checks go as they would without tracing."""
        if self.is_array:  # CuPy's compiled code would believe that it has one of its own
            return Traced if self.tracer.backend.on_device else np.ndarray
        if self.latest in self.tracer.ints:
            return int
        zero = self.dtype.type()
        return type(zero.item() if self.tensor_type.weak else zero)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(value) is Traced and value.parent is self and value.is_view_at(key):
            return  # the end of y[i] += v: the view has already written through
        if type(value) is Traced and value.parent is self:
            _refuse_shuffle()
        self.tracer.assign(self, key, value)

    def is_view_at(self, key: Any) -> bool:
        made, (fixed, tensors) = self.original.operation, split_key(key)
        if made.type != "GetItem" or made.inputs[1:] != [t.current() for t in tensors]:
            return False
        both = (*fixed, *made.attrs["key"])
        return not any(type(part) is np.ndarray for part in both) and fixed == made.attrs["key"]

    @property
    def flat(self) -> _Flat:
        return _Flat(self)

    def view(self, *other_kind: Any, **named: Any) -> Tensor:
        if other_kind or named:
            raise refusal("a view with another dtype or class")
        return ops.getitem(self, ...)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1) -> None:
        self.become(ops.sort(self, axis))

    def ravel(self, order: str = "C") -> Tensor:
        return np.ravel(self, order=order)  # type: ignore[call-overload]

    def copy(self, order: str = "C") -> Tensor:
        return np.copy(self, order=order) if self.is_array else ops.copy(self)  # type: ignore[call-overload]

    def take(self, *args: Any, **kwargs: Any) -> Tensor:
        return np.take(self, *args, **kwargs)

    def repeat(self, *args: Any, **kwargs: Any) -> Tensor:
        return np.repeat(self, *args, **kwargs)

    def diagonal(self, *args: Any, **kwargs: Any) -> Tensor:
        return np.diagonal(self, *args, **kwargs)

    def astype(self, dtype: Any, *, copy: bool = True, **kwargs: Any) -> Tensor:
        return call_like_numpy(ops.cast if copy else ops.to_dtype, self, dtype, **kwargs)

    def item(self, *index: Any) -> Tensor:
        """A Python number that still has its gradient."""
        scalar: Tensor = self
        if index:
            scalar = self.ravel()[index[0]] if len(index) == 1 else ops.getitem(self, index)
        scalar = scalar if scalar.ndim == 0 else scalar.reshape(())
        as_python = {"dtype": np.dtype(type(self.dtype.type().item()))}
        return apply(definition_of("Cast"), [scalar], as_python, weak=True)

    def tolist(self) -> Any:
        rows: Any = self
        return [row.tolist() for row in rows.__iter__()] if self.ndim else self.item()

    def __copy__(self) -> Tensor:
        return np.copy(self) if self.is_array else self

    def __round__(self, ndigits: int | None = None) -> Tensor:
        is_number = self.ndim == 0 if self.tracer.backend.on_device else not self.is_array
        to_int = ndigits is None and is_number
        number = self.item() if to_int and not self.tensor_type.weak else self
        rounded = Output.__round__(number, ndigits or 0)
        if to_int:
            self.tracer.ints.add(rounded.current())
        return rounded

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ShapeError(
                f"The truth of an array of shape {self.shape} is ambiguous, at {user_source()}. "
                "Use .any() or .all()."
            )
        truth = self if self.dtype == bool else ops.not_equal(self, 0)
        return bool(self.tracer.fix(truth, "An `if`"))

    def __index__(self) -> int:
        whole = self.tracer.whole_numbers(self) if self.tensor_type.shape == () else self
        if whole.ndim or is_float(whole) or (whole.dtype == bool and not self.tensor_type.weak):
            raise DTypeError(f"A traced {self.tensor_type} at {user_source()} is not an integer.")
        return int(self.tracer.fix(whole, "A count or an index"))

    def __int__(self) -> int:
        whole = self.tracer.whole_numbers(self)
        whole = call("Cast", whole, dtype=np.dtype(int)) if is_float(whole) else whole
        return int(self.tracer.fix(whole, "int()").item())

    def __float__(self) -> float:
        if self.ndim and self.size != 1:
            raise DTypeError(f"An array of shape {self.shape} at {user_source()} is no number.")
        if _is_formatting(sys._getframe(1)):
            return float(on_host(self.tracer.value(self)).item())
        return float(self.tracer.fix(self, "float() or a math function").item())

    def __floor__(self) -> int:
        return int(ops.floor(self))

    def __ceil__(self) -> int:
        return int(ops.ceil(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.tracer.fix(self.tracer.whole_numbers(self), "A NumPy array"), dtype)

    def __hash__(self) -> int:
        """A number that is looked up in a dict or a set must find its equal."""
        if self.tensor_type.shape != ():
            return id(self)
        return hash(self.tracer.setting(self))

    def __mul__(self, other: Any) -> Any:
        is_count = self.tensor_type.weak or not is_float(self)
        if type(other) in (list, tuple, str) and is_count and not self.ndim:
            return other * operator.index(self)  # [0] * n repeats the list
        return Output.__mul__(self, other)

    def __rmul__(self, other: Any) -> Any:
        if type(other) in (list, tuple, str) and not self.ndim:
            return self * other
        return Output.__rmul__(self, other)

    def _ufunc(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        try:
            return call_ufunc(ufunc, method, *args, **kwargs)
        except UnsupportedOpError as error:
            return self._on_numbers(error, getattr(ufunc, method), args, kwargs)

    __array_ufunc__: Any = _OnlyOnTheClass(
        labelled.checked(_ufunc, lambda _, ufunc, name, *a, **k: getattr(ufunc, name)(*a, **k))
    )

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        args = tuple(map(self.tracer.follow, args))
        try:
            result = call_function(function, args, kwargs)
        except UnsupportedOpError as error:
            return self._on_numbers(error, function, args, kwargs)
        if function in _REARRANGING and args and type(args[0]) is type(result) is Traced:
            if kwargs.get("out") is not None:
                return result
            return args[0].with_numpys_layout(function, args, kwargs, result)
        return result

    def with_numpys_layout(self, function: Any, args: Any, kwargs: Any, result: Traced) -> Traced:
        """Our result for a function of this array, lying in memory as NumPy's own would."""
        tracer, output = self.tracer, result.current()

        def whole_numbers(_: Any, value: Any) -> Any:  # only the layout of `real` is used
            if type(value := tracer.follow(value)) is not Traced:
                return on_host(value)
            return np.nan_to_num(on_host(tracer.value(value)), posinf=0, neginf=0).astype(int)[()]

        rest, kwargs = map_nested(whole_numbers, (args[1:], kwargs))
        if is_device_array(array := tracer.value(self)):
            array = laid_out(np.zeros(array.shape, array.dtype), like=array)
        real = function(array, *rest, **kwargs)
        is_view = self.is_array and np.may_share_memory(real, array)
        if is_view and result.parent is not None:
            return result
        tracer.lay_out(output, np.asarray(real))
        if not is_view:
            return Traced(tracer, output, is_array=is_array(real))
        source = output.operation.inputs[0]  # a diagonal, of this array or of its transpose
        parent = self if source is self.current() else Traced(tracer, source, self)
        return Traced(tracer, output, parent)

    def _on_numbers(self, error: GraphlabError, function: Any, args: Any, kwargs: Any) -> Any:
        """A function that we lack can run on labels and masks: they have no gradient to lose."""
        tracer = self.tracer
        lent: list[tuple[Tensor, Array]] = []

        def numbers(_: Any, value: Any) -> Any:
            tensor = tracer.follow(value)
            if not isinstance(tensor, Output):
                return value
            if not (tracer.fixable - tracer.ints).issuperset(tracer.gradient_sources(tensor)):
                tracer.refusal = error
                raise error from None
            array = tracer.fix(tensor, "NumPy").copy()
            lent.append((tensor, array))
            return array

        args, kwargs = map_nested(numbers, (args, kwargs))
        result = function(*args, **kwargs)
        for tensor, array in lent:  # some write into their argument, as np.fill_diagonal does
            if not np.array_equal(array, on_host(tracer.value(tensor)), equal_nan=True):
                tensor[...] = array
            for view in filter(is_array, flatten(result)):
                if np.may_share_memory(view, array):
                    view.flags.writeable = False
                    tracer.lent.add(tensor.owner().original)
        return tracer.buffers.watch(result)

    def __format__(self, spec: str) -> str:
        tracer = self.tracer
        if tracing.get() is not tracer:
            return Output.__repr__(self)
        # An int may be on its way into a key, as in params[f"W{n}"], so it is guarded.
        # A float is only being printed.
        if isinstance(self, int | np.integer | np.bool_):
            return format(self.__class__(tracer.guard(self)), spec)
        return format(on_host(tracer.value(self)), spec)

    def __str__(self) -> str:
        return format(self)

    def __repr__(self) -> str:
        if tracing.get() is not self.tracer:
            return Output.__repr__(self)
        return f"Traced({on_host(self.tracer.value(self))})"


class _Flat:
    """`x.flat`: the elements by their place in row-major order, to read or to write."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def _index(self, key: Any) -> Any:
        places = np.arange(self._array.size)[key]
        return np.unravel_index(places, self._array.shape)

    def __len__(self) -> int:
        return int(self._array.size)

    def __getitem__(self, key: Any) -> Tensor:
        return self._array[self._index(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._array[self._index(key)] = value


def _is_formatting(caller: Any) -> bool:
    """Whether this frame is at a `%`. Only that of a string asks for a float."""
    code, at = caller.f_code.co_code, caller.f_lasti
    return bool(code[at : at + 2] == _PERCENT)


def _refuse_shuffle() -> None:
    """NumPy's shuffle swaps the rows of anything but its own array as views, and so loses some.
    It is compiled, so all that shows of it is a write that comes from a call."""
    caller = next(filter(is_users, running_frames()))
    code = caller.f_code
    if "shuffle" in code.co_names and "CALL" in opcode.opname[code.co_code[caller.f_lasti]]:
        raise GraphError(
            f"Tracing cannot follow the shuffle at {user_source()}. "
            "Write x = x[rng.permutation(len(x))]."
        )


def _in_place(name: str) -> Callable[[Traced, Any], Tensor]:
    def method(self: Traced, other: Any) -> Tensor:
        result = getattr(self, f"__{name}__")(other)
        # A scalar is not changed: `+=` binds its name to a new one.
        return self.tracer.write_into(self, result) if self.is_array else result

    return method


def _check_against(name: str, untraced: Callable[..., Any]) -> None:
    setattr(Traced, name, labelled.checked(getattr(Traced, name), untraced))


for _name in BINARY_OPERATORS:
    setattr(Traced, f"__i{_name}__", _in_place(_name))
    _check_against(f"__i{_name}__", getattr(operator, f"__i{_name}__"))
    _check_against(f"__r{_name}__", lambda b, a, name=_name: getattr(operator, f"__{name}__")(a, b))
for _name in (*BINARY_OPERATORS, *COMPARISONS, *UNARY, "getitem", "setitem"):
    _check_against(f"__{_name}__", getattr(operator, f"__{_name}__"))
for _name in (*METHODS.split(), "transpose"):
    _check_against(_name, lambda x, *a, name=_name, **k: getattr(x, name)(*a, **k))
_check_against("__array_function__", lambda _, function, __, a, k: function(*a, **k))
Traced.T = property(lambda x: x.transpose())  # type: ignore[method-assign, assignment]
