"""How a NaN or an inf was born, in a sentence about one element."""

from typing import NamedTuple

from graphlab.analysis.diagnosis import advice
from graphlab.analysis.diagnosis.blame import Blame, Origin
from graphlab.analysis.diagnosis.evidence import Evidence, first_of
from graphlab.analysis.diagnosis.wording import index_text, placed
from graphlab.analysis.gradcheck.differences import largest
from graphlab.backends import xp
from graphlab.core.spec import PLACEHOLDER, VARIABLE
from graphlab.core.traits import Trait
from graphlab.explain.local import index_in
from graphlab.explain.summary import function_of, number
from graphlab.runtime.visits import ValueKey, tensor_of


class Story(NamedTuple):
    message: str
    fix: str
    key: ValueKey
    """The value to look at."""
    element: tuple[int, ...] | None


def tell(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    teller = {"given": _given, "computed": _computed, "sent": _sent, "summed": _summed}[origin.how]
    story, iteration = teller(evidence, blame, origin), evidence.visits[origin.step].iteration
    when = f"In iteration {', '.join(map(str, iteration))}: " if iteration else ""
    return story._replace(message=when + story.message)


def operands_of(evidence: Evidence, step: int, element: tuple[int, ...]) -> list[float]:
    """The numbers that went into one element of an elementwise op."""
    shape = evidence.values[evidence.visits[step].outputs[0]].shape
    inputs = [evidence.values[key] for key in evidence.operands(step)]
    return [float(xp.broadcast_to(x, shape)[element]) for x in inputs]


def _how_many(origin: Origin) -> str:
    count = int(origin.mask.sum())
    return f" That goes for {count:,} of {origin.mask.size:,} elements." * (count > 1)


def _given(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    leaf, element = tensor_of(origin.key), first_of(origin.mask)
    held = number(float(evidence.values[origin.key][element]))
    fix = "Look at how this constant is made: for a 0 × inf, a division by 0 or an overflow."
    if leaf.operation.definition is VARIABLE:
        fix = (
            "An earlier update corrupted it, or it was never initialised. Start from good weights, "
            "and diagnose the first batch whose gradient is not finite."
        )
    elif leaf.operation.definition is PLACEHOLDER or leaf in evidence.plan.fed:
        fix = "Drop or replace those elements before any op uses them, not afterwards."
    message = f"{leaf.label}{index_text(element)} is {held} before anything is computed from it."
    return Story(message + _how_many(origin), fix, origin.key, element)


def _computed(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    operation, element = evidence.operation(origin.step), first_of(origin.mask)
    y, inputs = evidence.values[origin.key], evidence.operands(origin.step)
    subject = f"Element{index_text(element)}" if element else "The result"
    said = f"{subject} of {function_of(operation)} is {number(float(y[element]))}"
    masked = [key for key in inputs if key in blame.meant]
    entry = placed(tensor_of(blame.meant[masked[0]]).operation) if masked else ""
    if origin.key in blame.meant:
        message = f"{said}. That is how a mask works, but the loss reads a masked element."
        fix = "Check that the mask does not hide the right answer, and leave hidden ones out."
        return Story(message, fix, origin.key, element)
    if operation.definition.elementwise:
        operands = operands_of(evidence, origin.step, element)
        reason, fix = advice.of_value(operation, operands, float(y[element]), y.dtype)
        message = f"{subject} is {advice.expression(operation, operands)}, which {reason}."
        message += f" The inf is put in at {entry}." if masked else ""
        if operation.is_a("Log") and evidence.made_by(evidence.behind(inputs[0]), "Softmax"):
            fix = "Use log_softmax on the logits, in place of the log of a softmax."
        elif operation.is_a("Log") and evidence.made_by(evidence.behind(inputs[0]), "Sigmoid"):
            fix = "Use logsigmoid, or a loss that takes logits, in place of the log of a sigmoid."
        key = inputs[-1] if operation.is_a("Div") else inputs[0]
        own = index_in(evidence.values[key].shape, element)
        return Story(message + _how_many(origin), fix, key, own)
    if masked and operation.is_a(Trait.SOFTMAX):
        message = f"{said}, since its whole row is masked with inf at {entry}: nothing is left."
        return Story(message, advice.ROW_FIX, inputs[0], element)
    reason, fix = _of_whole_op(evidence, origin) if not masked else ("", advice.MASK_FIX)
    reason = reason or f"it meets the inf that is put in at {entry}"
    return Story(f"{said}: {reason}.{_how_many(origin)}", fix, origin.key, element)


def _of_whole_op(evidence: Evidence, origin: Origin) -> tuple[str, str]:
    """Why an op that is not elementwise makes NaN or inf of finite numbers, and the fix."""
    operation, y = evidence.operation(origin.step), evidence.values[origin.key]
    inputs = [evidence.values[key] for key in evidence.operands(origin.step)]
    if any(x.size == 0 for x in inputs):
        return "its input is empty, so it is 0 ÷ 0", (
            "Handle the case that nothing is selected: divide a sum by max(count, 1)."
        )
    if operation.is_a("Var", "Std") and inputs[0].size <= operation.attrs["ddof"] * y.size:
        return "it is taken over too few numbers for its correction, so it is 0 ÷ 0", (
            "Use no correction (correction=0, ddof=0), or take it over more numbers."
        )
    if operation.is_a("NllLoss") and bool((inputs[1] == operation.attrs["ignored"]).all()):
        return "every label is ignored, so the mean is 0 ÷ 0", (
            "Skip such batches, or divide the summed loss by max(count, 1)."
        )
    if not operation.definition.builtin or operation.is_a(Trait.NORM_LAYER, "Pad"):
        fix = "Keep its inputs inside its domain, with a clamp or a small epsilon."
        return "its inputs are finite, but outside its domain", operation.definition.fix or fix
    reason, fix = advice.overflow(operation, y.dtype)
    return f"with inputs up to {number(max(map(largest, inputs)))}, it {reason}", fix


def _sent(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    operation, element = evidence.operation(origin.step), first_of(origin.mask)
    x, name = evidence.values[origin.key], function_of(operation)
    inputs = evidence.operands(origin.step)
    own = index_in(x.shape, element)
    said = f"Input{index_text(own)} of {name} is {number(float(x[own]))}"
    rule = evidence.recording.rules[operation]
    near = advice.near_singularity(operation)
    fix = near or "Keep its input away from that point, by an epsilon."
    if masked := [key for key in inputs if key in blame.meant]:
        entry = placed(tensor_of(blame.meant[masked[0]]).operation)
        message = f"The backward pass of {name} multiplies by the inf that is put in at {entry}."
        return Story(message, advice.MASK_FIX, origin.key, own)
    if rule and not rule.builtin:
        message = f"{said}, and its backward pass makes NaN or inf of finite numbers there."
    elif operation.definition.singular and _is_singular(evidence, origin, element):
        message = f"{said}, where its slope is infinite or undefined."
        if operation.is_a("Pow") and origin.key is inputs[1]:
            message = (
                f"{advice.expression(operation, operands_of(evidence, origin.step, element))} has "
                "no derivative with respect to its exponent: that needs the log of the base."
            )
    else:
        arrived = max(largest(g) for g in evidence.upstream(origin.step) if g is not None)
        reason = advice.overflow(operation, x.dtype)[0]
        message = f"{said}. A gradient of up to {number(arrived)} times the slope {reason}."
        fix = f"{near or ''} {advice.OVERFLOW_FIX}"
    return Story(message + _how_many(origin), fix.strip(), origin.key, own)


def _is_singular(evidence: Evidence, origin: Origin, element: tuple[int, ...]) -> bool:
    """Whether the slope is infinite in exact arithmetic too, and not merely large."""
    operation = evidence.operation(origin.step)
    if not operation.definition.elementwise:
        return True
    operands = operands_of(evidence, origin.step, element)
    if operation.is_a("Div"):
        return operands[1] == 0
    if operation.is_a("Pow"):
        return operands[0] <= 0
    return operands[0] in (-1, 0, 1)


def _summed(evidence: Evidence, blame: Blame, origin: Origin) -> Story:
    tensor, element = tensor_of(origin.key), first_of(origin.mask)
    reason = advice.overflow(evidence.operation(origin.step), tensor.dtype)[0]
    message = f"The gradient of {tensor.label}{index_text(element)} has finite terms, but "
    return Story(f"{message}it {reason}.", advice.OVERFLOW_FIX, origin.key, element)
