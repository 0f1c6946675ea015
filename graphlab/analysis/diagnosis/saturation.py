"""Single ops that let almost none of the gradient through."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

from graphlab.analysis.diagnosis.evidence import Evidence, first_of
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.wording import also_at, factor, placed, span
from graphlab.backends import xp
from graphlab.core.errors import NotKeptError
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of
from graphlab.runtime.visits import tensor_of

SATURATED = 0.8
"""The share of a sigmoid's or tanh's inputs at which it has under 1% of its greatest slope."""
PEAKED = 0.6
"""The share of a softmax's rows in which one element has over 99% of the weight."""
HELD_BACK = 0.2
"""The share of the gradient that pulls those back. Less means a confident, correct prediction."""
DEAD = 0.9
"""The share of a ReLU layer's units that are off for every example."""
NEGLIGIBLE = 1e-6
"""The factor below which an exponential or a product counts as passing nothing on."""


class Saturation(NamedTuple):
    title: str
    message: str
    fix: str
    element: tuple[int, ...] | None = None
    kind: str = "vanishing"
    severity: Severity = "warning"


def find_saturation(evidence: Evidence, flow: Flow) -> Iterator[Finding]:
    groups: dict[Hashable, list[tuple[int, Saturation]]] = defaultdict(list)
    for step in reversed(evidence.backward):
        operation = evidence.operation(step)
        if not (tests := _tests_for(operation)) or evidence.input(step) not in flow.live:
            continue
        rule, sent = evidence.recording.rules[operation], evidence.sent_norms(step)[0]
        if rule and rule.name == "default" and sent and evidence.is_finite(evidence.sent(step)[0]):
            found = (test(evidence, flow, step) for test in tests)
            with suppress(NotKeptError):  # the report says that only kept tensors were looked at
                if saturation := next(filter(None, found), None):
                    groups[evidence.site(operation)].append((step, saturation))
    for group in groups.values():
        (step, first), nodes = group[0], [evidence.operation(step) for step, _ in group]
        gain = (evidence.sent_norms(step)[0] or 0) / evidence.upstream_norm(step)
        key = evidence.input(step)
        yield evidence.finding(
            first.kind,
            first.severity,
            step,
            title=first.title,
            message=first.message,
            fix=first.fix,
            tensor=tensor_of(key),
            element=first.element,
            consequences=[
                f"The gradient's norm is multiplied by {factor(gain)} there.",
                *also_at(nodes, nodes[0]),
            ],
            reached=evidence.ancestors([key], lambda key: key in flow.live),
        )


def _tests_for(operation: Operation) -> list[Callable[[Evidence, Flow, int], Saturation | None]]:
    """The first that finds something decides."""
    applies = {
        _applied_twice: operation.is_a("Sigmoid", "Softmax"),
        _flat_tails: operation.definition.flat_beyond is not None,
        _peaked: operation.is_a("Softmax"),
        _dead_units: operation.is_a("Relu"),
        _stuck: operation.is_a("Relu", "Clip"),
        _clamped_log: operation.is_a("Clip"),
        _tiny_result: operation.is_a(Trait.VANISHING),
    }
    return [test for test in applies if applies[test]]


def _numbers(evidence: Evidence, step: int) -> tuple[Array, Array, Array]:
    """A step's input, its result and the gradient that arrives."""
    x, y = evidence.input(step), evidence.outputs(step)[0]
    return evidence.values[x], evidence.values[y], evidence.gradients[y]


def _share(pull: Array, among: Array) -> float:
    """How much of this pull, by size, is positive."""
    pull = xp.where(among, pull, 0).astype(float)
    total = float(xp.abs(pull).sum())
    return float(xp.maximum(pull, 0).sum()) / total if total else 0


def _flat_tails(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    operation, (x, _, grad) = evidence.operation(step), _numbers(evidence, step)
    flat = xp.abs(x) > operation.definition.flat_beyond
    share, name = float(flat.mean()), function_of(operation)
    if share < SATURATED or _share(grad * xp.sign(x), flat) < HELD_BACK:
        return None
    return Saturation(
        f"{operation.name} is saturated",
        f"The input of {name} {span(x)}. For {share:.0%} of it the slope is almost 0.",
        "Scale the input down: standardise the data, start with smaller weights, or put a norm "
        "before it. For a probability, use a loss that takes logits.",
        first_of(flat),
    )


def _tiny_result(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    """An op whose slope is as tiny as its result, when the loss wants that result larger."""
    operation, (x, y, grad) = evidence.operation(step), _numbers(evidence, step)
    gain = (evidence.sent_norms(step)[0] or 0) / evidence.upstream_norm(step)
    if max(gain, float(xp.abs(y).max())) > NEGLIGIBLE or _share(-grad, xp.abs(y) < 1) < HELD_BACK:
        return None
    return Saturation(
        f"{operation.name} is almost 0",
        f"The input of {function_of(operation)} {span(x)}, so its result {span(y)}, and its slope "
        "is as small.",
        "Work with logarithms, as a sum or a logsumexp, or scale the input towards 0.",
    )


def _clamped_log(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    """`log(p.clamp(min=tiny))` is finite, but the worst mistakes teach nothing."""
    operation, (x, y, grad) = evidence.operation(step), _numbers(evidence, step)
    users = [evidence.operation(user) for user in evidence.uses(evidence.outputs(step)[0])]
    if not any(user.is_a("Log") for user in users) or x.shape != y.shape:
        return None
    lost = (x < y) & (grad < 0) & evidence.made_by(evidence.input(step), "Softmax", "Sigmoid")
    if evidence.norm(xp.where(lost, grad, 0)) < 0.99 * evidence.norm(grad):
        return None
    return Saturation(
        f"{operation.name} hides the worst mistakes",
        f"It lifts {int(lost.sum())} of the probabilities that the loss wants larger, so those get "
        "a gradient of 0.",
        "Use log_softmax, logsigmoid or a loss that takes logits, and leave the clamp out.",
        first_of(lost),
        kind="zero-gradient",
    )


def _peaked(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    operation, (x, y, grad) = evidence.operation(step), _numbers(evidence, step)
    axis = operation.attrs["axis"]
    open_ = xp.asarray(x > -1e4)  # the rest is masked
    choices = open_.sum(axis=axis, keepdims=True)
    peaked = (y.max(axis=axis, keepdims=True) > 0.99) & (choices > 1)
    share = int(peaked.sum()) / max(int((choices > 1).sum()), 1)
    # Among few rows, some are peaked by chance.
    if share < (PEAKED if peaked.size >= 8 else 1):
        return None
    pull = (grad * (y - open_ / xp.maximum(choices, 1))).sum(axis=axis, keepdims=True)
    if _share(pull, peaked) < HELD_BACK:
        return None
    return Saturation(
        f"{operation.name} is saturated",
        f"The input of softmax {span(x[open_])}. In {share:.0%} of the rows one element takes "
        "over 99% of the weight, and the slope is almost 0.",
        "Scale the scores down: divide by √d in attention, or raise the temperature.",
        first_of(peaked & (y > 0.99)),
    )


def _applied_twice(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    """Probabilities are given to a loss that takes logits."""
    operation = evidence.operation(step)
    again = ("LogSoftmax", "CrossEntropy") if operation.is_a("Softmax") else ("Softplus",)
    same = evidence.descendants(evidence.outputs(step), lambda key: evidence.behind(key) is not key)
    for user in evidence.uses(*same):
        second = evidence.operation(user)
        if (
            second.is_a(*again)
            and evidence.input(user) in set(same)
            and evidence.upstream_norm(user)
        ):
            name = function_of(operation)
            return Saturation(
                f"{name} is applied twice, first at {operation.name}",
                f"{placed(second)} takes logits, but gets the result of {name}, which lies "
                "between 0 and 1. The loss cannot fall far, and a confident mistake gets no slope.",
                f"Leave this {name} out, and give the loss the raw scores.",
            )
    return None


def _dead_units(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    operation, (x, _, _) = evidence.operation(step), _numbers(evidence, step)
    layer = evidence.behind(evidence.input(step), "Add", "BatchNorm")
    if x.ndim < 2 or not evidence.made_by(layer, Trait.MATRIX_PRODUCT):
        return None
    made = evidence.operation(evidence.made_at[layer])
    axis = x.ndim - 1 if made.attrs.get("channels_last", True) else 1
    if x.shape[axis] < 8 or x.size // x.shape[axis] < 8:
        return None
    dead = ~(x > 0).any(axis=tuple(i for i in range(x.ndim) if i != axis))
    users = evidence.uses(evidence.outputs(step)[0])
    if float(dead.mean()) < DEAD or all(map(flow.is_sum, users)):  # else it is a hinge loss
        return None
    return Saturation(
        f"Most units of {operation.name} are dead",
        f"{int(dead.sum())} of its {dead.size} units are off for every example, so their weights "
        "get a gradient of 0.",
        "Use a leaky ReLU, start the bias at 0, or lower the learning rate that drove them off.",
        kind="zero-gradient",
    )


def _stuck(evidence: Evidence, flow: Flow, step: int) -> Saturation | None:
    """A parameter that is itself clamped stays out of range, whatever the data."""
    operation, (x, y, grad) = evidence.operation(step), _numbers(evidence, step)
    parameter = evidence.input(step)
    if parameter not in flow.bits or x.shape != y.shape or evidence.guessed:
        return None
    if operation.is_a("Relu") and parameter in evidence.graph.inputs:  # likely an activation
        return None
    stuck = ((x - y) * grad > 0) & (evidence.gradients[parameter] == 0)
    if not bool(stuck.any()):
        return None
    label, is_common = tensor_of(parameter).label, float(stuck.mean()) >= 0.1
    return Saturation(
        f"Part of {label} is stuck outside {operation.name}",
        f"{int(stuck.sum())} of the {x.size} elements of {label} lie where "
        f"{function_of(operation)} is flat. The loss would have them come back, but they get a "
        f"gradient of 0, for any data.{'' if is_common else ' Is that meant?'}",
        "Clamp the parameter in place after each update, or map it into range with sigmoid or "
        "softplus.",
        first_of(stuck),
        kind="zero-gradient",
        severity="warning" if is_common else "note",
    )
