"""A graph as data for the page: what no swap or feed changes."""

import re
from collections.abc import Hashable

from graphlab.core.frames import Frame
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import Source
from graphlab.core.spec import CONST, PLACEHOLDER
from graphlab.core.tensor_type import is_float
from graphlab.core.traits import Trait
from graphlab.debug.as_debugger import EmptyGraph
from graphlab.debug.plan import RecordingPlan
from graphlab.explain.summary import node_title, shape_phrase
from graphlab.runtime.opaque import lacks_kernel
from graphlab_widgets.wire.schema import NodeInfo, NodeKind, Place, Structure

MOST_NODES = 100_000


def node_numbers(plan: RecordingPlan) -> dict[Operation, int]:
    """The nodes on the page, which refers to them by these numbers."""
    operations = plan.operations if len(plan.operations) <= MOST_NODES else []
    return {operation: number for number, operation in enumerate(operations)}


def place(source: Source) -> Place:
    """A line of the user's code, with what the JupyterLab extension needs to go there."""
    where = str(source)
    in_cell = re.fullmatch(r"cell (\d{1,9}), line \d+", where)  # a saved graph has only this text
    cell = int(in_cell[1]) if in_cell else None
    text = source.file_text if cell is not None else ""
    return Place(
        where=where, code=source.text, file=source.file, line=source.line, cell=cell, cellText=text
    )


def structure(plan: RecordingPlan) -> Structure:
    """A large graph has few kinds of node and few lines of code, so each is listed once."""
    number, notes = node_numbers(plan), list[str]()
    if not number:
        notes.append(
            f"This graph has {len(plan.operations):,} nodes, and the explorer takes at most "
            f"{MOST_NODES:,}. Its .debugger works as usual."
        )
    elif isinstance(plan.graph, EmptyGraph):
        notes.append("This graph has no nodes.")
    elif not is_float(plan.loss):
        notes.append(f"{plan.loss.label} is {plan.loss.dtype}, so there is no backward pass.")
    elif not plan.route.operations and not plan.loss.operation.is_leaf:
        notes.append(f"{plan.loss.label} depends on no float input, so there is no backward pass.")
    frames = dict.fromkeys(frame for operation in number for frame in operation.frame.loops)
    loops: dict[Frame | None, int] = {frame: index for index, frame in enumerate(frames)}
    kinds = _Kinds(plan, loops)
    sources = {source: i for i, source in enumerate(dict.fromkeys(op.source for op in number))}

    def node(operation: Operation) -> NodeInfo:
        inputs = () if operation in plan.leaves else operation.inputs
        return {
            "name": operation.name,
            "kind": kinds.number_of(operation),
            "place": sources[operation.source],
            "inputs": [{"node": number[x.operation], "output": x.index} for x in inputs],
            "controls": [number[c] for c in operation.control_inputs if c in number],
            "gradientOf": number.get(operation.gradient_of) if operation.gradient_of else None,
        }

    return {
        "nodes": list(map(node, number)),
        "kinds": kinds.listed,
        "places": [place(source) for source in sources],
        "loops": [{"name": f.name, "parent": loops.get(f.parent)} for f in frames],
        "loss": plan.loss_label,
        "notes": notes,
    }


class _Kinds:
    def __init__(self, plan: RecordingPlan, loops: dict[Frame | None, int]) -> None:
        self.plan, self.loops = plan, loops
        self.has_gradient = {*plan.wrt, *plan.route.tensors}
        self.given = {*plan.leaves, *plan.unfed}
        observed = import_record(plan.graph).observed
        self.real_dtypes = observed.dtypes if observed else {}
        self.fixed = import_record(plan.graph).fixed
        self.listed: list[NodeKind] = []
        self._numbers: dict[Hashable, int] = {}

    def _role(self, y: Output) -> Hashable:
        is_loss, dtype = y is self.plan.loss, self.real_dtypes.get(y)
        return y.tensor_type, dtype, is_loss, y in self.fixed, y in self.has_gradient

    def number_of(self, operation: Operation) -> int:
        title, label = node_title(operation)
        heading = None if title == operation.name else title, bool(label)
        roles = tuple(map(self._role, operation.outputs))
        leaf = operation in self.given
        key = operation.definition, operation.named, operation.frame, heading, leaf, roles
        if key not in self._numbers:
            self._numbers[key] = len(self.listed)
            self.listed.append(self._describe(operation, *heading, leaf))
        return self._numbers[key]

    def _describe(
        self, operation: Operation, title: str | None, labelled: bool, leaf: bool
    ) -> NodeKind:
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
                    "dtype": self.real_dtypes.get(y) or str(y.tensor_type.dtype),
                    "isFloat": is_float(y),
                    "shape": shape_phrase(y.tensor_type.shape),
                    "scalar": y.tensor_type.shape == (),
                    "isLoss": y is self.plan.loss,
                    "fixed": y in self.fixed,
                    "hasGradient": y in self.has_gradient,
                }
                for y in operation.outputs
            ],
        }
