"""What a formula on tensors leaves unsaid: why the shapes fit, and which elements get gradient."""

import math
from collections.abc import Mapping

import numpy as np

from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule import Rule
from graphlab.backends import xp
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.explain.substitution import Symbols
from graphlab.explain.summary import shape_text
from graphlab.explain.typeset import Tree, joined, node
from graphlab.ops.framework.formulas import broadcast_axes

_MOST_LISTED = 4
_MOST_PROBED = 2**18  # elements
Values = Mapping[Output, Array]


def summed_axes(operation: Operation, source: Output, values: Values) -> str:
    """What the engine summed over, because the op had broadcast this input."""
    widen, shape = operation.definition.broadcast_shape, values[source].shape
    if not widen:
        return ""
    wide = widen(shape, values[operation.outputs[0]].shape)
    if operation.is_a("MatMul"):  # also where an operand is a vector
        wide = np.broadcast_shapes(*(values[x].shape[:-2] for x in operation.inputs)) + shape[-2:]
    axes = [str(axis) for axis in broadcast_axes(wide, shape)]  # type: ignore[arg-type]
    listed = f"{'axes' if axes[1:] else 'axis'} {', '.join(axes)}"
    return f"summed over {listed} of {shape_text(wide)}" if axes else ""


def matrix_factors(symbols: Symbols, slot: int) -> tuple[Array, Array, tuple[int, ...]] | None:
    """The two sides of the product that an operand is sent, and that operand's shape. A vector
    counts as a row or a column, and a linear layer's batch as so many rows."""
    operation, values, grad = symbols.operation, symbols.values, symbols.upstream[0]
    if slot > 1 or grad is None or not operation.is_a("MatMul", "Linear"):
        return None
    a, b = (values[source] for source in operation.inputs[:2])
    if operation.is_a("Linear"):
        a, grad = (x.reshape(math.prod(x.shape[:-1]), x.shape[-1]) for x in (a, grad))
        return (grad, b, a.shape) if slot == 0 else (grad.T, a, b.shape)
    grad = grad[..., None] if b.ndim == 1 else grad
    grad = grad[..., None, :] if a.ndim == 1 else grad
    a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    return (grad, b.swapaxes(-1, -2), a.shape) if slot == 0 else (a.swapaxes(-1, -2), grad, b.shape)


def matrix_shapes(symbols: Symbols, slot: int) -> list[Tree]:
    """(4 × 2) @ (2 × 3) → 4 × 3"""
    if not (factors := matrix_factors(symbols, slot)):
        return []
    left, right = factors[0].shape, factors[1].shape
    shapes = [
        joined(" × ", (["u", str(n)] if i == len(x) + inner else str(n) for i, n in enumerate(x)))
        for x, inner in ((left, -1), (right, -2))
    ]
    result = (*np.broadcast_shapes(left[:-2], right[:-2]), left[-2], right[-1])
    return [node("m", "(", shapes[0], ") @ (", shapes[1], f") → {shape_text(result)}")]


def routing(symbols: Symbols, rule: Rule, slot: int) -> list[Tree]:
    """Which of an input's elements a built-in rule sends to. It is asked with ones, since the
    real gradient may be 0 where it is routed."""
    operation, values, upstream = symbols.operation, symbols.values, symbols.upstream
    source = operation.inputs[slot]
    sizes = [x.size for x in (values[source], *upstream) if x is not None]
    if not values[source].ndim or not min(sizes) or max(sizes) > _MOST_PROBED:
        return []
    ones = [None if grad is None else xp.ones_like(grad) for grad in upstream]
    counts: Array = send_back(rule, operation, ones, {source}, values)[slot]
    reached = int(xp.count_nonzero(counts))
    if reached == 0 or (counts == 1).all():
        return [f"to {'every' if reached else 'no'} element"]
    # Whole rows or columns are named as such.
    whole = [n > 1 and not xp.diff(counts, axis=i).any() for i, n in enumerate(counts.shape)]
    brief = counts[tuple(slice(0, 1) if is_whole else slice(None) for is_whole in whole)]
    if xp.count_nonzero(brief) > _MOST_LISTED:
        return [f"to {reached:,} of {counts.size:,} elements"]
    places = []
    for index in xp.argwhere(brief).tolist():
        key = ", ".join(":" if whole[axis] else str(i) for axis, i in enumerate(index))
        count = float(brief[tuple(index)])
        repeated = count > 1 and not operation.definition.elementwise
        times = " twice" if count == 2 else f" {count:g} times"
        places.append(f"[{key}]{times if repeated else ''}")
    return [f"to {symbols.labels[source]}{', '.join(places)}"]
