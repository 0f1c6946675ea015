"""NaN and inf in the loss or in a gradient: one finding for each place where they are born."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal

from graphlab.analysis.diagnosis import advice
from graphlab.analysis.diagnosis.blame import Blame, Masks, Origin, bad
from graphlab.analysis.diagnosis.case import Case
from graphlab.analysis.diagnosis.evidence import Evidence, first_of
from graphlab.analysis.diagnosis.examples import batch_inputs
from graphlab.analysis.diagnosis.finding import Finding, Severity
from graphlab.analysis.diagnosis.rough_blame import RoughBlame
from graphlab.analysis.diagnosis.wording import also_at, listed, placed
from graphlab.backends import xp
from graphlab.core.spec import CONST, VARIABLE
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.debug.statistics import non_finite
from graphlab.runtime.visits import ValueKey, tensor_of

Symptom = Literal["loss", "gradient", "zeros"]
Keys = dict[ValueKey, None]  # an ordered set


def find_non_finite(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    recording, values, gradients = evidence.recording, evidence.values, evidence.gradients
    ends: Sequence[ValueKey | None] = [evidence.loss]
    if recording.forward.error:  # a NaN may be what the op could not take
        ends = recording.steps[recording.completed].inputs
    ends = [key for key in ends if key in values and not evidence.is_finite(values[key])]
    spoilt = [x for x in evidence.plan.wrt if not evidence.is_finite(gradients.get(x))]
    divisors = _infinite_divisors(evidence)
    if not (ends or spoilt or divisors):
        return
    blame = Blame(evidence) if evidence.is_whole else RoughBlame(evidence)
    # An output that is no loss, such as masked logits, may hold the infs that were put there.
    ends = [key for key in ends if key not in blame.meant or values[key].size == 1]
    in_rules, read, users = blame.of_gradients({x: bad(gradients[x]) for x in spoilt})
    symptoms: dict[Symptom, list[Origin]] = {
        "loss": blame.of_values({key: bad(values[key]) for key in ends if key is not None}, {}),
        "gradient": blame.of_values(read, users) + in_rules,
        "zeros": blame.of_values({x: m for x, m in divisors.items() if x not in blame.meant}, {}),
    }
    told: set[Hashable] = set()
    for symptom, origins in symptoms.items():
        groups: dict[Hashable, list[Origin]] = defaultdict(list)
        for origin in origins:
            groups[_cause(evidence, origin)].append(origin)
        for cause, group in groups.items():
            if cause not in told and group[0].step >= 0:
                yield _finding(case, blame, group, symptom)
            elif cause not in told and symptom == "loss":
                yield _bare_leaf(group[0])
            told.add(cause)


def _infinite_divisors(evidence: Evidence) -> Masks:
    """An overflow that is divided by leaves zeros, and no NaN to give it away."""
    found: Masks = {}
    for step in evidence.backward:
        operation = evidence.operation(step)
        if operation.is_a(Trait.INVERTING):
            key = evidence.input(step, 1 if operation.is_a("Div") else 0)
            x, y = evidence.values[key], evidence.values[evidence.visits[step].outputs[0]]
            if not evidence.is_finite(x) and evidence.is_finite(y) and evidence.upstream_norm(step):
                found[key] = bad(x)
    return found


def _cause(evidence: Evidence, origin: Origin) -> Hashable:
    if origin.how != "given":
        return evidence.site(evidence.operation(origin.step))
    leaf = tensor_of(origin.key).operation
    return VARIABLE if leaf.definition is VARIABLE else leaf  # one bad update spoils them all


def _bare_leaf(origin: Origin) -> Finding:
    leaf = tensor_of(origin.key)
    return Finding(
        "non-finite-value",
        "error",
        leaf.operation,
        leaf.operation.source,
        title=f"{leaf.label} is not finite",
        message=f"{leaf.label} holds NaN or inf before anything is computed.",
        fix="Give it finite numbers.",
        tensor=leaf,
        element=None if is_unkept(origin.mask) else first_of(origin.mask),
    )


def _finding(case: Case, blame: Blame, group: list[Origin], symptom: Symptom) -> Finding:
    evidence, origin, is_value = case.evidence, group[0], symptom != "gradient"
    operation, in_forward = evidence.operation(origin.step), origin.how in ("given", "computed")
    cause = advice.advice_for(evidence, blame, origin)
    forward, backward = _spread(evidence, group)
    hit = [x for x in evidence.plan.wrt if x in backward]
    parameters = [x for x in evidence.parameters if x in backward]
    consequences = _turning_to_nan(evidence, origin, forward, backward)
    fix, source = cause.fix, operation.source
    if symptom == "zeros":
        consequences.append("It is then divided by, which leaves zeros, and no gradient.")
    elif is_value and evidence.loss in forward:
        loss = evidence.values[evidence.loss]
        consequences.append(f"The loss {'is' if loss.size == 1 else 'holds'} {_kind_of(loss)}.")
    elif is_value:
        consequences.append("It reaches the op at which the recording ended.")
    elif in_forward:
        consequences.append(
            "The loss does not show it, but the backward pass multiplies by it, and even "
            "0 × inf or 0 × NaN is NaN."
        )
        if origin.how == "computed" and operation.definition.elementwise:
            fix = f"{advice.DISCARDED_FIX} {fix}"
    if hit:
        names = evidence.parameters_text(parameters or hit)
        consequences.append(f"It reaches the gradient of {names}.")
    if origin.how == "given":
        leaf = tensor_of(origin.key).operation
        if len(group) > 1:
            others = listed(tensor_of(other.key).label for other in group[1:])
            consequences.append(f"There is NaN or inf in {others} too.")
        if leaf.definition is CONST and leaf.source != _outside(evidence):
            source = leaf.source
    else:
        consequences += also_at((evidence.operation(other.step) for other in group), operation)
    example = None
    if evidence.observed and cause.element and case.examples.size > 1:
        example = case.examples.of_element(cause.key, cause.element)
    if example is not None:
        row = f"{batch_inputs(evidence)[0].label}[{example}]"
        consequences.insert(0, f"That is in example {example} of the batch, {row}.")
    born = evidence.values[origin.key] if in_forward else evidence.gradients[origin.key]
    what = "A NaN" if _kind_of(born) == "NaN" else "An infinite" + " value" * in_forward
    verb = "enters" if origin.how == "given" else "starts"
    severity: Severity = "error" if symptom == "loss" or parameters else "warning"
    nodes = [evidence.operation(other.step) for other in group]
    return evidence.finding(
        "non-finite-value" if is_value else "non-finite-gradient",
        severity,
        origin.step,
        backward=not in_forward,
        source=source,
        title=f"{what}{'' if in_forward else ' gradient'} {verb} at {operation.name}",
        message=cause.message,
        fix=fix,
        tensor=tensor_of(cause.key),
        element=cause.element,
        consequences=consequences,
        example=example,
        reached=[*forward, *backward],
        remedy=None if is_value or origin.how == "given" else evidence.remedy(nodes, "safe"),
    )


def _outside(evidence: Evidence) -> object:
    """The line that imported the model, which says nothing about where a leaf was made."""
    leaves = [*evidence.graph.inputs, *evidence.graph.variables.values()]
    return leaves[0].operation.source if leaves else None


def _kind_of(array: Array) -> str:
    nans, infs, _ = non_finite(array)
    return "NaN" if nans else "inf" if infs else "−inf"


def _spread(evidence: Evidence, group: list[Origin]) -> tuple[Keys, Keys]:
    """The values that are not finite because of these origins, and likewise the gradients."""

    def has_bad_value(key: ValueKey) -> bool:
        return not evidence.is_finite(evidence.values[key])

    def has_bad_gradient(key: ValueKey) -> bool:
        return not evidence.is_finite(evidence.gradients.get(key))

    born = [origin.key for origin in group if origin.how in ("given", "computed")]
    forward = evidence.descendants(born, has_bad_value)
    steps = evidence.uses(*forward)
    steps += [origin.step for origin in group if origin.how == "computed"]
    starts = [origin.key for origin in group if origin.how in ("sent", "summed")]
    starts += [key for step in steps for key in evidence.operands(step) if has_bad_gradient(key)]
    return dict.fromkeys(forward), dict.fromkeys(evidence.ancestors(starts, has_bad_gradient))


def _turning_to_nan(evidence: Evidence, origin: Origin, forward: Keys, backward: Keys) -> list[str]:
    """Where an inf becomes NaN, which is where it is usually first noticed."""
    arrays = evidence.values if forward else evidence.gradients
    keys = [key for key in forward if key in evidence.made_at] if forward else backward
    key = next((key for key in keys if _kind_of(arrays[key]) == "NaN"), None)
    if key is None or _kind_of(arrays[origin.key]) == "NaN":
        return []
    steps = [evidence.made_at[key]] if forward else evidence.uses(key)
    step = next((s for s in steps if not backward.keys().isdisjoint(evidence.outputs(s))), steps[0])
    operation, how = evidence.operation(step), ""
    if forward and operation.definition.elementwise and evidence.is_whole:
        operands = advice.operands_of(evidence, step, first_of(xp.isnan(arrays[key])))
        how = f": {advice.expression(operation, operands)}"
    elif len(steps) == 1 and operation.is_a(Trait.ZERO_SLOPE_AT_ZERO):
        how = ": 0 × inf"
    return [f"It becomes NaN at {placed(operation)}{how}."]
