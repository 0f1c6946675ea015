"""Two implementations in two explorers, with their difference below."""

import html

import ipywidgets
import traitlets

from graphlab.debug.debugger import Debugger
from graphlab_widgets.explorer import Explorer

_CONTROLS = ("steps", "search", "strip")


class _Viewer(Explorer):
    _opens_viewer = traitlets.Bool(True).tag(sync=True)


def side_by_side(
    headline: str, places: list[tuple[Debugger, str | None]], difference: Debugger | None
) -> ipywidgets.VBox:
    columns = []
    for name, (debugger, node) in zip("ab", places, strict=True):
        explorer = _at(Explorer(debugger, height=320, controls=_CONTROLS, direction="down"), node)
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
        parts.append(ipywidgets.Label("The difference, b − a:"))
        parts.append(_at(_Viewer(difference, height=320, controls=["inspector"]), "difference"))
    return ipywidgets.VBox(parts)


def _at(explorer: Explorer, node: str | None) -> Explorer:
    explorer.selection = node
    return explorer
