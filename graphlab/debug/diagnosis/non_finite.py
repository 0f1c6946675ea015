"""NaN and inf in the loss or in a gradient: one finding for each place where they are born."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from graphlab.backends import xp
from graphlab.core.spec import CONST, PLACEHOLDER, VARIABLE
from graphlab.core.tensor_type import Array
from graphlab.debug.diagnosis import advice
from graphlab.debug.diagnosis.blame import Blame, Origin, bad
from graphlab.debug.diagnosis.evidence import Evidence, first_of
from graphlab.debug.diagnosis.finding import Finding, Severity
from graphlab.debug.diagnosis.wording import (
    also_at,
    function_of,
    index_text,
    listed,
    placed,
)
from graphlab.debug.summary import number
from graphlab.debug.tables import counted
from graphlab.runtime.execute import Key, tensor_of


class Story(NamedTuple):
    message: str
    fix: str
    key: Key
    """The value to look at."""
    element: tuple[int, ...] | None


def find_non_finite(evidence: Evidence) -> Iterator[Finding]:
    recording, values, gradients = evidence.recording, evidence.values, evidence.gradients
    ends: Sequence[Key | None] = [evidence.loss]
    if recording.forward.error:  # a NaN may be what the op could not take
        ends = recording.steps[recording.completed].inputs
    ends = [key for key in ends if key in values and not evidence.is_finite(values[key])]
    spoilt = [x for x in evidence.plan.wrt if not evidence.is_finite(gradients.get(x))]
    if not (ends or spoilt):
        return
    blame = Blame(evidence)
    # An output that is no loss, such as masked logits, may hold the infs that were put there.
    ends = [key for key in ends if key not in blame.meant or values[key].size == 1]
    in_loss = blame.of_values({key: bad(values[key]) for key in ends if key is not None}, {})
    in_rules, read, users = blame.of_gradients({x: bad(gradients[x]) for x in spoilt})
    told: set[Hashable] = set()
    for is_value, origins in ((True, in_loss), (False, blame.of_values(read, users) + in_rules)):
        groups: dict[Hashable, list[Origin]] = defaultdict(list)
        for origin in origins:
            groups[_cause(evidence, origin)].append(origin)
        for cause, group in groups.items():
            if cause not in told and group[0].step >= 0:
                told.add(cause)
                yield _finding(evidence, blame, group, is_value)
            elif cause not in told:
                yield _bare_leaf(group[0])


def _cause(evidence: Evidence, origin: Origin) -> Hashable:
    if origin.how != "given":
        return evidence.site(evidence.operation(origin.step))
    leaf = tensor_of(origin.key)._operation
    return VARIABLE if leaf._definition is VARIABLE else leaf  # one bad update spoils them all


def _bare_leaf(origin: Origin) -> Finding:
    leaf = tensor_of(origin.key)
    return Finding(
        "non-finite-value",
        "error",
        leaf._operation,
        leaf._operation._source,
        title=f"{leaf._label} is not finite",
        message=f"{leaf._label} holds NaN or inf before anything is computed.",
        fix="Give it finite numbers.",
        tensor=leaf,
        element=first_of(origin.mask),
    )


def _finding(evidence: Evidence, blame: Blame, group: list[Origin], is_value: bool) -> Finding:
    origin = group[0]
    operation, in_forward = evidence.operation(origin.step), origin.how in ("given", "computed")
    story = _TELLERS[origin.how](evidence, blame, origin)
    forward, backward = _spread(evidence, group)
    hit = [x for x in evidence.plan.wrt if x in backward]
    parameters = [x for x in evidence.parameters if x in backward]
    consequences = _turning_to_nan(evidence, origin, forward, backward)
    fix, source = story.fix, operation._source
    if is_value and evidence.loss in forward:
        loss = evidence.values[evidence.loss]
        consequences.append(f"The loss {'is' if loss.size == 1 else 'holds'} {_kind_of(loss)}.")
    elif is_value:
        consequences.append("It reaches the op at which the recording ended.")
    elif in_forward:
        consequences.append(
            "The loss does not show it, but the backward pass multiplies by it, and even "
            "0 × inf or 0 × NaN is NaN."
        )
        fix = f"{advice.DISCARDED_FIX} {fix}" if _is_elementwise(evidence, origin) else fix
    if hit:
        names = evidence.parameters_text(parameters or hit)
        consequences.append(f"It reaches the gradient of {names}.")
    if origin.how == "given":
        leaf = tensor_of(origin.key)._operation
        if len(group) > 1:
            others = listed(tensor_of(other.key)._label for other in group[1:])
            consequences.append(f"There is NaN or inf in {others} too.")
        if leaf._definition is CONST and leaf._source != _outside(evidence):
            source = leaf._source
    else:
        consequences += also_at((evidence.operation(other.step) for other in group), operation)
    born = evidence.values[origin.key] if in_forward else evidence.gradients[origin.key]
    what = "NaN" if _kind_of(born) == "NaN" else "An infinite"
    noun = " value" * (what != "NaN") if in_forward else " gradient"
    title = f"{'A NaN' if what == 'NaN' else what}{noun} starts at {operation._name}"
    severity: Severity = "error" if is_value or parameters else "warning"
    nodes = [evidence.operation(other.step) for other in group]
    return evidence.finding(
        "non-finite-value" if is_value else "non-finite-gradient",
        severity,
        origin.step,
        backward=not in_forward,
        source=source,
        title=title.replace("starts at", "enters at") if origin.how == "given" else title,
        message=_in_iteration(evidence, origin) + story.message,
        fix=fix,
        tensor=tensor_of(story.key),
        element=story.element,
        consequences=consequences,
        reached=[*forward, *backward],
        remedy=None if is_value or origin.how == "given" else evidence.remedy(nodes, "safe"),
    )


def _outside(evidence: Evidence) -> object:
    """The line that imported the model, which says nothing about where a leaf was made."""
    leaves = [*evidence.graph.inputs, *evidence.graph.variables.values()]
    return leaves[0]._operation._source if leaves else None


def _is_elementwise(evidence: Evidence, origin: Origin) -> bool:
    return origin.how == "computed" and evidence.operation(origin.step)._definition.elementwise


def _in_iteration(evidence: Evidence, origin: Origin) -> str:
    iteration = evidence.visits[origin.step].iteration
    return f"In iteration {', '.join(map(str, iteration))}: " if iteration else ""


def _kind_of(array: Array) -> str:
    if bool(xp.isnan(array).any()):
        return "NaN"
    return "inf" if bool(xp.isposinf(array).any()) else "−inf"


def _spread(evidence: Evidence, group: list[Origin]) -> tuple[dict[Key, None], dict[Key, None]]:
    """The values that are not finite because of these origins, and likewise the gradients."""

    def has_bad_value(key: Key) -> bool:
        return not evidence.is_finite(evidence.values[key])

    def has_bad_gradient(key: Key) -> bool:
        return not evidence.is_finite(evidence.gradients.get(key))

    born = [origin.key for origin in group if origin.how in ("given", "computed")]
    forward = evidence.descendants(born, has_bad_value)
    steps = [step for key in forward for step, _ in evidence.users.get(key, ())]
    steps += [origin.step for origin in group if origin.how == "computed"]
    starts = [origin.key for origin in group if origin.how in ("sent", "summed")]
    starts += [key for step in steps for _, key in evidence.inputs(step) if has_bad_gradient(key)]
    return dict.fromkeys(forward), dict.fromkeys(evidence.ancestors(starts, has_bad_gradient))


def _turning_to_nan(
    evidence: Evidence, origin: Origin, forward: dict[Key, None], backward: dict[Key, None]
) -> list[str]:
    """Where an inf becomes NaN, which is where it is usually first noticed."""
    arrays, keys = (evidence.values, forward) if forward else (evidence.gradients, backward)
    if _kind_of(arrays[origin.key]) == "NaN":
        return []
    key = next((key for key in keys if _kind_of(arrays[key]) == "NaN"), None)
    if key is None:
        return []
    if forward:
        step = evidence.made_at[key]
    else:
        uses = [step for step, _ in evidence.users[key]]
        step = max(
            s for s in uses if any(y in backward for y in evidence.outputs(s)) or s == uses[0]
        )
    operation, how = evidence.operation(step), ""
    if forward and operation._definition.elementwise:
        operands = _operands(evidence, step, first_of(xp.isnan(arrays[key])))
        how = f": {advice.expression(operation, operands)}"
    elif operation._definition.elementwise and not operation._is("Add", "Sub"):
        how = ": 0 × inf" if sum(s in evidence.backward for s in uses) == 1 else ""
    return [f"It becomes NaN at {placed(operation)}{how}."]


def _operands(evidence: Evidence, step: int, element: tuple[int, ...]) -> list[float]:
    """The numbers that went into one element of an elementwise op."""
    shape = evidence.values[evidence.visits[step].outputs[0]].shape
    inputs = [evidence.values[key] for _, key in evidence.inputs(step)]
    return [float(xp.broadcast_to(x, shape)[element]) for x in inputs]


def _within(element: tuple[int, ...], value: Array) -> tuple[int, ...]:
    """An element of a broadcast result, as an index into one of its inputs."""
    own = element[len(element) - value.ndim :]
    return tuple(i if size > 1 else 0 for i, size in zip(own, value.shape, strict=True))


def _how_many(origin: Origin) -> str:
    count = int(origin.mask.sum())
    return f" So it is for {count:,} of {counted(origin.mask.size, 'element')}." * (count > 1)


def _given(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    leaf, element = tensor_of(origin.key), first_of(origin.mask)
    held = number(float(evidence.values[origin.key][element]))
    fix = "Look at how this constant is made: for a 0 × inf, a division by 0 or an overflow."
    if leaf._operation._definition is VARIABLE:
        fix = (
            "An earlier update spoilt it, or it was never initialised. Start from good weights, "
            "and diagnose the first batch whose gradient is not finite."
        )
    elif leaf._operation._definition is PLACEHOLDER or leaf in evidence.plan.fed:
        fix = "Drop or replace those elements before any op uses them, not afterwards."
    message = f"{leaf._label}{index_text(element)} is {held} before anything is computed from it."
    return Story(message + _how_many(origin), fix, origin.key, element)


def _computed(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    operation, element = evidence.operation(origin.step), first_of(origin.mask)
    y, inputs = evidence.values[origin.key], [key for _, key in evidence.inputs(origin.step)]
    subject = f"Element{index_text(element)}" if element else "The result"
    said = f"{subject} of {function_of(operation)} is {number(float(y[element]))}"
    masked = [key for key in inputs if key in blame.meant]
    entry = placed(tensor_of(blame.meant[masked[0]])._operation) if masked else ""
    if origin.key in blame.meant:
        message = f"{said}. That is how a mask works, but the loss reads a masked element."
        fix = "Check that the mask does not hide the right answer, and leave hidden ones out."
        return Story(message, fix, origin.key, element)
    if operation._definition.elementwise:
        operands = _operands(evidence, origin.step, element)
        reason, fix = advice.of_value(operation, operands, y.dtype)
        message = f"{said}: {advice.expression(operation, operands)} {reason}."
        message += f" The inf is put in at {entry}." if masked else ""
        if operation._is("Log") and evidence.made_by(evidence.behind(inputs[0]), "Softmax"):
            fix = "Use log_softmax on the logits, in place of the log of a softmax."
        elif operation._is("Log") and evidence.made_by(evidence.behind(inputs[0]), "Sigmoid"):
            fix = "Use logsigmoid, or a loss that takes logits, in place of the log of a sigmoid."
        key = inputs[-1] if operation._is("Div") else inputs[0]
        return Story(message + _how_many(origin), fix, key, _within(element, evidence.values[key]))
    if masked and operation._is("Softmax", "LogSoftmax"):
        message = f"{said}, since its whole row is masked with inf at {entry}: nothing is left."
        return Story(message, advice.ROW_FIX, inputs[0], element)
    reason, fix = _of_whole_op(evidence, origin) if not masked else ("", advice.MASK_FIX)
    reason = reason or f"it meets the inf that is put in at {entry}"
    return Story(f"{said}: {reason}.{_how_many(origin)}", fix, origin.key, element)


def _of_whole_op(evidence: Evidence, origin: Origin) -> tuple[str, str]:
    """Why an op that is not elementwise makes NaN or inf of finite numbers, and the fix."""
    operation, y = evidence.operation(origin.step), evidence.values[origin.key]
    inputs = [evidence.values[key] for _, key in evidence.inputs(origin.step)]
    if any(x.size == 0 for x in inputs):
        return "its input is empty, so it is 0 ÷ 0", (
            "Handle the case that nothing is selected: divide a sum by max(count, 1)."
        )
    if operation._is("Var", "Std") and inputs[0].size <= operation._attrs["ddof"] * y.size:
        return "it is taken over too few numbers for its correction, so it is 0 ÷ 0", (
            "Use no correction (correction=0, ddof=0), or take it over more numbers."
        )
    if operation._is("NllLoss") and bool((inputs[1] == operation._attrs["ignored"]).all()):
        return "every label is ignored, so the mean is 0 ÷ 0", (
            "Skip such batches, or divide the summed loss by max(count, 1)."
        )
    if not operation._definition.builtin or operation._is("LayerNorm", "BatchNorm", "Pad"):
        return "its inputs are finite, but outside what it can take", advice.FIXES.get(
            operation.type, "Keep its inputs inside its domain, with a clamp or a small epsilon."
        )
    reason, fix = advice.overflow(operation, y.dtype)
    largest = max(float(xp.abs(x).max()) for x in inputs)
    return f"with inputs up to {number(largest)}, it {reason}", fix


def _sent(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    operation, element = evidence.operation(origin.step), first_of(origin.mask)
    x, name = evidence.values[origin.key], function_of(operation)
    inputs = [key for _, key in evidence.inputs(origin.step)]
    own = _within(element, x)
    said = f"Input{index_text(own)} of {name} is {number(float(x[own]))}"
    rule = evidence.recording.rules[operation]
    fix = advice.FIXES.get(operation.type, "Keep its input away from that point, by an epsilon.")
    if masked := [key for key in inputs if key in blame.meant]:
        entry = placed(tensor_of(blame.meant[masked[0]])._operation)
        message = f"The backward pass of {name} multiplies by the inf that is put in at {entry}."
        return Story(message, advice.MASK_FIX, origin.key, own)
    if rule and not rule._builtin:
        message = f"{said}, and its backward pass makes NaN or inf of finite numbers there."
    elif operation._definition.singular and _is_singular(evidence, origin, element):
        message = f"{said}, where its slope is infinite or undefined."
        if operation._is("Pow") and origin.key is inputs[1]:
            message = (
                f"{advice.expression(operation, _operands(evidence, origin.step, element))} has "
                "no slope by its exponent: that needs the log of the base."
            )
    else:
        arrived = max(
            float(xp.abs(g).max()) for g in evidence.upstream(origin.step) if g is not None
        )
        reason = advice.overflow(operation, x.dtype)[0]
        message = f"{said}. A gradient of up to {number(arrived)} times the slope {reason}."
        fix = advice.FIXES.get(operation.type, "") + " " + _OVERFLOW_FIX
    return Story(message + _how_many(origin), fix.strip(), origin.key, own)


def _is_singular(evidence: Evidence, origin: Origin, element: tuple[int, ...]) -> bool:
    """Whether the slope is infinite in exact arithmetic too, and not merely large."""
    operation = evidence.operation(origin.step)
    if not operation._definition.elementwise:
        return True
    operands = _operands(evidence, origin.step, element)
    if operation._is("Div"):
        return operands[1] == 0
    if operation._is("Pow"):
        return operands[0] <= 0
    return operands[0] in (-1, 0, 1)


_OVERFLOW_FIX = "Lower the loss scale, if there is one, or compute this part in a wider dtype."


def _summed(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    tensor, element = tensor_of(origin.key), first_of(origin.mask)
    reason = advice.overflow(evidence.operation(origin.step), tensor.dtype)[0]
    message = f"The gradient of {tensor._label}{index_text(element)} has finite terms, but "
    return Story(f"{message}it {reason}.", _OVERFLOW_FIX, origin.key, element)


_TELLERS = {"given": _given, "computed": _computed, "sent": _sent, "summed": _summed}
