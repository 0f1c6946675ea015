"""The kernel's side of the JupyterLab extension. js/extension/src/kernel.ts asks."""

import functools
import warnings
from pathlib import Path

from graphlab.core.errors import GraphlabError, GraphlabWarning
from graphlab.core.shell import ipython_shell
from graphlab.core.source import Source, user_source
from graphlab.debug.as_debugger import as_viewable
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import run_of
from graphlab.interop.files import load
from graphlab.interop.inputs import read_inputs
from graphlab_widgets.explorer import Explorer
from graphlab_widgets.hosts import current_request
from graphlab_widgets.tutorial import copy_tutorial

_ANSWER = "application/vnd.graphlab.answer+json"


def answer() -> None:
    """Answer the request in the metadata of the message being run. Paths start at its folder."""
    shell, request = ipython_shell(), current_request()["metadata"]["graphlab"]
    try:
        if "tutorial" in request:
            reply = {"result": copy_tutorial(Path(request["tutorial"])).as_posix()}
        else:
            path = Path(request["model"])
            # A console on this kernel finds it under the name that "Copy as Python" uses.
            shell.user_ns["lab"] = explorer = _explorer(path, _stamp(path), _stamp(_inputs(path)))
            reply = {"result": explorer.model_id}
    except (GraphlabError, OSError) as error:
        reply = {"problem": _cause(error)}
    shell.display_pub.publish({_ANSWER: reply})


def open_model(path: Path) -> Explorer:
    """A model, fed from the .npz of its name. Bad inputs become a note: the graph still shows."""
    inputs, notes = _inputs(path), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", GraphlabWarning)
        graph, caller = load(path), user_source()
        in_file = Source(str(path), 0, "", path.name)
        for operation in graph.operations:
            if operation.source == caller:  # here no line of the user's loaded it
                operation.made_at = in_file
        debugger = as_viewable(run_of(graph))
        if inputs.exists() and isinstance(debugger, Debugger):
            try:
                debugger.feed(read_inputs([(None, inputs)], graph))
            except (GraphlabError, OSError) as error:
                notes.append(f"{inputs.name} was not used. {_cause(error)}")
            else:
                notes.append(f"The inputs are from {inputs.name}.")
        explorer = Explorer(debugger)
    if explorer.debugger.latest.plan.unfed and not inputs.exists():
        notes.append(
            f"For inputs of your own, save them by name as {inputs.name} beside the model, and "
            "press Reload."
        )
    said = [str(w.message) for w in caught if issubclass(w.category, GraphlabWarning)]
    explorer.notes = [*explorer.notes, *notes, *said]
    return explorer


@functools.lru_cache(maxsize=1)
def _explorer(path: Path, *stamps: object) -> Explorer:
    """Kept while the files are unchanged, so that a reloaded page has its position and rules."""
    return open_model(path)


def _inputs(model: Path) -> Path:
    return model.with_suffix(".npz")


def _stamp(path: Path) -> object:
    return path.exists() and (path.stat().st_mtime_ns, path.stat().st_size)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
