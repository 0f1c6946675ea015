"""A copy of a debugger's graph, with some nodes computed in another way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.autodiff.registry import frozen
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import TensorType, is_float
from graphlab.debug.debugger import Debugger
from graphlab.ops.framework.kernel import infer

Edit = Callable[["Site"], Any]
"""It returns what stands in the place of the node's first result."""


@dataclass
class Site:
    """A node, as an edit sees it."""

    node: Operation
    inputs: list[Output]
    """Those of the new graph."""
    copies: Mapping[Output, Output]
    results: list[Output] = field(default_factory=list)

    def rebuilt(self, inputs: Mapping[int, Any] | None = None, **attrs: Any) -> Output:
        """The node itself, with other tensors in some slots, and other settings."""
        node, graph = self.node, self.inputs[0].graph if self.inputs else None
        given = [(inputs or {}).get(slot, x) for slot, x in enumerate(self.inputs)]
        attrs, types = {**node.attrs, **attrs}, [y.tensor_type for y in node.outputs]
        if not node.definition.builtin:  # it was made for these very dtypes
            given = [ops.to_dtype(x, old.dtype) for x, old in zip(given, node.inputs, strict=True)]
        elif attrs != node.attrs or any(
            x.tensor_type != old.tensor_type for x, old in zip(given, node.inputs, strict=True)
        ):
            types = infer(node.definition, [x.tensor_type for x in given], attrs)
        assert graph
        name = node.name.rpartition("/")[2]
        self.results = list(graph.add_operation(node.definition, given, attrs, types, name).outputs)
        return self.results[0]


def rewritten(debugger: Debugger, edits: Mapping[Operation, Edit], widen: bool = False) -> Debugger:
    """A new debugger on the same numbers and rules. With `widen`, float32 stands for float16."""
    recording, old, graph = debugger.recording(), debugger.graph, Graph()
    if recording.plan.routed or recording.plan.fed or recording.plan.part:
        raise GraphError("Only a graph without branches, loops and fed nodes can be rewritten.")
    copies: dict[Output, Output] = {}
    for node in recording.plan.operations:
        scope = node.name[: node.name.rfind("/") + 1]
        with graph.building(scope=scope, source=node.source):
            if node.is_leaf:
                (y,), value = node.outputs, recording.values[node.outputs[0]]
                value = value.astype("float32") if widen and value.dtype == np.float16 else value
                type_ = TensorType(value.dtype, y.shape, y.tensor_type.weak)
                copies[y] = graph.add_leaf(node.definition, node.name[len(scope) :], type_, value)
                continue
            site = Site(node, [copies[x] for x in node.inputs], copies)
            is_narrowing = widen and node.is_a("Cast") and node.outputs[0].dtype == np.float16
            if is_narrowing:
                first = site.rebuilt(dtype=np.dtype("float32"))
            else:
                # What an edit adds has a scope of its own, so that it takes no later node's name.
                with graph.building(scope=f"{node.name}_fix/" if node in edits else scope):
                    first = edits[node](site) if node in edits else site.rebuilt()
            copies.update(zip(node.outputs, [first, *site.results[1:]], strict=True))
    graph.on_device = old.on_device or recording.backend.on_device
    graph.list_leaves(
        [copies[x] for x in old.inputs if x in copies],
        [copies[x] for x in old.variables.values() if x in copies],
    )
    graph.outputs = [
        copies[debugger.loss],
        *(copies[y] for y in old.outputs if y in copies and y is not debugger.loss),
    ]
    # The code must still take the path that was recorded. A float that it only read may change.
    graph.guards.update(
        (copies[y], guard) for y, guard in old.guards.items() if y in copies and not is_float(y)
    )
    record, trained = import_record(graph), import_record(old).trained
    record.trained = trained and [copies[x] for x in trained if x in copies]
    record.fixed = {copies[x] for x in import_record(old).fixed if x in copies}
    wrt = debugger.chosen_wrt and [copies[x] for x in debugger.chosen_wrt]
    return Debugger(graph, graph.outputs[0], wrt=wrt, rules=frozen(recording.rule_set))
