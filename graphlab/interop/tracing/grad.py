"""The familiar shortcuts: from a function to the function that gives its gradient."""

import functools
import operator
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.autodiff.gradients import gradients, warn_of_unmatched_nodes
from graphlab.autodiff.registry import GradientRegistry, as_registry
from graphlab.backends import backend_for
from graphlab.core.collector import few_collections
from graphlab.core.errors import DTypeError, GraphError, GuardError, ShapeError
from graphlab.core.nested import flatten, map_items, map_nested, nested_like
from graphlab.core.output import Output
from graphlab.core.regions import region_of
from graphlab.core.spec import definition_of
from graphlab.core.tensor_type import is_float
from graphlab.interop.tracing.buffers import as_buffer
from graphlab.interop.tracing.direct import direct_gradients
from graphlab.interop.tracing.fingerprint import fingerprint
from graphlab.interop.tracing.trace import (
    function_name,
    is_traceable,
    jax_hint,
    map_arguments,
    results_of,
)
from graphlab.interop.tracing.tracer import Tracer
from graphlab.ops.framework.dispatch import apply, has_output, tracing, type_of
from graphlab.runtime.fetch_plan import FetchPlan

CACHED_TRACES = 32


def grad(
    fn: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    *,
    rules: GradientRegistry | None = None,
    cache: bool = False,
) -> Callable[..., Any]:
    """Like `value_and_grad`, for the gradient alone."""
    both = value_and_grad(fn, argnums, rules=rules, cache=cache)
    return _named_like(fn, lambda *args, **kwargs: both(*args, **kwargs)[1])


def value_and_grad(
    fn: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    *,
    rules: GradientRegistry | None = None,
    cache: bool = False,
) -> Callable[..., Any]:
    """A function that returns the scalar `fn(...)` and its gradient. Calls of it nest.

    Args:
        fn: A NumPy or `gl.ops` function.
        argnums: The position of the argument to differentiate with respect to, or several for a
            tuple of gradients. A gradient is nested in lists and dicts as its argument is.
        rules: The rules to use; by default `gl.rules`.
        cache: Trace once per shape, dtype and rule set, in place of running `fn` on every call;
            and again when a guard fails, or another argument's contents have changed. What `fn`
            closes over is then frozen.
    """
    derivative = Derivative(fn, argnums, rules)

    def both(*args: Any, **kwargs: Any) -> Any:
        if cache and not tracing.get():
            return derivative.cached(args, kwargs)
        return derivative.anywhere(args, kwargs)

    return _named_like(fn, both)


def _named_like(fn: Any, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    return functools.update_wrapper(wrapper, fn, updated=())


@dataclass
class _Trace:
    key: Any
    fetches: Any
    takes_arrays: bool = False
    """Whether the arguments that match its key need no converting."""

    @functools.cached_property
    def plan(self) -> FetchPlan:
        graph = self.fetches[0].graph
        return FetchPlan(
            graph, backend_for(None, graph, ()), True, flatten(self.fetches), graph.inputs
        )


class Derivative:
    """The value and the gradient of a function. A subclass may `derive` something else."""

    def __init__(
        self, fn: Callable[..., Any], argnums: int | Sequence[int], rules: GradientRegistry | None
    ) -> None:
        if not callable(fn):
            raise GraphError(f"Only a function can be differentiated, not a {type(fn).__name__}.")
        asked = argnums if isinstance(argnums, Sequence) else [argnums]
        if not all(isinstance(position, int | np.integer) for position in asked):
            raise GraphError(f"argnums takes the positions of arguments, not {argnums!r}.")
        self.fn, self.argnums, self.rules = fn, argnums, as_registry(rules)
        self.traces: deque[_Trace] = deque(maxlen=CACHED_TRACES)
        self.lock = threading.Lock()

    def positions(self, args: Sequence[Any]) -> list[int]:
        asked = self.argnums if isinstance(self.argnums, Sequence) else [self.argnums]
        if not all(-len(args) <= position < len(args) for position in asked):
            raise GraphError(
                f"argnums={self.argnums} counts positional arguments, "
                f"and {function_name(self.fn)} was given {len(args)}."
            )
        return [position % len(args) for position in asked]

    def anywhere(self, args: Any, kwargs: Any) -> Any:
        """Numbers; or nodes, inside a trace or for graph tensors."""
        if tracing.get() or has_output([args, kwargs]):
            return self.inside_graph(args, kwargs)
        return self.traced(args, kwargs)[0]

    @few_collections()
    def traced(self, args: Any, kwargs: Any, every_input: bool = False) -> tuple[Any, Any]:
        """The results, and the graph's tensors for them."""
        # In a context of its own, so that no interrupt can leave the caller's tracing.
        return copy_context().run(self._traced, args, kwargs, every_input)

    def _traced(self, args: Any, kwargs: Any, every_input: bool) -> tuple[Any, Any]:
        tracer, positions = Tracer(), self.positions(args)
        tracer.started_by = None if every_input else self
        tracer.namer.is_wanted = every_input

        def as_input(name: str, position: int | None, value: Any) -> Any:
            if position in positions and is_traceable(value):
                return tracer.argument(name, _as_float(name, value))
            if every_input and is_traceable(value):
                traced = tracer.argument(name, value)
                tracer.fixable.add(traced.current())
                return traced
            return value

        with tracer.active():
            args, kwargs = map_arguments(self.fn, args, kwargs, as_input)
            # The other arrays stay the caller's own, but may be indexed by or written with tensors.
            kwargs = {name: _watched(value) for name, value in kwargs.items()}
            fetches = self.differentiate(tracer, _watched(args), kwargs)
            warn_of_unmatched_nodes(self.rules.snapshot(), tracer.graph)
            tracer.compute([y for y in flatten(fetches) if y is not None], is_last=True)
            backend = backend_for(None, tracer.graph, ())  # a rule may have brought a GPU's array

            def result(_: Any, tensor: Output | None) -> Any:
                if tensor is None:
                    return None
                return backend.for_user(backend.asarray(tracer.value(tensor)).copy())

            return map_nested(result, fetches), fetches

    def cached(self, args: Any, kwargs: Any) -> Any:
        values: list[Any] = []

        def describe(value: Any) -> Any:
            """With the value's number, since equal dicts may differ in order."""
            if type(value) is np.ndarray and (dtype := value.dtype).kind == "f":
                values.append(value)
                return len(values), dtype, value.shape
            if isinstance(value, Output):
                return None  # which is in no trace's key
            if not is_traceable(value):
                return fingerprint(value)
            values.append(value)
            return len(values), (type(value), *type_of(value))

        key = [map_items(describe, args), self.rules.snapshot()]
        if kwargs:  # in the order of the parameters, as the graph's inputs are
            key.append(map_arguments(self.fn, (), kwargs, lambda _, __, value: describe(value)))
        with self.lock:
            candidates = [trace for trace in self.traces if trace.key == key]
        for trace in candidates:
            try:
                return nested_like(trace.fetches, trace.plan.run(values, trace.takes_arrays))
            except GuardError:
                continue
        if has_output([args, kwargs]):
            return self.inside_graph(args, kwargs)
        layers, key[1] = self.rules.layers(), self.rules.snapshot()
        results, fetches = self.traced(args, kwargs, every_input=True)
        arrays = all(type(value) is np.ndarray and value.dtype.isnative for value in values)
        trace = _Trace(key, fetches, takes_arrays=arrays and not fetches[0].graph.on_device)
        if all(map(operator.is_, layers, self.rules.layers())):  # else a swap came in between
            with self.lock:
                self.traces.appendleft(trace)
        return results

    def inside_graph(self, args: Any, kwargs: Any) -> Any:
        """Add the function and its gradient to the graph that is being built or traced."""
        tracer: Any = tracing.get()
        positions = self.positions(args)
        tensors = [value for value in flatten([args, kwargs]) if isinstance(value, Output)]
        graph = tensors[0].graph if tensors else tracer.graph
        tracer = tracer if tracer and tracer.graph is graph else None

        def fresh(name: str, position: int | None, value: Any) -> Any:
            value = tracer.follow(value) if tracer else value
            if position not in positions or not (isinstance(value, Output) or is_traceable(value)):
                return value
            value = _as_float(name, value)
            x = value if isinstance(value, Output) else (tracer or graph).constant(value)
            # A node of its own, so that an x that the function also closes over is held still.
            return apply(definition_of("Copy"), [x], {}, name, weak=x.tensor_type.weak)

        results = self.differentiate(tracer, *map_arguments(self.fn, args, kwargs, fresh))
        tensors = [tensor for tensor in flatten(results) if tensor is not None]
        handles = iter(tracer.handles(tensors) if tracer else tensors)
        return map_nested(lambda _, t: t if t is None else next(handles), results)

    def differentiate(self, tracer: Tracer | None, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """The tensors for the value and the gradients, given arguments that are tensors."""
        wrt = [args[position] for position in self.positions(args)]
        wrt = map_nested(lambda _, x: x.current() if isinstance(x, Output) else None, wrt)
        xs = [x for x in flatten(wrt) if x is not None]
        if not xs:
            raise DTypeError(
                f"Argument {self.argnums} holds no number or array to differentiate by."
                + jax_hint(flatten(args))
            )
        if tracer:
            tracer.differentiated.update(xs)
            tracer.namer.is_wanted |= not self.rules.snapshot().is_default
        y = tracer.call(self.fn, args, kwargs) if tracer else self.fn(*args, **kwargs)
        if tracer:
            tracer.differentiated.difference_update(xs)
        return self.derive(tracer, y, wrt)

    def derive(self, tracer: Tracer | None, y: Any, wrt: Any) -> tuple[Any, Any]:
        xs = [x for x in flatten(wrt) if x is not None]
        if type(y) in (list, tuple, dict):
            raise ShapeError(
                f"{function_name(self.fn)} must return one scalar, not a {type(y).__name__}."
            )
        if tracer and tracer.started_by is self and isinstance(y, Output) and y.shape == ():
            y = tracer.graph[y]
            if (grads := direct_gradients(tracer, y, xs, self.rules.snapshot())) is not None:
                constants = map(tracer.graph.constant, grads)
                return y, self.nested(dict(zip(xs, constants, strict=True)), wrt)
        if tracer:
            (y,) = results_of(tracer, self.fn, y)
        elif not isinstance(y, Output):
            y = xs[0].graph.constant(y)
        shape = tracer.value(y).shape if tracer and not region_of(y.graph) else y.shape
        if any(size != 1 for size in shape or ()):
            raise ShapeError(
                f"{function_name(self.fn)} must return a scalar, not shape {shape}. "
                "Sum it, or pick one element."
            )
        y_float = y if is_float(y) or y.dtype == bool else ops.cast(y, float)  # as in `return 0`
        found = dict(
            zip(xs, gradients(y_float, xs, rules=self.rules, unconnected="zero"), strict=True)
        )
        return y, self.nested(found, wrt)

    def nested(self, found: dict[Output, Any], wrt: Any) -> Any:
        """What was found for each input, nested as the arguments are."""
        grads = map_nested(lambda _, x: None if x is None else found[x], wrt)
        return tuple(grads) if isinstance(self.argnums, Sequence) else grads[0]


def _watched(value: Any) -> Any:
    """A list or a dict is left as it is: the function may add to it."""
    return tuple(map(_watched, value)) if type(value) is tuple else as_buffer(value)


def _as_float(name: str, value: Any) -> Any:
    if type(value) is int or issubclass(type(value), np.integer):
        return float(value)
    if type_of(value).dtype.kind != "f":
        raise DTypeError(
            f"{name!r} is {value.dtype}, and only floats have gradients. Use .astype(float)."
        )
    return value
