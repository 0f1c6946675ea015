"""From a plain NumPy function to a graph."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from graphlab.core.collector import few_collections
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.nested import flatten, items_of_records, map_nested
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_device_array, on_host
from graphlab.interop.common.user_code import named_arguments
from graphlab.interop.tracing.ints import LARGEST_EXACT
from graphlab.interop.tracing.tracer import NOT_FOR_JAX, Tracer
from graphlab.ops.linalg.matrices import MatrixError

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def trace(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Graph:
    """The graph of one call of a NumPy or `gl.ops` function.

    Arrays and Python numbers among the arguments, also in lists and dicts, become the inputs,
    and their values the examples. Whatever the function returns becomes the outputs.
    """
    return trace_with(fn, args, kwargs, {})


@few_collections()
def trace_with(
    fn: Callable[..., Any],
    args: Any,
    kwargs: Any,
    replacements: Mapping[str, Any],
    partly: bool = False,
) -> Graph:
    """Like `trace`, with other values for the inputs of these names. With `partly`, a matrix that
    cannot be factorised ends the graph, and raises no error."""
    if not callable(fn):
        raise GraphError(f"Only a function can be traced, not a {type(fn).__name__}.")
    tracer = Tracer()
    may_be_settings = set(map(id, items_of_records([*args, *kwargs.values()])))

    def as_input(name: str, position: int | None, value: Any) -> Any:
        if not is_traceable(value):
            return value
        is_setting = id(value) in may_be_settings
        if name in replacements:
            value = _same_kind(replacements[name], value)
        traced = tracer.argument(name, value)
        tracer.fixable.update([traced.current()] * is_setting)
        return traced

    with tracer.active():
        try:
            returned = tracer.call(fn, *map_arguments(fn, args, kwargs, as_input))
        except MatrixError:
            if not (partly and tracer.failed):
                raise
            returned = tracer.restore_failed()
        tracer.graph.outputs = results_of(tracer, fn, returned)
    return tracer.graph


def _same_kind(array: Any, original: Any) -> Any:
    """A fed array as the kind of scalar that the function was first given, if it is one."""
    if array.ndim or not isinstance(original, int | float | np.generic):
        return array
    if isinstance(original, np.generic):
        return on_host(array)[()]
    return int(array) if type(original) is int and float(array).is_integer() else float(array)


def results_of(tracer: Tracer, fn: Callable[..., Any], returned: Any) -> list[Output]:
    """The tensors in what a function returned. The nodes get their final names here."""
    values = [tracer.follow(value) for value in flatten(returned)]
    results = [
        tracer.graph[value] if isinstance(value, Output) else tracer.constant(value)
        for value in values
        if isinstance(value, Output) or is_traceable(value)
    ]
    if not results:
        raise GraphError(
            f"{function_name(fn)} returned {returned!r}. It must return a number or an array."
            + jax_hint(values)
        )
    tracer.namer.assign_names(results, function_name(fn))
    return results


def jax_hint(values: list[Any]) -> str:
    return f" {NOT_FOR_JAX}" * any(type(x).__module__.startswith("jax") for x in values)


def function_name(fn: Any) -> str:
    while isinstance(fn, functools.partial):
        fn = fn.func
    name = getattr(fn, "__name__", type(fn).__name__)
    return name if name.isidentifier() else "result"


def is_traceable(value: Any) -> bool:
    """Whether an argument becomes an input. An int too large for a float is a seed or an id."""
    if type(value) in (int, float):
        return type(value) is float or abs(value) <= LARGEST_EXACT
    if isinstance(value, Output):
        raise GraphError(f"Trace a function with numbers and arrays, not with {value!r}.")
    is_array = isinstance(value, np.ndarray | np.number)
    return (is_array and value.dtype.kind not in "OSU") or is_device_array(value)


def map_arguments(
    fn: Callable[..., Any], args: Any, kwargs: Any, convert: Callable[[str, int | None, Any], Any]
) -> Arguments:
    """Replace each item of the arguments by `convert(name, position, item)`, in the order of
    the function's parameters. An item of `params["W"]` is named "params.W"."""

    def mapped(name: str, position: int | None, value: Any) -> Any:
        changed = False

        def item(path: tuple[Any, ...], old: Any) -> Any:
            nonlocal changed
            new = convert(".".join(map(str, (name, *path))), position, old)
            changed |= new is not old
            return new

        result = map_nested(item, value)
        return result if changed else value  # a list that the function logs to stays the caller's

    new: dict[int | str, Any] = {
        key: mapped(name, key if isinstance(key, int) else None, value)
        for name, key, value in named_arguments(fn, args, kwargs)
    }
    return tuple(new[i] for i in range(len(args))), {name: new[name] for name in kwargs}
