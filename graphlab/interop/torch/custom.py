"""A custom autograd.Function as a node."""

import inspect
from contextlib import nullcontext
from typing import Any

import torch

from graphlab.core.output import Output
from graphlab.interop.torch import foreign
from graphlab.interop.torch.arguments import named_arguments, tensors_in
from graphlab.interop.torch.recorder import Sealed
from graphlab.interop.torch.tensors import form_of, type_of


def as_node(
    function: Any, given: Any, inputs: list[Output], sealed: Sealed, results: Any, random_state: Any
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
        with foreign.substituting(captured, xs[len(slots) :]) if captured else nullcontext():
            by_name = {name: filled[name] for name in order[positional:]}
            return tensors_in(function.apply(*map(filled.get, order[:positional]), **by_name))

    ports = foreign.port_names([*slots, *["captured"] * len(captured)])
    return foreign.Foreign(
        function.__name__,
        foreign.replay(run, [form_of(x) for x in (*tensors.values(), *captured)], random_state),
        dict(zip(ports, (x._type for x in inputs), strict=True)),
        [type_of(result) for result in results],
        [slot for slot, x in enumerate(tensors.values()) if x.requires_grad],
        {k: v for k, v in foreign.readable(settings).items() if k not in ports},
    ).add(inputs)
