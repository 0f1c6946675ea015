"""A custom autograd.Function as a node."""

import inspect
from dataclasses import replace
from typing import Any

import torch
from torch.autograd import Function

from graphlab.core.output import Output
from graphlab.interop.common.user_code import named_arguments
from graphlab.interop.torch import internals, torch_op
from graphlab.interop.torch.arguments import tensors_in
from graphlab.interop.torch.recording.recorder import CustomForward
from graphlab.interop.torch.tensors import format_of, in_format, type_of


def _takes_context(function: Any) -> bool:
    own, base = (inspect.getattr_static(x, "setup_context") for x in (function, Function))
    return own is base


def split_context(function: Any, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The `ctx` among the arguments of a forward, or None; and the others."""
    return (args[0], args[1:]) if _takes_context(function) else (None, args)


def unaliased(returned: Any, inputs: list[torch.Tensor], versions: list[Any], context: Any) -> Any:
    """With a view in the place of an input that is returned as it came. PyTorch would make that
    view after the forward, when it could not be told from a use of the input."""
    dirty = getattr(context, "dirty_tensors", None) or ()
    kept = zip(inputs, versions, strict=True)
    unchanged = {id(x) for x, count in kept if internals.version(x) == count} - set(map(id, dirty))

    def viewed(x: Any) -> Any:
        if id(x) not in unchanged:
            return x
        view = x.view_as(x) if x.layout is torch.strided else x.clone()
        if any(x is y for y in getattr(context, "non_differentiable", None) or ()):
            context.mark_non_differentiable(*context.non_differentiable, view)
        return view

    return tuple(map(viewed, returned)) if type(returned) is tuple else viewed(returned)


def function_node(
    function: Any,
    given: Any,
    inputs: list[Output],
    custom: CustomForward,
    results: Any,
    random_state: Any,
) -> list[Output]:
    """The tensors that a Function reads without being given them are its node's last inputs."""
    args, kwargs = given
    takes_context = _takes_context(function)
    named = named_arguments(function.forward, [None] * takes_context + list(args), kwargs)
    by_key = {key: name for name, key, _ in named}
    values = {by_key[i + takes_context]: value for i, value in enumerate(args)} | kwargs
    tensors = {name: x for name, x in values.items() if isinstance(x, torch.Tensor)}
    settings = {name: value for name, value in values.items() if name not in tensors}
    captured = [tensor for tensor, _ in custom.captured.values()]
    inputs = inputs + [output for _, output in custom.captured.values()]
    order, positional, slots = list(values), len(args), list(tensors)

    def run(*xs: torch.Tensor) -> list[torch.Tensor]:
        filled = settings | dict(zip(slots, xs, strict=False))
        with torch_op.substituting(captured, xs[len(slots) :]):
            by_name = {name: filled[name] for name in order[positional:]}
            return tensors_in(function.apply(*map(filled.get, order[:positional]), **by_name))

    ports = torch_op.port_names([*slots, *["captured"] * len(captured)])
    forms = [format_of(x) for x in (*tensors.values(), *captured)]
    node = torch_op.TorchOp(
        function.__name__.removeprefix("GeneratedBackwardFor_"),  # by torch.library
        torch_op.on_plain_tensors(run, forms, random_state),
        dict(zip(ports, (x.tensor_type for x in inputs), strict=True)),
        [type_of(result) for result in results],
        [slot for slot, x in enumerate(tensors.values()) if x.requires_grad],
        {k: v for k, v in torch_op.readable(settings).items() if k not in ports},
    )

    def backward(*xs: torch.Tensor) -> list[torch.Tensor | None]:
        replacements = list(map(in_format, xs, forms))[len(slots) :]
        with torch_op.substituting(captured, replacements):
            return node.by_autograd(*xs)

    return replace(node, backward=backward).add(inputs)
