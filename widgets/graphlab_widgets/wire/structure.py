"""A plan as plain data for the page: what no swap or feed changes. js/src/wire.ts reads it."""

import re
from collections.abc import Hashable
from typing import Any

from graphlab.core.frames import Frame
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.source import Source
from graphlab.core.spec import CONST, PLACEHOLDER
from graphlab.core.traits import Trait
from graphlab.debug.plan import RecordingPlan
from graphlab.explain.summary import node_title, shape_phrase
from graphlab.runtime.opaque import lacks_kernel

MOST_NODES = 100_000
Json = dict[str, Any]


def drawn(plan: RecordingPlan) -> dict[Operation, int]:
    """The nodes on the page, which refers to them by these numbers."""
    operations = plan.operations if len(plan.operations) <= MOST_NODES else []
    return {operation: number for number, operation in enumerate(operations)}


def place(source: Source) -> Json:
    """A line of the user's code, with what the JupyterLab extension needs to go there."""
    where = str(source)
    cell = re.fullmatch(r"cell (\d{1,9}), line \d+", where)
    found = {"file": source.file, "line": source.line, "cell": cell and int(cell[1])}
    return {"where": where, "code": source.text, **found}


def structure(plan: RecordingPlan) -> Json:
    """A large graph has few kinds of node and few lines of code, so each is listed once."""
    number, notes = drawn(plan), list(import_record(plan.graph).notes)
    if not number:
        notes.append(
            f"This graph has {len(plan.operations):,} nodes, and the explorer takes at most "
            f"{MOST_NODES:,}. Its .debugger works as usual."
        )
    elif not plan.route.operations and not plan.loss.operation.is_leaf:
        notes.append(f"{plan.loss.label} depends on no float input, so there is no backward pass.")
    frames = dict.fromkeys(frame for operation in number for frame in operation.frame.loops)
    loops = {frame: index for index, frame in enumerate(frames)}
    kinds, nodes = _Kinds(plan, loops), []
    sources = {source: i for i, source in enumerate(dict.fromkeys(op.source for op in number))}
    for operation in number:
        given = () if operation in plan.leaves else operation.inputs
        row = [
            operation.name,
            kinds.number_of(operation),
            sources[operation.source],
            [[number[x.operation], x.index] for x in given],
        ]
        if operation.control_inputs or operation.gradient_of:
            row.append([number[c] for c in operation.control_inputs if c in number])
            row.append(operation.gradient_of and number.get(operation.gradient_of))
        nodes.append(row)
    return {
        "nodes": nodes,
        "kinds": kinds.listed,
        "sources": [place(source) for source in sources],
        "loops": [{"name": f.name, "parent": f.parent and loops.get(f.parent)} for f in loops],
        "loss": plan.loss.label,
        "notes": notes,
    }


class _Kinds:
    def __init__(self, plan: RecordingPlan, loops: dict[Frame, int]) -> None:
        self.plan, self.loops = plan, loops
        self.has_gradient = {*plan.wrt, *plan.route.tensors}
        self.given = {*plan.leaves, *plan.unfed}
        self.listed: list[Json] = []
        self._numbers: dict[Hashable, int] = {}

    def number_of(self, operation: Operation) -> int:
        title, label = node_title(operation)
        heading = None if title == operation.name else title, bool(label)
        roles = tuple(
            (
                y.tensor_type,
                y is self.plan.loss,
                y in import_record(self.plan.graph).fixed,
                y in self.has_gradient,
            )
            for y in operation.outputs
        )
        leaf = operation in self.given
        key = operation.definition, operation.named, operation.frame, heading, leaf, roles
        if key not in self._numbers:
            self._numbers[key] = len(self.listed)
            self.listed.append(self._describe(operation, *heading, leaf, roles))
        return self._numbers[key]

    def _describe(
        self, operation: Operation, title: str | None, labelled: bool, leaf: bool, roles: Any
    ) -> Json:
        literal = operation.definition is CONST and not operation.named
        return {
            "type": operation.type,
            "title": title,
            "labelled": labelled,
            "leaf": leaf,
            "isInput": operation.definition is PLACEHOLDER,
            "literal": literal and operation.outputs[0].shape == (),
            "routes": operation.is_a(Trait.ROUTING),
            "runBy": operation.definition.foreign,
            "opaque": lacks_kernel(operation),
            "loops": [self.loops[frame] for frame in operation.frame.loops],
            "depth": operation.home.depth,
            "outputs": [
                {
                    "dtype": str(type_.dtype),
                    "shape": shape_phrase(type_.shape),
                    "isLoss": is_loss,
                    "fixed": fixed,
                    "hasGradient": has_gradient,
                }
                for type_, is_loss, fixed, has_gradient in roles
            ],
        }
