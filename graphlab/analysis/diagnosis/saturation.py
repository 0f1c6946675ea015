"""Curves and softmaxes that let almost none of the gradient through."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.curves import FLAT, Curve, curves_in
from graphlab.analysis.diagnosis.evidence import Evidence, first_of
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.probabilities import Probability
from graphlab.analysis.diagnosis.wording import also_at, factor, span
from graphlab.backends import xp
from graphlab.core.errors import NotKeptError
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.runtime.visits import ValueKey, tensor_of

SATURATED = 0.8
"""The share of an S-shaped curve's inputs at which it is flat."""
PEAKED = 0.6
"""The share of a softmax's rows in which one element has over 99% of the weight."""
HELD_BACK = 0.2
"""The share of the gradient that pulls those back. Less means a confident, correct prediction."""
DEAD = 0.9
"""The share of a layer's units that are off for every example."""
NEGLIGIBLE = 1e-6
"""The factor below which an exponential or a product counts as passing nothing on."""


class Saturation(NamedTuple):
    step: int
    x: ValueKey
    y: ValueKey
    title: str
    message: str
    fix: str
    element: tuple[int, ...] | None = None
    kind: str = "vanishing"
    severity: Severity = "warning"


def find_saturation(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    tests = _flat_tails, _dead_units, _stuck, _clamped_log
    subjects: Sequence[tuple[object, Sequence[object]]] = [
        *((curve, tests) for curve in curves_in(evidence)),
        *((p, [_peaked]) for p in case.probabilities if p.is_softmax),
        *((step, [_tiny_result]) for step in reversed(evidence.backward)),
    ]
    groups: dict[Hashable, list[Saturation]] = defaultdict(list)
    for subject, its_tests in subjects:
        with suppress(NotKeptError):  # the report says that only kept tensors were looked at
            found = next(filter(None, (test(case, subject) for test in its_tests)), None)  # type: ignore[operator]
            # A gradient of exactly 0 is for another check.
            if found and evidence.gradient_norm(found.x) and evidence.gradient_norm(found.y):
                groups[evidence.site(evidence.operation(found.step))].append(found)
    for first, *others in sorted(groups.values(), key=lambda group: group[0].step):
        nodes = [evidence.operation(found.step) for found in (first, *others)]
        gain = evidence.gradient_norm(first.x) / evidence.gradient_norm(first.y)
        is_only_use = len(evidence.uses(first.x)) == 1 or gain < 0.5
        yield evidence.finding(
            first.kind,
            first.severity,
            first.step,
            title=first.title,
            message=first.message,
            fix=first.fix,
            tensor=tensor_of(first.x),
            element=first.element,
            consequences=[
                *[f"The gradient's norm is multiplied by {factor(gain)} there."] * is_only_use,
                *also_at(nodes, nodes[0]),
            ],
            reached=evidence.ancestors([first.x], lambda key: key in case.flow.live),
        )


def _share(pull: Array, among: Array) -> float:
    """How much of this pull, by size, is positive."""
    pull = xp.where(among, pull, 0).astype(float)
    total = float(xp.abs(pull).sum())
    return float(xp.maximum(pull, 0).sum()) / total if total else 0


def _name_of(curve: Curve) -> str:
    if len(curve.steps) == 1:
        return function_of(curve.node)
    return f"the curve from {tensor_of(curve.root).label} to {tensor_of(curve.end).label}"


def _at(curve: Curve) -> tuple[int, ValueKey, ValueKey]:
    return curve.step, curve.root, curve.end


def _flat_tails(case: Case, curve: Curve) -> Saturation | None:
    if not curve.is_s_shaped or curve.can_be_off or not curve.is_mostly_flat():
        return None
    flat = xp.abs(curve.slope) < FLAT * curve.steepest
    if (share := float(flat.mean())) < SATURATED or _share(curve.pull(), flat) < HELD_BACK:
        return None
    return Saturation(
        *_at(curve),
        f"{curve.node.name} is saturated",
        f"The input of {_name_of(curve)} {span(curve.x)}. For {share:.0%} of it the slope is "
        "almost 0.",
        "Scale the input down: standardise the data, start with smaller weights, or put a norm "
        "before it. For a probability, use a loss that takes logits.",
        first_of(flat),
    )


def _follows_a_layer(evidence: Evidence, key: ValueKey) -> bool:
    def is_shifted(x: ValueKey) -> bool:
        return evidence.made_by(x, "Add", "Sub", "BatchNorm", Trait.PASS_THROUGH)

    shifted = evidence.ancestors([key], is_shifted) if is_shifted(key) else []
    before = (x for y in shifted for x in evidence.operands(evidence.made_at[y]))
    return any(evidence.made_by(x, Trait.MATRIX_PRODUCT) for x in (key, *before))


def _dead_units(case: Case, curve: Curve) -> Saturation | None:
    evidence, x = case.evidence, curve.x
    if x.ndim < 2 or not (curve.can_be_off and curve.is_mostly_flat()):
        return None
    axis = curve.unit_axis()
    if axis is None or min(x.shape[axis], x.size // x.shape[axis]) < 8:
        return None
    dead, is_hinge_loss = (
        ~curve.units(axis)[0],
        all(map(case.flow.is_sum, evidence.uses(curve.end))),
    )
    if float(dead.mean()) < DEAD or is_hinge_loss or not _follows_a_layer(evidence, curve.root):
        return None
    return Saturation(
        *_at(curve),
        f"Most units of {curve.node.name} are dead",
        f"{int(dead.sum())} of its {dead.size} units are off for every example, so their weights "
        f"get a gradient of {'almost ' * bool(xp.abs(curve.slope).min())}0.",
        "Use a leaky ReLU, start the bias at 0, or lower the learning rate that drove them off.",
        kind="zero-gradient",
    )


def _stuck(case: Case, curve: Curve) -> Saturation | None:
    """A parameter that is itself clamped stays out of range, whatever the data."""
    evidence, x = case.evidence, curve.x
    if curve.root not in case.flow.bits or evidence.guessed or not curve.steepest:
        return None
    if curve.root in evidence.graph.inputs and curve.off_below:  # likely an activation
        return None
    if not (curve.plot.slope[[0, -1]] == 0).any() or (curve.is_s_shaped and not curve.can_be_off):
        return None
    stuck = (curve.slope == 0) & (curve.pull() > 0) & (evidence.gradients[curve.root] == 0)
    if not bool(stuck.any()):
        return None
    label, is_common = tensor_of(curve.root).label, float(stuck.mean()) >= 0.1
    return Saturation(
        *_at(curve),
        f"Part of {label} is stuck outside {curve.node.name}",
        f"{int(stuck.sum())} of the {x.size} elements of {label} lie where {_name_of(curve)} is "
        "flat. The loss would have them come back, but they get a gradient of 0, for any data."
        + " Is that meant?"
        * (not is_common),
        "Clamp the parameter in place after each update, or map it into range with sigmoid or "
        "softplus.",
        first_of(stuck),
        kind="zero-gradient",
        severity="warning" if is_common else "note",
    )


def _clamped_log(case: Case, curve: Curve) -> Saturation | None:
    """`log(p.clamp(min=tiny))` is finite, but the worst mistakes teach nothing."""
    evidence = case.evidence
    logs = [evidence.input(step) for step in curve.steps if evidence.operation(step).is_a("Log")]
    inside = {curve.root, *(y for step in curve.steps for y in evidence.outputs(step))}
    given = {p.key for p in case.probabilities if p.key in inside}
    for key in (x for x in logs if given and x not in given and x in evidence.gradients):
        grad, (floor, slope) = evidence.gradients[key], curve.at(curve.x, key)
        lost = (slope == 0) & (grad < 0) & (floor < 0.01)
        if evidence.norm(xp.where(lost, grad, 0)) >= 0.99 * evidence.norm(grad) > 0:
            step = evidence.made_at[key]
            return Saturation(
                step,
                curve.root,
                key,
                f"{evidence.operation(step).name} hides the worst mistakes",
                f"It lifts {int(lost.sum())} of the probabilities that the loss wants larger, so "
                "those get a gradient of 0.",
                "Use log_softmax, logsigmoid or a loss that takes logits, and leave the clamp out.",
                first_of(lost),
                kind="zero-gradient",
            )
    return None


def _is_default(evidence: Evidence, step: int) -> bool:
    rule = evidence.recording.rules[evidence.operation(step)]
    return rule is not None and rule.name == "default"


def _peaked(case: Case, p: Probability) -> Saturation | None:
    evidence, axis, step = case.evidence, p.axis, case.evidence.made_at[p.key]
    x, y, grad = evidence.values[p.logits], evidence.values[p.key], evidence.gradients[p.key]
    open_ = xp.asarray(x > -1e4)  # the rest is masked
    choices = open_.sum(axis=axis, keepdims=True)
    if not (y.size and _is_default(evidence, step)):
        return None
    peaked = (y.max(axis=axis, keepdims=True) > 0.99) & (choices > 1)
    share = int(peaked.sum()) / max(int((choices > 1).sum()), 1)
    # Among few rows, some are peaked by chance.
    if share < (PEAKED if peaked.size >= 8 else 1):
        return None
    pull = (grad * (y - open_ / xp.maximum(choices, 1))).sum(axis=axis, keepdims=True)
    if _share(pull, peaked) < HELD_BACK:
        return None
    return Saturation(
        step,
        p.logits,
        p.key,
        f"{evidence.operation(step).name} is saturated",
        f"The input of softmax {span(x[open_])}. In {share:.0%} of the rows one element takes "
        "over 99% of the weight, and the slope is almost 0.",
        "Scale the scores down: divide by √d in attention, or raise the temperature.",
        first_of(peaked & (y > 0.99)),
    )


def _tiny_result(case: Case, step: int) -> Saturation | None:
    """An op whose slope is as tiny as its result, when the loss wants that result larger."""
    evidence, operation = case.evidence, case.evidence.operation(step)
    if not (operation.is_a(Trait.VANISHING) and _is_default(evidence, step)):
        return None
    keys = evidence.input(step), evidence.outputs(step)[0]
    sent, arrived = evidence.sent_norms(step)[0], evidence.upstream_norm(step)
    if not sent or sent > NEGLIGIBLE * arrived:
        return None
    x, y, grad = evidence.values[keys[0]], evidence.values[keys[1]], evidence.gradients[keys[1]]
    # Beside a 1, as in a sigmoid, it is the whole curve that counts.
    is_added = all(evidence.operation(user).is_a("Add") for user in evidence.uses(keys[1]))
    if is_added or float(xp.abs(y).max()) > NEGLIGIBLE or _share(-grad, xp.abs(y) < 1) < HELD_BACK:
        return None
    return Saturation(
        step,
        *keys,
        f"{operation.name} is almost 0",
        f"The input of {function_of(operation)} {span(x)}, so its result {span(y)}, and its slope "
        "is as small.",
        "Work with logarithms, as a sum or a logsumexp, or scale the input towards 0.",
    )
