"""A leaf's gradient as a sum over its paths to the loss."""

import math
from collections import defaultdict

from graphlab.autodiff.dispatch import send_back
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.debug.recording import Recording
from graphlab.explain.summary import name_of, number
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.visits import ValueKey, tensor_of
from graphlab_widgets.wire.schema import PathInfo, PathSum

_MOST_STEPS = 600
_MOST_PATHS = 16


def slope(recording: Recording, step: int, port: int, slot: int, index: tuple[int, ...]) -> float:
    """By what a backward step multiplied the gradient on its way from an output to an input."""
    visit = recording.steps[step]
    upstream, sent = recording.upstream(visit), recording.contributions(step)[slot]
    arrived = upstream[port]
    alone = sum(grad is not None for grad in upstream) == 1
    if arrived is None or not alone or not 0 < abs(float(arrived[index])) < float("inf"):
        # The recording cannot tell, so ask the rule what it does with 1.
        values, operation = recording.forward.values_at(visit), visit.operation
        arrived = recording.backend.library.ones_like(values[operation.outputs[port]])
        ones: list[Array | None] = [arrived if i == port else None for i in range(len(upstream))]
        wanted = recording.plan.route.tensors
        with not_tracing():
            sent = send_back(recording.rules[operation], operation, ones, wanted, values)[slot]
    return 0.0 if sent is None else float(sent[index]) / float(arrived[index])


def paths(recording: Recording, leaf: Output) -> PathSum | str | None:
    """Each path's nodes, factors and product; or why they are not listed."""
    loss, senders, values = recording.plan.loss, recording.forward.senders, recording.values
    if recording.error or leaf not in senders:
        return None
    if len(recording.steps) > _MOST_STEPS:
        return "Paths are listed for small graphs only."
    # From the loss backwards: a value's paths are complete once its node takes its step.
    found: dict[ValueKey, list[list[tuple[int, int, int]]]] = defaultdict(list, {loss: [[]]})
    for step in range(recording.forward.length, len(recording.steps)):
        visit = recording.steps[step]
        for slot, key in enumerate(visit.inputs):
            for port, output in enumerate(visit.outputs if key in senders else ()):
                onward = ([(step, port, slot), *path] for path in found.get(output, ()))
                found[key] = [*found[key], *onward][: _MOST_PATHS + 1]  # type: ignore[index]
    if len(found[leaf]) > _MOST_PATHS:
        return f"There are more than {_MOST_PATHS} paths from here to the loss."
    hops = {hop for path in found[leaf] for hop in path}
    result = {hop: recording.steps[hop[0]].outputs[hop[1]] for hop in hops}
    if any(values[key].ndim for key in (leaf, *result.values())):
        return "Paths are listed only where every tensor along them is a scalar."
    factor = {hop: slope(recording, *hop, ()) for hop in hops}
    rows, total = list[PathInfo](), 0.0
    for path in found[leaf]:
        product = math.prod((factor[hop] for hop in path), start=1.0)
        total += product
        results = {hop: tensor_of(result[hop]) for hop in path}
        shown = [h for h in path if factor[h] != 1 or not results[h].operation.is_a(Trait.ROUTING)]
        nodes = [name_of(leaf), *(name_of(results[hop]) for hop in shown)]
        factors = [number(factor[hop]) for hop in shown]
        rows.append({"nodes": nodes, "factors": factors, "product": number(product)})
    gradient = float(recording.gradients.get(leaf, 0))
    return {"rows": rows, "sum": number(total), "gradient": number(gradient)}
