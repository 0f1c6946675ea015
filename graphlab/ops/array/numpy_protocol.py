"""Making an Output behave like an array: operators, methods and NumPy's own functions."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import GraphError, ShapeError, UnsupportedOpError
from graphlab.core.output import Output, install_array_methods
from graphlab.core.source import user_source
from graphlab.core.spec import built_in
from graphlab.core.tensor_type import Tensor, is_known
from graphlab.ops.array.indexing import size_along
from graphlab.ops.array.numpy_calls import call_function, call_in_place_of, call_ufunc
from graphlab.ops.framework.dispatch import apply, as_operand, tracing, type_of

_ARITHMETIC = {
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "truediv": "Div",
    "floordiv": "FloorDiv",
    "mod": "Mod",
    "pow": "Pow",
    "matmul": "MatMul",
}
_BITWISE = {
    "and": "BitwiseAnd",
    "or": "BitwiseOr",
    "xor": "BitwiseXor",
    "lshift": "LeftShift",
    "rshift": "RightShift",
}
BINARY_OPERATORS = {**_ARITHMETIC, **_BITWISE}
COMPARISONS = {
    "eq": "Equal",
    "ne": "NotEqual",
    "lt": "Less",
    "le": "LessEqual",
    "gt": "Greater",
    "ge": "GreaterEqual",
}
UNARY = {"neg": "Neg", "pos": "Copy", "abs": "Abs", "invert": "Invert"}
METHODS = """all any argmax argmin argsort astype clip copy cumprod cumsum diagonal dot max mean
min prod ravel repeat round squeeze std sum swapaxes take trace var"""


def _operate(op_type: str, *operands: Any) -> Tensor:
    for value in operands:
        if value is None or issubclass(type(value), str):
            return NotImplemented
    values = [*map(as_operand, operands)]
    if op_type in _BITWISE.values() and (tracer := tracing.get()):
        values = [tracer.integer(v) if isinstance(v, Output) else v for v in values]
    # Between Python numbers an operator gives a Python number, and True + True is 2.
    weak = type_of(values[0]).weak and type_of(values[-1]).weak
    if weak and op_type in (*_ARITHMETIC.values(), "Neg"):
        as_int = {"dtype": np.dtype(int)}
        values = [
            apply(built_in["Cast"], [v], as_int, weak=True) if type_of(v).dtype == bool else v
            for v in values
        ]
    return apply(built_in[op_type], values, {}, weak=weak)


def _operator(op_type: str, reflected: bool = False) -> Callable[..., Tensor]:
    return lambda *operands: _operate(op_type, *(operands[::-1] if reflected else operands))


def _method(name: str) -> Callable[..., Tensor]:
    theirs = getattr(np, name)
    return lambda *args, **kwargs: call_in_place_of(theirs, getattr(ops, name), args, kwargs)


def _spread_method(name: str) -> Callable[..., Tensor]:
    """x.reshape(2, 3) is x.reshape((2, 3))."""
    return lambda x, *sizes, **kwargs: _method(name)(
        x, *([sizes] if len(sizes) > 1 else sizes), **kwargs
    )


def _ndim(x: Output) -> int:
    if x.tensor_type.shape is None:
        raise ShapeError(f"{user_source()} needs the rank of {x!r}. Give its inputs a shape.")
    return len(x.tensor_type.shape)


def _size(x: Output) -> Any:
    shape: Any = x.shape
    return math.prod(shape) if is_known(shape) else ops.count(x)


def _len(x: Output) -> int:
    if x.shape == ():
        raise TypeError(f"{x!r} is a scalar and has no length.")
    return size_along(x, 0)


def _iterate(x: Tensor) -> Iterator[Tensor]:
    return (ops.getitem(x, i) for i in range(len(x)))


def _setitem(x: Output, key: Any, value: Any) -> None:
    raise GraphError(
        f"A graph tensor cannot be changed ({user_source()}). "
        "Use gl.ops.where, or y = gl.ops.setitem(y, key, value)."
    )


def _missing(x: Output, name: str) -> Any:
    if name.startswith("_") or not hasattr(np.ndarray, name):
        raise AttributeError(f"A graph tensor has no attribute {name!r}.")
    raise _MissingMethodError(
        f"graphlab has no op for ndarray.{name}, used at {user_source()}. "
        "Write it with other NumPy functions, or add it with gl.define_op."
    )


class _MissingMethodError(UnsupportedOpError, AttributeError):
    """Also an AttributeError, so that hasattr() keeps working."""


install_array_methods(
    {
        **{f"__{k}__": _operator(v) for k, v in (BINARY_OPERATORS | COMPARISONS | UNARY).items()},
        **{f"__r{k}__": _operator(v, reflected=True) for k, v in BINARY_OPERATORS.items()},
        **{name: _method(name) for name in METHODS.split()},
        "reshape": _spread_method("reshape"),
        "transpose": _spread_method("transpose"),
        "flatten": lambda x, order="C": ops.copy(x.ravel(order=order)),
        "conj": lambda x: x,
        "conjugate": lambda x: x,
        "nonzero": lambda x: np.nonzero(x),
        "compress": lambda x, condition, axis=None: np.compress(condition, x, axis),
        "real": property(lambda x: x),
        "imag": property(lambda x: ops.zeros_like(x)),
        "T": property(lambda x: ops.transpose(x)),
        "mT": property(lambda x: ops.matrix_transpose(x)),
        "ndim": property(_ndim),
        "size": property(_size),
        "__len__": _len,
        "__iter__": _iterate,
        "__contains__": lambda x, item: bool(ops.any(x == item)),
        "__getitem__": lambda x, key: ops.getitem(x, key),
        "__setitem__": _setitem,
        "__getattr__": _missing,
        "__divmod__": lambda a, b: (a // b, a % b),
        "__rdivmod__": lambda b, a: (a // b, a % b),
        "__round__": lambda x, decimals=0: apply(
            built_in["Round"], [x], {"decimals": operator.index(decimals)}, weak=x.tensor_type.weak
        ),
        "__array_ufunc__": lambda x, *args, **kwargs: call_ufunc(*args, **kwargs),
        "__array_function__": lambda x, function, _, *rest: call_function(function, *rest),
    }
)
