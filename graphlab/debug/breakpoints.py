"""Where a debugger's `run` stops."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from graphlab.core.errors import unknown_name
from graphlab.core.graph import TensorRef
from graphlab.core.source import warn
from graphlab.core.spec import definitions
from graphlab.debug.plan import RecordingPlan
from graphlab.debug.step import Step

Condition: TypeAlias = Callable[[Step], Any]


class Breakpoint(NamedTuple):
    where: str | Condition
    """An op type, a node's name, or a function of the step."""
    phase: str | None

    def is_hit(self, step: Step) -> bool:
        if self.phase not in (None, step.phase):
            return False
        if callable(self.where):
            return bool(self.where(step))
        operation = step.operation
        names = {operation.name, operation.type}
        if step.phase == "backward":
            names.update(x.operation.name for x in operation.inputs if x.operation.is_leaf)
        return self.where in names


def make_breakpoint(
    plan: RecordingPlan, where: TensorRef | Condition, phase: str | None
) -> Breakpoint:
    graph = plan.graph
    if phase not in (None, "forward", "backward"):
        raise unknown_name("phase", phase, ("forward", "backward"))
    if callable(where):
        return Breakpoint(where, phase)
    if not isinstance(where, str) or where in graph:
        return Breakpoint(graph.operation(where).name, phase)
    if where not in definitions:
        raise unknown_name("op type or node", where, [*definitions, *graph.operations_by_name])
    if all(operation.type != where for operation in plan.operations):
        warn(f"This graph has no {where} step, so the breakpoint will not be reached.")
    return Breakpoint(where, phase)
