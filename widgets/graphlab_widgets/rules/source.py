"""A rule's code as the page shows it, and as the editor opens with it."""

import inspect
import linecache
import math
import re
import textwrap
from typing import Any

import numpy as np

import graphlab
from graphlab.autodiff.rule import Rule
from graphlab.autodiff.rule_set import RuleSet
from graphlab.core.operation import Operation
from graphlab.core.shell import ipython_shell

PROVIDED = {
    "math": (math, "import math"),
    "np": (np, "import numpy as np"),
    "gl": (graphlab, "import graphlab as gl"),
    "ops": (graphlab.ops, "from graphlab import ops"),
}
FILE_PREFIX = "<rule editor "


def notebook_namespace() -> dict[str, Any]:
    shell = ipython_shell()
    return shell.user_ns if shell else {}


def chosen_at(rule_set: RuleSet, operation: Operation) -> str | None:
    """The node or scope for which this node's rule was chosen; None if for its whole type."""
    choice = rule_set.choice(operation.type, operation.name)
    return choice[1].at if choice and choice[0] == 0 else None


def typed_code(rule: Rule) -> str | None:
    """All that was typed, if the rule came from the editor."""
    file = getattr(getattr(rule.function, "__code__", None), "co_filename", "")
    return "".join(linecache.getlines(file)) if file.startswith(FILE_PREFIX) else None


def display_source(rule: Rule, operation: Operation) -> str:
    """A rule's code without its decorators, and ours without annotations and docstring."""
    if rule.name == "default" and (library := operation.definition.foreign):
        return f"# {library} computes it."
    source = typed_code(rule)
    if source is None:
        source = rule.source
        if start := re.search(r"^def ", source, re.MULTILINE):
            source = source[start.start() :]
    if rule.builtin:
        source = re.sub(r"\(op: Op, grad: Tensor\) -> \w+:", "(op, grad):", source)
        source = re.sub(r'\n +""".*?"""', "", source, count=1, flags=re.DOTALL)
    return source.strip()


def starting_code(rule: Rule | None, operation: Operation, is_exercise: bool) -> str:
    """What the editor opens with: code that runs as it is and does what the rule does. For an
    exercise with no answer yet, that is all but the answer."""
    name = "my_" + re.sub(r"\W", "_", operation.type.lower())
    source = display_source(rule, operation) if rule else ""
    if rule and typed_code(rule):
        return source
    if rule and source.startswith("def ") and not (rule.raw or rule.inputs):
        if not rule.function.__module__.startswith("graphlab."):
            return source
        if set(inspect.getclosurevars(rule.function).globals) <= set(PROVIDED):
            return f"def {name}(op, grad):{source.partition(':')[2]}"
    spec = operation.definition.spec
    if is_exercise:
        return f"def {name}(op, grad):\n" + textwrap.indent(_task(operation), "    ")
    ports = [
        f"op.{part}" for part in (*(p.name for p in spec.inputs + spec.outputs), *operation.attrs)
    ]
    returned = ", ".join(f"to_{port.name}" for port in spec.inputs)
    if operation.definition.gradient:
        body = f"{returned} = op.default_rule(grad)\nreturn {returned}"
    else:
        body = "return " + ", ".join("grad" for _ in spec.inputs)
    return f"def {name}(op, grad):\n" + textwrap.indent(f"# {', '.join(ports)}\n{body}", "    ")


def _task(operation: Operation) -> str:
    spec = operation.definition.spec
    inputs, outputs = ([f"op.{port.name}" for port in side] for side in (spec.inputs, spec.outputs))
    settings = [f"op.{name}" for name in operation.attrs if name != "convention"]
    wanted = f"gradients for {' and '.join(inputs)}" if inputs[1:] else f"gradient for {inputs[0]}"
    return (
        f"# {', '.join(outputs)} = {spec.name}({', '.join(inputs + settings)})\n"
        f"# grad is the gradient that arrives at {outputs[0]}.\n"
        f"# Return the {wanted}.\n"
        "return "
    )
