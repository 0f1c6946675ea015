"""Letting go of the explorers that a rerun cell has left behind.

ipywidgets keeps every widget until it is closed, and IPython every cell's result. With a model's
recording in each, rerunning a cell would fill the memory.
"""

import gc
import weakref
from collections.abc import Callable
from typing import Any

from ipywidgets.widgets import widget as widgets

from graphlab.core.shell import ipython_shell
from graphlab_widgets.hosts import current_request

# ipywidgets 8 has deprecated the public name that it had in 7.
_open_widgets = vars(widgets).get("_instances", vars(widgets.Widget).get("widgets"))
_made: list[tuple[str, int, weakref.ref[Any]]] = []
"""Each explorer, with its cell and the number of that cell's run."""


def track(explorer: Any, on_message: Callable[[Any], None]) -> None:
    """Call with each new explorer. Those of its cell's earlier runs go, unless still in use."""
    shell, cell = ipython_shell(), current_request().get("metadata", {}).get("cellId")
    if shell is None or not cell:
        return
    handler = weakref.WeakMethod(on_message)  # or its comm would keep it alive
    explorer.comm.on_msg(lambda message: (method := handler()) and method(message))
    stale = [(run, old) for at, run, old in _made if at == cell and run != shell.execution_count]
    for _, reference in stale:
        _release(reference(), shell)
    if stale:
        gc.collect()  # a widget closes itself as it goes
    for _, reference in stale:
        if (kept := reference()) is not None and kept.comm:
            _open_widgets[kept.model_id] = kept  # a reloaded page asks for these
    _made[:] = [entry for entry in _made if entry[2]() is not None]
    _made.append((cell, shell.execution_count, weakref.ref(explorer)))


def _release(explorer: Any, shell: Any) -> None:
    """Drop the references that the user did not make."""
    if explorer is None:
        return
    results = shell.user_ns.get("Out", {})
    for run in [run for run, result in results.items() if result is explorer]:
        del results[run]
        for namespace in (shell.user_ns, shell.user_ns_hidden):
            namespace.pop(f"_{run}", None)
    for name in ("_", "__", "___"):
        for namespace in (shell.user_ns, shell.user_ns_hidden, vars(shell.displayhook)):
            if namespace.get(name) is explorer and getattr(shell.displayhook, name) is explorer:
                namespace[name] = ""
    if getattr(shell.last_execution_result, "result", None) is explorer:
        shell.last_execution_result.result = None
    if explorer.comm:
        _open_widgets.pop(explorer.model_id, None)
