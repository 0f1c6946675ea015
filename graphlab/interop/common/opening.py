"""Replacing a fused node, such as a long LSTM, by its steps."""

from graphlab.core.collector import few_collections
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import PLACEHOLDER


@few_collections()
def open_fused_nodes(graph: Graph) -> dict[Output, Output]:
    """The graph becomes the one that an import gives. Returns what replaces their outputs."""
    closed, replaced = import_record(graph).closed, dict[Output, Output]()
    for node, record_steps in list(closed.items()):
        replaced |= _open(graph, node, record_steps())
        del closed[node]
    return replaced


def _open(graph: Graph, node: Operation, steps: Graph) -> dict[Output, Output]:
    outer, inner, first = (
        import_record(graph).observed,
        import_record(steps).observed,
        graph.next_order,
    )
    assert outer and inner
    copies: dict[Output, Output] = dict(zip(steps.inputs, node.inputs, strict=True))
    with graph.building(scope=node.name[: node.name.rfind("/") + 1], source=node.source):
        for step in (x for x in steps.operations if x.definition is not PLACEHOLDER):
            inputs, types = [copies[x] for x in step.inputs], [y.tensor_type for y in step.outputs]
            copy = graph.add_operation(step.definition, inputs, step.attrs, types, None)
            copies.update(zip(step.outputs, copy.outputs, strict=True))
            if step.is_leaf:
                graph.stored[copy.outputs[0]] = steps.stored[step.outputs[0]]
    results = {y: copies[z] for y, z in zip(node.outputs, steps.outputs, strict=True)}
    graph.replace(node, first, results)
    outer.values.update((copies[y], value) for y, value in inner.values.items())
    for table in (outer.values, outer.gradients):
        table.update({new: table.pop(old) for old, new in results.items() if old in table})
    for slot in range(len(node.inputs)):
        outer.contributions.pop((node, slot), None)
    outer.loss = results.get(outer.loss, outer.loss)  # type: ignore[arg-type]
    if outer.failure and outer.failure.operation is node:
        outer.failure = outer.failure._replace(operation=results[node.outputs[0]].operation)
    return results
