"""The annotated graph as a Graphviz picture, for papers and slides."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

from graphlab.core.errors import GraphlabError
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger
from graphlab.explain.summary import gradient_text, node_title, shape_phrase, summarize, value_text

if TYPE_CHECKING:
    import graphviz

_VALUE, _GRADIENT, _BAD, _QUIET = "#1a6fc4", "#c2560c", "#c4188c", "#667085"
_GREYED = {"color": "#e4e7ec", "fontcolor": "#98a2b3"}


def to_graphviz(thing: Any, /, *args: Any, **kwargs: Any) -> graphviz.Digraph:
    """The graph with its values and gradients, as of a debugger's position.

    `thing` is a debugger, a graph, an output, or a function followed by its arguments. A graph
    that cannot be run as it is shows its structure alone. Rendering needs Graphviz's `dot`.
    """
    import graphviz

    debugger: Debugger | None = None
    try:
        debugger = as_debugger(thing, *args, **kwargs)
        plan = debugger.recording().plan
        operations, debugger = list(plan.operations), None if plan.unfed else debugger
    except GraphlabError:
        if args or kwargs or not isinstance(thing, Graph | Output):
            raise
        operations = _structure(thing)
    shared = {"fontname": "Helvetica", "color": "#98a2b3"}
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "nodesep": "0.25", "ranksep": "0.4"},
        node_attr={"shape": "box", "fontsize": "11", **shared},
        edge_attr={"arrowsize": "0.6", "fontsize": "9", **shared},
    )
    # Nodes go by number, so that a name is only ever text in a label.
    ids = {operation: f"n{number}" for number, operation in enumerate(operations)}
    for operation, node in ids.items():
        style = "rounded" if operation.is_leaf else "solid"
        dead = all(_is_dead(output, debugger) for output in operation.outputs)
        label = f"<{'<br/>'.join(_label(operation, debugger))}>"
        dot.node(node, label, style=style, **(_GREYED if dead else {}))
        for source in operation.inputs:
            if source.operation in ids:
                port = str(source.index) if source.operation.num_outputs > 1 else None
                back = "dashed" if source.operation.is_a("NextIteration") else None
                greyed = _GREYED if dead or _is_dead(source, debugger) else {}
                dot.edge(ids[source.operation], node, taillabel=port, style=back, **greyed)
        for control in operation.control_inputs:
            if control in ids:
                dot.edge(ids[control], node, style="dotted")
    return dot


def _structure(thing: Graph | Output) -> list[Operation]:
    if isinstance(thing, Output):
        return upstream([thing.operation])
    forward = [operation for operation in thing.operations if not operation.gradient_of]
    return upstream([*forward, *(output.operation for output in thing.outputs)])


def _is_dead(tensor: Output, debugger: Debugger | None) -> bool:
    """Whether the forward pass is done, and has left a tensor without a value."""
    if debugger is None:
        return False
    forward = debugger.recording().forward
    done = not forward.error and debugger.position >= forward.length
    return done and forward.key_at(tensor, debugger.position) not in forward.values


def _text(text: str, colour: str | None = None) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    # Graphviz reads \N and its kin even in HTML labels.
    escaped = html.escape(printable).replace("\\", "\\\\")
    return f'<font color="{colour}">{escaped}</font>' if colour else escaped


def _label(operation: Operation, debugger: Debugger | None) -> list[str]:
    title, name = node_title(operation)
    lines = [f"<b>{_text(title)}</b>" + (_text(f"  {name}", _QUIET) if name else "")]
    for output in operation.outputs[: 1 if operation.is_a("Merge") else None]:
        if output.shape != ():
            lines.append(_text(shape_phrase(output.shape), _QUIET))
        if debugger is None:
            continue
        value, grad = debugger.recording().value_and_gradient(output, debugger.position)
        for array, as_text, colour in (
            (value, value_text, _VALUE),
            (grad, gradient_text, _GRADIENT),
        ):
            if array is not None:
                summary = summarize(array)
                lines.append(_text(as_text(summary), colour if summary.finite else _BAD))
    if debugger:
        recording = debugger.recording()
        position = min(debugger.position, recording.completed)
        if isinstance(key := recording.forward.key_at(operation.outputs[0], position), tuple):
            lines.append(_text(f"iteration {', '.join(map(str, key[1]))}", _QUIET))
        if (rule := recording.rules.get(operation)) and rule.name != "default":
            lines.append(_text(f"rule: {rule.name}", _QUIET))
        if recording.failed is operation:
            lines.append(_text("failed here", _BAD))
    return lines
