"""An expression as a small tree, which js/src/common/mathml.ts draws.

A string is signs, numbers and words. A list is a kind and then its parts:

    ""   a caption's parts    "m"  mathematics      "r"  a row        "v"  a name
    "/"  a fraction           "^"  a power          "_"  a subscript  "√"  a root
    "u"  a size to notice     "g"  what needs brackets only when it is written on one line
    "n"  a new line in a caption
"""

import ast
import re
from collections.abc import Callable, Container, Iterable
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from graphlab.ops.framework.formulas import PHRASES

Tree: TypeAlias = str | list[Any]

_BETWEEN = {"/": " / ", "^": "^", "_": "_"}
_SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "−", ast.Mult: "×", ast.MatMult: "@", ast.FloorDiv: "//"},
    **{ast.Mod: "%", ast.And: "and", ast.BitAnd: "and", ast.Or: "or", ast.BitOr: "or"},
    **{ast.Eq: "=", ast.NotEq: "≠", ast.Lt: "<", ast.LtE: "≤", ast.Gt: ">", ast.GtE: "≥"},
}


class Precedence(IntEnum):
    """How tightly an expression holds together."""

    CHOICE = 0
    OR = 1
    AND = 2
    COMPARISON = 3
    SUM = 4
    NEGATIVE = 5
    OTHER_PRODUCT = 6
    PRODUCT = 7
    POWER = 8
    ATOM = 9


class Piece(NamedTuple):
    tree: Tree
    binding: Precedence = Precedence.ATOM


def node(kind: str, *parts: Tree) -> Tree:
    """A list of parts, as small as it can be."""
    merged: list[Tree] = []
    for whole in parts:
        for part in whole[1:] if isinstance(whole, list) and whole[0] in ("r", "") else [whole]:
            if isinstance(part, str) and merged and isinstance(merged[-1], str):
                merged[-1] += part
            elif part:
                merged.append(part)
    return (merged or [""])[0] if len(merged) < 2 and kind in ("r", "") else [kind, *merged]


def row(*parts: Tree) -> Tree:
    return node("r", *parts)


def joined(sign: str, parts: Iterable[Tree], kind: str = "r") -> Tree:
    return node(kind, *[item for part in parts for item in (sign, part)][1:])


def plain(tree: Tree) -> str:
    """On one line, as the page's text reads."""
    if isinstance(tree, str):
        return tree
    text = _BETWEEN.get(tree[0], "").join(map(plain, tree[1:]))
    return {"g": f"({text})", "√": f"√{text}"}.get(tree[0], text)


class Typesetter:
    """`look_up` gives a name or a number for ".x". The expressions are those of formula.py. A
    letter of the formula's own gets a prime if it is `taken`, by one of the user's tensors."""

    def __init__(self, look_up: Callable[[str], Tree], taken: Container[str] = ()) -> None:
        self.look_up, self.taken = look_up, taken

    def __call__(self, expression: ast.expr, least: Precedence = Precedence.CHOICE) -> Tree:
        """In brackets, if it binds less tightly than this."""
        return _at_least(self.piece(expression), least).tree

    def piece(self, expression: ast.expr) -> Piece:
        match expression:
            case ast.Name(id=name) if name[0] == ".":
                return _atom(self.look_up(name[1:]))
            case ast.Name(id=name):
                return Piece(["v", f"{name}′" if name in self.taken else name])
            case ast.Constant(value=float(value)):
                return _atom(to_digits(value, 7))
            case ast.Constant(value=literal):
                return Piece("..." if literal is ... else repr(literal))
            case ast.BinOp(a, ast.BitAnd() | ast.BitOr() as sign, b):
                return self.logic(_SIGNS[type(sign)], [a, b])
            case ast.BoolOp(sign, operands):
                return self.logic(_SIGNS[type(sign)], operands)
            case ast.BinOp(a, sign, b) if type(sign) in (*_SIGNS, ast.Div, ast.Pow):
                return self.arithmetic(a, sign, b)
            case ast.UnaryOp(ast.USub(), a):
                return Piece(row("−", self(a, Precedence.PRODUCT)), Precedence.NEGATIVE)
            case ast.UnaryOp(ast.Not() | ast.Invert(), a):
                return Piece(row("not ", self(a, Precedence.POWER)), Precedence.COMPARISON)
            case ast.Compare(first, signs, rest) if all(type(sign) in _SIGNS for sign in signs):
                parts = [self(first, Precedence.SUM)]
                for relation, other in zip(signs, rest, strict=True):
                    parts += [f" {_SIGNS[type(relation)]} ", self(other, Precedence.SUM)]
                return Piece(row(*parts), Precedence.COMPARISON)
            case ast.IfExp(test, a, b):
                case = row(self(a, Precedence.OR), " if ", self(test, Precedence.OR))
                otherwise = ", " if isinstance(b, ast.IfExp) else ", else "
                return Piece(row(case, otherwise, self(b)), Precedence.CHOICE)
            case ast.Attribute(owner, "T" | "mT"):
                return Piece(row(self(owner, Precedence.ATOM), "ᵀ"), Precedence.POWER)
            case ast.Attribute(owner, name):
                return Piece(row(self(owner, Precedence.ATOM), f".{name}"))
            case ast.Subscript(owner, key):
                items = key.elts if isinstance(key, ast.Tuple) else [key]
                return Piece(row(self(owner, Precedence.ATOM), "[", self.listed(items), "]"))
            case ast.Slice(lower, upper, step):
                ends = (lower, upper, step) if step else (lower, upper)
                return Piece(joined(":", (self(end) if end else "" for end in ends)))
            case ast.Tuple(items) | ast.List(items):
                return Piece(row("(", self.listed(items), ")"))
            case ast.Call():
                return self.call(expression)
        code = ast.unparse(expression)  # such as a comprehension
        return Piece(
            re.sub(r"(?<![\w)\]])\.(?=[^\W\d])", "op.", code).replace("op.grad", "grad"),
            Precedence.CHOICE,
        )

    def listed(self, items: Iterable[ast.expr]) -> Tree:
        return joined(", ", map(self, items))

    def logic(self, word: str, operands: list[ast.expr]) -> Piece:
        binding = Precedence.AND if word == "and" else Precedence.OR
        return Piece(joined(f" {word} ", (self(a, binding) for a in operands)), binding)

    def arithmetic(self, a: ast.expr, sign: ast.operator, b: ast.expr) -> Piece:
        left, right = self.piece(a), self.piece(b)
        if isinstance(sign, ast.Pow):
            base = _at_least(left, Precedence.ATOM).tree
            if right.tree == "2":
                return Piece(row(base, "²"), Precedence.POWER)
            return Piece(["^", base, _grouped(right, Precedence.ATOM).tree], Precedence.POWER)
        if isinstance(sign, ast.Div):
            left, right = _grouped(left, Precedence.NEGATIVE), _grouped(right, Precedence.POWER)
            return Piece(["/", left.tree, right.tree], min(left.binding, Precedence.PRODUCT))
        if isinstance(sign, ast.Add | ast.Sub):
            own, of_left, of_right = Precedence.SUM, Precedence.SUM, Precedence.OTHER_PRODUCT
        elif isinstance(sign, ast.Mult):
            own, of_left, of_right = Precedence.PRODUCT, Precedence.NEGATIVE, Precedence.PRODUCT
        else:
            own, of_left, of_right = Precedence.OTHER_PRODUCT, Precedence.POWER, Precedence.POWER
        left, right = _at_least(left, of_left), _at_least(right, of_right)
        return Piece(row(left.tree, f" {_SIGNS[type(sign)]} ", right.tree), min(left.binding, own))

    def call(self, call: ast.Call) -> Piece:
        """An op's own formula has ":" before the name of a function."""
        name = call.func.id if isinstance(call.func, ast.Name) else ""
        match name.removeprefix(":"), call.args, call.keywords:
            case "sqrt", [x], []:
                return Piece(["√", _grouped(self.piece(x), Precedence.ATOM).tree], Precedence.POWER)
            case "abs", [x], []:
                return Piece(row("|", self(x), "|"))
            case ("sum" | "mean" | "var") as word, [x, axis], [] if name[0] == ":":
                axes = plain(self(axis)).strip("(,)")
                over = "" if axes == "None" else f"{'axes' if ',' in axes else 'axis'} {axes}"
                title = _subscripted("Σ" if word == "sum" else word, over)
                return Piece(row(title, "(", self(x), ")"))
            case "indexed", [ast.Constant(value=str(subscripts)), *factors], [] if name[0] == ":":
                return self.indexed(subscripts, factors)
            case word, arguments, [] if name[:1] == ":" and word in PHRASES:
                # The odd items are the numbers in braces.
                parts = enumerate(re.split(r"\{(\d)\}", PHRASES[word]))
                filled = (
                    self(arguments[int(p)], Precedence.NEGATIVE) if i % 2 else p for i, p in parts
                )
                return Piece(row(*filled), Precedence.CHOICE)
        named = [row(f"{key.arg or '**'}=", self(key.value)) for key in call.keywords]
        title = name.removeprefix(":") if name[:1] not in ("", ".") else self(call.func)
        return Piece(row(title, "(", joined(", ", [*map(self, call.args), *named]), ")"))

    def indexed(self, subscripts: str, factors: list[ast.expr]) -> Piece:
        """Σ_k a_ik × b_jk at [i, j]"""
        given, kept = subscripts.split("->")
        terms = zip(factors, given.split(","), strict=True)
        product = joined(" × ", (_subscripted(self(x), letters) for x, letters in terms))
        over = "".join(letter for letter in dict.fromkeys(given) if letter not in f"{kept},")
        total = row(_subscripted("Σ", over), " ") if over else ""
        return Piece(
            row(total, product, f" at [{', '.join(kept)}]" * bool(kept)), Precedence.CHOICE
        )


def to_digits(value: float, digits: int) -> str:
    text = re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")
    return text.replace("-", "−").replace("nan", "NaN")


def _atom(tree: Tree) -> Piece:
    if isinstance(tree, str) and tree.startswith("−"):
        return Piece(tree, Precedence.NEGATIVE)
    is_scientific = isinstance(tree, str) and re.fullmatch(r"[\d.]+e−?\d+", tree)
    return Piece(tree, Precedence.POWER if is_scientific else Precedence.ATOM)


def _at_least(piece: Piece, least: Precedence) -> Piece:
    return piece if piece.binding >= least else Piece(row("(", piece.tree, ")"))


def _grouped(piece: Piece, least: Precedence) -> Piece:
    return piece if piece.binding >= least else Piece(node("g", piece.tree))


def _subscripted(base: Tree, below: str) -> Tree:
    return ["_", base, ["g", below] if " " in below else below] if below else base
