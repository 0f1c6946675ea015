"""Building the backward pass as more nodes of the graph."""

import itertools
from collections.abc import Iterable
from typing import Any

from graphlab import ops
from graphlab.autodiff.backward_graph import BackwardGraph, shaped_like, zeros
from graphlab.autodiff.registry import GradientRegistry, as_registry
from graphlab.autodiff.route import find_route
from graphlab.autodiff.rule_set import RuleSet, warn_if_unmatched
from graphlab.core.collector import few_collections
from graphlab.core.errors import GraphError, ShapeError, unknown_name
from graphlab.core.frames import ROOT, Frame
from graphlab.core.graph import Graph, upstream
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import is_known, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.framework.dispatch import not_tracing, tracing
from graphlab.runtime.needs import refuse_in_loop


@few_collections()
def gradients(
    y: Output,
    xs: Iterable[Output | str] | Output | str,
    *,
    rules: GradientRegistry | None = None,
    seed: Any = None,
    unconnected: str = "none",
) -> list[Any]:
    """Add nodes for the gradient of `y` with respect to each of `xs`, and return their outputs.

    Args:
        y: What to differentiate. If it is not a scalar, its elements are summed.
        xs: Outputs of the same graph, or their names.
        rules: The rules to use; by default `gl.rules`.
        seed: The gradient of `y` itself; by default ones.
        unconnected: The result for an x that no gradient can reach: "none" or "zero". An x
            that is used only by a branch that a run does not take always gets zeros.
    """
    if not isinstance(y, Output):
        raise GraphError(f"gl.gradients takes a graph's Output, not {y!r}. For functions: gl.grad.")
    if unconnected not in ("none", "zero"):
        raise unknown_name("choice for unconnected", unconnected, ("none", "zero"))
    graph, rule_set = y.graph, as_registry(rules).snapshot()
    y, wrt = graph[y], graph.outputs_for(xs)
    frame = graph.context.frame or ROOT
    for tensor in (y, *wrt):
        if not frame.can_read(tensor.operation.home):
            refuse_in_loop(tensor, "given to gl.gradients")
    if not tracing.get():  # else nodes are still to come, or to be named
        warn_of_unmatched_nodes(rule_set, graph)
    route = find_route(y, wrt, _first_values(y, frame))
    with graph.lock:
        number, first = next(graph.gradient_scopes), graph.next_order
    scope = f"gradients_{number}/" if number else "gradients/"
    backward = BackwardGraph(graph, route, rule_set, scope)

    def added() -> list[Operation]:
        """This call's nodes, with those of any call that a rule made. Threads add others."""
        ours: set[Operation] = set()
        newest = graph.added_since(first)
        for operation in newest:
            if operation.name.startswith(scope) or operation.gradient_of in ours:
                ours.add(operation)
        return [operation for operation in newest if operation in ours]

    try:
        with graph.running(), not_tracing(), graph.building(frame=frame):
            results = _build(backward, y, wrt, seed, unconnected == "zero")
            graph.remove(_unused(added(), results, rule_set))
    except BaseException:
        with graph.lock:
            graph.remove(added())
            # Give the scope's number back, unless another call has taken the next.
            following = next(graph.gradient_scopes)
            graph.gradient_scopes = itertools.count(
                number if following == number + 1 else following
            )
        raise
    return results


def warn_of_unmatched_nodes(rule_set: RuleSet, graph: Graph) -> None:
    """A choice for a whole op type may be meant for other graphs, but hardly one with `at=`."""
    for place in rule_set.places():
        if place.at is not None:
            warn_if_unmatched(place, graph.operations)


def _first_values(y: Output, frame: Frame) -> set[Output]:
    """A gradient that is taken inside a loop stays within the iteration."""
    nodes = upstream([y.operation]) if frame.depth else []
    entering = [node for node in nodes if node.is_a("Enter") and node.leads_to in frame.loops]
    return {node.outputs[0] for node in entering if not node.attrs["is_constant"]}


def _build(
    backward: BackwardGraph, y: Output, wrt: list[Output], seed: Any, always: bool
) -> list[Any]:
    found = backward.found
    with backward.on_behalf_of(y.operation):
        found[y] = _seed(y, seed)
        if any(operation.is_a(Trait.ROUTING) for operation in backward.route.operations):
            found[y] = ops.gate(found[y], y)  # a dead y has no gradient, not one of zero
    backward.build()
    for x in wrt:
        with backward.on_behalf_of(x.operation):
            if x not in found and always:
                found[x] = ops.zeros_like(_never_dead(x))
            elif x in found and found[x] in backward.maybe_dead:
                found[x] = shaped_like(
                    ops.merge([found[x], ops.gate(zeros(_never_dead(x)), y)])[0], x
                )
    return [found.get(x) for x in wrt]


def _never_dead(x: Output) -> Output:
    """For its shape. A weight with a control input is dead where its branch is not taken."""
    operation = x.operation
    if operation.is_leaf and operation.control_inputs and is_known(x.shape):
        shape: Any = x.shape
        zeros: Output = ops.broadcast_to(x.graph.constant(0, x.dtype), shape)
        return zeros
    return x


def _seed(y: Output, seed: Any) -> Any:
    if seed is None:
        return ops.ones_like(y)
    seed = y.graph[seed] if isinstance(seed, Output) else y.graph.constant(seed, y.dtype)
    if seed.shape != () and not shapes_fit(seed.shape, y.shape):
        raise ShapeError(f"The seed has shape {seed.shape}, but {y.label!r} has {y.shape}.")
    return ops.broadcast_like(ops.to_dtype(seed, y.dtype), y)


def _unused(added: list[Operation], results: list[Any], rule_set: RuleSet) -> list[Operation]:
    """Our rules build a gradient for every input, wanted or not. What a user's rule built
    stays, since it may have kept a tensor to fetch."""
    roots = [result.operation for result in results if result is not None]
    for operation in added:
        rule = operation.gradient_of and rule_set.rule_for(operation.gradient_of)
        if rule and not rule.builtin:
            roots.append(operation)
    new = set(added)
    used = set(upstream(roots, stop_at=lambda output: output.operation not in new))
    return [operation for operation in added if operation not in used]
