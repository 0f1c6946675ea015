"""From a MODEL on the command line to a graph or a debugger."""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from graphlab.cli.console import cause_of, results_only
from graphlab.core.errors import FeedError, GraphError, GraphlabError, unknown_name
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.source import Source, on_behalf_of
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger, WaitingDebugger
from graphlab.debug.run import Run, run_of
from graphlab.interop.common.file_errors import MAX_BYTES
from graphlab.interop.files import load
from graphlab.interop.inputs import read_inputs
from graphlab.interop.torch import torch_options

_MODULE = "__graphlab_script__"  # not "__main__", so that the script's training loop does not run
_NOT_CALLED = (Graph, Output, Debugger, str, Path)


@dataclass(frozen=True)
class Model:
    """A file's graph, or the debugger of what a script gave."""

    thing: Graph | Debugger

    @property
    def graph(self) -> Graph:
        return self.thing.graph if isinstance(self.thing, Debugger) else self.thing

    def whole(self, inputs: Sequence[str], loss: str | None) -> Debugger | Run:
        """All the passes of a saved run, unless something is to be changed in its last."""
        run = run_of(self.graph)
        return run if isinstance(run, Run) and not (inputs or loss) else self.debugger(inputs, loss)

    def debugger(self, inputs: Sequence[str], loss: str | None) -> Debugger:
        """With the arrays of these files in place of the examples."""
        thing, graph = self.thing, self.graph
        feeds = read_inputs(list(map(_named_file, inputs)), graph)
        if isinstance(thing, Graph):
            debugger: Debugger = WaitingDebugger(graph, loss, feeds)
        else:
            debugger = thing
            if feeds:
                thing.feed(feeds)  # other shapes, or another path, trace the function again
            if loss:
                given = thing.latest.forward.feeds
                debugger = WaitingDebugger(thing.graph, loss, given, thing.chosen_wrt, thing.rules)
        if inputs:
            require_inputs(debugger, inputs)
        return debugger


@contextmanager
def opened(text: str, max_bytes: int | None) -> Iterator[Model]:
    """Errors and nodes that have no source line get the model's file, or the script's function."""
    script, _, name = text.rpartition(":")
    with results_only(), torch_options(progress=sys.stderr.isatty()):
        if script.lower().endswith(".py"):
            path = Path(script).expanduser()
            function = _function_in(path, name)
            code = getattr(function, "__code__", None)
            source = Source(code.co_filename, code.co_firstlineno) if code else _whole(path)
            with on_behalf_of(source):
                with _errors_located(path):
                    thing = _built_by(function, name)
                yield Model(thing)
        elif text.lower().endswith(".py"):
            raise GraphError(f"Name the function that returns the model, as in {text}:build.")
        else:
            with on_behalf_of(_whole(Path(text))):
                yield Model(load(text, max_bytes=max_bytes or MAX_BYTES))


def require_inputs(debugger: Debugger | Run, inputs: Sequence[str]) -> None:
    if isinstance(debugger, Debugger) and (unfed := debugger.latest.plan.unfed):
        wanted = ", ".join(
            f"{x.label!r} ({x.dtype}, shape {x.shape})" for node in unfed for x in node.outputs
        )
        raise FeedError(
            f"{' with '.join(inputs)} has no array for {wanted}."
            if inputs
            else f"The model has no example for {wanted}. Give --inputs FILE."
        )


def _named_file(text: str) -> tuple[str | None, Path]:
    """FILE or NAME=FILE. A file's own name may have an equals sign too."""
    name, sign, file = text.partition("=")
    if not sign or Path(text).expanduser().exists():
        return None, Path(text).expanduser()
    return name, Path(file).expanduser()


def _whole(file: Path) -> Source:
    return Source(str(file), 0, "", file.name)


def _function_in(path: Path, name: str) -> Callable[[], Any]:
    code = path.read_bytes()
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    file = module.__file__ = str(path.resolve())
    sys.argv = [str(path)]  # as under `python script.py`, its arguments and its neighbours
    sys.path.insert(0, str(Path(file).parent))
    with _errors_located(path):
        exec(compile(code, file, "exec"), vars(module))
        functions: dict[str, Callable[[], Any]] = {
            key: value for key, value in vars(module).items() if callable(value)
        }
        if name not in functions:
            raise unknown_name("function", name, functions)
    return functions[name]


@contextmanager
def _errors_located(script: Path) -> Iterator[None]:
    """Put the script's last line in front of whatever goes wrong."""
    file = str(script.resolve())
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == file]
        raise GraphlabError(f"{script}{''.join(lines[-1:])}: {cause_of(error)}") from error


def _built_by(function: Callable[[], Any], name: str) -> Graph | Debugger:
    match returned := function():
        case Graph():
            return returned
        case Output() | Debugger():
            return as_debugger(returned)
        case [model, *_] if not (callable(model) or isinstance(model, _NOT_CALLED)):
            pass
        case [model, Mapping() as keywords]:
            return as_debugger(model, **keywords)
        case [model, tuple() | list() as arguments] | [model, *arguments]:
            return as_debugger(model, *arguments)
    raise GraphError(
        f"{name}() returned a {type(returned).__name__}. It must return a model and its example "
        "inputs, as in `return model, (x, y)`."
    )
