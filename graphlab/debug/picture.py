"""The annotated graph as a Graphviz picture, for papers and slides."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

from graphlab.core.errors import GraphlabError
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.debug.debugger import Debugger
from graphlab.debug.summary import gradient_text, node_title, shape_phrase, summarize, value_text
from graphlab.debug.thing import as_debugger

if TYPE_CHECKING:
    import graphviz

_VALUE, _GRADIENT, _BAD, _QUIET = "#1a6fc4", "#c2560c", "#c4188c", "#667085"


def to_graphviz(thing: Any, /, *args: Any, **kwargs: Any) -> graphviz.Digraph:
    """The graph with its values and gradients, as of a debugger's position.

    `thing` is a debugger, a graph, an output, or a function followed by its arguments. A graph
    that cannot be run as it is shows its structure alone. Rendering needs Graphviz's `dot`.
    """
    import graphviz

    debugger: Debugger | None = None
    try:
        debugger = as_debugger(thing, *args, **kwargs)
        plan = debugger._recording().plan
        operations, debugger = list(plan.operations), None if plan.unfed else debugger
    except GraphlabError:
        if args or kwargs or not isinstance(thing, Graph | Output):
            raise
        operations = _structure(thing)
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "nodesep": "0.25", "ranksep": "0.4"},
        node_attr={"shape": "box", "fontname": "Helvetica", "fontsize": "11", "color": "#98a2b3"},
        edge_attr={
            "color": "#98a2b3",
            "arrowsize": "0.6",
            "fontname": "Helvetica",
            "fontsize": "9",
        },
    )
    # Nodes go by number, so that a name is only ever text in a label.
    ids = {operation: f"n{number}" for number, operation in enumerate(operations)}
    for operation, node in ids.items():
        style = "rounded" if operation._is_leaf else "solid"
        dot.node(node, f"<{'<br/>'.join(_label(operation, debugger))}>", style=style)
        for source in operation.inputs:
            if source.operation in ids:
                port = str(source.index) if source.operation.num_outputs > 1 else None
                dot.edge(ids[source.operation], node, taillabel=port)
        for control in operation.control_inputs:
            if control in ids:
                dot.edge(ids[control], node, style="dotted")
    return dot


def _structure(thing: Graph | Output) -> list[Operation]:
    if isinstance(thing, Output):
        return upstream([thing.operation])
    forward = [operation for operation in thing.operations if not operation._forward]
    return upstream([*forward, *(output.operation for output in thing.outputs)])


def _text(text: str, colour: str | None = None) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    # Graphviz reads \N and its kin even in HTML labels.
    escaped = html.escape(printable).replace("\\", "\\\\")
    return f'<font color="{colour}">{escaped}</font>' if colour else escaped


def _label(operation: Operation, debugger: Debugger | None) -> list[str]:
    title, name = node_title(operation)
    lines = [f"<b>{_text(title)}</b>" + (_text(f"  {name}", _QUIET) if name else "")]
    for output in operation.outputs:
        if output.shape != ():
            lines.append(_text(shape_phrase(output.shape), _QUIET))
        if debugger is None:
            continue
        value, grad = debugger._recording().on_show(output, debugger.position)
        for array, as_text, colour in (
            (value, value_text, _VALUE),
            (grad, gradient_text, _GRADIENT),
        ):
            if array is not None:
                summary = summarize(array)
                lines.append(_text(as_text(summary), colour if summary.finite else _BAD))
    if debugger:
        recording = debugger._recording()
        if (rule := recording.rules.get(operation)) and rule.name != "default":
            lines.append(_text(f"rule: {rule.name}", _QUIET))
        if recording.failed is operation:
            lines.append(_text("failed here", _BAD))
    return lines
