"""A gradient from the numbers that the tracer holds, with no backward graph.

Where tensors are small, building a node costs several times as much as computing it. Where they
are large the graph is quicker, since it leaves out the gradients that nobody asked for.
"""

from graphlab.autodiff.backward import Gradients, walk_backward
from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.route import find_route
from graphlab.autodiff.rule_set import RuleSet
from graphlab.core.errors import GraphlabError
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.interop.tracing.tracer import Tracer
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.visits import Visit, plain_visits

_MEAN_SIZE = 2**14  # elements


def direct_gradients(
    tracer: Tracer, y: Output, xs: list[Output], rule_set: RuleSet
) -> list[Array] | None:
    """None if this needs the graph: for a swapped rule or a user's op, which may look at the nodes
    and their names, for branches and loops, and for an error that names its node."""
    if not (rule_set.is_default and is_float(y)):
        return None
    route, backend = find_route(y, xs), tracer.backend
    kinds = {operation.definition for operation in tracer.graph.operations}
    if not all(kind.builtin and Trait.ROUTING not in kind.traits for kind in kinds):
        return None
    values = tracer.values_of([y.operation, *route.operations])
    rules = rule_set.rules_for(route.operations)
    if values is None or sum(value.size for value in values.values()) > _MEAN_SIZE * len(values):
        return None

    def apply_rule(visit: Visit, upstream: Gradients) -> Gradients:
        return send_back(rules[visit.operation], visit.operation, upstream, route.tensors, values)

    with backend.computing(), not_tracing():
        found = {y: backend.library.ones_like(values[y])}
        try:
            for _ in walk_backward(plain_visits(route.operations), found, apply_rule):
                pass
        except GraphlabError:
            return None
        zeros = backend.library.zeros_like
        return [found[x] if x in found else zeros(tracer.value(x)) for x in xs]
