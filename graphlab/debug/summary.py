"""Numbers and tensors as short text."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.survey import LISTED, Facts, non_finite, readable, span
from graphlab.ops._routing import ROUTING

_LONGEST_NAME = 22
_CHUNK = 2**15


class Summary(NamedTuple):
    text: str
    finite: bool = True
    is_norm: bool = False
    size: float = 0.0
    """The Euclidean norm of floats."""


def number(value: float) -> str:
    """Three decimals, or three significant digits where that shows more."""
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


def norm_of(array: Array | Facts) -> float:
    """The Euclidean norm, summed in float64. It is NaN or inf if an element is."""
    if type(array := readable(array)) is Facts:
        return float(array.norm)
    flat = array.reshape(-1)
    squares = 0.0
    for start in range(0, flat.size, _CHUNK):
        part = flat[start : start + _CHUNK].astype(float, copy=False)
        squares += float(np.vdot(part, part))
    if 1e-250 < squares < math.inf or not flat.any():
        return math.sqrt(squares)
    # Scaled first, since the squares of exploding or vanishing gradients leave the float range.
    with np.errstate(all="ignore"):
        largest = float(np.abs(flat).max())
        scaled = math.sqrt(float(np.square(flat.astype(float) / largest).sum()))
    return largest * scaled if math.isfinite(largest) else largest


def zeros_in(array: Array | Facts) -> int:
    if type(array := readable(array)) is Facts:
        return int(array.zeros)
    if array.size <= _CHUNK or not array.flags.forc:
        return int(array.size - np.count_nonzero(array))
    flat = array.ravel("K")  # NumPy counts bools several times faster than floats
    return sum(
        int(np.count_nonzero(flat[i : i + _CHUNK] == 0)) for i in range(0, flat.size, _CHUNK)
    )


def summarize(array: Array | Facts) -> Summary:
    """A scalar or a short vector itself; else its count of NaN and inf; else its norm."""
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
    return short(tensor.operation.name if tensor.operation._is("Switch") else tensor._label)


def short(name: str) -> str:
    """A long name's last scopes, for a formula."""
    if len(name) <= _LONGEST_NAME:
        return name
    tail = name[1 - _LONGEST_NAME :]
    return "…" + re.sub(r"^[^/.]*(\.(?=.)|(?=/.))", "", tail)


def op_title(operation: Operation) -> str:
    """What an op is called in a picture: its sign, or its function's name."""
    definition = operation._definition
    endpoints = definition.spec.endpoints if definition.builtin else ()
    return definition.symbol or next(iter(endpoints), definition.spec.name)


def node_title(operation: Operation) -> tuple[str, str]:
    """A node's heading, and the name to show beside it."""
    if operation._is_leaf:
        return (operation.name if operation._named else "const"), ""
    if operation._forward:  # its name is long, and says little more
        return op_title(operation), f"for {operation._forward.name}"
    if operation._is(*ROUTING) and operation.name.startswith(op_title(operation)[:4]):
        return operation.name, ""
    if operation._named or operation._definition.symbol:
        return op_title(operation), operation.name
    return operation.name, ""  # "tanh_1" says its type already
