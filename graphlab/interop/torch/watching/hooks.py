"""Seeing a loop that knows nothing of the watch. Inside modules no op is seen, or slowed down."""

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.overrides import TorchFunctionMode

from graphlab.interop.torch import internals
from graphlab.interop.torch.real_run import is_recording
from graphlab.interop.torch.recording.custom_function import split_context
from graphlab.interop.torch.watching.events import Update
from graphlab.interop.torch.watching.follower import Follower
from graphlab.interop.torch.watching.lines import calling_line
from graphlab.interop.torch.watching.tape import LARGEST_COPY, Call
from graphlab.interop.torch.watching.writes import operands_of, written_by

Check = Callable[[Update | None, bool], None]
"""It is given the update that is about to happen, and whether a scaler could skip that."""

_ATTRIBUTES = {
    *(("__get__", name) for name in ("T", "mT", "H", "mH", "real", "imag", "data", "grad")),
    *(("__set__", name) for name in ("data", "grad", "_grad")),
}
"""Those that are ops, or that tell of the loop."""
_NO_RESULT = {"backward", "grad", "item", "size", "dim", "numel", "tolist", "requires_grad_"}
_CLIPPING = "torch.nn.utils.clip_grad"
_innermost: list["Hooks"] = []


class Hooks(TorchFunctionMode):
    def __init__(self, follower: Follower, check: Check) -> None:
        super().__init__()
        self._follower, self._check = follower, check
        self._process = os.getpid()
        self._running: list[Module] = []
        """The taped module that is running, if any."""
        self._custom: Call | None = None
        """That of the autograd.Function whose forward is running."""
        self._stepping: Any = None
        self._drivers = weakref.WeakSet[Module]()
        """Modules whose forward has turned out to hold the loop, or a part of it."""

    @contextmanager
    def installed(self) -> Iterator[None]:
        scaler = torch.amp.GradScaler
        with ExitStack() as stack:
            _innermost.append(self)
            stack.callback(_innermost.remove, self)
            for owner, name, handle in (
                (Module, "__call__", self._on_module),
                (Module, "train", self._on_train),
                (scaler, "scale", self._on_scale),
                (scaler, "step", self._on_scaler_step),
            ):
                stack.enter_context(patch.object(owner, name, self._around(owner, name, handle)))
            stack.enter_context(register_optimizer_step_pre_hook(self._before_step))
            stack.enter_context(register_optimizer_step_post_hook(self._after_step))
            stack.enter_context(internals.catching_backward(self._on_engine))
            stack.enter_context(internals.catching_functions(self._on_custom_function))
            with self:
                yield

    def _around(self, owner: type, name: str, handle: Callable[..., Any]) -> Any:
        real = getattr(owner, name)

        @functools.wraps(real)
        def method(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or self._is_idle:
                return real(instance, *args, **kwargs)
            return handle(real, instance, *args, **kwargs)

        return method

    @property
    def _is_idle(self) -> bool:
        follower = self._follower
        return (
            follower.is_busy
            or follower.problem is not None
            or _innermost[-1:] != [self]
            or (threading.get_ident(), os.getpid()) != (follower.thread, self._process)
            or is_recording()
            or internals.in_functorch_transform()
            or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        )

    @property
    def _is_taping(self) -> bool:
        return not (self._running or self._custom or torch.is_inference_mode_enabled())

    def _on_module(self, real: Any, module: Module, /, *args: Any, **kwargs: Any) -> Any:
        if self._running:
            return real(module, *args, **kwargs)
        follower, call, self._stepping = self._follower, None, None
        if isinstance(module, DistributedDataParallel):  # a replay must not talk to other ranks
            with follower.bookkeeping():
                follower.ranks.announce(module.process_group)
            return real(module, *args, **kwargs)
        if module in self._drivers or hasattr(type(module), "training_step"):
            return real(module, *args, **kwargs)
        if self._is_taping and torch.is_grad_enabled():
            with follower.bookkeeping():
                call = follower.tape.of_module(module, args, kwargs, calling_line())
                follower.before_module(call)
        elif self._custom:  # as in a reentrant checkpoint
            with follower.bookkeeping():
                self._custom.keep_state([module], [], LARGEST_COPY)
        self._running.append(module)
        was_on = internals.leave_mode(self)  # also since a mode turns off fast paths
        try:
            returned = real(module, *args, **kwargs)
        finally:
            self._running.clear()
            if was_on:
                internals.enter_mode(self)
        if call:
            with follower.bookkeeping():
                follower.tape.add(call, returned)
        return returned

    def _on_train(self, real: Any, module: Module, mode: Any = True) -> Any:
        if not mode:
            self._follower.eval_line = calling_line(own=True)
        with self._follower.busy():
            return real(module, mode)

    def _on_custom_function(self, cls: Any, forward: Any, given: Any, kwargs: Any, on: bool) -> Any:
        if torch.compiler.is_compiling() or self._is_idle or not (on and self._is_taping):
            return forward(*given, **kwargs)
        with self._follower.bookkeeping():
            args = split_context(cls, given)[1]
            self._custom = self._follower.tape.of_function(cls, args, kwargs, calling_line())
        was_on = internals.leave_mode(self)
        try:
            return forward(*given, **kwargs)
        finally:
            self._custom = None
            if was_on:
                internals.enter_mode(self)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling() or self._stepping is not None:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        if name in _NO_RESULT or self._running:
            return func(*args, **kwargs)
        if name in ("__get__", "__set__") and (name, func.__self__.__name__) not in _ATTRIBUTES:
            return func(*args, **kwargs)
        if self._is_idle:
            return func(*args, **kwargs)
        if name == "__set__" or (name == "__get__" and func.__self__.__name__ == "grad"):
            return self._on_attribute(func, args)
        return self._on_call(func, name, args, kwargs)

    @internals.never_compiled
    def _on_call(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        follower, call = self._follower, None
        upkeep: Update | bool = True
        operands, written = operands_of(args, kwargs), written_by(func, args, kwargs)
        grad_mode = torch.is_grad_enabled()
        if operands and not (getattr(func, "__module__", "") or "").startswith("torch.distributed"):
            with follower.bookkeeping():
                upkeep = follower.on_function(name, operands, written, grad_mode)
                if not upkeep and self._is_taping:
                    given, line = (args, kwargs), calling_line()
                    call = Call(follower.tape, func, given, line, written, grad_mode)
        if isinstance(upkeep, Update):
            self._check(upkeep, False)
        returned = func(*args, **kwargs)
        if call:
            with follower.bookkeeping():
                follower.tape.add(call, returned, written)
        return returned

    def _on_attribute(self, func: Any, args: Any) -> Any:
        follower, journal, update = self._follower, self._follower.journal, None
        if func.__name__ == "__get__":
            grad = func(*args)
            # With no gradients, clipping runs no op, so only its name can give it away.
            if grad is None and _is_called_from(_CLIPPING):
                with follower.bookkeeping():
                    journal.before_write("clip", calling_line(own=True), [])
            return grad
        if (row := journal.parameters.row_of(args[0])) is not None:
            with follower.bookkeeping():
                if func.__self__.__name__ == "data":
                    update = follower.on_weights([row])
                else:
                    follower.before_assigning(row, args[1])
        if update:
            self._check(update, False)
        return func(*args)

    def _on_engine(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        roots, seeds, _, create_graph, inputs = args[:5]
        is_plain = all(type(root) is torch.Tensor or internals.is_shard(root) for root in roots)
        if self._is_idle or not is_plain or not roots:
            return real(*args, **kwargs)
        follower, run = self._follower, functools.partial(real, *args, **kwargs)
        if not kwargs.get("accumulate_grad"):
            return follower.grad(run, roots, seeds, inputs, create_graph, self._is_taping)
        self._drivers.update(self._running)
        self._running.clear()
        self._stepping = None
        returned = follower.backward(run, roots, seeds, inputs)
        self._check(None, False)
        return returned

    def _on_scale(self, real: Any, scaler: Any, outputs: Any) -> Any:
        follower = self._follower
        if not scaler.is_enabled():
            return real(scaler, outputs)
        call = None
        with follower.bookkeeping():
            call = follower.tape.of_scaling(outputs, calling_line())
        with follower.busy():
            scaled = real(scaler, outputs)
        with follower.bookkeeping():
            follower.scale = internals.loss_scale(scaler)
            follower.tape.add(call, scaled)
        return scaled

    def _on_scaler_step(self, real: Any, scaler: Any, optimizer: Any, *args: Any, **kw: Any) -> Any:
        """After an overflow it does not call the optimizer, whose hooks would tell nothing."""
        if not scaler.is_enabled() or self._stepping is not None:
            return real(scaler, optimizer, *args, **kw)
        self._begin_step(optimizer, can_skip=True)
        try:
            return real(scaler, optimizer, *args, **kw)
        finally:
            self._after_step(optimizer, args, kw)

    @internals.never_compiled
    def _before_step(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        if self._stepping is not None or self._is_idle:
            return None
        closure = kwargs.get("closure", args[1] if args[1:] else None)
        if not callable(closure):
            return self._begin_step(optimizer)
        if isinstance(closure, _Closure):  # of an optimizer that wraps this one
            return None
        with self._follower.bookkeeping():
            self._follower.take_charge(optimizer)
        checked = _Closure(closure, self, optimizer)
        if "closure" in kwargs:
            return args, kwargs | {"closure": checked}
        return (args[0], checked, *args[2:]), kwargs

    def _begin_step(self, optimizer: Any, can_skip: bool = False, is_repeat: bool = False) -> None:
        update = None
        with self._follower.bookkeeping():
            update = self._follower.before_step(optimizer)
            update.is_repeat = is_repeat
        self._check(update, can_skip)
        self._stepping = optimizer

    @internals.never_compiled
    def _after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if self._follower.problem:
            self._follower.leave_ranks()
        elif self._stepping is optimizer and not self._is_idle:
            self._stepping = None
            with self._follower.bookkeeping():
                self._follower.journal.close()

    @internals.never_compiled
    def run_closure(self, closure: Callable[[], Any], optimizer: Any, is_repeat: bool) -> Any:
        """Lightning and LBFGS make the gradients inside the step."""
        self._stepping = None
        loss = closure()
        self._begin_step(optimizer, is_repeat=is_repeat)
        return loss


class _Closure:
    def __init__(self, closure: Callable[..., Any], hooks: Hooks, optimizer: Any) -> None:
        self._closure, self._hooks, self._optimizer, self._calls = closure, hooks, optimizer, 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._calls += 1
        closure = functools.partial(self._closure, *args, **kwargs)
        return self._hooks.run_closure(closure, self._optimizer, self._calls > 1)


def _is_called_from(module: str) -> bool:
    frame = sys._getframe(3)
    return frame.f_globals.get("__name__") == module
