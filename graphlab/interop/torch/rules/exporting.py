"""A rule as the source of an `autograd.Function` that needs no graphlab."""

import re

from graphlab.autodiff.rule import Rule
from graphlab.core.errors import GraphlabError, RuleError
from graphlab.core.operation import Operation
from graphlab.core.tensor_type import is_float, on_host
from graphlab.interop.torch.rules.tracing import Backward, traced
from graphlab.interop.torch.rules.translation import expression, unbracketed

MOST_ELEMENTS = 1000
_TEMPLATE = '''import torch


class {name}(torch.autograd.Function):
    """Use {name}.apply({inputs}) in place of {call}."""

    @staticmethod
    def forward(ctx, {inputs}):
{forward}

    @staticmethod
    def backward(ctx, grad):
{backward}
'''


def as_function(rule: Rule, node: Operation) -> str:
    try:
        if node.outputs[1:]:
            raise RuleError(f"{node.type} has several results.")
        first, again = (_source(rule, node, _of_any_size(rule, node)) for _ in range(2))
    except GraphlabError as error:
        raise RuleError(f"The rule {rule.name!r} cannot be written in PyTorch. {error}") from error
    if first != again:
        raise RuleError(
            f"The rule {rule.name!r} draws random numbers, or keeps a state, so it cannot be "
            "written in PyTorch. rules.applied() can run it."
        )
    return first


def _of_any_size(rule: Rule, node: Operation) -> Backward:
    return traced(rule, node, range(len(node.inputs)), any_size=True)


def _source(rule: Rule, node: Operation, backward: Backward) -> str:
    slots = [slot for slot, x in enumerate(backward.node.inputs) if x in backward.names]
    inputs = [backward.names[backward.node.inputs[slot]] for slot in slots]
    call = expression(
        backward.node, backward.names, lambda x: "dtype" if is_float(x) else f"torch.{x.dtype}"
    )
    lines = []
    for name, array in backward.arrays.items():
        if (numbers := on_host(array.graph.stored[array])).size > MOST_ELEMENTS:
            raise RuleError(f"It holds an array of more than {MOST_ELEMENTS:,} numbers.")
        listed = re.sub("inf|nan", r"torch.\g<0>", repr(numbers.tolist()))
        lines.append(
            f"{name} = torch.tensor({listed}, dtype={'dtype' if is_float(array) else None}, "
            "device=device)"
        )
    lines += [*backward.lines, f"return {', '.join(backward.results[slot] for slot in slots)}"]
    saved = [name for name in (*inputs, "y") if _uses(name, lines)]
    floats = [
        backward.names[x] for x in backward.node.inputs if x in backward.names and is_float(x)
    ]
    forward = [*_settings([call], floats[0]), f"y = {unbracketed(call)}"]
    forward += [f"ctx.save_for_backward({', '.join(saved)})"] * bool(saved) + ["return y"]
    unpacked = (
        f"{', '.join(saved)} = ctx.saved_tensors"
        if saved[1:]
        else f"({''.join(saved)},) = ctx.saved_tensors"
    )
    words = re.findall("[A-Za-z0-9]+", rule.name)
    return _TEMPLATE.format(
        name=node.type + "".join(word.capitalize() for word in words),
        inputs=", ".join(inputs),
        call=unbracketed(call),
        forward=_indented(forward),
        backward=_indented([*[unpacked] * bool(saved), *_settings(lines, "grad"), *lines]),
    )


def _uses(name: str, lines: list[str]) -> bool:
    return any(re.search(rf"(?<![\w.]){name}\b(?!=)", line) for line in lines)


def _settings(lines: list[str], like: str) -> list[str]:
    return [f"{name} = {like}.{name}" for name in ("dtype", "device") if _uses(name, lines)]


def _indented(lines: list[str]) -> str:
    return "\n".join(" " * 8 + line for line in lines)
