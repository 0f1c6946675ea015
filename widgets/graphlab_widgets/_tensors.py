"""What the page can ask about one tensor's numbers."""

from typing import Any

from graphlab.debug.debugger import Debugger
from graphlab_widgets._heatmap import heatmap


class Tensors:
    def __init__(self, debugger: Debugger) -> None:
        self.debugger = debugger

    def answer(self, node: str, output: int, position: int) -> tuple[Any, list[bytes]]:
        """Heatmaps of a tensor's value and gradient, as of the page's position."""
        recording = self.debugger._recording()
        tensor = self.debugger.graph.operation(node).outputs[output]
        arrays = dict(zip(("value", "gradient"), recording.on_show(tensor, position), strict=True))
        maps = {
            k: heatmap(a, recording.backend) for k, a in arrays.items() if a is not None and a.size
        }
        described = [{"of": key, **description} for key, (description, _) in maps.items()]
        return described, [cells for _, cells in maps.values()]
