"""From the editor's text to a function."""

import ast
import inspect
import itertools
import linecache
import sys
import textwrap
from collections.abc import Callable
from typing import Any

from graphlab.autodiff.rule import Rule
from graphlab.core.errors import RuleError
from graphlab_widgets.rules.source import FILE_PREFIX, PROVIDED, notebook_namespace, typed_code

_INHERITED = "__inherited__"
_edits = itertools.count(1)


def compile_rule(code: str, edited: Rule | None) -> Callable[..., Any]:
    """The last function that this code defines. It sees the notebook's variables as they are
    now, and what the rule that was edited took from elsewhere."""
    code = textwrap.dedent(code.replace("\r\n", "\n")).rstrip() + "\n"
    file, held = f"{FILE_PREFIX}{next(_edits)}>", inherited(edited)
    namespace: dict[str, Any] = {name: module for name, (module, _) in PROVIDED.items()}
    namespace |= {**notebook_namespace(), **held, _INHERITED: held, "__name__": "__main__"}
    namespace["exit"] = namespace["quit"] = sys.exit  # IPython's would end the kernel
    try:
        tree = ast.parse(code, file)
        functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        if not functions:
            raise RuleError("Write the rule as a function: def my_rule(op, grad): ...")
        # So that tracebacks, debuggers and the inspector can show its lines.
        linecache.cache[file] = len(code), None, code.splitlines(keepends=True), file
        exec(compile(tree, file, "exec"), namespace)
    except RuleError:
        raise
    except SyntaxError as error:
        raise RuleError(f"{type(error).__name__} on line {error.lineno}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        raise RuleError(f"The code raised {type(error).__name__}: {error}") from error
    return namespace[functions[-1]]  # type: ignore[no-any-return]


def inherited(rule: Rule | None) -> dict[str, Any]:
    """What a rule reads that is not the notebook's: its closure, and its module's variables."""
    if rule is None or rule.builtin or not inspect.isfunction(function := rule.function):
        return {}
    if typed_code(rule):
        return dict(function.__globals__[_INHERITED])
    if function.__module__.startswith("graphlab."):
        return {}
    outside = {} if function.__globals__ is notebook_namespace() else function.__globals__
    codes = [function.__code__]
    for code in codes:  # a comprehension or a lambda has code of its own
        codes += filter(inspect.iscode, code.co_consts)
    names = {name for code in codes for name in code.co_names if name in outside}
    return {**{name: outside[name] for name in names}, **inspect.getclosurevars(function).nonlocals}
