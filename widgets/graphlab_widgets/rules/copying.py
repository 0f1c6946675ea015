"""A choice of rule as code for a cell."""

import ast
import inspect
import itertools
import re
import sys
import textwrap
import weakref
from typing import Any

import numpy as np

from graphlab.autodiff.rule import Rule
from graphlab.core.errors import RuleError
from graphlab_widgets.rules.compiling import inherited
from graphlab_widgets.rules.source import PROVIDED, notebook_namespace, typed_code

_MOST_ELEMENTS = 1000
_named_by_us: weakref.WeakSet[Any] = weakref.WeakSet()


def as_python(rule: Rule, at: str | None, explorer: Any) -> str:
    """Code that makes the same choice in this explorer."""
    owner, remark = _owner(explorer)
    place = "" if at is None else f", at={at!r}"
    use = f"{remark}{owner}.rules.use({rule.op_type!r}, {rule.name!r}{place})"
    if (code := typed_code(rule)) is None:
        return use
    held = {name: value for name, value in inherited(rule).items() if name in _names_in(code)}
    held = {name: x for name, x in held.items() if x is not PROVIDED.get(name, [None])[0]}
    function = rule.name
    if held:  # as arguments, so that the notebook's variables of those names stay as they are
        body = textwrap.indent(f"{code.strip()}\n\nreturn {rule.name}", "    ")
        code = f"def make_{rule.name}({', '.join(held)}):\n{body}"
        arguments = (f"{name}={_written(name, value)}" for name, value in held.items())
        function = f"make_{rule.name}({', '.join(arguments)})"
    used = _names_in(f"{code}\n{function}")
    imports = "\n".join(line for name, (_, line) in PROVIDED.items() if name in used)
    register = f"{owner}.rules.register({rule.op_type!r}, {function}, activate=False)"
    choice = f"{remark}{register}\n{use.removeprefix(remark)}"
    return "\n\n\n".join(filter(None, [imports, code.strip(), choice]))


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _name_of(wanted: Any) -> str | None:
    """A variable of the notebook that holds it, or else an item of one."""
    variables = [(n, x) for n, x in notebook_namespace().items() if n[0] != "_" and n != "Out"]
    items = (
        (f"{name}[{key!r}]", item)
        for name, held in variables
        if type(held) in (list, tuple, dict) and len(held) <= _MOST_ELEMENTS
        for key, item in (held.items() if type(held) is dict else enumerate(held))
        if type(key) in (int, str)
    )
    return next((name for name, x in itertools.chain(variables, items) if x is wanted), None)


def _owner(explorer: Any) -> tuple[str, str]:
    """What has the explorer's rules, and a comment if the notebook had no name for that."""
    namespace = notebook_namespace()
    name = _name_of(explorer) or _name_of(explorer.debugger)
    if name is None:
        name = next(n for i in itertools.count(1) if (n := f"explorer_{i}") not in namespace)
        namespace[name] = explorer
        _named_by_us.add(explorer)
    if explorer not in _named_by_us:
        return name, ""
    return (
        name,
        f"# To run this after a restart, write `{name} = ...` where the explorer is made.\n",
    )


def _written(name: str, value: Any) -> str:
    """An expression for something that a closure holds."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MOST_ELEMENTS:
        if value.dtype.kind in "biuf":
            scalar = "" if isinstance(value, np.ndarray) else "[()]"
            return f"np.array({_written(name, value.tolist())}, {value.dtype.name!r}){scalar}"
    elif type(value) in (type(None), bool, int, str):
        return repr(value)
    elif type(value) is float:
        return re.sub("inf|nan", r"np.\g<0>", repr(value))
    elif type(value) in (list, tuple) and len(value) <= _MOST_ELEMENTS:
        items = ", ".join(_written(name, item) for item in value)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    elif type(value) is dict and len(value) <= _MOST_ELEMENTS:
        pairs = (f"{_written(name, key)}: {_written(name, item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    short = getattr(value, "__name__", "")
    if inspect.ismodule(value):
        return f"__import__('importlib').import_module({short!r})"
    for alias, (module, _) in PROVIDED.items():
        if vars(module).get(short) is value:
            return f"{alias}.{short}"
    home = getattr(value, "__module__", "__main__")
    if home != "__main__" and getattr(sys.modules.get(home), short, None) is value:
        return f"{_written(name, sys.modules[home])}.{short}"
    if found := _name_of(value):
        return found
    raise RuleError(
        f"The rule reads {name}, a {type(value).__name__} that cannot be written as code. "
        "Assign it to a variable in the notebook, and try again."
    )
