"""Finding the expression behind a node in the user's line, and writing the line anew.

Nothing is diagnosed from this text. It only shows a change that was made to the graph.
"""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from graphlab.core.operation import Operation
from graphlab.core.source import Source

_OPERATORS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Pow"}
_LIBRARIES = {"torch", "F", "np", "numpy", "ops", "gl", "nn", "functional", "linalg", "special"}
_TYPES = {
    "arccos": "acos",
    "arcsin": "asin",
    "arctanh": "atanh",
    "arccosh": "acosh",
    "divide": "div",
    "truedivide": "div",
    "multiply": "mul",
    "subtract": "sub",
    "power": "pow",
    "negative": "neg",
    "expit": "sigmoid",
    "detach": "stopgradient",
    "crossentropy": "nllloss",
    "eigh": "atenlinalgeigh",
}
"""Where a function's name is not that of its op, but for case and underscores."""


class Expression(NamedTuple):
    tree: ast.expr
    type: str
    """In lower case."""
    operands: list[ast.expr]
    """With the tensor whose method it is."""
    keywords: list[ast.keyword]


def expression_of(tree: ast.AST) -> Expression | None:
    if isinstance(tree, ast.BinOp) and type(tree.op) in _OPERATORS:
        return Expression(tree, _OPERATORS[type(tree.op)].lower(), [tree.left, tree.right], [])
    if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.USub):
        return Expression(tree, "neg", [tree.operand], [])
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Attribute | ast.Name)):
        return None
    function, operands = tree.func, list(tree.args)
    name = (function.attr if isinstance(function, ast.Attribute) else function.id).lower()
    if isinstance(function, ast.Attribute):
        owner = function.value
        if not _LIBRARIES.issuperset(ast.unparse(owner).split(".")):
            operands.insert(0, owner)
    if name.endswith("_") or not operands:  # a change in place cannot be wrapped
        return None
    name = name.replace("_", "")
    return Expression(tree, _TYPES.get(name, name), operands, tree.keywords)


class Line:
    """One line, with the statement that it is a part of."""

    def __init__(self, source: Source) -> None:
        self._text, self._number = source.file_text, source.line
        try:
            self._tree: ast.AST | None = ast.parse(self._text)
        except (SyntaxError, ValueError):  # as in a cell with a magic
            self._text, self._number, self._tree = source.text, 1, _parsed(source.text)

    def expressions(self, *types: str) -> list[Expression]:
        """In the order in which they are computed."""
        found = (expression_of(tree) for tree in _post_order(self._tree)) if self._tree else ()
        wanted = [x for x in found if x and x.type in types and self._is_here(x.tree)]
        # Arithmetic on plain numbers makes no node.
        return [x for x in wanted if not all(map(_is_number, x.operands))]

    def _is_here(self, tree: ast.expr) -> bool:
        """Python gives a method's call the line of the method's name."""
        is_method = isinstance(tree, ast.Call) and isinstance(tree.func, ast.Attribute)
        return self._number == (tree.func.end_lineno if is_method else tree.lineno)  # type: ignore[attr-defined]

    def text(self, tree: Any) -> str:
        return ast.get_source_segment(self._text, tree) or ast.unparse(tree)

    def atom(self, tree: ast.expr) -> str:
        """Fit to have a method called on it."""
        is_atom = isinstance(tree, ast.Name | ast.Call | ast.Attribute | ast.Subscript)
        return self.text(tree) if is_atom else f"({self.text(tree)})"

    def diff(self, changes: Sequence[tuple[ast.expr, str]]) -> str | None:
        """The lines before and after, marked with − and +."""
        lines = [line.encode() for line in re.split(r"\r\n|\r|\n", self._text)]
        first = min(tree.lineno for tree, _ in changes) - 1
        old = lines[first : max(tree.end_lineno or 0 for tree, _ in changes)]
        text, end = b"\n".join(old), None

        def offset(line: Any, column: Any) -> int:
            return int(sum(len(before) + 1 for before in old[: line - 1 - first]) + column)

        for tree, new in sorted(changes, key=lambda x: (-x[0].lineno, -x[0].col_offset)):
            start, stop = (
                offset(tree.lineno, tree.col_offset),
                offset(tree.end_lineno, tree.end_col_offset),
            )
            if end is not None and stop > end:
                return None  # one lies inside the other
            # Brackets around an operand are not needed around what now stands there.
            is_bracketed = text[start - 1 : start] + text[stop : stop + 1] == b"()" and start > 0
            is_call = bool(re.search(rb"[\w\])]$", text[: start - 1]))
            extra = int(is_bracketed and not is_call and isinstance(_parsed_value(new), ast.Call))
            text, end = text[: start - extra] + new.encode() + text[stop + extra :], start - extra
        indent = len(old[0]) - len(old[0].lstrip())
        sides = ("-", old), ("+", text.split(b"\n"))
        return "\n".join(
            f"{sign} {_dedented(line, indent)}" for sign, side in sides for line in side
        )


def _dedented(line: bytes, indent: int) -> str:
    return (line[indent:] if not line[:indent].strip() else line.lstrip()).decode()


def _parsed(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _parsed_value(text: str) -> ast.expr | None:
    tree = _parsed(f"({text})")
    return getattr(tree.body[0], "value", None) if tree else None


def _is_number(tree: ast.expr) -> bool:
    parts = ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop
    return all(isinstance(part, parts) for part in ast.walk(tree))


def _post_order(tree: ast.AST) -> Iterator[ast.AST]:
    waiting, found = [tree], []
    while waiting:
        found.append(node := waiting.pop())
        waiting += ast.iter_child_nodes(node)
    return reversed(found)


def matched(pattern: Any, thing: Any, parts: Callable[[Any], Any], same: Any) -> Any:
    """What stands for "x" in a formula such as ("log", ("add", 1, ("exp", "x"))), or None.
    `parts` gives a thing's type and operands, or its number; `same` compares two things."""
    found: list[Any] = []

    def fits(pattern: Any, thing: Any) -> bool:
        if pattern == "x":
            found.append(thing)
            return bool(same(found[0], thing))
        if not isinstance(pattern, tuple) or not isinstance(given := parts(thing), tuple):
            return not isinstance(pattern, tuple) and parts(thing) == pattern
        operands = given[1][: len(pattern) - 1]
        orders = [operands, operands[::-1]] if pattern[0] == "add" else [operands]
        is_same_op = given[0] == pattern[0] and len(operands) == len(pattern) - 1
        return is_same_op and any(all(map(fits, pattern[1:], order)) for order in orders)

    return found[0] if fits(pattern, thing) else None


def parts_of_tree(tree: ast.expr) -> Any:
    if isinstance(tree, ast.Constant):
        return tree.value
    found = expression_of(tree)
    return found and (found.type, found.operands)


def is_written(node: Operation) -> bool:
    """Whether the user's line names this op, and not a function that has it inside."""
    group = re.sub(r"_\d+$", "", node.name.rpartition("/")[0].rpartition("/")[2])
    called = bool(group) and re.search(
        rf"(F|functional|torch)\.{re.escape(group)}\(", node.source.text
    )
    name = group.replace("_", "")
    return not called or _TYPES.get(name, name) == node.type.lower()
