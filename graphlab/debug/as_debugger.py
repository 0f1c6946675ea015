"""From whatever a user hands over to a debugger."""

import functools
import os
from typing import Any

from graphlab.core.errors import FeedError, GraphError, NonFiniteError
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_float
from graphlab.debug.debugger import Debugger, ViewingDebugger, WaitingDebugger
from graphlab.debug.loss import default_loss, nearest_float
from graphlab.interop.files import load
from graphlab.interop.torch.importer import is_torch_call, model_call
from graphlab.interop.tracing.trace import trace_with


class EmptyGraph(Graph):
    """Stands in for a graph with no nodes, since a debugger needs a loss."""

    def __init__(self) -> None:
        super().__init__()
        self.constant([], name="nothing")


def as_debugger(thing: Any, /, *args: Any, **kwargs: Any) -> Debugger:
    """A debugger for a function or a PyTorch module and its arguments, or for a graph, an output
    or a file and its feeds; or that of a `NonFiniteError`."""
    return _debugger(thing, args, kwargs, for_viewing=False)


def as_viewable(thing: Any, /, *args: Any, **kwargs: Any) -> Debugger:
    """Likewise for the explorer, where a loss can be chosen later: any graph can be drawn."""
    return _debugger(thing, args, kwargs, for_viewing=True)


def _debugger(thing: Any, args: Any, kwargs: dict[str, Any], for_viewing: bool) -> Debugger:
    if isinstance(thing, NonFiniteError):
        if thing.debugger is None:
            raise GraphError(f"This error holds no debugger. {thing}")
        thing = thing.debugger
    if isinstance(thing, Debugger):
        if args or kwargs:
            thing.feed(_feeds(thing.graph, args, kwargs))
        return thing
    if isinstance(thing, str | os.PathLike):
        thing = load(thing)
    if isinstance(thing, Graph) and not thing.operations:
        thing = EmptyGraph()
    retrace, feeds = None, {}
    if isinstance(thing, Graph | Output):
        graph, loss = (thing, None) if isinstance(thing, Graph) else (thing.graph, thing)
        feeds = _feeds(graph, args, kwargs)
    elif not callable(thing):
        raise GraphError(
            "Expected a debugger, a graph, an output, a path, or a function or a module followed "
            f"by its arguments, not a {type(thing).__name__}."
        )
    else:
        is_torch = is_torch_call(thing, args, kwargs)
        record = functools.partial(trace_with, thing, args, kwargs)
        retrace = model_call(thing, args, kwargs).record if is_torch else record
        graph, loss = retrace({}), None
    kind = Debugger if feeds or retrace else WaitingDebugger
    if for_viewing:
        loss = default_loss(graph, guess=True) if loss is None else loss
        loss = nearest_float(graph[loss])
        kind = kind if is_float(loss) else ViewingDebugger
    debugger = kind(graph, loss, feeds)
    debugger.retrace = retrace
    return debugger


def torch_debugger(thing: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Debugger:
    recorded = model_call(thing, args, kwargs)
    debugger = Debugger(recorded.record({}))
    debugger.retrace = recorded.record
    return debugger


def _feeds(graph: Graph, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    if len(args) > len(graph.inputs):
        names = ", ".join(repr(x.label) for x in graph.inputs) or "none"
        raise FeedError(f"{len(args)} values were given, but the graph's inputs are: {names}.")
    return {**dict(zip(graph.inputs, args, strict=False)), **kwargs}
