"""`graphlab export`: one writer for each kind of file."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from graphlab.core.errors import DTypeError, FormatError, GraphError, GraphlabError
from graphlab.core.graph import Graph
from graphlab.core.source import warn
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import run_of, save
from graphlab.explain.picture import to_graphviz
from graphlab.interop.files import replacing

Writer = Callable[[Graph | Debugger, Path], None]
MOST_DRAWN = 3000
"""Graphviz's time grows much faster than the graph."""


def writer_for(path: Path) -> Writer:
    """What can be known to fail is refused here, before a large model is read."""
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise FormatError(f"{path}: graphlab writes files that end in {', '.join(_WRITERS)}.")
    if not path.expanduser().parent.is_dir():
        raise FormatError(f"{path}: there is no folder {path.parent}.")
    if writer is _svg and not shutil.which("dot"):
        raise GraphlabError(
            "An .svg needs Graphviz's `dot` program: install it, as with `apt install graphviz` or "
            "`brew install graphviz`. An .html or a .dot needs nothing."
        )
    return writer


def _html(thing: Graph | Debugger, path: Path) -> None:
    from graphlab_widgets import Explorer

    explorer = Explorer(_shown(thing))
    explorer.to_html(path)
    explorer.close()


def _dot(thing: Graph | Debugger, path: Path) -> None:
    _write(to_graphviz(_drawn(thing)).source.encode(), path)


def _svg(thing: Graph | Debugger, path: Path) -> None:
    thing = _drawn(thing)
    nodes = thing.operations if isinstance(thing, Graph) else thing.latest.plan.operations
    if (count := len(nodes)) > MOST_DRAWN:
        raise GraphError(
            f"An .svg holds up to {MOST_DRAWN:,} nodes, not {count:,}. Export an .html or a .dot."
        )
    try:
        picture = to_graphviz(thing).pipe("svg", quiet=True)
    except subprocess.CalledProcessError as error:
        said = error.stderr.decode(errors="replace")[:300] or f"exit code {error.returncode}"
        raise GraphlabError(f"Graphviz could not draw this graph: {said}") from error
    _write(picture, path)


def _saved_graph(thing: Graph | Debugger, path: Path) -> None:
    """The feeds become its examples, and the loss its first output."""
    graph = thing.graph if isinstance(thing, Debugger) else thing
    if isinstance(thing, Debugger):
        for tensor, value in thing.latest.forward.feeds.items():
            if not tensor.operation.is_leaf:
                raise GraphError(f"A saved graph cannot keep the value given to {tensor.label!r}.")
            graph.stored[tensor] = value
        graph.outputs = [thing.loss, *(y for y in graph.outputs if y is not thing.loss)]
    save(run_of(thing) if isinstance(thing, Graph) else graph, path)


def _shown(thing: Graph | Debugger) -> Debugger:
    debugger = as_debugger(run_of(thing) if isinstance(thing, Graph) else thing)
    if debugger.error and not debugger.latest.plan.unfed:
        warn(f"The recording ended early: {debugger.error}")
    return debugger


def _drawn(thing: Graph | Debugger) -> Graph | Debugger:
    """A picture needs no loss, so a graph of integers alone has one too."""
    try:
        return _shown(thing)
    except DTypeError:
        return thing


def _write(content: bytes, path: Path) -> None:
    with replacing(path.expanduser()) as file:
        file.write(content)


_WRITERS: dict[str, Writer] = {
    ".html": _html,
    ".svg": _svg,
    ".dot": _dot,
    ".graphlab": _saved_graph,
}
