"""One element of what a step sends to a tensor, with the numbers filled in.

It is the element that is sent most. Its arithmetic is shown only if it adds up to what was sent.
"""

import ast
import functools
import math

import numpy as np

from graphlab.autodiff.rule import Rule
from graphlab.backends import xp
from graphlab.core.tensor_type import Array
from graphlab.explain.evaluation import written_out
from graphlab.explain.formula import Formula
from graphlab.explain.substitution import MOST_TERMS, Symbols, maths
from graphlab.explain.summary import number
from graphlab.explain.terms import Terms, terms_of
from graphlab.explain.typeset import Tree, Typesetter, joined, node, plain, row, to_digits

_LONGEST_SUM = 76  # characters
_AS_IT_IS = Typesetter(lambda text: text)


def worked_element(
    symbols: Symbols, rule: Rule, slot: int, formula: Formula, sent: Array
) -> list[Tree]:
    """at [0, 1]: 0.245 × (2 − 1.09) = 0.223"""
    if not sent.size:
        return []
    ends = sorted({int(sent.argmax()), int(sent.argmin())})  # abs would copy a large tensor
    places = [tuple(map(int, np.unravel_index(end, sent.shape))) for end in ends]
    really, index = max(((float(sent[i].item()), i) for i in places), key=lambda x: abs(x[0]))
    terms = terms_of(symbols, rule, slot, formula, sent.shape, index)
    if not terms or not (relation := _relation(terms, really, sent)):
        return []
    chosen, count = _chosen(terms)
    arithmetic = _added(terms, chosen, relation == "=" and count == len(chosen))
    if len(plain(arithmetic)) > _LONGEST_SUM and chosen[2:]:
        arithmetic = _added(terms, chosen := chosen[:2], exact=False)
    lead = [f"at {list(index)}"] if index else []
    if count > len(chosen):
        kind = "non-zero terms" if count == xp.count_nonzero(terms.values) else "terms"
        lead.append(f"a sum of {count:,} {kind}")
        arithmetic = row(arithmetic, " + …")
    steps = [] if arithmetic == number(really) else [arithmetic]
    if terms.source and count <= 2:
        steps.insert(0, joined(" + ", map(terms.source, chosen)))
        if all(y.shape == () for y in symbols.operation.outputs):
            lead = []  # a scalar's gradient needs no place
    if not steps:
        return []
    worked = maths(joined(" = ", steps), f" {relation} {number(really)}")
    remark = ", with the rule's rounding" * (relation == "≈")
    return [node("", f"{', '.join(lead)}: " if lead else "", worked, remark)]


def _relation(terms: Terms, really: float, sent: Array) -> str | None:
    """Our sum is in float64. Where terms cancel, only the rule's rounding is left."""
    total = float(terms.values.sum().item())
    if not (math.isfinite(total) and math.isfinite(really)):
        return "=" if str(total) == str(really) else None
    if math.isclose(total, really, rel_tol=1e-3):
        return "="
    rounding = 8 * float(np.finfo(sent.dtype).eps) * math.sqrt(terms.values.size) * terms.largest()
    return "≈" if abs(total - really) <= rounding else None


def _chosen(terms: Terms) -> tuple[list[int], int]:
    """Which terms to show, and of how many. A long sum loses its zeros, and shows a NaN first."""
    values = terms.values
    if values.size <= MOST_TERMS or not values.any():
        return list(range(min(values.size, MOST_TERMS))), values.size
    telling, bad = xp.flatnonzero(values), xp.flatnonzero(~xp.isfinite(values))
    chosen = dict.fromkeys([*bad[:1].tolist(), *telling[:MOST_TERMS].tolist()])
    return list(chosen)[:MOST_TERMS], telling.size


def _added(terms: Terms, chosen: list[int], exact: bool) -> Tree:
    """If `exact`, with as many digits as a reader needs to come to the result, as in 0.999 − 1."""
    total = functools.reduce(lambda a, b: ast.BinOp(a, ast.Add(), b), map(terms.term, chosen))
    shown, value = written_out(total, number)
    wanted = written_out(total, functools.partial(to_digits, digits=17))[1] if exact else value
    for digits in range(5, 18, 2):
        if not abs(value - wanted) > 0.01 * abs(wanted):
            break
        shown, value = written_out(total, functools.partial(to_digits, digits=digits))
    return _AS_IT_IS(shown)
