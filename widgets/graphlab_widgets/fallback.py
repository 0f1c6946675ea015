"""What shows where widgets cannot: on GitHub, in nbconvert, in a terminal."""

import shutil
from collections import Counter
from collections.abc import Sequence

from graphlab.core.operation import Operation
from graphlab.debug.debugger import Debugger
from graphlab.explain.picture import to_graphviz
from graphlab.explain.summary import gradient_text, summarize, value_text

_MOST_ROWS = 40
_MOST_DRAWN = 150
_MOST_USERS = 24  # of one tensor; Graphviz takes seconds over so many long edges


def static_views(debugger: Debugger) -> dict[str, str]:
    """A table as text, and a picture too if the graph is small and Graphviz is installed."""
    recording = debugger.recording()
    operations = recording.plan.operations
    rows = [("node", "op", "value", f"gradient of {recording.plan.loss_label}")]
    for output in (y for operation in operations[:_MOST_ROWS] for y in operation.outputs):
        value, grad = recording.value_and_gradient(output, debugger.position)
        rows.append(
            (
                output.label,
                output.operation.type,
                "" if value is None else value_text(summarize(value)),
                "" if grad is None else gradient_text(summarize(grad)),
            )
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(operations) > _MOST_ROWS:
        lines.append(f"and {len(operations) - _MOST_ROWS:,} more nodes")
    if recording.error:
        lines.append(str(recording.error))
    views = {"text/plain": "\n".join(["graphlab explorer (live in JupyterLab)", *lines])}
    if _is_small(operations) and shutil.which("dot"):
        views["image/svg+xml"] = to_graphviz(debugger).pipe("svg", encoding="utf-8", quiet=True)
    return views


def _is_small(operations: Sequence[Operation]) -> bool:
    if len(operations) > _MOST_DRAWN:
        return False
    users = Counter(source for operation in operations for source in operation.inputs)
    return max(users.values(), default=0) <= _MOST_USERS
