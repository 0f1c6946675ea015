"""Putting back whatever a run changes: models, their tensors, and the random state."""

import copy
import random
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from graphlab.interop.torch import internals
from graphlab.interop.torch.tensors import each_once

one_at_a_time = threading.RLock()
"""The random state and the hooks are the process's."""


class State(ExitStack):
    """Told of each thing before the run can change it. Undoes the changes as its block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[Any, Any] = {}  # it holds the things, so that their ids stay theirs

    def _is_new(self, key: Any, thing: Any) -> bool:
        return key not in self._kept and self._kept.setdefault(key, thing) is thing

    def keep_random_state(self) -> None:
        self.callback(random_state_now())

    def keep_generator(self, generator: torch.Generator) -> None:
        self.callback(generator.set_state, generator.get_state())

    def keep_module(self, module: torch.nn.Module) -> None:
        """Its attributes, what its lists and dicts hold, and its tensors."""
        if not self._is_new(id(module), module):
            return
        held = [vars(module), *vars(module).values()]
        self._keep_contents(held)
        for value in (*held, *module.parameters(recurse=False), *module.buffers(recurse=False)):
            if isinstance(value, torch.Tensor):
                self.keep_tensor(value)

    def keep_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        if self._is_new(id(optimizer), optimizer):
            self._keep_contents([optimizer.state, *optimizer.state.values()])
            self._keep_contents([vars(optimizer), *optimizer.param_groups])

    def keep_object(self, helper: Any) -> None:
        """A scheduler, a gradient scaler or the like: its attributes, and its optimizer's rates."""
        if isinstance(helper, torch.optim.Optimizer):
            self.keep_optimizer(helper)
        elif self._is_new(id(helper), helper):
            held = [vars(helper), *vars(helper).values()]
            self._keep_contents(held)
            for value in held:
                if isinstance(value, torch.optim.Optimizer):
                    self.keep_optimizer(value)

    def _keep_contents(self, values: list[Any]) -> None:
        containers = [value for value in values if isinstance(value, list | dict | set)]
        self.callback(refill, containers, [copy.copy(c) if c else () for c in containers])

    def keep_tensor(self, tensor: torch.Tensor) -> None:
        """All but its numbers."""
        if torch.nn.parameter.is_lazy(tensor) or not self._is_new(id(tensor), tensor):
            return
        hooks = internals.hooks_of(tensor)
        if hooks is None:
            self.callback(_drop_hooks, tensor)
        else:
            self.callback(refill, [hooks], [dict(hooks)])
        self.callback(internals.set_version, tensor, internals.version(tensor))
        if tensor.is_leaf and not tensor.is_inference():
            self.callback(_put_back, tensor, tensor.data, tensor.requires_grad, tensor.grad)
        elif tensor.retains_grad:
            self.callback(setattr, tensor, "grad", tensor.grad)
            tensor.grad = None

    def keep_numbers(self, tensor: torch.Tensor) -> None:
        data = tensor.data
        if data.layout is torch.strided:
            key = (internals.storage_id(data), data.shape, data.stride(), data.storage_offset())
            if self._is_new(key, data):
                self.callback(_write_back, data, data.clone())


class NoState(State):
    """For a run whose effects stay."""

    def _is_new(self, key: Any, thing: Any) -> bool:
        return False

    def keep_generator(self, generator: torch.Generator) -> None:
        pass


def random_state_now() -> Callable[[], None]:
    """A function that goes back to it."""
    states: list[tuple[Any, Any]] = [
        (random.setstate, random.getstate()),
        (np.random.set_state, np.random.get_state()),
        (torch.default_generator.set_state, torch.default_generator.get_state()),
    ]
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        states.append((torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))
    if torch.backends.mps.is_available():
        states.append((torch.mps.set_rng_state, torch.mps.get_rng_state()))

    def restore() -> None:
        for set_state, state in states:
            set_state(state)

    return restore


def refill(containers: list[Any], before: list[Any]) -> None:
    for container, contents in zip(containers, before, strict=True):
        container.clear()
        (container.update if isinstance(container, dict | set) else container.extend)(contents)


def _drop_hooks(tensor: torch.Tensor) -> None:
    if hooks := internals.hooks_of(tensor):
        hooks.clear()


def _put_back(tensor: torch.Tensor, data: torch.Tensor, requires_grad: bool, grad: Any) -> None:
    if not tensor.is_leaf:  # a buffer into which something with a gradient was written
        tensor.detach_()
    tensor.data = data
    tensor.requires_grad_(requires_grad)
    tensor.grad = grad


def _write_back(data: torch.Tensor, numbers: torch.Tensor) -> None:
    once = each_once(data)  # an expanded axis cannot be written whole
    with torch.inference_mode(data.is_inference()):
        data[once].copy_(numbers[once])
