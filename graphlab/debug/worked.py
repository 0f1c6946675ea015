"""One element of what a step sends to a tensor, with the numbers filled in.

It is the element that is sent most. Its working shows only if it adds up to what was sent.
"""

import ast
import contextlib
import itertools
import math
from typing import NamedTuple

import numpy as np

from graphlab.backends import current_backend, xp
from graphlab.core.errors import GraphlabError
from graphlab.core.spec import by_port
from graphlab.core.tensor_type import Array, is_float
from graphlab.debug.evaluation import Evaluation, widened
from graphlab.debug.formula import Formula, names_in
from graphlab.debug.summary import number
from graphlab.debug.tensor_notes import matrix_factors
from graphlab.debug.typeset import Binding, Piece, Tree, joined, node, plain, row
from graphlab.debug.working import MOST_TERMS, Working, maths
from graphlab.ops._formulas import broadcast_axes
from graphlab.ops._kernel import compute

_MOST_PROBED = 2**16  # elements
_LONGEST_SUM = 76  # characters


class _Sum(NamedTuple):
    first: list[Piece]
    """Up to MOST_TERMS of its terms."""
    terms: int
    total: float
    largest: float
    """The size of its numbers, by which rounding is judged."""
    source: Tree = ""
    """In names, where the terms are only elements of the upstream gradient."""


def worked_element(working: Working, slot: int, formula: Formula, sent: Array) -> list[Tree]:
    """at [0, 1]: 0.245 × (2 − 1.09) = 0.223"""
    if not sent.size:
        return []
    ends = sorted({int(sent.argmax()), int(sent.argmin())})  # abs would copy a large tensor
    place = max(ends, key=lambda end: abs(sent[np.unravel_index(end, sent.shape)].item()))
    index = tuple(map(int, np.unravel_index(place, sent.shape)))
    really = float(sent[index].item())
    if factors := matrix_factors(working, slot):
        found = _row_by_column(*factors, place)
    else:
        found = None
        with contextlib.suppress(ValueError):
            found = _from_formula(working, formula, sent, place)
        if not found and not working.operation._definition.elementwise:
            found = _from_forward(working, slot, formula, index)
    if not found or not (relation := _relation(found, really, sent)):
        return []
    shown = [_bracketed(term) if i else term.tree for i, term in enumerate(found.first)]
    if len(plain(joined(" + ", shown))) > _LONGEST_SUM:
        shown = shown[:2]
    is_cut = found.terms > len(shown)
    steps = [found.source, joined(" + ", [*shown, *["…"] * is_cut])]
    steps = [step for step in steps if step and step != number(really)]
    if not steps:
        return []
    is_copied = found.source and all(y.shape == () for y in working.operation.outputs)
    where = f"at {list(index)}" if index and not is_copied else ""
    count = f"a sum of {found.terms:,} terms" if is_cut else ""
    lead = ", ".join(filter(None, [where, count]))
    worked = maths(joined(" = ", steps), f" {relation} {number(really)}")
    return [node("", f"{lead}: " if lead else "", worked)]


def _relation(found: _Sum, really: float, sent: Array) -> str | None:
    """The working is in float64. Where terms cancel, only the rule's rounding is left."""
    if not (math.isfinite(found.total) and math.isfinite(really)):
        return "=" if str(found.total) == str(really) else None
    if math.isclose(found.total, really, rel_tol=1e-3):
        return "="
    rounding = 8 * float(np.finfo(sent.dtype).eps) * math.sqrt(found.terms) * found.largest
    return "≈" if abs(found.total - really) <= rounding else None


def _from_formula(working: Working, formula: Formula, sent: Array, place: int) -> _Sum | None:
    """For a formula that is arithmetic on tensors, and perhaps a sum of that over some axes."""
    operation, expression = working.operation, formula.whole
    axis: ast.expr | None = None
    match formula.whole:
        case ast.Call(ast.Name(id=":sum"), [term, axis]):
            expression = term
        case ast.UnaryOp(ast.USub() as minus, ast.Call(ast.Name(id=":sum"), [term, axis])):
            expression = ast.UnaryOp(minus, term)
    wide = sent.shape
    if axis or operation._definition.broadcast_shape:
        wide = working.values[operation.outputs[0]].shape
    evaluation = Evaluation(working, formula, wide)
    axes = evaluation.axes(axis) if axis else broadcast_axes(wide, sent.shape)
    kept = [1 if i in axes else size for i, size in enumerate(wide)]
    if math.prod(kept) != sent.size or not math.prod(wide):
        return None
    region = widened(tuple(slice(i, i + 1) for i in np.unravel_index(place, kept)), axes)
    group = [range(size)[part] for size, part in zip(wide, region, strict=True)]
    terms = xp.broadcast_to(evaluation.value(expression, region), tuple(map(len, group)))
    indices = itertools.islice(itertools.product(*(g[:MOST_TERMS] for g in group)), MOST_TERMS)
    first = [evaluation.in_numbers(expression, index) for index in indices]
    if terms.size == 1 and first[0].tree == number(float(terms.item())):
        return None  # there is no arithmetic, only a place that it comes from
    return _Sum(first, terms.size, float(terms.sum().item()), evaluation.largest)


def _row_by_column(left: Array, right: Array, shape: tuple[int, ...], place: int) -> _Sum | None:
    """Of left @ right, summed over the batch down to this shape."""
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    *item, i, j = np.unravel_index(place, (1,) * (len(batch) + 2 - len(shape)) + shape)
    region = widened(tuple(slice(k, k + 1) for k in item), broadcast_axes(batch, shape[:-2]))
    a, b = (
        xp.broadcast_to(line, (*batch, line.shape[-1]))[region].reshape(-1)
        for line in (left[..., i, :], right[..., j])
    )
    return _sum_of_products(a, b)


def _from_forward(
    working: Working, slot: int, formula: Formula, index: tuple[int, ...]
) -> _Sum | None:
    """For an op that is linear in an element, or picks elements: Σ upstream × weight, over the
    outputs that change with this element."""
    operation, backend = working.operation, current_backend()
    if max(value.size for value in working.values.values()) > _MOST_PROBED:
        return None
    try:
        before, after = (
            compute(operation, inputs, backend) for inputs in _probes(working, slot, formula, index)
        )
    except GraphlabError:  # such as a check on the values
        return None
    grads, weights, names = [], [], list[Tree]()
    for y, grad, low, high in zip(operation.outputs, working.upstream, before, after, strict=True):
        if grad is not None and low.shape == high.shape == grad.shape:
            changed = xp.flatnonzero((low != high) & (low == low))
            grads.append(grad.reshape(-1)[changed])
            weights.append((high - low).reshape(-1)[changed])
            for place in changed[:MOST_TERMS].tolist():
                at = [*map(int, np.unravel_index(place, grad.shape))]
                names.append(row("∇", ["v", working.labels[y]], str(at) if at else ""))
    if not names:
        return None
    grad, weight = xp.concatenate(grads), xp.concatenate(weights)
    if not formula.routes and (weight != 1).any():
        return _sum_of_products(grad, weight)
    first = [_piece(value) for value in grad[:MOST_TERMS].tolist()]
    source = joined(" + ", names) if grad.size <= 2 else ""
    return _Sum(first, grad.size, *_total(grad.astype(float)), source)


def _probes(
    working: Working, slot: int, formula: Formula, index: tuple[int, ...]
) -> list[list[Array]]:
    """The node's inputs twice, differing in one element: by 1, or for a route by a hair."""
    operation = working.operation
    inputs = [working.values[x] for x in operation.inputs]
    spec, used, ends = operation._definition.spec, names_in(formula.whole), [0, 1]
    if formula.routes:
        ends = [x := inputs[slot][index], xp.nextafter(x, xp.full_like(x, math.inf))]
    elif spec.outputs[0].name not in used:
        # What the formula leaves out, such as a bias, would only add its rounding.
        for port, held in zip(spec.inputs, by_port(spec.inputs, range(len(inputs))), strict=True):
            for item, other in enumerate(held if port.iterable else [held]):
                if is_float(inputs[other]) and not {port.name, f"{port.name}_{item}"} & {*used}:
                    inputs[other] = xp.zeros_like(inputs[other])
    probes = [[*inputs[:slot], inputs[slot].copy(), *inputs[slot + 1 :]] for _ in ends]
    for probe, end in zip(probes, ends, strict=True):
        probe[slot][index] = end
    return probes


def _sum_of_products(a: Array, b: Array) -> _Sum | None:
    if not a.size:
        return None
    pairs = zip(a[:MOST_TERMS].tolist(), b[:MOST_TERMS].tolist(), strict=True)
    first = [
        Piece(row(_bracketed(_piece(x)), " × ", _bracketed(_piece(y))), Binding.PRODUCT)
        for x, y in pairs
    ]
    return _Sum(first, a.size, *_total(a.astype(float) * b.astype(float)))


def _total(terms: Array) -> tuple[float, float]:
    return float(terms.sum().item()), float(xp.abs(terms).max().item())


def _piece(value: float) -> Piece:
    return Piece(number(value), Binding.NEGATIVE if value < 0 else Binding.ATOM)


def _bracketed(piece: Piece) -> Tree:
    return piece.tree if piece.binding > Binding.NEGATIVE else row("(", piece.tree, ")")
