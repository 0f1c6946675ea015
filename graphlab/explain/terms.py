"""One element of what a default rule sends, as a sum of terms that can be written down."""

import ast
import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule import Rule
from graphlab.backends import current_backend, xp
from graphlab.core.errors import GraphlabError
from graphlab.core.spec import by_port
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.traits import Trait
from graphlab.explain.evaluation import Evaluation, Slices, widened
from graphlab.explain.formula import Formula, names_in
from graphlab.explain.local import Index
from graphlab.explain.substitution import Symbols
from graphlab.explain.tensor_notes import matrix_factors
from graphlab.explain.typeset import Tree, row
from graphlab.ops.framework.formulas import broadcast_axes
from graphlab.ops.framework.kernel import compute

_MOST_PROBED = 2**16  # elements


class Terms(NamedTuple):
    values: Array
    """A vector of float64."""
    term: Callable[[int], ast.expr]
    """One of them, as arithmetic on numbers."""
    largest: Callable[[], float]
    """What the largest would be if nothing in it cancelled."""
    source: Callable[[int], Tree] | None = None
    """One of them by name, if they are only elements of the upstream gradient."""


def terms_of(
    symbols: Symbols, rule: Rule, slot: int, formula: Formula, shape: Index, index: Index
) -> Terms | None:
    """For an index into the input in this slot, which has this shape."""
    place = int(np.ravel_multi_index(index, shape)) if index else 0
    if factors := matrix_factors(symbols, slot):
        return _row_by_column(*factors, place)
    with contextlib.suppress(ValueError):
        if terms := _from_formula(symbols, formula, shape, place):
            return terms
    if symbols.operation.definition.elementwise:
        return None
    return _from_forward(symbols, rule, slot, formula, index)


def _element(place: int, shape: Index) -> Slices:
    return tuple(slice(i, i + 1) for i in map(int, np.unravel_index(place, shape)))


def _from_formula(symbols: Symbols, formula: Formula, shape: Index, place: int) -> Terms | None:
    """For a formula that is arithmetic on tensors, and perhaps a sum of that over some axes."""
    operation, expression = symbols.operation, formula.whole
    axis: ast.expr | None = None
    match formula.whole:
        case ast.Call(ast.Name(id=":sum"), [inner, axis]):
            expression = inner
        case ast.UnaryOp(ast.USub() as minus, ast.Call(ast.Name(id=":sum"), [inner, axis])):
            expression = ast.UnaryOp(minus, inner)
    is_summed = axis or operation.definition.broadcast_shape
    wide = symbols.values[operation.outputs[0]].shape if is_summed else shape
    evaluation = Evaluation(symbols, formula, wide)
    axes = evaluation.axes(axis) if axis else broadcast_axes(wide, shape)
    kept = tuple(1 if i in axes else size for i, size in enumerate(wide))
    if math.prod(kept) != math.prod(shape) or not math.prod(wide):
        return None
    element = _element(place, kept)
    region, group = widened(element, axes), tuple(n // k for n, k in zip(wide, kept, strict=True))
    values = xp.broadcast_to(evaluation.value(expression, region), group).reshape(-1)

    def term(i: int) -> ast.expr:
        parts = zip(_element(i, group), element, strict=True)
        at = tuple(within if axis in axes else fixed for axis, (within, fixed) in enumerate(parts))
        return evaluation.filled(expression, at)

    if values.size == 1 and isinstance(term(0), ast.Constant):
        return None  # there is no arithmetic, only a place that it comes from
    return Terms(values, term, lambda: float(evaluation.size(expression, region).max().item()))


def _row_by_column(left: Array, right: Array, shape: Index, place: int) -> Terms | None:
    """Of left @ right, summed over the batch down to this shape."""
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    *item, i, j = _element(place, (1,) * (len(batch) + 2 - len(shape)) + shape)
    region = widened(tuple(item), broadcast_axes(batch, shape[:-2]))
    a, b = (
        xp.broadcast_to(line, (*batch, line.shape[-1]))[region].reshape(-1)
        for line in (left[..., i.start, :], right[..., j.start])
    )
    return _products(a, b) if a.size else None


def _from_forward(
    symbols: Symbols, rule: Rule, slot: int, formula: Formula, index: Index
) -> Terms | None:
    """For an op that is linear in an element, or picks elements: Σ upstream × weight, over the
    outputs that change with this element."""
    operation, values = symbols.operation, symbols.values
    if operation.is_a(Trait.MATRIX_FUNCTION):
        return None
    if max(value.size for value in values.values()) > _MOST_PROBED:
        return None
    try:
        before, after = _probed(symbols, slot, formula, index)
    except GraphlabError:  # such as a check on the values
        return None
    masks: list[Array | None] = []
    outputs, grads, weights = [], [], []
    for y, grad, low, high in zip(operation.outputs, symbols.upstream, before, after, strict=True):
        if grad is None or not (low.shape == high.shape == grad.shape):
            masks.append(None)
            continue
        changed = xp.flatnonzero(mask := (low != high) & (low == low))
        masks.append(mask.astype(grad.dtype))
        outputs.append((y, changed))
        grads.append(grad.reshape(-1)[changed])
        weights.append((high - low).reshape(-1)[changed])
    if not (count := sum(part.size for part in grads)):
        return None
    grad, weight = xp.concatenate(grads), xp.concatenate(weights)
    if formula.routes:  # a nudge breaks a tie, perhaps otherwise than the rule does
        routed = send_back(rule, operation, masks, {operation.inputs[slot]}, values)[slot]
        if routed is None or routed[index].item() != count:
            return None
    elif not xp.isfinite(weight).all():  # 0 × NaN has brought in elements that are no weights
        return None
    elif formula.weighs or (weight != 1).any():
        return _products(grad, weight)

    def source(i: int) -> Tree:
        for y, changed in outputs:
            if i < changed.size:
                at = [*map(int, np.unravel_index(int(changed[i]), values[y].shape))]
                return row("∇", ["v", symbols.labels[y]], str(at) if at else "")
            i -= changed.size
        raise IndexError(i)

    return _terms(grad.astype(float), lambda i: _number(grad[i]))._replace(source=source)


def _probed(symbols: Symbols, slot: int, formula: Formula, index: Index) -> list[list[Array]]:
    """The node's results twice, with one element changed: by 1, or for a route by a hair."""
    operation, used = symbols.operation, set(names_in(formula.whole))
    spec, inputs = operation.definition.spec, [symbols.values[x] for x in operation.inputs]

    def results(value: Array) -> list[Array]:
        changed = [*inputs[:slot], inputs[slot].copy(), *inputs[slot + 1 :]]
        changed[slot][index] = value
        return compute(operation, changed, current_backend())

    if formula.routes:
        x = inputs[slot][index]
        return [results(x), results(xp.nextafter(x, xp.full_like(x, math.inf)))]
    if spec.outputs[0].name not in used:
        # What the formula leaves out, such as a bias, would only add its rounding.
        for port, held in zip(spec.inputs, by_port(spec.inputs, range(len(inputs))), strict=True):
            for item, other in enumerate(held if port.iterable else [held]):
                if is_float(inputs[other]) and used.isdisjoint([port.name, f"{port.name}_{item}"]):
                    inputs[other] = xp.zeros_like(inputs[other])
    after = results(1)
    if formula.weighs and not inputs[slot].any():  # a product with zeros need not be run
        return [[xp.zeros_like(y) for y in after], after]
    return [results(0), after]


def _products(a: Array, b: Array) -> Terms:
    values = a.astype(float) * b.astype(float)
    return _terms(values, lambda i: ast.BinOp(_number(a[i]), ast.Mult(), _number(b[i])))


def _terms(values: Array, term: Callable[[int], ast.expr]) -> Terms:
    return Terms(values, term, lambda: float(xp.abs(values).max().item()))


def _number(element: Array) -> ast.expr:
    return ast.Constant(float(element.item()))
