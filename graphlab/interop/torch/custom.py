"""A custom autograd.Function as a node."""

import inspect
from dataclasses import replace
from typing import Any

import torch

from graphlab.core.output import Output
from graphlab.interop.torch import foreign, replay
from graphlab.interop.torch.arguments import named_arguments, tensors_in
from graphlab.interop.torch.recorder import Sealed
from graphlab.interop.torch.tensors import form_of, in_form, type_of


def as_node(
    function: Any, given: Any, inputs: list[Output], sealed: Sealed, results: Any, draws: Any
) -> list[Output]:
    """The tensors that a Function reads without being given them are its node's last inputs."""
    args, kwargs = given
    takes_context = inspect.getattr_static(function, "setup_context") is inspect.getattr_static(
        torch.autograd.Function, "setup_context"
    )
    named = named_arguments(function.forward, [None] * takes_context + list(args), kwargs)
    by_key = {key: name for name, key, _ in named}
    values = {by_key[i + takes_context]: value for i, value in enumerate(args)} | kwargs
    tensors = {name: x for name, x in values.items() if isinstance(x, torch.Tensor)}
    settings = {name: value for name, value in values.items() if name not in tensors}
    captured = [tensor for tensor, _ in sealed.captured.values()]
    inputs = inputs + [output for _, output in sealed.captured.values()]
    order, positional, slots = list(values), len(args), list(tensors)

    def run(*xs: torch.Tensor) -> list[torch.Tensor]:
        filled = settings | dict(zip(slots, xs, strict=False))
        with replay.substituting(captured, xs[len(slots) :]):
            by_name = {name: filled[name] for name in order[positional:]}
            return tensors_in(function.apply(*map(filled.get, order[:positional]), **by_name))

    ports = replay.port_names([*slots, *["captured"] * len(captured)])
    forms = [form_of(x) for x in (*tensors.values(), *captured)]
    node = foreign.Foreign(
        function.__name__.removeprefix("GeneratedBackwardFor_"),  # by torch.library
        replay.on_plain_tensors(run, forms, draws),
        dict(zip(ports, (x.tensor_type for x in inputs), strict=True)),
        [type_of(result) for result in results],
        [slot for slot, x in enumerate(tensors.values()) if x.requires_grad],
        {k: v for k, v in replay.readable(settings).items() if k not in ports},
    )

    def backward(*xs: torch.Tensor) -> list[torch.Tensor | None]:
        stand_ins = list(map(in_form, xs, forms))[len(slots) :]
        with replay.substituting(captured, stand_ins):
            return node.by_autograd(*xs)

    return replace(node, backward=backward).add(inputs)
