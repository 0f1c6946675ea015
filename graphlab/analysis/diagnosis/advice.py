"""Why an op makes NaN or inf of finite numbers, and what to write instead."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphlab.analysis.diagnosis.blame import Blame, Origin
from graphlab.analysis.diagnosis.evidence import Evidence, first_of
from graphlab.analysis.diagnosis.wording import index_text, placed
from graphlab.analysis.gradcheck.differences import largest
from graphlab.backends import xp
from graphlab.core.errors import NotKeptError
from graphlab.core.operation import Operation
from graphlab.core.spec import PLACEHOLDER, VARIABLE
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept, require_kept
from graphlab.explain.local import index_in
from graphlab.explain.summary import function_of, number
from graphlab.ops.framework.elementwise import POSITIVE, UNIT
from graphlab.runtime.visits import ValueKey, tensor_of

_EPSILON = "Add a small epsilon to the input, or clamp it away from 0."
_DIVISOR = "Keep the divisor away from 0: clamp it from below, or add a small epsilon."
_INSIDE = "Clamp the input to a little inside the domain, such as [-1 + 1e-6, 1 - 1e-6]."
MASK_FIX = (
    "Fill with a large finite number, such as the dtype's minimum, in place of the inf; or put "
    "the inf in last, just before the softmax, and select with where rather than multiply."
)
ROW_FIX = (
    "Leave each row one position that is not masked, or fill with the dtype's minimum in place of "
    "-inf. To drop padded rows, mask only the keys."
)
OVERFLOW_FIX = "Lower the loss scale, if there is one, or compute this part in a wider dtype."
DISCARDED_FIX = (
    "Masking the result is too late: make the input safe before the op, with where or clamp, or "
    "select the wanted elements first."
)


class Advice(NamedTuple):
    message: str
    fix: str
    key: ValueKey
    """The value to look at."""
    element: tuple[int, ...] | None


def advice_for(evidence: Evidence, blame: Blame, origin: Origin) -> Advice:
    """How a NaN or an inf arose, in a sentence about one element, and the fix."""
    advise = {"given": _given, "computed": _computed, "sent": _sent, "summed": _summed}[origin.how]
    iteration = evidence.visits[origin.step].iteration
    try:
        require_kept(origin.mask)
        advice = advise(evidence, blame, origin)
    except NotKeptError as error:
        advice = _without_inputs(evidence, origin, error)
    when = f"In iteration {', '.join(map(str, iteration))}: " if iteration else ""
    return advice._replace(message=when + advice.message)


def _without_inputs(evidence: Evidence, origin: Origin, error: NotKeptError) -> Advice:
    """The run had freed what the op read, or the recording kept too many births already."""
    operation = evidence.operation(origin.step)
    name, element = (
        function_of(operation),
        None if is_unkept(origin.mask) else first_of(origin.mask),
    )
    where = f" at{index_text(element)}" if element else ""
    message = {
        "given": f"{tensor_of(origin.key).label} holds NaN or inf before it is used.",
        "computed": f"{name} makes NaN or inf{where} of inputs that have none.",
    }.get(origin.how, f"The backward step of {name} makes NaN or inf{where} of finite numbers.")
    fix = near_singularity(operation) if origin.how != "given" else None
    return Advice(f"{message} {error}", fix or "Look at its inputs.", origin.key, element)


def operands_of(evidence: Evidence, step: int, element: tuple[int, ...]) -> list[float]:
    """The numbers that went into one element of an elementwise op."""
    shape = evidence.values[evidence.visits[step].outputs[0]].shape
    inputs = [evidence.values[key] for key in evidence.operands(step)]
    return [float(xp.broadcast_to(x, shape)[element]) for x in inputs]


def _how_many(origin: Origin) -> str:
    count = int(origin.mask.sum())
    return f" That goes for {count:,} of {origin.mask.size:,} elements." * (count > 1)


def _given(evidence: Evidence, blame: Blame, origin: Origin) -> Advice:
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
    return Advice(message + _how_many(origin), fix, origin.key, element)


def _computed(evidence: Evidence, blame: Blame, origin: Origin) -> Advice:
    operation, element = evidence.operation(origin.step), first_of(origin.mask)
    y, inputs = evidence.values[origin.key], evidence.operands(origin.step)
    subject = f"Element{index_text(element)}" if element else "The result"
    said = f"{subject} of {function_of(operation)} is {number(float(y[element]))}"
    masked = [key for key in inputs if key in blame.meant]
    entry = placed(tensor_of(blame.meant[masked[0]]).operation) if masked else ""
    if origin.key in blame.meant:
        message = f"{said}. That is how a mask works, but the loss reads a masked element."
        fix = "Check that the mask does not hide the right answer, and leave hidden ones out."
        return Advice(message, fix, origin.key, element)
    if operation.definition.elementwise:
        operands = operands_of(evidence, origin.step, element)
        reason, fix = of_value(operation, operands, float(y[element]), y.dtype)
        message = f"{subject} is {expression(operation, operands)}, which {reason}."
        message += f" The inf is put in at {entry}." if masked else ""
        if operation.is_a("Log") and evidence.made_by(evidence.behind(inputs[0]), "Softmax"):
            fix = "Use log_softmax on the logits, in place of the log of a softmax."
        elif operation.is_a("Log") and evidence.made_by(evidence.behind(inputs[0]), "Sigmoid"):
            fix = "Use logsigmoid, or a loss that takes logits, in place of the log of a sigmoid."
        key = inputs[-1] if operation.is_a("Div") else inputs[0]
        own = index_in(evidence.values[key].shape, element)
        return Advice(message + _how_many(origin), fix, key, own)
    if masked and operation.is_a(Trait.SOFTMAX):
        message = f"{said}, since its whole row is masked with inf at {entry}: nothing is left."
        return Advice(message, ROW_FIX, inputs[0], element)
    reason, fix = _of_whole_op(evidence, origin) if not masked else ("", MASK_FIX)
    reason = reason or f"it meets the inf that is put in at {entry}"
    return Advice(f"{said}: {reason}.{_how_many(origin)}", fix, origin.key, element)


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
    reason, fix = overflow(operation, y.dtype)
    return f"with inputs up to {number(max(map(largest, inputs)))}, it {reason}", fix


def _sent(evidence: Evidence, blame: Blame, origin: Origin) -> Advice:
    operation, element = evidence.operation(origin.step), first_of(origin.mask)
    x, name = evidence.values[origin.key], function_of(operation)
    inputs = evidence.operands(origin.step)
    own = index_in(x.shape, element)
    said = f"Input{index_text(own)} of {name} is {number(float(x[own]))}"
    rule = evidence.recording.rules[operation]
    near = near_singularity(operation)
    fix = near or "Keep its input away from that point, by an epsilon."
    if masked := [key for key in inputs if key in blame.meant]:
        entry = placed(tensor_of(blame.meant[masked[0]]).operation)
        message = f"The backward pass of {name} multiplies by the inf that is put in at {entry}."
        return Advice(message, MASK_FIX, origin.key, own)
    if equal := _equal_values(evidence, origin.step):
        return Advice(*equal, origin.key, None)
    if _only_in_pytorch(evidence, origin.step):
        message = (
            f"{said}. PyTorch's backward pass makes NaN or inf there; graphlab's rule does not."
        )
    elif rule and not rule.builtin:
        message = f"{said}, and its backward pass makes NaN or inf of finite numbers there."
    elif operation.definition.singular and _is_singular(evidence, origin, element):
        message = f"{said}, where its slope is infinite or undefined."
        if operation.is_a("Pow") and origin.key is inputs[1]:
            message = (
                f"{expression(operation, operands_of(evidence, origin.step, element))} has "
                "no derivative with respect to its exponent: that needs the log of the base."
            )
    else:
        arrived = max(largest(g) for g in evidence.upstream(origin.step) if g is not None)
        reason = overflow(operation, x.dtype)[0]
        message = f"{said}. A gradient of up to {number(arrived)} times the slope {reason}."
        fix = f"{near or ''} {OVERFLOW_FIX}"
    return Advice(message + _how_many(origin), fix.strip(), origin.key, own)


def _equal_values(evidence: Evidence, step: int) -> tuple[str, str] | None:
    """The gradient of the vectors of eigh and svd divides by the gaps between the values."""
    operation = evidence.operation(step)
    place = {"Eigh": 0, "Eig": 0, "Svd": 1}.get(
        operation.type.removeprefix("Aten").removeprefix("Jax").removeprefix("Linalg")
    )
    if place is not None and operation.type.startswith("Jax"):  # whose results come the other way
        place = 1 - place
    if place is None or not (values := evidence.values[evidence.outputs(step)[place]]).size:
        return None
    ordered = xp.sort(values, axis=-1)
    gaps = ordered[..., 1:] - ordered[..., :-1]
    if not gaps.size or float(gaps.min()) > 1e-6 * float(xp.abs(values).max()):
        return None
    what, value = (
        "singular values" if "Svd" in operation.type else "eigenvalues",
        ordered[first_of(gaps == gaps.min())],
    )
    return (
        f"Two {what} are equal, at {number(float(value))}. Their vectors are not unique, and the "
        "gradient divides by the gap between the two.",
        "Part them: add a different small number to each element of the diagonal. A multiple of "
        "the identity does not. Or avoid the vectors, with a Cholesky factor or a Newton "
        "iteration.",
    )


def _only_in_pytorch(evidence: Evidence, step: int) -> bool:
    recording, operation = evidence.recording, evidence.operation(step)
    if not (recording.is_observed(operation) and operation.definition.builtin):
        return False
    return all(
        map(evidence.is_finite, recording.by_rule(evidence.visits[step], evidence.upstream(step)))
    )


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


def _summed(evidence: Evidence, blame: Blame, origin: Origin) -> Advice:
    tensor, element = tensor_of(origin.key), first_of(origin.mask)
    reason = overflow(evidence.operation(origin.step), tensor.dtype)[0]
    message = f"The gradient of {tensor.label}{index_text(element)} has finite terms, but "
    return Advice(f"{message}it {reason}.", OVERFLOW_FIX, origin.key, element)


def near_singularity(operation: Operation) -> str | None:
    """The fix for an op at a singular point, or close to one."""
    definition = operation.definition
    if definition.fix:
        return definition.fix
    if operation.is_a(Trait.DIVISION):
        return _DIVISOR
    return _INSIDE if definition.domain == UNIT else _EPSILON if definition.singular else None


def overflow(operation: Operation, dtype: np.dtype[np.floating]) -> tuple[str, str]:
    """The reason and the fix, where a result is too large for its dtype."""
    reason = f"overflows {dtype}, which ends at {number(float(np.finfo(dtype).max))}"
    if operation.is_a(Trait.EXPONENTIAL):
        return reason, (
            "Use a form that does not overflow (softmax, logsumexp, softplus, sigmoid), subtract "
            "the maximum first, or clamp the input."
        )
    if dtype == np.float16:
        return reason, "Scale the operands down before this op, or compute it in float32."
    return reason, "Scale the numbers down before this op, or work with their logarithms."


def of_value(
    operation: Operation, operands: Sequence[float], y: float, dtype: np.dtype[np.floating]
) -> tuple[str, str]:
    """The reason and the fix, where an elementwise op makes NaN or inf of these numbers."""
    x, name, result = operands[0], function_of(operation), number(y)
    fix = near_singularity(operation) or _EPSILON
    if operation.is_a(Trait.DIVISION) and operands[-1] == 0:
        return f"is {result}", fix
    if operation.is_a("Pow") and x <= 0 and (x == 0 or operands[1] % 1):
        return f"is {result}" + ": a fractional power of a negative number" * bool(x), fix
    if domain := operation.definition.domain:
        if operation.is_a("Sqrt"):
            fix = "Clamp the input to a small positive minimum before the root."
        if domain == POSITIVE and x < -1e-3:
            fix = "Make the input positive, say with softplus or exp, or clamp it from below."
        return f"is {result}: the input is outside the domain of {name}", fix
    if any(math.isinf(operand) for operand in operands):
        return f"is {result}", MASK_FIX
    return overflow(operation, dtype)


def expression(operation: Operation, operands: Sequence[float]) -> str:
    """An elementwise op on these numbers: "0 ÷ 0", "log(0)"."""
    symbol, texts = operation.definition.symbol, [number(operand) for operand in operands]
    if symbol and len(texts) == 2:
        return f"{texts[0]} {symbol} {texts[1]}"
    return f"{function_of(operation)}({', '.join(texts)})"
