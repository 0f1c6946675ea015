"""Why an op makes NaN or inf of finite numbers, and what to write instead."""

import math
from collections.abc import Sequence

import numpy as np

from graphlab.core.operation import Operation
from graphlab.core.traits import Trait
from graphlab.explain.summary import function_of, number
from graphlab.ops.framework.elementwise import POSITIVE, UNIT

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
