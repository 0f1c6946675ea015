"""A call of one of NumPy's functions on graph tensors, as a call of ours."""

import functools
import inspect
import itertools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import GraphError, UnsupportedOpError
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.tensor_type import Tensor
from graphlab.ops.array.indexing import size_along
from graphlab.ops.framework.define import functions, user_implementations
from graphlab.ops.framework.dispatch import as_operand, as_tensor, tracing
from graphlab.ops.framework.stand_in import stand_ins
from graphlab.ops.stand_ins.rare_arguments import folded, reduced_in_parts
from graphlab.ops.stand_ins.statistics import PARTIAL

_UFUNC_REDUCTIONS = {
    ("add", "reduce"): "sum",
    ("multiply", "reduce"): "prod",
    ("maximum", "reduce"): "max",
    ("minimum", "reduce"): "min",
    ("logaddexp", "reduce"): "logsumexp",
    ("add", "accumulate"): "cumsum",
    ("multiply", "accumulate"): "cumprod",
}
_QUESTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x, axis=None: x.size if axis is None else size_along(x, axis),
    np.real: lambda x: x,
    np.iscomplexobj: lambda x: False,
    np.result_type: lambda *items: np.result_type(*map(_for_result_type, items)),
}
_SYNONYMS = {"a_min": "min", "a_max": "max", "newshape": "shape", "correction": "ddof"}
_WITHOUT_EFFECT = {
    "subok": (True, False),
    "copy": (True, None),
    "order": ("C", None),
    "where": (True,),
    "kind": (None, "stable", "quicksort", "mergesort", "heapsort"),
    "stable": (None, True, False),
    "mode": ("raise",),
}
_NUMPY_EXTRAS = ("dtype", "out", "order", "copy", "kind")
"""Where one of these stands among NumPy's parameters, its order and ours part ways."""


def _for_result_type(item: Any) -> Any:
    if not isinstance(item, Output):
        return item
    return item.dtype.type(0).item() if item.tensor_type.weak else item.dtype


def implementation(function: Any) -> Callable[..., Any] | None:
    """What stands in for a NumPy function on graph tensors, if anything does."""
    if found := user_implementations.get(function) or _QUESTIONS.get(function):
        return found
    name = getattr(function, "__name__", "")
    if found := stand_ins.get(_full_name(function)):
        return found
    # By name for any ufunc, so that SciPy's erf and expit are found too.
    if isinstance(function, np.ufunc) or function in (vars(np).get(name), np.linalg.norm):
        return None if name == "identity" else functions.get(name)
    return None


def _full_name(function: Any) -> str:
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", "")
    if isinstance(function, np.ufunc):
        module = "numpy" if vars(np).get(name) is function else "scipy.special"
    return f"{module}.{name}"


def unsupported(function: Any, method: str = "") -> UnsupportedOpError:
    """The error for a NumPy function that we lack."""
    short = function.__name__
    module = getattr(function, "__module__", None)
    name = f"{module}.{short}".replace("numpy", "np", 1) if module else short
    return UnsupportedOpError(
        f"graphlab has no op for {name}{method and '.'}{method}, used at {user_source()}. "
        "Write it with other NumPy functions, or add it:\n"
        f'    gl.define_op("{short.title()}", {name}, inputs=("x",), implements={name},\n'
        "                 gradient=lambda op, grad: ...)"
    )


@functools.cache
def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


@functools.cache
def _numpy_parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the arguments that a NumPy function takes by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # written in C
        return ()
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)


def call_in_place_of(theirs: Any, ours: Callable[..., Any], args: Any, kwargs: Any) -> Tensor:
    if isinstance(ours, functools.partial):
        return call_like_numpy(ours, *args, **kwargs)
    try:
        return _call_reordered(theirs, ours, args, kwargs)
    except UnsupportedOpError:
        if not (rare := stand_ins.get(f"rare.{theirs.__name__}")):
            raise
    return call_like_numpy(rare, *args, **kwargs)


def _call_reordered(theirs: Any, ours: Callable[..., Any], args: Any, kwargs: Any) -> Tensor:
    """Read positional arguments in NumPy's order: np.sum's third is dtype, and ours keepdims."""
    names = _numpy_parameters(theirs)
    if names and not args and names[0] in kwargs:
        args, kwargs = (kwargs[names[0]],), {k: v for k, v in kwargs.items() if k != names[0]}
    shared = next((i for i, name in enumerate(names) if name in _NUMPY_EXTRAS), len(args))
    if len(args) > len(names):
        return call_like_numpy(ours, *args, **kwargs)
    named = dict(zip(names[shared:], args[shared:], strict=False))
    return call_like_numpy(ours, *args[:shared], **named, **kwargs)


def call_like_numpy(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Tensor:
    """Call one of our functions with the keywords of NumPy's."""
    if isinstance(function, functools.partial):  # a stand-in, which has NumPy's own parameters
        out = kwargs.pop("out", None)
        return _into(out, function(*args, **kwargs))
    if kwargs.get("where", True) is not True or "initial" in kwargs:
        return _on_a_part(function, args, kwargs)
    known = _parameters(function)
    kwargs = {key if key in known else _SYNONYMS.get(key, key): v for key, v in kwargs.items()}
    extra = {key: kwargs.pop(key) for key in list(kwargs) if key not in known}
    out, dtype = extra.pop("out", None), extra.pop("dtype", None)
    if function is ops.cast:
        extra.pop("copy", None)
    if extra.get("order") in ("K", "A") and function not in (ops.ravel, ops.reshape):
        del extra["order"]  # it decides only the layout in memory
    for key, value in extra.items():
        if type(value) not in (bool, str, type(None)) or value not in _WITHOUT_EFFECT.get(key, ()):
            raise UnsupportedOpError(
                f"graphlab's {function.__name__} has no {key}= ({user_source()}). Write it with "
                "other NumPy functions, such as np.where, or add an op with gl.define_op."
            )
    if dtype is not None:  # NumPy computes in that dtype
        args = tuple(_in_dtype(known, place, value, dtype) for place, value in enumerate(args))
    result = function(*args, **kwargs)
    if dtype is not None:
        result = ops.to_dtype(result, dtype)
    return _into(out, result)


def _into(out: Any, result: Tensor) -> Tensor:
    return result if out is None else write_into(out[0] if type(out) is tuple else out, result)


def _on_a_part(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Tensor:
    """A call with where= or initial=."""
    name = (
        function.__name__.removeprefix("a")
        if function.__name__ in ("amax", "amin")
        else function.__name__
    )
    if name in PARTIAL:
        return call_like_numpy(stand_ins[f"partial.{name}"], *args, **kwargs)
    out, where = kwargs.pop("out", None), kwargs.pop("where", None)
    if out is None or where is None or "initial" in kwargs:
        raise UnsupportedOpError(
            f"graphlab's {name} takes where= only together with out=, and no initial= "
            f"({user_source()}). Without out=, NumPy leaves the other elements undefined."
        )
    # The elements that are left out must not send a NaN back.
    result = call_like_numpy(function, *(ops.where(where, x, 1) for x in args), **kwargs)
    return _into(out, ops.where(where, result, out[0] if type(out) is tuple else out))


def _in_dtype(names: tuple[str, ...], place: int, value: Any, dtype: Any) -> Any:
    """An argument in this dtype, if it is one of the tensors that are computed with."""
    if names[0] == "values":
        return [ops.to_dtype(item, dtype) for item in value] if place == 0 else value
    is_operand = names[min(place, len(names) - 1)] in ("x", "a", "b")
    if is_operand or (names[0] == "subscripts" and place > 0):
        return ops.to_dtype(value, dtype)
    return value


def write_into(target: Any, result: Tensor) -> Tensor:
    """What `out=` and `+=` do. Only a tracer can follow an array that is changed in place."""
    if tracer := tracing.get():
        return tracer.write_into(target, result)
    raise GraphError(
        f"A graph tensor cannot be written into an array ({user_source()}). "
        "Write a = a + b in place of a += b or out=."
    )


def call_ufunc(ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Tensor:
    function = implementation(ufunc)
    if method == "__call__" and not kwargs and type(function) is FunctionType:
        return function(*args)
    if method in ("__call__", "outer") and np.dtype(kwargs.get("dtype")) == bool:
        del kwargs["dtype"]  # of a comparison's result, not of its operands
    if function and method == "__call__":
        args = tuple(map(as_operand, args)) if isinstance(function, functools.partial) else args
        return call_like_numpy(function, *args, **kwargs)
    if function and method == "outer":
        a, b = map(as_tensor, args)
        return call_like_numpy(function, ops.expand_dims(a, range(-b.ndim, 0)), b, **kwargs)
    if reduction := _UFUNC_REDUCTIONS.get((ufunc.__name__, method)):
        return call_like_numpy(functions[reduction], *args, **{"axis": 0, **kwargs})
    if function and method == "accumulate" and ufunc.nin == 2:
        axis = kwargs.pop("axis", 0)
        if not (kwargs or args[1:]):
            return ops.stack(
                list(itertools.accumulate(ops.moveaxis(args[0], axis, 0), function)), axis
            )
    if function and method in ("reduce", "reduceat") and kwargs.keys() <= {"axis"}:
        if method == "reduce":
            return folded(function, *args, **kwargs)
        return reduced_in_parts(ufunc, *args, **kwargs)
    if ufunc is np.add and method == "at":
        write_into(args[0], ops.add_at(*args))
        return None
    raise unsupported(ufunc, "" if method == "__call__" else method)


def call_function(function: Any, args: Any, kwargs: Any) -> Tensor:
    """Call what stands in for a NumPy function."""
    ours = implementation(function)
    if function is np.where and len(args) == 1:
        return call_function(np.nonzero, args, kwargs)
    if ours is None:
        raise unsupported(function)
    if function in (np.atleast_1d, np.atleast_2d, np.atleast_3d) and args[1:]:
        return tuple(map(ours, args))
    return call_in_place_of(function, ours, args, kwargs)
