"""Whatever a training step may change, kept so that the step can be run again."""

import copy
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from graphlab.interop.torch.arguments import reachable, referred_to, tensors_in, within
from graphlab.interop.torch.state import State, refill

_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
_OF_EVERY_MODULE = set(vars(torch.nn.Module())) - {"_buffers"}


def snapshot(
    model: torch.nn.Module, loss_fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Any
) -> State:
    """Closing it puts back the random state, the batch, and the modules' attributes, buffers and
    gradients. The weights are not copied: only an optimizer changes them.

    Every step pays for this, so it keeps less than `State.keep_module` would.
    """
    near = [value for _, value in (*reachable(loss_fn), *within("", (*args, *kwargs.values())))]
    roots = {root for root in (model, *near) if isinstance(root, torch.nn.Module)}
    roots.update([loss_fn] if isinstance(loss_fn, torch.nn.Module) else [])
    tables = [vars(module) for module in {module for root in roots for module in root.modules()}]
    attributes = [table[name] for table in tables for name in table.keys() - _OF_EVERY_MODULE]
    containers = [*tables, *_of_type(attributes, (list, dict))]

    parameters = [p for table in tables for p in table["_parameters"].values() if p is not None]
    grads = [parameter.grad for parameter in parameters]
    buffers = [buffer for table in tables for buffer in table["_buffers"].values()]
    tensors = _of_type([*tensors_in((args, kwargs)), *attributes, *buffers, *grads], torch.Tensor)
    tensors = [x for x in tensors if not torch.nn.parameter.is_lazy(x)]

    state = State()
    state.keep_random_state()
    held = [*args, *kwargs.values(), *referred_to(loss_fn).values(), *attributes]
    for generator in _of_type(held, _GENERATORS):
        _keep_generator(state, generator)
    state.callback(refill, containers, [copy.copy(container) for container in containers])
    state.callback(_set_grads, parameters, grads)
    with torch.no_grad():
        state.callback(_write_back, tensors, [tensor.clone() for tensor in tensors])
    return state


def _of_type(values: list[Any], wanted: Any) -> list[Any]:
    kinds = {kind for kind in set(map(type, values)) if issubclass(kind, wanted)}
    return [value for value in values if type(value) in kinds]


def _set_grads(parameters: list[torch.Tensor], grads: list[torch.Tensor | None]) -> None:
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = grad


@torch.no_grad()
def _write_back(tensors: list[torch.Tensor], copies: list[torch.Tensor]) -> None:
    for tensor, numbers in zip(tensors, copies, strict=True):
        if tensor.layout is not torch.strided:
            tensor.copy_(numbers)
        elif tensor.shape != numbers.shape:
            tensor.data = numbers
        elif 0 not in tensor.stride() and not tensor.is_inference():  # else nobody could write
            tensor.data.copy_(numbers)


def _keep_generator(state: State, generator: Any) -> None:
    if isinstance(generator, np.random.Generator):
        state.callback(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    elif not isinstance(generator, random.Random):
        state.callback(generator.set_state, generator.get_state())
    elif not isinstance(generator, random.SystemRandom):
        state.callback(generator.setstate, generator.getstate())
