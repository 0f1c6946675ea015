"""An op's own formula, worked out on a part of its tensors."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from graphlab.backends import xp
from graphlab.core.tensor_type import Array
from graphlab.explain.formula import Formula
from graphlab.explain.substitution import Symbols
from graphlab.ops.framework.define import functions

Slices = tuple[slice, ...]

_SIGNS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul},
    **{ast.Div: operator.truediv, ast.Pow: operator.pow, ast.And: operator.and_},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Gt: operator.gt, ast.Lt: operator.lt},
}
_POINTWISE = (":abs", ":exp", ":log", ":maximum", ":sign", ":sqrt")
_REDUCTIONS = (":sum", ":mean", ":var")
_ALONG_CLASSES = (":softmax", ":log_softmax")


class Evaluation:
    """Every tensor counts as broadcast to the shape `wide`, of which a region is a part. So one
    element of a softmax costs one row, however large the tensor.

    A formula that moves elements about, or has a phrase in it, raises ValueError.
    """

    def __init__(self, symbols: Symbols, formula: Formula, wide: tuple[int, ...]) -> None:
        self.symbols, self.wide, self.attrs = symbols, wide, symbols.operation.attrs
        self.letters = dict(formula.definitions)
        self._known: dict[tuple[Any, str], Array] = {}

    def value(self, expression: ast.expr, region: Slices) -> Any:
        def of(part: ast.expr) -> Any:
            return self.value(part, region)

        match expression:
            case ast.Constant(value=int(literal) | float(literal)):
                return xp.asarray(float(literal))
            case ast.Name(id=letter) if letter in self.letters:
                return of(self.letters[letter])
            case ast.Name(id=name) if name[1:] in self.attrs:
                return xp.asarray(float(self.attrs[name[1:]]))
            case ast.Name(id=name):
                return self.lined_up(name[1:])[region].astype(float)
            case ast.UnaryOp(ast.USub(), a):
                return -of(a)
            case ast.BinOp(a, sign, b) | ast.Compare(a, [sign], [b]) if type(sign) in _SIGNS:
                return _SIGNS[type(sign)](of(a), of(b))
            case ast.BoolOp(word, operands) if type(word) in _SIGNS:
                return functools.reduce(_SIGNS[type(word)], map(of, operands))
            case ast.IfExp(test, a, b):
                return xp.where(of(test), of(a), of(b))
            case ast.Call(ast.Name(id=":copied"), [a]):
                return of(a)
            case ast.Call(ast.Name(id=name), arguments) if name in _POINTWISE:
                return getattr(xp, name[1:])(*map(of, arguments))
            case ast.Call(ast.Name(id=name), [a, axis]) if name in _REDUCTIONS:
                axes = self.axes(axis)
                key = expression, str(along := widened(region, axes))
                if key not in self._known:
                    reduce = getattr(xp, name[1:])
                    self._known[key] = reduce(self.value(a, along), axis=axes, keepdims=True)
                return self._known[key]
            case ast.Call(ast.Name(id=name), [a]) if name in _ALONG_CLASSES:
                rows = self.value(a, (*region[:-1], slice(None)))
                return functions[name[1:]](rows)[..., region[-1]]
            case ast.Call(ast.Name(id=":one_hot"), [labels], ignored):
                hot = of(labels) == xp.arange(self.wide[-1])[region[-1]]
                return 1.0 * (hot & (of(labels) != of(ignored[0].value)) if ignored else hot)
        raise ValueError(f"{ast.unparse(expression)} is not arithmetic.")

    def size(self, expression: ast.expr, region: Slices) -> Any:
        """What the value would be if nothing in it cancelled."""
        match expression:
            case ast.UnaryOp(_, a):
                return self.size(a, region)
            case ast.BinOp(a, ast.Add() | ast.Sub(), b):
                return self.size(a, region) + self.size(b, region)
            case ast.BinOp(a, ast.Mult(), b):
                return self.size(a, region) * self.size(b, region)
            case ast.BinOp(a, ast.Div(), b):
                return self.size(a, region) / xp.abs(self.value(b, region))
        return xp.abs(self.value(expression, region))

    def axes(self, axis: ast.expr) -> tuple[int, ...]:
        given = self.attrs[axis.id[1:]] if isinstance(axis, ast.Name) else ast.literal_eval(axis)
        rank = len(self.wide)
        return normalize_axis_tuple(range(rank) if given is None else given, rank)

    def lined_up(self, name: str) -> Array:
        """A tensor as a reader takes it unasked: a reduced axis is back, and so on."""
        array, rank = self.symbols.array(name), len(self.wide)
        if array is None:
            raise ValueError(f"{name} is not one tensor.")
        if array.ndim in (0, rank) or self.symbols.operation.definition.broadcast_shape:
            pass
        elif "keepdims" in self.attrs:
            array = xp.expand_dims(array, self.attrs["axis"])
        elif "reduction" in self.attrs:  # a loss has a number for each row
            array = array[..., None]
        elif "axis" in self.attrs:  # and a layer has one for each channel
            array = array.reshape(-1, *(1,) * (rank - 1 - self.attrs["axis"] % rank))
        return xp.broadcast_to(array, self.wide)

    def filled(self, expression: ast.expr, element: Slices) -> ast.expr:
        """At one element. Each tensor, letter and sum becomes a number, and a choice is made."""

        def of(part: ast.expr) -> ast.expr:
            return self.filled(part, element)

        match expression:
            case ast.UnaryOp(sign, a):
                return ast.UnaryOp(sign, of(a))
            case ast.BinOp(a, sign, b):
                return ast.BinOp(of(a), sign, of(b))
            case ast.IfExp(test, a, b):
                return of(a if self.value(test, element).item() else b)
            case ast.Call(ast.Name(id=":copied"), [a]):
                return of(a)
            case ast.Call(ast.Name(id=name) as function, arguments) if name in _POINTWISE:
                return ast.Call(function, [*map(of, arguments)], [])
        return ast.Constant(float(self.value(expression, element).item()))


def written_out(filled: ast.expr, text: Callable[[float], str]) -> tuple[ast.expr, float]:
    """With each number as its text, and what a reader would compute from those."""
    match filled:
        case ast.Constant(value=float(value)):
            return ast.Name(f".{text(value)}"), np.float64(text(value).replace("−", "-"))
        case ast.UnaryOp(sign, a):
            a, x = written_out(a, text)
            return ast.UnaryOp(sign, a), -x
        case ast.BinOp(a, sign, b):
            (a, x), (b, y) = written_out(a, text), written_out(b, text)
            return ast.BinOp(a, sign, b), _SIGNS[type(sign)](x, y)
        case ast.Call(ast.Name(id=name) as function, arguments):
            parts, values = zip(*(written_out(a, text) for a in arguments), strict=True)
            return ast.Call(function, list(parts), []), getattr(np, name[1:])(*values)
    raise ValueError(f"{ast.unparse(filled)} is not filled in.")


def widened(region: Slices, axes: tuple[int, ...]) -> Slices:
    return tuple(slice(None) if axis in axes else part for axis, part in enumerate(region))
