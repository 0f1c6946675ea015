"""Reading a rule's formula off its own code, so that the two cannot disagree."""

import ast
import copy
import functools
import inspect
import re
from typing import Any, NamedTuple

from graphlab.autodiff.rule import Rule

_MODULES = ("ops", "np", "numpy", "math", "gl.ops")
_SIGNS = {" ** ": "^", " * ": " × ", "-": "−", "<=": "≤", ">=": "≥", "!=": "≠"}
_LONGEST = 200  # syntax nodes; a longer expression is no help as a formula


class Formula(NamedTuple):
    """What a rule sends to one input. In the templates, names stand in braces."""

    whole: str
    local: str | None
    """The factor that multiplies the upstream gradient, if the rule is such a product."""
    local_code: Any


@functools.lru_cache(maxsize=512)
def formulas(rule: Rule) -> tuple[Formula | None, ...]:
    """One per value in the rule's `return`; none if the rule is more than assignments and that."""
    function = None if rule.raw or rule.inputs else _parse(rule)
    if function is None or len(function.args.args) != 2:
        return ()
    op, grad = (argument.arg for argument in function.args.args)
    returned = _returned(function)
    if returned is None:
        return ()
    parts = returned.elts if isinstance(returned, ast.Tuple | ast.List) else [returned]
    return tuple(_formula(part, op, grad) for part in parts)


def evaluate_local(rule: Rule, formula: Formula, op: Any) -> Any:
    """The local factor's value. The rule itself is not called, so it sees no made-up gradient."""
    variables = inspect.getclosurevars(rule.function)
    name = rule.function.__code__.co_varnames[0]
    return eval(formula.local_code, {**rule.function.__globals__, **variables.nonlocals, name: op})


def _parse(rule: Rule) -> ast.FunctionDef | ast.Lambda | None:
    if not inspect.isfunction(rule.function) or hasattr(rule.function, "__wrapped__"):
        return None
    try:
        tree = ast.parse(rule.source)
    except SyntaxError:  # a lambda in the middle of a longer statement
        return None
    kind = ast.Lambda if rule.function.__name__ == "<lambda>" else ast.FunctionDef
    found = [node for node in ast.walk(tree) if isinstance(node, kind)]
    return found[0] if len(found) == 1 else None


class _Substitute(ast.NodeTransformer):
    def __init__(self, names: dict[str, ast.expr]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self.names.get(node.id, node))


def _returned(function: ast.FunctionDef | ast.Lambda) -> ast.expr | None:
    """The returned expression, with the local variables written out."""
    if isinstance(function, ast.Lambda):
        return function.body
    names: dict[str, ast.expr] = {}
    for statement in function.body:
        match statement:
            case ast.Return(value=ast.expr() as value):
                return _Substitute(names).visit(value)  # type: ignore[no-any-return]
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                names[name] = _Substitute(names).visit(value)
                if len(list(ast.walk(names[name]))) > _LONGEST:
                    return None
            case ast.Expr(value=ast.Constant() | ast.Call(func=ast.Name(id="print"))):
                pass
            case _:
                return None
    return None


def _formula(expression: ast.expr, op: str, grad: str) -> Formula | None:
    if isinstance(expression, ast.Constant) and expression.value is None:
        return None
    whole, local = _template(expression, op, grad), _factor(expression, grad)
    if local is None:
        return Formula(whole, None, None)
    code = compile(ast.unparse(local), "<local factor>", "eval")
    return Formula(whole, _template(local, op, grad), code)


def _factor(node: ast.expr, grad: str) -> ast.expr | None:
    """The f for which this expression is grad × f, if there is one."""

    def free(part: ast.expr) -> bool:
        return not any(isinstance(n, ast.Name) and n.id == grad for n in ast.walk(part))

    def times(a: ast.expr, b: ast.expr) -> ast.expr:
        sign = {"1": b, "-1": ast.UnaryOp(ast.USub(), b)}.get(ast.unparse(a))
        return sign or (a if ast.unparse(b) == "1" else ast.BinOp(a, ast.Mult(), b))

    match node:
        case ast.Name(id=name) if name == grad:
            return ast.Constant(1)
        case ast.Constant(value=0):
            return node
        case ast.Call(func=ast.Attribute(attr="zeros_like")):
            return ast.Constant(0)
        case ast.UnaryOp(op=ast.USub(), operand=operand) if inner := _factor(operand, grad):
            return ast.UnaryOp(ast.USub(), inner)
        case ast.BinOp(a, ast.Mult(), b) if free(b) and (inner := _factor(a, grad)):
            return times(inner, b)
        case ast.BinOp(a, ast.Mult(), b) if free(a) and (inner := _factor(b, grad)):
            return times(a, inner)
        case ast.BinOp(a, ast.Div(), b) if free(b) and (inner := _factor(a, grad)):
            return ast.BinOp(inner, ast.Div(), b)
        case ast.Call(func=ast.Attribute(attr="where"), args=[test, a, b]) if free(test):
            if (first := _factor(a, grad)) and (second := _factor(b, grad)):
                return ast.Call(node.func, [test, first, second], [])
    return None


def _template(expression: ast.expr, op: str, grad: str) -> str:
    class Tidy(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Name("{grad}") if node.id == grad else node

        def visit_Attribute(self, node: ast.Attribute) -> Any:
            owner = ast.unparse(node.value)
            if owner == op:
                return ast.Name(f"{{{node.attr}}}")
            return ast.Name(node.attr) if owner in _MODULES else self.generic_visit(node)

        def visit_Call(self, node: ast.Call) -> ast.expr:
            self.generic_visit(node)
            if ast.unparse(node.func) == "square" and len(node.args) == 1:
                return ast.BinOp(node.args[0], ast.Pow(), ast.Constant(2))
            return node

    text = ast.unparse(Tidy().visit(copy.deepcopy(expression)))
    text = re.sub(r" \*\* 2(?![\d.e])", "²", text)
    for code, sign in _SIGNS.items():
        text = text.replace(code, sign)
    return text
