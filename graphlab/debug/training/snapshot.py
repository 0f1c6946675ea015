"""Whatever a training step may change, kept so that the step can be run again."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from graphlab.interop.torch.arguments import _referred_to, reachable, tensors_in, within
from graphlab.interop.torch.state import State

_GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)


def snapshot(
    model: torch.nn.Module, loss_fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Any
) -> State:
    """Closing it puts back the random state, the batch, and the modules' attributes, buffers and
    gradients. The weights are not copied: only an optimizer changes them."""
    state = State()
    state.keep_random_state()
    near = [value for _, value in (*reachable(loss_fn), *within("", (*args, *kwargs.values())))]
    roots = [model, loss_fn, *near]
    modules = {m for root in roots if isinstance(root, torch.nn.Module) for m in root.modules()}
    held = [*args, *kwargs.values(), *_referred_to(loss_fn).values()]
    tensors = tensors_in((args, kwargs))
    for tensor in tensors:
        state.keep_tensor(tensor)
    for module in modules:
        state.keep_module(module)
        held += vars(module).values()
        tensors += [x for x in vars(module).values() if isinstance(x, torch.Tensor)]
        tensors += module.buffers(recurse=False)
        tensors += [x.grad for x in module.parameters(recurse=False) if x.grad is not None]
    for tensor in tensors:
        if not torch.nn.parameter.is_lazy(tensor):
            state.keep_numbers(tensor)
    for kind in {kind for kind in map(type, held) if issubclass(kind, _GENERATORS)}:
        for generator in (value for value in held if type(value) is kind):
            _keep_generator(state, generator)
    return state


def _keep_generator(state: State, generator: Any) -> None:
    if isinstance(generator, np.random.Generator):
        state.callback(setattr, generator.bit_generator, "state", generator.bit_generator.state)
    elif not isinstance(generator, random.Random):
        state.callback(generator.set_state, generator.get_state())
    elif not isinstance(generator, random.SystemRandom):
        state.callback(generator.setstate, generator.getstate())
