"""A rule's formula: read off its own code, or from the text that stands beside its op.

Either way it is a Python expression, in which the node's `x` is the name ".x", and the upstream
gradient is ".grad".
"""

import ast
import copy
import functools
import inspect
from typing import Any, NamedTuple

from graphlab.autodiff.rule import Rule
from graphlab.ops.framework.define import op_behind
from graphlab.ops.framework.formulas import FOR_FUNCTIONS, ROUTING_PHRASES, WEIGHING

_MODULES = ("ops", "np", "numpy", "math", "gl.ops")
_LONGEST = 200  # syntax nodes; a longer expression is no help as a formula


class Formula(NamedTuple):
    """What a rule sends to one input."""

    whole: ast.expr
    local: ast.expr | None
    """The factor that multiplies the upstream gradient, if the rule is such a product."""
    local_code: Any = None
    definitions: tuple[tuple[str, ast.expr], ...] = ()
    """Of the letters that it uses for short."""
    is_pointwise: bool = True
    """Whether one element of its tensors is enough to work it out there."""

    @property
    def routes(self) -> bool:
        """Whether it sends to some elements and not to others."""
        match self.whole:
            case ast.Call(func=ast.Name(id=name)):
                return name[1:] in ROUTING_PHRASES
            case ast.IfExp(body=ast.Constant(value=0)) | ast.IfExp(orelse=ast.Constant(value=0)):
                return True
        return False

    @property
    def weighs(self) -> bool:
        names = (node.id for node in ast.walk(self.whole) if isinstance(node, ast.Name))
        return any(name[0] == ":" and name[1:] in WEIGHING for name in names)


@functools.lru_cache(maxsize=1024)
def written(text: str) -> Formula:
    """From the notation of ops/framework/formulas.py."""
    tree: Any = ast.parse(text)
    first, *rest = tree.body
    letters = {"π", *(line.targets[0].id for line in rest)}
    functions = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id not in letters:
            node.id = (":" if node in functions else ".") + node.id
    definitions = tuple((line.targets[0].id, line.value) for line in rest)
    outputs = [name for name in names_in(first.value) if name.startswith("grad")]
    # A letter may stand for something with the gradient in it.
    hidden = any("grad" in names_in(value) for _, value in definitions)
    local = _factor(first.value, f".{outputs[0]}") if outputs and not hidden else None
    return Formula(first.value, local, None, definitions)


@functools.lru_cache(maxsize=512)
def formulas(rule: Rule) -> tuple[Formula | None, ...]:
    """One per value in the rule's `return`; none if the rule is more than assignments and that."""
    function = None if rule.raw or rule.inputs else _parse(rule)
    if function is None or len(function.args.args) != 2:
        return ()
    op, grad = (argument.arg for argument in function.args.args)
    returned = _returned(function)
    if returned is None or len(list(ast.walk(returned))) > 2 * _LONGEST:
        return ()
    parts = returned.elts if isinstance(returned, ast.Tuple | ast.List) else [returned]
    return tuple(_formula(part, op, grad, rule.builtin) for part in parts)


@functools.lru_cache(maxsize=2048)
def names_in(expression: ast.expr) -> tuple[str, ...]:
    """The ports, attributes and gradients that it uses."""
    names = (node.id for node in ast.walk(expression) if isinstance(node, ast.Name))
    return tuple(dict.fromkeys(name[1:] for name in names if name[0] == "."))


@functools.lru_cache(maxsize=512)
def body_of(rule: Rule) -> str:
    """A rule's statements on one line, for where it has no formula."""
    match _parse(rule):
        case ast.Lambda(body=value):
            return ast.unparse(value)
        case ast.FunctionDef(body=body) as function:
            code = "\n".join(map(ast.unparse, body[bool(ast.get_docstring(function)) :]))
            return "; ".join(line.strip() for line in code.splitlines()).replace(":;", ":")
    return ""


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
            case ast.Assign(targets=[ast.Tuple(targets)], value=ast.Tuple(values)) if all(
                isinstance(target, ast.Name) for target in targets
            ) and len(targets) == len(values):
                pairs = zip(map(ast.unparse, targets), values, strict=True)
                names |= {name: _Substitute(names).visit(value) for name, value in pairs}
            case ast.Expr(value=ast.Constant() | ast.Call(func=ast.Name(id="print"))):
                pass
            case _:
                return None
        if any(len(list(ast.walk(value))) > _LONGEST for value in names.values()):
            return None
    return None


def _formula(expression: ast.expr, op: str, grad: str, builtin: bool) -> Formula | None:
    if isinstance(expression, ast.Constant) and expression.value is None:
        return None
    whole, local = _tidied(expression, op, grad), _factor(expression, grad)
    if local is None:
        for call in ast.walk(whole) if builtin else ():  # into the notation of written formulas
            if isinstance(call, ast.Call) and (name := FOR_FUNCTIONS.get(ast.unparse(call.func))):
                call.func, call.keywords = ast.Name(f":{name}"), []
        return Formula(whole, None)
    code = compile(ast.unparse(local), "<local factor>", "eval")
    local = _tidied(local, op, grad)
    return Formula(whole, local, code, is_pointwise=all(map(_is_pointwise, ast.walk(local))))


def _is_pointwise(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return (op := op_behind(ast.unparse(node.func))) is not None and op.elementwise
    return not isinstance(node, ast.Attribute | ast.Subscript | ast.MatMult | ast.comprehension)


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
        case ast.IfExp(test, a, b) if free(test):
            if (first := _factor(a, grad)) and (second := _factor(b, grad)):
                return ast.IfExp(test, first, second)
    return None


def _tidied(expression: ast.expr, op: str, grad: str) -> ast.expr:
    """Without the names of modules, and with signs for the functions that have one."""

    class Tidy(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Name(".grad") if node.id == grad else node

        def visit_Attribute(self, node: ast.Attribute) -> Any:
            owner = ast.unparse(node.value)
            if owner == op:
                return ast.Name(f".{node.attr}")
            if owner in _MODULES:
                return ast.Name("π" if node.attr == "pi" else node.attr)
            return self.generic_visit(node)

        def visit_Call(self, node: ast.Call) -> ast.expr:
            is_known = isinstance(node.func, ast.Attribute) and not node.keywords
            self.generic_visit(node)
            match ast.unparse(node.func) if is_known else "", node.args:
                case "square", [x]:
                    return ast.BinOp(x, ast.Pow(), ast.Constant(2))
                case "where", [test, a, b]:
                    return ast.IfExp(test, a, b)
                case "matrix_transpose", [x]:
                    return ast.Attribute(x, "T")
                case "zeros_like", [_]:
                    return ast.Constant(0)
            return node

    return Tidy().visit(copy.deepcopy(expression))  # type: ignore[no-any-return]
