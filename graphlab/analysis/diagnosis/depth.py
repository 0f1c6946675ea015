"""Gradients that shrink or grow on their way back.

The measure is the norm of the activations' gradients, along the path that carries most of each.
That of the weights would show nothing: where gradients explode, all weights' are equally huge.
"""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from graphlab.analysis.diagnosis.advice import near_singularity
from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.wording import factor, span
from graphlab.core.operation import Operation
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.explain.summary import function_of, number
from graphlab.runtime.visits import ValueKey, tensor_of

# These are powers of ten.
DRIFT = 4.0
"""How far a gradient may shrink or grow along a path."""
FAST_DRIFT, FAST = 3.0, 0.25
"""How far it may grow if each layer adds this much."""
ONE_STEP = 1.5
"""The most that one op counts for: a small gate or a loss scale is no matter of depth."""
JUMP = 3.0
"""A single op's factor that is a fault by itself, if a parameter's gradient shows it."""
REPEATS = 4
"""How often the op at fault must occur on a path for depth to be the cause."""


class Link(NamedTuple):
    """How a value gets most of its gradient."""

    step: int
    key: ValueKey
    result: ValueKey
    gain: float
    """The power of ten by which the norm changes from `result` to `key`."""


class Stretch(NamedTuple):
    """The links that end at a value, and over which its gradient has drifted furthest."""

    length: int = 0
    drift: float = 0


def find_drift(case: Case) -> Iterator[Finding]:
    evidence, flow = case.evidence, case.flow
    links = _links(evidence, flow)
    computed = (link for key, link in links.items() if evidence.behind(key) in evidence.made_at)
    inner = {link.result for link in computed}
    growing = list(_along_paths(evidence, flow, links, inner, 1))
    yield from growing or _jumps(evidence, flow, links)
    yield from _along_paths(evidence, flow, links, inner, -1)


def _links(evidence: Evidence, flow: Flow) -> dict[ValueKey, Link]:
    """In the order of the backward pass."""
    links: dict[ValueKey, Link] = {}
    largest: dict[ValueKey, float] = {}
    for step in evidence.backward:
        sizes = {y: evidence.gradient_norm(y) for y in evidence.outputs(step)}
        results = [y for y in sizes if y in links or y is evidence.loss]
        if not results:
            continue
        result = max(results, key=sizes.__getitem__)
        for slot, key in evidence.inputs(step):
            sent, size = evidence.sent_norms(step)[slot], evidence.gradient_norm(key)
            if key in flow.live and sent and sent > largest.get(key, 0) and 0 < size < math.inf:
                is_neutral = evidence.operation(step).is_a(Trait.GAIN_NEUTRAL, Trait.PASS_THROUGH)
                gain = math.log10(size) - math.log10(sizes[result]) if not is_neutral else 0
                links.pop(key, None)
                links[key], largest[key] = Link(step, key, result, gain), sent
    return links


def _path(links: dict[ValueKey, Link], key: ValueKey, length: int) -> list[Link]:
    """From a value towards the loss."""
    path: list[Link] = []
    while key in links and len(path) < length:
        path.append(links[key])
        key = links[key].result
    return path


def _along_paths(
    evidence: Evidence, flow: Flow, links: dict[ValueKey, Link], inner: set[ValueKey], sign: int
) -> Iterator[Finding]:
    """Growth for a sign of 1, shrinking for -1."""
    stretches: dict[ValueKey, Stretch] = defaultdict(Stretch)
    for key, link in links.items():
        if flow.is_term(link.step):
            continue  # the weight of a term of the loss
        before = stretches[link.result]
        drift = before.drift + max(-ONE_STEP, min(sign * link.gain, ONE_STEP))
        stretches[key] = Stretch(before.length + 1, drift) if drift > 0 else Stretch()
    # Judge where a path ends, at the first layer: a dip that is made up for does no harm.
    ends = [key for key in links if key not in inner and evidence.behind(key) in evidence.made_at]
    ends = [key for key in ends if stretches[key].drift >= (FAST_DRIFT if sign > 0 else DRIFT)]
    seen: set[ValueKey] = set()
    told: set[Hashable] = set()
    for end in sorted(ends, key=lambda key: -stretches[key].drift):
        near = _path(links, end, min(stretches[end].length, 8))
        if near[-1].key in seen:  # it joins a path that has been looked at
            continue
        path = _path(links, end, stretches[end].length)
        seen.update(link.key for link in path)
        finding = _of_path(evidence, flow, path, sign)
        # All the time steps, layers and gates of a recurrent layer are one cause.
        if finding and (cause := _cause_of(evidence, finding.node, path)) not in told:
            told.add(cause)
            yield finding


def _cause_of(evidence: Evidence, node: Operation, path: list[Link]) -> Hashable:
    return node.source if _is_recurrent(evidence, path) else evidence.site(node)


def _of_path(evidence: Evidence, flow: Flow, path: list[Link], sign: int) -> Finding | None:
    by_type: dict[str, list[Link]] = defaultdict(list)
    for link in path:
        if evidence.is_measured(link.key) and evidence.is_measured(link.result):
            by_type[evidence.operation(link.step).type].append(link)
    repeated = [links for links in by_type.values() if len(links) >= REPEATS - 1]
    if not repeated:
        return None
    culprits = max(repeated, key=lambda links: sign * sum(link.gain for link in links))
    steps = [link.step for link in path]
    path = path[steps.index(culprits[0].step) : steps.index(culprits[-1].step) + 1]
    total = sum(link.gain for link in path)
    if not all(evidence.is_measured(link.key) for link in path):  # only its ends can be trusted
        total = math.log10(
            evidence.gradient_norm(path[0].key) / evidence.gradient_norm(path[-1].result)
        )
    count = sum(sign * link.gain > 0.01 for link in culprits)
    is_fast = sign > 0 and total >= FAST_DRIFT and total >= FAST * len(culprits)
    is_deep = count >= REPEATS or (count == REPEATS - 1 and sign * total >= 1.5 * DRIFT)
    # A few large factors among many near 1 are no matter of depth.
    is_steady = sign * statistics.median(link.gain for link in culprits) * len(culprits) >= 1
    if not (is_deep and is_steady) or not (sign * total >= DRIFT or is_fast):
        return None
    site = {link.step: evidence.site(evidence.operation(link.step)) for link in culprits}
    repeats = Counter(site[link.step] for link in culprits)
    link = max(culprits, key=lambda link: (repeats[site[link.step]], sign * link.gain))
    operation, name = evidence.operation(link.step), function_of(evidence.operation(link.step))
    each = factor(10 ** (sum(link.gain for link in culprits) / len(culprits)))
    first, last = tensor_of(path[0].key), tensor_of(path[-1].result)
    norms = [number(evidence.gradient_norm(key)) for key in (path[-1].result, path[0].key)]
    message = (
        f"The gradient's norm {'grows' if sign > 0 else 'falls'} from {norms[0]} at {last.label} "
        f"to {norms[1]} at {first.label}. It passes {name} {len(culprits)} times on the way, "
        f"which multiplies it by about {each} each time."
    )
    severity: Severity = "warning"
    is_recurrent = _is_recurrent(evidence, path)
    fix = _fix(operation.is_a(Trait.MATRIX_PRODUCT), is_recurrent, sign, name)
    if sign < 0 and is_recurrent and _is_gated(evidence, path):
        fix = "If the task needs a long memory, start the forget gate's bias at 1 or more."
        severity, message = "note", f"{message} The gates can learn to open. Is that enough?"
    if sign < 0 and culprits is by_type.get("Add"):
        severity = "note"  # its terms cancel, as they do near a fixed point
        message += " An iteration that converges forgets where it started. Is that meant?"
    normalised = sum(_normalises(evidence, step) for step in steps)
    is_mild = not (is_fast and total >= 2 * DRIFT)
    if sign < 0:  # through the small weights of one residual branch after another
        is_mild = operation.is_a(Trait.MATRIX_PRODUCT) and not is_recurrent and total > -2 * DRIFT
    if is_mild and normalised >= len(culprits) / 2:
        severity = "note"
        message += " With norms that is usual at the start. Does it last into training?"
    far = [link.key for link in path[: len(path) if sign > 0 else len(path) // 2]]
    reached = evidence.ancestors(far, lambda key: key in flow.live)
    harmed = evidence.parameters_text(evidence.parameters_among(reached))
    consequence = f"An update would throw {harmed} far off."
    if sign < 0:
        consequence = f"Almost no gradient is left for {harmed}."
        if is_recurrent:
            consequence = "The early steps have almost no effect on what is learned."
    return evidence.finding(
        "exploding" if sign > 0 else "vanishing",
        severity,
        link.step,
        title=f"The gradient {'explodes' if sign > 0 else 'vanishes'} through {operation.name}",
        message=message,
        fix=fix,
        tensor=tensor_of(link.key),
        consequences=[consequence],
        reached=reached,
    )


def _normalises(evidence: Evidence, step: int) -> bool:
    """A norm layer, or one written out: a tensor is scaled by a statistic of its own."""
    operation = evidence.operation(step)
    if not operation.is_a("Mul", "Div"):
        return operation.is_a(Trait.NORM_LAYER)
    scale, scaled = sorted(evidence.operands(step), key=lambda x: evidence.values[x].size)
    if evidence.values[scale].size == evidence.values[scaled].size:
        return False
    near = [scale]
    for _ in range(8):  # enough for a square, a mean, an epsilon, a root and their casts
        near = [
            x for y in near if y in evidence.made_at for x in evidence.operands(evidence.made_at[y])
        ]
        if evidence.behind(scaled) in set(map(evidence.behind, near)):
            return True
    return False


def _is_recurrent(evidence: Evidence, path: list[Link]) -> bool:
    """Whether a path passes one weight again and again, or is in a loop."""
    uses = Counter(
        evidence.behind(key)
        for link in path
        if evidence.operation(link.step).is_a(Trait.MATRIX_PRODUCT)
        for key in evidence.operands(link.step)
    )
    in_loop = any(evidence.visits[link.step].iteration for link in path)
    return in_loop or max(uses.values(), default=0) >= REPEATS or _is_gated(evidence, path)


def _is_gated(evidence: Evidence, path: list[Link]) -> bool:
    """Whether the path is an LSTM's or a GRU's: a gate scales it, step after step."""
    gates = [
        key
        for link in path
        if evidence.operation(link.step).is_a("Mul")
        for key in evidence.operands(link.step)
        if key is not link.key and evidence.made_by(evidence.behind(key), "Sigmoid")
    ]
    return len(gates) >= REPEATS


def _fix(is_product: bool, is_recurrent: bool, sign: int, name: str) -> str:
    if is_recurrent and sign > 0:
        return "Clip the gradient's norm, and start the recurrent weights orthogonal, or smaller."
    if is_recurrent:
        return (
            "Use a gated cell (LSTM, GRU) with its forget gate biased open, start the recurrent "
            "weights orthogonal, or take the loss at more of the steps."
        )
    if is_product:
        return (
            f"Start with {'smaller' if sign > 0 else 'larger'} weights, scaled to the layer's "
            "width (Kaiming for ReLU, Xavier for tanh), or add norms and residual connections."
        )
    if sign > 0:
        return f"Use fewer {name} nodes in a row, add residual connections, or clip the gradient."
    return (
        f"Replace {name} with an op that keeps a slope near 1, such as ReLU or a well-scaled tanh, "
        "or add norms and residual connections."
    )


def _jumps(evidence: Evidence, flow: Flow, links: dict[ValueKey, Link]) -> Iterator[Finding]:
    """Single ops that blow a parameter's gradient up, such as a division by almost 0."""
    worst: dict[ValueKey, tuple[float, Link | None]] = defaultdict(lambda: (0.0, None))
    growth: dict[ValueKey, float] = defaultdict(float)
    for key, link in links.items():
        gain = _own_gain(evidence, flow, link)
        growth[key] = growth[link.result] + gain
        worst[key] = (gain, link) if gain > worst[link.result][0] else worst[link.result]
    groups: dict[Hashable, list[tuple[ValueKey, Link]]] = defaultdict(list)
    for x in evidence.parameters:
        gain, culprit = worst[x]
        is_huge = evidence.gradient_norm(x) >= 10**DRIFT
        if culprit and gain >= JUMP and growth[x] >= JUMP and is_huge:
            groups[evidence.site(evidence.operation(culprit.step))].append((x, culprit))
    for group in groups.values():
        link, harmed = group[0][1], [tensor_of(x) for x, _ in group]
        operation = evidence.operation(link.step)
        cause = evidence.input(link.step, 1) if operation.is_a("Div") else link.key
        if operation.is_a("Mul", Trait.MATRIX_PRODUCT):
            cause = _other_factor(evidence, link)
        largest = max(evidence.gradient_norm(x) for x in harmed)
        near_zero = operation.definition.singular and evidence.norm(evidence.values[link.result])
        last = evidence.values[evidence.operands(link.step)[-1]]
        is_square = operation.is_a("Pow") and not is_unkept(last) and float(last.min()) >= 1
        fix = "Bring the numbers near 1: standardise the inputs and the targets."
        if near_zero and not is_square and (advice := near_singularity(operation)):
            fix = f"{advice} If there is an epsilon already, it is too small."
        yield evidence.finding(
            "exploding",
            "warning",
            link.step,
            title=f"The gradient explodes at {operation.name}",
            message=f"{function_of(operation)} multiplies the gradient by "
            f"{factor(10 ** min(worst[group[0][0]][0], 300))}, since {tensor_of(cause).label} "
            f"{span(evidence.values[cause])}.",
            fix=fix,
            tensor=tensor_of(cause),
            consequences=[
                f"The gradient of {evidence.parameters_text(harmed)} has a norm of up to "
                f"{number(largest)}."
            ],
            reached=evidence.ancestors([link.key], lambda key: key in flow.live),
        )


def _other_factor(evidence: Evidence, link: Link) -> ValueKey:
    return next((key for key in evidence.operands(link.step) if key is not link.key), link.key)


def _own_gain(evidence: Evidence, flow: Flow, link: Link) -> float:
    """A link's gain, less what comes from adding up many elements, or from a loss scale."""
    operation = evidence.operation(link.step)
    if not (evidence.is_measured(link.key) and evidence.is_measured(link.result)):
        return 0
    if flow.is_sum(link.step) and (link.result in flow.terms or not operation.is_a("Mul", "Div")):
        return min(link.gain, 0)
    if operation.is_a("Mul", Trait.MATRIX_PRODUCT):
        other = evidence.values[_other_factor(evidence, link)]
        typical = evidence.norm(other) / math.sqrt(other.size)
        return min(link.gain, math.log10(typical)) if 0 < typical < math.inf else 0
    copies = evidence.values[link.result].size / evidence.values[link.key].size
    return link.gain - math.log10(max(copies, 1)) / 2
