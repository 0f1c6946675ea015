"""`cond` and `while_loop`: Python functions, built into a graph with the routing ops."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.core.errors import DTypeError, GraphError, GraphlabError, ShapeError
from graphlab.core.frames import Frame, innermost
from graphlab.core.graph import Graph
from graphlab.core.nested import Path, flatten, map_nested, nested_like
from graphlab.core.output import Output
from graphlab.core.regions import Region
from graphlab.core.source import user_source
from graphlab.core.tensor_type import DType, Tensor, TensorType, common_shape
from graphlab.ops.control.routing import check_predicate, close_merge, loop_merge, route
from graphlab.ops.framework.define import endpoint
from graphlab.ops.framework.dispatch import (
    as_operand,
    call,
    has_output,
    not_tracing,
    tracing,
    type_of,
)
from graphlab.ops.framework.probe import promoted


@endpoint("cond")
def cond(
    predicate: Any,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    *,
    name: str | None = None,
) -> Any:
    """What `true_fn()` returns if the predicate holds, else what `false_fn()` does.

    In a graph both are built, and only one is run. The other sends no gradient, not even a NaN.

    Args:
        predicate: A bool scalar. If it is no graph tensor, this is a plain `if`.
        true_fn: Returns a tensor, or several in lists and dicts. It may use any other tensors.
        false_fn: Returns the same nesting and dtypes. The shapes may differ.
        name: For the Merge node of the result.
    """
    predicate = _predicate(predicate, "cond")
    if not isinstance(predicate, Output):
        return _copied(_call(true_fn if predicate else false_fn))
    graph = predicate.graph

    @functools.cache
    def both_ways(tensor: Output) -> Sequence[Output]:
        with not_tracing():
            return list(route("Switch", tensor, predicate, name=_after("switch", tensor)))

    with _all_or_nothing(graph):
        false, true = (Region(graph, _port(both_ways, port)) for port in (0, 1))
        with true.building():
            if_true = _call(true_fn)
        with false.building():
            if_false = _call(false_fn)
        matched = _matching(if_false, if_true)
        if matched is None:
            raise GraphError(
                f"The branches of the cond at {user_source()} must return the same nesting, "
                f"not {_nesting(if_true)} and {_nesting(if_false)}."
            )
        merged = []
        for pair in zip(_tensors(matched, graph), _tensors(if_true, graph), strict=True):
            what = f"The result of the cond at {user_source()}"
            joined = _joined(type_of(pair[0]), type_of(pair[1]), what)
            ends = [_result(r, x, joined.dtype) for r, x in zip((false, true), pair, strict=True)]
            merged.append(loop_merge(graph, ends, joined, name)[0])
    return nested_like(if_true, _handed_back(merged))


@endpoint("while_loop")
def while_loop(
    cond_fn: Callable[..., Any],
    body_fn: Callable[..., Any],
    loop_vars: Any,
    *,
    name: str | None = None,
) -> Any:
    """The loop variables after `while cond_fn(*variables): variables = body_fn(*variables)`.

    In a graph the loop is built once, and the data decide how often it runs. A variable keeps its
    dtype; its shape may change. The functions may be called more than once while that is found out.

    Args:
        cond_fn: Returns a bool scalar.
        body_fn: Returns the next variables. Both functions may use any other tensors.
        loop_vars: The first values: a list or tuple, whose items may be nested, or one tensor.
        name: For the loop.
    """
    several = isinstance(loop_vars, list | tuple)
    first = tuple(loop_vars) if several else (loop_vars,)
    if not flatten(first):
        raise GraphError(f"The while_loop at {user_source()} needs a loop variable.")

    def step(*variables: Any) -> Any:
        following = _call(body_fn, *variables)
        # A lone variable may come back bare or in a list.
        for candidate in (following, (following,)):
            if (matched := _matching(candidate, first)) is not None:
                return nested_like(first, matched)
        raise GraphError(
            f"The body of the while_loop at {user_source()} must return its loop variables, "
            f"{_nesting(first)}, not {_nesting(following)}."
        )

    def test(*variables: Any) -> Tensor:
        return _predicate(_call(cond_fn, *variables), "while_loop")

    last = _in_python(test, step, first)
    if isinstance(last, Graph):
        loop = _Loop(last, first, _variable_names(body_fn, first), test, step)
        last = nested_like(first, _handed_back(loop.build(name or "while")))
    return nested_like(loop_vars, flatten(last))


def _in_python(test: Callable[..., Any], step: Callable[..., Any], variables: Any) -> Any:
    """The last variables; or, as soon as a graph tensor turns up, its graph."""
    trial = Region()
    with trial.building():
        found = variables = _copied(variables)
        while not has_output(found):
            found = test(*variables)
            if not isinstance(found, Output):
                if not found:
                    return variables
                found = variables = _copied(step(*variables))
    graph = next(x.graph for x in map(as_operand, flatten(found)) if isinstance(x, Output))
    trial.discard(graph)
    return graph


def _copied(nested: Any) -> Any:
    """In a graph, a result or a loop variable is a tensor of its own. So here too, `+=` on one
    must change no other array."""
    if not any(isinstance(item, np.ndarray) for item in flatten(nested)):
        return nested
    return map_nested(lambda _, x: copy.copy(x) if isinstance(x, np.ndarray) else x, nested)


@dataclass
class _Loop:
    """Enter → Merge → Switch → Exit, and from the Switch through the body back to the Merge."""

    graph: Graph
    first: Any
    names: Sequence[str]
    test: Callable[..., Any]
    step: Callable[..., Any]

    def build(self, name: str) -> list[Output]:
        """What holds of each variable in every iteration is only known once the body is built.
        So build it again, until the types that it returns fit those that it was given."""
        graph, tensors = self.graph, _tensors(self.first, self.graph)
        types, exits = [type_of(tensor) for tensor in tensors], None
        around = [x.operation for x in tensors if isinstance(x, Output)]
        around += graph.context.control_inputs
        parent = graph.context.frame or innermost(operation.leads_to for operation in around)
        frame = graph.new_frame(name, parent)
        while exits is None:
            with _all_or_nothing(graph) as attempt:
                exits, types = self.attempt(frame, tensors, types)
            if exits is None:
                attempt.discard(graph)
        return exits

    def attempt(
        self, frame: Frame, tensors: Sequence[Tensor], types: list[TensorType]
    ) -> tuple[list[Output] | None, list[TensorType]]:
        graph, names, test, step = self.graph, self.names, self.test, self.step

        def enter(tensor: Output, name: str | None = None) -> Output:
            attrs = {"frame_name": frame.name, "is_constant": name is None}
            with not_tracing():
                return route("Enter", tensor, name=name or _after("enter", tensor), **attrs)  # type: ignore[no-any-return]

        def switch(tensor: Output, name: str | None = None) -> Sequence[Output]:
            with not_tracing():
                return list(route("Switch", tensor, again, name=name))

        entered = [
            enter(_in_dtype(graph, tensor, type_.dtype), f"enter_{name}")
            for tensor, type_, name in zip(tensors, types, names, strict=True)
        ]
        loop = Region(graph, enter)
        loop.inside.update(entered)
        with graph.building(frame=frame), loop.building():
            merged = [
                loop_merge(graph, [tensor], type_, f"merge_{name}")[0]
                for tensor, type_, name in zip(entered, types, names, strict=True)
            ]
            predicate = test(*nested_like(self.first, merged))
            again = ops.loop_cond(_result(loop, predicate, np.dtype(bool)))
            ways = [switch(x, f"switch_{name}") for x, name in zip(merged, names, strict=True)]
            body = Region(graph, _port(switch, 1), shares=True)
            body.inside.update(stay for _, stay in ways)
            with body.building():
                following = _tensors(step(*nested_like(self.first, [w[1] for w in ways])), graph)
            needed = [
                _joined(type_, type_of(tensor), f"{name!r} in the while_loop at {user_source()}")
                for type_, tensor, name in zip(types, following, names, strict=True)
            ]
            if needed != types:
                return None, needed
            with not_tracing():
                for merge, tensor, name in zip(merged, following, names, strict=True):
                    result = _result(body, tensor, merge.dtype)
                    close_merge(merge, route("NextIteration", result, name=f"next_{name}"))
                return [route("Exit", leave) for leave, _ in ways], types


@contextmanager
def _all_or_nothing(graph: Graph) -> Iterator[Region]:
    """Leave no half-built branch or loop behind."""
    attempt = Region()
    try:
        with attempt.building():
            yield attempt
    except BaseException:
        attempt.discard(graph)
        raise


def _call(function: Callable[..., Any], *args: Any) -> Any:
    if not callable(function):
        raise GraphError(
            f"{user_source()} must pass a function, not {function!r}, so that it runs only when "
            "it should. Write `lambda: ...`."
        )
    return function(*args)


def _predicate(value: Any, of: str) -> Tensor:
    value = as_operand(value)
    try:
        check_predicate(type_of(value))
    except (DTypeError, ShapeError) as error:
        raise type(error)(f"In the {of} at {user_source()}, {error}.") from None
    return value.current() if isinstance(value, Output) else value


def _port(switch: Callable[[Output], Sequence[Output]], port: int) -> Callable[[Output], Output]:
    return lambda tensor: switch(tensor)[port]


def _after(what: str, tensor: Output) -> str | None:
    """A name such as "enter_w", for the node that brings in a tensor that has a name."""
    return f"{what}_{tensor.operation.name.rpartition('/')[2]}" if tensor.operation.named else None


def _tensors(nested: Any, graph: Graph) -> list[Tensor]:
    try:
        tensors = [as_operand(item) for item in flatten(nested)]
    except GraphlabError as error:
        raise type(error)(f"A branch or a loop must give tensors. {error}") from error
    return [graph[x] if isinstance(x, Output) else x for x in tensors]


def _joined(a: TensorType, b: TensorType, what: str) -> TensorType:
    """The type of a tensor that is either of two. A Python number takes on the other's dtype."""
    dtype = promoted(a, b)
    if any(t.dtype != dtype and not t.weak for t in (a, b)):
        raise DTypeError(f"{what} must keep one dtype, not {a.dtype} and {b.dtype}. Cast one.")
    return TensorType(dtype, common_shape(a.shape, b.shape), a.weak and b.weak)


def _in_dtype(graph: Graph, tensor: Tensor, dtype: DType) -> Output:
    if not isinstance(tensor, Output):
        with graph.building(control_inputs=()):
            return graph.constant(tensor, None if type_of(tensor).dtype == dtype else dtype)
    with not_tracing():
        return tensor if tensor.dtype == dtype else call("Cast", tensor, dtype=dtype)


def _result(region: Region, tensor: Tensor, dtype: DType) -> Output:
    """What a function returned, as a tensor that is dead unless that function's turn has come."""
    assert region.graph
    with region.building():
        return region.admit([_in_dtype(region.graph, tensor, dtype)], each=True)[0]


def _handed_back(outputs: Sequence[Output]) -> list[Tensor]:
    tracer = tracing.get()
    return tracer.handles(outputs) if tracer else list(outputs)


def _by_path(nested: Any) -> dict[Path, Any]:
    items: dict[Path, Any] = {}
    map_nested(items.setdefault, nested)
    return items


def _matching(nested: Any, model: Any) -> list[Any] | None:
    """The items of `nested` in the order of the model's, if they have the same keys."""
    items, wanted = _by_path(nested), _by_path(model)
    return [items[path] for path in wanted] if items.keys() == wanted.keys() else None


def _nesting(nested: Any) -> str:
    return str(map_nested(lambda *_: ..., nested)).replace("Ellipsis", "tensor")


def _variable_names(body_fn: Callable[..., Any], first: Any) -> list[str]:
    """After the body's parameters."""
    try:
        parameters = list(inspect.signature(body_fn).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = {i: p.name for i, p in enumerate(parameters) if p.kind is not p.VAR_POSITIONAL}
    return [".".join(map(str, (names.get(i, i), *rest))) for i, *rest in _by_path(first)]
