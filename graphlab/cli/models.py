"""From a MODEL on the command line to a graph or a debugger."""

import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from graphlab.cli.console import cause_of
from graphlab.core.errors import FeedError, GraphError, GraphlabError, unknown_name
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.source import Source, user_source
from graphlab.debug.debugger import Debugger, WaitingDebugger
from graphlab.debug.thing import as_debugger
from graphlab.interop.files import load
from graphlab.interop.npz import read_inputs

_MODULE = "__graphlab_script__"  # not "__main__", so that the script's training loop stays asleep
_NOT_CALLED = (Graph, Output, Debugger, str, Path)


@dataclass(frozen=True)
class Model:
    """A file's graph, or the debugger of what a script gave."""

    thing: Graph | Debugger

    @property
    def graph(self) -> Graph:
        return self.thing.graph if isinstance(self.thing, Debugger) else self.thing

    def debugger(self, inputs: Path | None, loss: str | None) -> Debugger:
        """With the arrays of an .npz file in place of the examples."""
        thing, graph = self.thing, self.graph
        feeds = read_inputs(inputs, graph) if inputs else {}
        if isinstance(thing, Graph):
            debugger: Debugger = WaitingDebugger(graph, loss, feeds)
        else:
            debugger = thing
            if feeds:
                thing.feed(feeds)  # other shapes, or another path, trace the function again
            if loss:
                given = thing._latest.forward.feeds
                debugger = WaitingDebugger(thing.graph, loss, given, thing._wrt, thing.rules)
        if inputs:
            require_inputs(debugger, inputs)
        return debugger


def open_model(text: str) -> Model:
    script, _, function = text.rpartition(":")
    if script.lower().endswith(".py"):
        return Model(_from_script(Path(script).expanduser(), function))
    if text.lower().endswith(".py"):
        raise GraphError(f"Name the function that returns the model, as in {text}:build.")
    graph, caller = load(text), user_source()
    in_file = Source(text, 0, "", Path(text).name)
    for operation in graph.operations:
        if operation._source == caller:  # here no line of the user's loaded it
            operation._source = in_file
    return Model(graph)


def require_inputs(debugger: Debugger, inputs: Path | None) -> None:
    if unfed := debugger._latest.plan.unfed:
        wanted = ", ".join(
            f"{x._label!r} ({x.dtype}, shape {x.shape})" for node in unfed for x in node.outputs
        )
        raise FeedError(
            f"{inputs} has no array for {wanted}."
            if inputs
            else f"The model has no example for {wanted}. Give --inputs FILE.npz."
        )


def _from_script(path: Path, name: str) -> Graph | Debugger:
    source = path.read_bytes()
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    file = module.__file__ = str(path.resolve())
    sys.argv = [str(path)]  # as under `python script.py`, its arguments and its neighbours
    sys.path.insert(0, str(Path(file).parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
        if not callable(function := vars(module).get(name)):
            own = [n for n, v in vars(module).items() if getattr(v, "__module__", 0) == _MODULE]
            raise unknown_name("function", name, own)
        thing, args, kwargs = _model_and_inputs(function(), name)
        is_plain = isinstance(thing, Graph) and not (args or kwargs)
        return thing if is_plain else as_debugger(thing, *args, **kwargs)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == file]
        raise GraphlabError(f"{path}{''.join(lines[-1:])}: {cause_of(error)}") from error


def _model_and_inputs(returned: Any, name: str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    match returned:
        case Graph() | Output() | Debugger():
            return returned, (), {}
        case [model, *_] if not (callable(model) or isinstance(model, _NOT_CALLED)):
            pass
        case [model, Mapping() as keywords]:
            return model, (), dict(keywords)
        case [model, tuple() | list() as arguments] | [model, *arguments]:
            return model, tuple(arguments), {}
    raise GraphError(
        f"{name}() returned a {type(returned).__name__}. It must return a model and its example "
        "inputs, as in `return model, (x, y)`."
    )
