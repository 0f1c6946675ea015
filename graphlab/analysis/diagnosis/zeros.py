"""Parameters whose gradient arrives, but is 0 throughout; and the op at which it became 0."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.flow import Flow
from graphlab.analysis.diagnosis.wording import also_at, placed, span
from graphlab.backends import xp
from graphlab.core.errors import NotKeptError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import is_installed
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.explain.summary import function_of, number
from graphlab.runtime.visits import ValueKey, tensor_of

ROUNDINGS = 4
"""A sum that is within this many roundings of its terms is taken for 0."""


class ZeroFlow(NamedTuple):
    """A use of a value at which a gradient arrives, and from which 0 goes on."""

    step: int
    slot: int
    key: ValueKey
    cancels: bool = False
    """Whether this and the value's other uses send terms that add up to 0."""


class Cause(NamedTuple):
    message: str
    fix: str
    severity: Severity = "warning"


def find_zeros(case: Case) -> Iterator[Finding]:
    """A regulariser may still reach a parameter that the loss's main terms cannot."""
    told = False
    for finding in _starved(case, [case.evidence.loss]):
        told = True
        yield finding
    if not told and case.terms.main:
        yield from _starved(case, [term.key for term in case.terms.main])


def _starved(case: Case, starts: list[ValueKey]) -> Iterator[Finding]:
    evidence, flow, is_whole = case.evidence, case.flow, starts[0] is case.evidence.loss
    # Where a gradient has vanished already, it may well underflow.
    faded = {node for found in case.findings if found.kind == "vanishing" for node in found.reached}
    reached, blocks = _blocks(evidence, flow, starts)
    starved = [x for x in evidence.parameters if x in flow.live and x not in reached]
    opening = _opening(evidence, flow, reached) if starved else set()
    groups: dict[Hashable, list[ZeroFlow]] = defaultdict(list)
    for block in blocks if starved else ():
        is_faded = evidence.operation(block.step) in faded and _underflows(evidence, block)
        if block.key not in reached and not is_faded:
            groups[evidence.site(evidence.operation(block.step))].append(block)
    for group in groups.values():
        keys = [block.key for block in group]
        behind = evidence.ancestors(keys, lambda key: key in flow.live and key not in reached)
        within = set(behind)
        harmed = [x for x in starved if x in within]
        block, operation = group[0], evidence.operation(group[0].step)
        try:
            verdict = _judge(evidence, flow, block, harmed, opening) if harmed else None
        except NotKeptError as error:
            # Zero-initialised factors and redundant biases do this too, and are harmless.
            is_dead = operation.is_a(Trait.CLAMPING, Trait.SATURATING) and not block.cancels
            said = f"{operation.name} passes on only zeros. The statistics do not show why."
            verdict = Cause(said, str(error), "warning" if is_dead else "note")
        if not verdict or (verdict.severity == "note" and not is_whole):
            continue
        is_data = evidence.guessed and len(harmed) < len(evidence.parameters)
        severity = "note" if is_data and all(x.shape == () for x in harmed) else verdict.severity
        nodes = [evidence.operation(other.step) for other in group]
        exact = not any(evidence.gradient_norm(x) for x in harmed)
        names = evidence.parameters_text(harmed)
        is_flat = operation.is_a(Trait.CLAMPING, Trait.SATURATING)
        yield evidence.finding(
            "zero-gradient",
            severity,
            block.step,
            title=f"The gradient becomes 0 at {operation.name}",
            message=verdict.message + " Is that meant?" * (severity == "note"),
            fix=verdict.fix,
            tensor=tensor_of(block.key),
            consequences=[
                f"The gradient of {names} is 0{'' if exact else ', apart from rounding'}."
                if is_whole
                else f"Only terms of the loss that have no target send a gradient to {names}.",
                *also_at(nodes, operation),
            ],
            reached=behind,
            remedy=evidence.remedy(nodes, "straight_through") if is_flat else None,
        )


def _blocks(
    evidence: Evidence, flow: Flow, starts: list[ValueKey]
) -> tuple[set[ValueKey], list[ZeroFlow]]:
    """The values that get a gradient other than 0, and the uses that keep one from them."""
    reached = set(starts)
    terms: dict[ValueKey, list[tuple[int, int, float]]] = defaultdict(list)
    blocks = []

    def settle(key: ValueKey) -> None:
        sent, total = terms.pop(key, []), evidence.gradient_norm(key)
        size = sum(norm for _, _, norm in sent)
        if len(sent) > 1 and math.isfinite(size) and total <= _noise(evidence.values[key], size):
            blocks.append(ZeroFlow(*sent[0][:2], key, cancels=True))
        elif sent:
            reached.add(key)

    for step in evidence.backward:
        outputs = evidence.outputs(step)
        for key in outputs:
            settle(key)
        if reached.isdisjoint(outputs):
            continue
        for slot, key in evidence.inputs(step):
            norm = evidence.sent_norms(step)[slot]
            if norm is None or key not in flow.live:
                continue
            if norm == 0 or (slot == 0 and norm <= _rounding_of(evidence, step)):
                blocks.append(ZeroFlow(step, slot, key))
            else:
                terms[key].append((step, slot, norm))
    for key in list(terms):
        settle(key)
    return reached, blocks


def _noise(like: Array, size: float) -> float:
    # Half precision rounds so coarsely that a real difference could pass for rounding.
    return ROUNDINGS * min(float(np.finfo(like.dtype).eps), 1e-4) * size


def _rounding_of(evidence: Evidence, step: int) -> float:
    """How much a normalising op sends when it should send 0, its rule being a difference."""
    operation = evidence.operation(step)
    if not operation.is_a(Trait.SOFTMAX, Trait.NORM_LAYER):
        return 0
    x, y = (evidence.values[key] for key in (evidence.input(step), evidence.outputs(step)[0]))
    size = evidence.upstream_norm(step)
    if any(map(is_unkept, (x, y, *evidence.upstream(step)))):
        return 0
    if operation.is_a("Softmax"):
        size = evidence.norm(xp.asarray(y * evidence.upstream(step)[0]))
    elif not operation.is_a("LogSoftmax"):
        scale = evidence.values[evidence.input(step, 1)]
        spread = math.sqrt(float(x.var(dtype="float64")) + operation.attrs["epsilon"])
        size *= float(xp.abs(scale).min()) / (spread or math.inf)
    return _noise(y, size) if math.isfinite(size) else 0


def _judge(
    evidence: Evidence, flow: Flow, block: ZeroFlow, harmed: list[Output], opening: set[ValueKey]
) -> Cause | None:
    """Why the gradient is 0 there; None if it is so by design."""
    operation, x = evidence.operation(block.step), evidence.values[block.key]
    name, label = function_of(operation), tensor_of(block.key).label
    rule = evidence.recording.rules[operation]
    is_fitted = evidence.norm(evidence.values[evidence.loss]) == 0
    if x.size == 0 or any(evidence.values[y].size == 0 for y in evidence.outputs(block.step)):
        fix = "If it should learn, check that some inputs are selected."
        return Cause(f"{name} has no elements to work on for these inputs.", fix, "note")
    inputs = [evidence.values[key] for key in evidence.operands(block.step)]
    if operation.definition.singular and not all(map(evidence.is_finite, inputs)):
        return None  # it divides by an inf, whose origin is the finding
    if block.cancels:
        return _of_cancelling(evidence, flow, block)
    if rule and not rule.builtin and not operation.definition.foreign:
        message = f"The rule {rule.name!r} of {name} sends 0 to {label}."
        return Cause(message, "Check the rule's formula at these inputs.")
    is_product = operation.is_a("Mul", "Div", Trait.MATRIX_PRODUCT, Trait.NORM_LAYER)
    if is_product and (zero := _zero_factor(evidence, block)):
        return _of_zero_factor(evidence, flow, block, zero[0], opening)
    if _underflows(evidence, block):
        arrived = number(evidence.upstream_norm(block.step))
        return Cause(
            f"A gradient of norm {arrived} arrives at {name}, and underflows {x.dtype} there.",
            "Scale the loss up, as a loss scaler does, or keep this part in a wider dtype.",
        )
    if operation.is_a(Trait.SOFTMAX, Trait.NORM_LAYER) and block.slot == 0:
        return _of_normalising(evidence, flow, block)
    if operation.is_a(Trait.CLAMPING):
        return Cause(
            f"The input of {name} {span(x)}, and {name} is flat there: every unit is off.",
            "Use a function that keeps a slope (leaky ReLU, softplus, sigmoid), or shift and "
            "scale the input into range, by its bias, its initialisation or a lower learning rate.",
            "note" if is_fitted else "warning",  # a hinge that is satisfied
        )
    if operation.is_a(Trait.SATURATING):
        return Cause(
            f"The input of {name} {span(x)}, so far out that its slope is 0 in {x.dtype}.",
            "Scale the input down: standardise the data, or start with smaller weights. For a "
            "probability, use a loss that takes logits.",
        )
    if operation.is_a("Where"):
        message = f"The condition of where never chooses {label}."
        return Cause(message, "Check the condition: is it inverted, or never met?")
    if operation.is_a(
        "Add", "Sub", "BroadcastTo", Trait.MATRIX_PRODUCT, Trait.NORM_LAYER, Trait.PASS_THROUGH
    ):
        return None  # a shift that a later softmax or norm takes out again, such as a key's bias
    if is_fitted:
        return Cause(
            f"The loss is exactly 0, and {name} has no slope there: nothing is left to learn.",
            "If the model is not trained yet, check that the target is not the prediction.",
            "warning" if _is_own_target(evidence, block.key) else "note",
        )
    if operation.is_a(Trait.JOIN, Trait.INDEXING, "IdentityN"):
        return Cause(
            f"Of the result of {name}, nothing that comes from {label} is used.",
            "Check the indices, here and where the result is used.",
            "warning" if operation.is_a(Trait.JOIN, "SetItem") else "note",
        )
    return Cause(
        f"The input of {name} {span(x)}, and the slope of {name} is 0 there.",
        "Start from other numbers, such as small random ones, or use an op that has a slope here.",
    )


def _is_own_target(evidence: Evidence, error: ValueKey) -> bool:
    inputs = evidence.operands(evidence.made_at[error]) if evidence.made_by(error, "Sub") else []
    return len({evidence.behind(key, "StopGradient") for key in inputs}) == 1


def _underflows(evidence: Evidence, block: ZeroFlow) -> bool:
    smallest = float(np.finfo(evidence.values[block.key].dtype).tiny)
    is_cast = evidence.operation(block.step).is_a("Cast")
    return is_cast or evidence.upstream_norm(block.step) < smallest


def _of_cancelling(evidence: Evidence, flow: Flow, block: ZeroFlow) -> Cause | None:
    if block.key in flow.bits and evidence.operation(block.step).is_a("Add", Trait.MATRIX_PRODUCT):
        return None  # a bias that both sides of a difference share
    uses = [evidence.operation(step) for step in evidence.uses(block.key)]
    return Cause(
        f"{tensor_of(block.key).label} is used at {' and at '.join(map(placed, uses[-2:]))}, "
        "and the gradients of its uses cancel: the result does not depend on it.",
        "Check the formula: is a tensor compared with itself, or normalised over an axis of "
        "length 1, or summed again after it was normalised?",
    )


def _zero_factor(evidence: Evidence, block: ZeroFlow) -> list[ValueKey]:
    """The other factor of a product, if it is 0 throughout."""
    operation = evidence.operation(block.step)
    factors = evidence.inputs(block.step)[: None if operation.is_a("Einsum") else 2]
    if block.slot >= len(factors):
        return []
    others = [key for slot, key in factors if slot != block.slot]
    return [key for key in others if not bool(evidence.values[key].any())]


def _of_zero_factor(
    evidence: Evidence, flow: Flow, block: ZeroFlow, zero: ValueKey, opening: set[ValueKey]
) -> Cause | None:
    operation = evidence.operation(block.step)
    roots = evidence.ancestors([zero], lambda key: not bool(evidence.values[key].any()))
    if zero in flow.sources and evidence.made_by(evidence.behind(zero), Trait.CLAMPING):
        return None  # that op is flat, and is the cause
    label = tensor_of(evidence.behind(zero)).label
    message = f"{label} is 0 throughout, so {function_of(operation)} sends 0 to its other factor."
    trained = [key for key in roots if key in flow.bits]
    is_layer = operation.is_a(Trait.MATRIX_PRODUCT)
    alike = is_layer and _has_equal_units(evidence.values[block.key], operation)
    if not opening.isdisjoint(trained) and not alike:
        return None  # as in LoRA or a zero-initialised gate: the first update opens it
    if trained:
        return Cause(
            f"{message} Units that start alike get the same gradient, and stay alike.",
            "Initialise the weights at random, not with zeros.",
        )
    if zero in flow.sources:  # the op that made it 0 blocks a gradient too, and is the cause
        return None
    if operation.is_a(Trait.MATRIX_PRODUCT) and zero not in flow.sees_data:
        return Cause(message, "If it is a first state, diagnose a run of several steps.", "note")
    return Cause(message, f"Check how {label} is made: is a mask inverted, or a weight 0?")


def _has_equal_units(x: Array, layer: Operation) -> bool:
    """Whether the units that feed a layer all compute the same."""
    axis = x.ndim - 1 if layer.attrs.get("channels_last", True) else 1
    if not x.ndim or x.shape[axis] < 2:
        return False
    return not x.any() if is_unkept(x) else bool((x == x.take([0], axis)).all())


def _opening(evidence: Evidence, flow: Flow, reached: set[ValueKey]) -> set[ValueKey]:
    """The parameters that the first update moves."""
    return {x for x in flow.bits if x in reached and evidence.gradient_norm(x)}


def _of_normalising(evidence: Evidence, flow: Flow, block: ZeroFlow) -> Cause:
    operation, x = evidence.operation(block.step), evidence.values[block.key]
    name, axis = function_of(operation), operation.attrs["axis"]
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis)
    length = math.prod(x.shape[i] for i in axes) if x.ndim else 1
    if (x.size // length if operation.is_a("BatchNorm") else length) == 1:
        return Cause(
            f"{name} works along an axis of length 1 (axis {axis} of shape {x.shape}), so its "
            "result is the same whatever the input.",
            "Normalise over the axis that holds the alternatives. For a single score, use sigmoid.",
        )
    y = evidence.values[evidence.outputs(block.step)[0]]
    is_certain = float(y.max(axis=axis).min()) > (0.999 if operation.is_a("Softmax") else -1e-3)
    if operation.is_a(Trait.SOFTMAX) and is_certain:
        return Cause(
            f"The input of {name} {span(x)}, so one element takes all the weight in every row.",
            "Scale the scores down: divide by √d in attention, or raise the temperature.",
            "warning" if operation.is_a("Softmax") else "note",  # else: confident and correct
        )
    # A norm's own scale breaks the tie as soon as it has learnt something, so a published
    # model that ends in one is not at fault.
    can_learn = operation.is_a("LayerNorm") and evidence.input(block.step, 1) in flow.sources
    is_loss = evidence.values[evidence.loss].size == 1
    return Cause(
        f"{name} fixes a sum along its axis, and the loss depends on nothing but that sum.",
        "Check the axes: what follows adds up the very numbers that were normalised."
        if is_loss
        else "The output is no scalar, so its sum is differentiated. Diagnose a real loss.",
        "warning"
        if is_loss and not (can_learn and is_installed(operation.source.file))
        else "note",
    )
