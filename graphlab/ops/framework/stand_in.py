"""Standing in for a function of NumPy's or SciPy's, when it is given a graph tensor."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import GraphlabError, UnsupportedOpError
from graphlab.core.output import Output
from graphlab.core.source import user_source
from graphlab.core.tensor_type import Tensor
from graphlab.ops.framework.attributes import setting
from graphlab.ops.framework.define import Function
from graphlab.ops.framework.dispatch import as_tensor
from graphlab.ops.framework.kernel import type_error

stand_ins: dict[str, Callable[..., Any]] = {}
"""By the function's full name, so that SciPy need not be imported."""
_WITHOUT_EFFECT = {"check_finite", "overwrite_a", "overwrite_b", "overwrite_input", "subok", "copy"}


def standing_in(module: str) -> Callable[..., Callable[[Function], Function]]:
    """A decorator for this module's functions. It takes their names; by default the function's own.

    A stand-in takes the same arguments, or the first of them. Those that are annotated as `Tensor`
    arrive as tensors, also if lists or numbers were given.
    """

    def decorator(names: str = "") -> Callable[[Function], Function]:
        def enter(function: Function) -> Function:
            for name in names.split() or [function.__name__.rstrip("_")]:
                stand_ins[f"{module}.{name}"] = functools.partial(
                    _call, f"{module}.{name}", function
                )
            return function

        return enter

    return decorator


def _call(name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    signature = inspect.signature(function)
    kwargs = {k: v for k, v in kwargs.items() if k not in _WITHOUT_EFFECT}
    dtype = None if "dtype" in signature.parameters else kwargs.pop("dtype", None)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        raise refusal(f"this call of {name}: {error}") from None
    for key, value in bound.arguments.items():
        if signature.parameters[key].annotation == "Tensor":
            is_several = signature.parameters[key].kind is inspect.Parameter.VAR_POSITIONAL
            bound.arguments[key] = tuple(map(as_tensor, value)) if is_several else as_tensor(value)
    first = next(iter(bound.arguments), "")
    if dtype is not None and isinstance(bound.arguments[first], Output):  # NumPy computes in it
        bound.arguments[first] = ops.to_dtype(bound.arguments[first], dtype)
    try:
        result = function(*bound.args, **bound.kwargs)
    except GraphlabError:
        raise
    except (TypeError, ValueError, IndexError) as error:  # NumPy's errors name no line
        raise type_error(error, f"{name} at {user_source()}: {error}") from error
    return result if dtype is None else ops.to_dtype(result, dtype)


def refusal(what: str) -> UnsupportedOpError:
    return UnsupportedOpError(
        f"At {user_source()}, graphlab cannot differentiate {what}. Write it in another way, or "
        "add an op with gl.define_op."
    )


def numbers(x: Tensor) -> Any:
    """For deciding which elements go where. A trace then holds only for these numbers."""
    x = as_tensor(x)
    return np.asarray(setting(ops.stop_gradient(x)), x.dtype) if isinstance(x, Output) else x
