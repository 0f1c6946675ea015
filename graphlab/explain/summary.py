"""Numbers and tensors as short text."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import Unkept
from graphlab.debug.statistics import LISTED, Facts, non_finite, norm_of, readable, span, zeros_in

_LONGEST_NAME = 22
NOT_MEASURED = "not kept"


class Summary(NamedTuple):
    text: str
    finite: bool = True
    is_norm: bool = False
    size: float = 0.0
    """The Euclidean norm of floats."""


def number(value: float) -> str:
    """Three decimals, or three significant digits where that shows more."""
    if type(value) is float and 1 <= value < 1000:  # as most norms are
        return f"{value:.3f}".rstrip("0").rstrip(".")
    if isinstance(value, int):  # True and False too
        text = str(value) if abs(value) < 10**9 else _scientific(value)
    elif not math.isfinite(value):
        text = "NaN" if math.isnan(value) else str(value)
    elif value == 0:
        text = "0"
    elif not 1e-3 <= abs(value) < 1e6:
        text = _scientific(value)
    elif 0.999 < abs(value) < 1:  # a saturated unit's slope lies in these digits
        text = f"{value:.6f}".rstrip("0").rstrip(".")
    elif abs(value) < 0.1:
        text = f"{value:.3g}"
    else:
        text = f"{value:.{3 if abs(value) < 1000 else 1}f}".rstrip("0").rstrip(".")
    return text.replace("-", "−")


def _scientific(value: float) -> str:
    digits, exponent = f"{value:.2e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}"


def shape_text(shape: Sequence[int | None] | None) -> str:
    if shape is None:
        return "unknown shape"
    return " × ".join("?" if size is None else str(size) for size in shape) or "scalar"


def shape_phrase(shape: Sequence[int | None] | None) -> str:
    """Like `shape_text`, for where a lone number could be taken for a value."""
    return f"length {shape_text(shape)}" if shape and len(shape) == 1 else shape_text(shape)


def summarize(array: Array | Facts) -> Summary:
    """A scalar or a short vector itself; else its count of NaN and inf; else its norm."""
    if isinstance(array, Unkept) and not array.measured:
        return Summary(NOT_MEASURED)
    array = readable(array)
    facts = array if type(array) is Facts else None
    if array.ndim == 0 or (array.ndim == 1 and array.size <= LISTED):
        numbers = facts.numbers if facts else array.ravel().tolist()
        items, size = ", ".join(map(number, numbers)), math.hypot(*numbers)
        finite = all(map(math.isfinite, numbers))
        return Summary(f"[{items}]" if array.ndim else items, finite, size=size)
    if array.size == 0:
        return Summary("empty")
    if array.dtype == bool:
        return Summary(f"{array.size - zeros_in(array)} true")
    if array.dtype.kind != "f":
        low, high, same = map(int, facts.details if facts else span(array))
        return Summary(f"all {number(low)}" if same else f"{number(low)} to {number(high)}")
    if not math.isfinite(norm := norm_of(array)):
        nans, infs, negative = map(int, facts.details if facts else non_finite(array))
        # "3 −inf" would read as a subtraction.
        counts = {"NaN": nans, "inf": infs, "is −inf" if negative == 1 else "are −inf": negative}
        if any(counts.values()):
            return Summary(", ".join(f"{n} {kind}" for kind, n in counts.items() if n), False)
    return Summary(number(norm), is_norm=True, size=norm)


def value_text(summary: Summary) -> str:
    return f"‖·‖ {summary.text}" if summary.is_norm else summary.text


def gradient_text(summary: Summary) -> str:
    return f"{'‖∇‖' if summary.is_norm else '∇'} {summary.text}"


def name_of(tensor: Output) -> str:
    """In a step, a Switch has only the one output that it took."""
    return short(tensor.operation.name if tensor.operation.is_a("Switch") else tensor.label)


def short(name: str) -> str:
    """A long name's last scopes, for a formula."""
    if len(name) <= _LONGEST_NAME:
        return name
    tail = name[1 - _LONGEST_NAME :]
    return "…" + re.sub(r"^[^/.]*(\.(?=.)|(?=/.))", "", tail)


def function_of(operation: Operation) -> str:
    """What an op is called in a sentence: "sqrt", "divide"."""
    definition = operation.definition
    return next(iter(definition.spec.endpoints if definition.builtin else ()), definition.spec.name)


def op_title(operation: Operation) -> str:
    """What an op is called in a picture: its sign, or its function's name."""
    return operation.definition.symbol or function_of(operation)


def node_title(operation: Operation) -> tuple[str, str]:
    """A node's heading, and the name to show beside it."""
    if operation.is_leaf:
        return (operation.name if operation.named else "const"), ""
    if operation.gradient_of:  # its name is long, and says little more
        return op_title(operation), f"for {operation.gradient_of.name}"
    if operation.is_a(Trait.ROUTING) and operation.name.startswith(op_title(operation)[:4]):
        return operation.name, ""
    if operation.named or operation.definition.symbol:
        return op_title(operation), operation.name
    return operation.name, ""  # "tanh_1" says its type already
