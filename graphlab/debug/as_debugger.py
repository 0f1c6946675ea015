"""From whatever a user hands over to a debugger."""

import functools
import os
from typing import Any

from graphlab.core.errors import FeedError, GraphError, NonFiniteError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.observation import passes_of
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_float
from graphlab.debug.debugger import Debugger, ViewingDebugger, WaitingDebugger
from graphlab.debug.from_jax import checked_graph, is_jax_call, is_numpy_code, jax_call
from graphlab.debug.loss import default_loss, nearest_float
from graphlab.debug.run import Run, load, run_of
from graphlab.interop.torch.importer import is_torch_call, model_call
from graphlab.interop.tracing.trace import trace_with


class EmptyGraph(Graph):
    """Stands in for a graph with no nodes, since a debugger needs a loss."""

    def __init__(self) -> None:
        super().__init__()
        self.constant([], name="nothing")


class KeepsSteps:
    """Something that has recorded steps of a training run."""

    def most_telling(self) -> Run | Debugger:
        raise NotImplementedError


def as_debugger(thing: Any, /, *args: Any, **kwargs: Any) -> Debugger:
    """A debugger for a function or a PyTorch module and its arguments, or for a graph, an output
    or a file and its feeds; or that of a `NonFiniteError`. Of a run, its most telling pass."""
    return _one_pass(_open(thing, args, kwargs, for_viewing=False))


def as_passes(thing: Any, /, *args: Any, **kwargs: Any) -> Debugger | Run:
    """Likewise, but a run stays one, and so does a function that calls `backward()` twice."""
    return _open(thing, args, kwargs, for_viewing=False)


def as_viewable(thing: Any, /, *args: Any, **kwargs: Any) -> Debugger | Run:
    """Likewise for the explorer, where a loss can be chosen later: any graph can be drawn."""
    return _open(thing, args, kwargs, for_viewing=True)


def _open(thing: Any, args: Any, kwargs: dict[str, Any], for_viewing: bool) -> Debugger | Run:
    if isinstance(thing, KeepsSteps):
        thing = thing.most_telling()
    if isinstance(thing, NonFiniteError):
        if thing.debugger is None:
            raise GraphError(f"This error holds no debugger. {thing}")
        thing = thing.debugger
    if passes := passes_of(thing):
        thing = Run(passes)
    if isinstance(thing, str | os.PathLike):
        thing = load(thing)
    if isinstance(thing, Run):
        if args or kwargs:
            raise FeedError("A run takes no values. Feed one of its passes: run.debuggers[0].feed.")
        thing.require_passes()
        return thing
    if isinstance(thing, Debugger):
        if args or kwargs:
            thing.feed(_feeds(thing.graph, args, kwargs))
        return thing
    if isinstance(thing, Graph) and not thing.operations:
        thing = EmptyGraph()
    if isinstance(thing, Graph | Output):
        graph, loss = (thing, None) if isinstance(thing, Graph) else (thing.graph, thing)
        feeds = _feeds(graph, args, kwargs)
        return _debugger(Debugger if feeds else WaitingDebugger, graph, loss, feeds, for_viewing)
    if not callable(thing):
        raise GraphError(
            "Expected a debugger, a run, a graph, an output, a path, or a function or a module "
            f"followed by its arguments, not a {type(thing).__name__}."
        )
    if is_torch_call(thing, args, kwargs):
        return _of_torch_call(thing, args, kwargs, for_viewing)
    if is_jax_call(thing, args, kwargs):
        try:
            return _of_jax_call(thing, args, kwargs, for_viewing)
        except GraphError as error:
            if not is_numpy_code(error, args, kwargs):
                raise
    retrace = functools.partial(trace_with, thing, args, kwargs, partly=True)
    debugger = _debugger(Debugger, retrace({}), None, {}, for_viewing)
    debugger.retrace = retrace
    return debugger


def _debugger(
    kind: type[Debugger], graph: Graph, loss: Output | None, feeds: Any, for_viewing: bool
) -> Debugger:
    if for_viewing:
        loss = default_loss(graph, guess=True) if loss is None else loss
        loss = nearest_float(graph[loss])
        kind = kind if is_float(loss) else ViewingDebugger
    return kind(graph, loss, feeds)


def _of_jax_call(thing: Any, args: Any, kwargs: Any, for_viewing: bool) -> Debugger:
    call = jax_call(thing, args, kwargs)
    debugger = _debugger(Debugger, checked_graph(call), None, {}, for_viewing)
    debugger.retrace = call.graph
    return debugger


def _of_torch_call(thing: Any, args: Any, kwargs: Any, for_viewing: bool) -> Debugger | Run:
    call = model_call(thing, args, kwargs)
    graph = call.record({})
    if isinstance(run := run_of(graph), Run):
        return run
    observed = import_record(graph).observed
    debugger = _debugger(Debugger, graph, observed.loss if observed else None, {}, for_viewing)
    debugger.retrace, debugger.record_keeping = call.record, call.record_keeping
    return debugger


def torch_debugger(thing: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Debugger:
    return _one_pass(_of_torch_call(thing, args, kwargs, for_viewing=False))


def _one_pass(found: Debugger | Run) -> Debugger:
    return found.most_telling() if isinstance(found, Run) else found


def _feeds(graph: Graph, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    if len(args) > len(graph.inputs):
        names = ", ".join(repr(x.label) for x in graph.inputs) or "none"
        raise FeedError(f"{len(args)} values were given, but the graph's inputs are: {names}.")
    return {**dict(zip(graph.inputs, args, strict=False)), **kwargs}
