"""Two implementations in two explorers, with their difference below."""

import html

import ipywidgets

from graphlab.debug.debugger import Debugger
from graphlab_widgets.explorer import Explorer

_CONTROLS = ("steps", "search", "strip")


def side_by_side(
    headline: str, places: list[tuple[Debugger, str | None]], difference: Debugger | None
) -> ipywidgets.VBox:
    columns = []
    for name, (debugger, node) in zip("ab", places, strict=True):
        explorer = _at(debugger, node, height=320, controls=_CONTROLS, direction="down")
        where = (
            f": {debugger.graph.operation(node).source}  "
            f"{debugger.graph.operation(node).source.text}"
            if node
            else ""
        )
        label = ipywidgets.Label(f"{name}{where}")
        columns.append(
            ipywidgets.VBox([label, explorer], layout={"width": "50%", "padding": "0 2px"})
        )
    parts = [
        ipywidgets.HTML(f'<p style="line-height:1.5">{html.escape(headline)}</p>'),
        ipywidgets.HBox(columns),
    ]
    if difference:
        difference.run()
        parts.append(
            ipywidgets.Label("The difference, b − a. Click its heatmap for the tensor viewer.")
        )
        parts.append(_at(difference, "difference", height=320, controls=["inspector"]))
    return ipywidgets.VBox(parts)


def _at(debugger: Debugger, node: str | None, **options: object) -> Explorer:
    position = debugger.position
    explorer = Explorer(debugger, **options)  # type: ignore[arg-type]
    explorer.position, explorer.selection = position, node
    return explorer
