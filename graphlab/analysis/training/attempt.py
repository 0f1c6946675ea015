"""One call of `Watch.backward`'s loss function: natively, and again if that went wrong."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import torch

from graphlab.core.errors import GraphError, GraphlabWarning, ShapeError
from graphlab.core.source import user_source
from graphlab.debug.as_debugger import torch_debugger
from graphlab.debug.debugger import Debugger
from graphlab.interop.torch.arguments import reachable, referred_to, results_in, tensors_in, within
from graphlab.interop.torch.state import random_state_now
from graphlab.interop.torch.watching.tape import Call, Tape


class Attempt:
    """The whole function is one call on the tape, and everything that it may change is copied."""

    def __init__(
        self, tape: Tape, model: Any, loss_fn: Callable[..., Any], args: Any, kwargs: Any
    ) -> None:
        if not callable(loss_fn):
            raise GraphError(
                "watch.backward takes the function that computes the loss, and then its "
                f"arguments, not a {type(loss_fn).__name__}: watch.backward(loss_fn, x, y)."
            )
        self._tape, self._loss_fn, self._args, self._kwargs = tape, loss_fn, args, kwargs
        near = [value for _, value in (*reachable(loss_fn), *within("", (*args, *kwargs.values())))]
        roots = [x for x in (model, *near, loss_fn) if isinstance(x, torch.nn.Module)]
        call = self.call = Call(tape, loss_fn, (args, kwargs), user_source())
        call.others += [x for x in referred_to(loss_fn).values() if not torch.is_tensor(x)]
        self._grads = [(x, x.grad) for root in roots for x in root.parameters()]
        held = [*tensors_in((args, kwargs)), *(grad for _, grad in self._grads)]
        call.keep_state(roots, held, math.inf)
        (self._before,) = call.snapshots

    def forward(self) -> tuple[Any, Any]:
        """What the function returns, and the loss in that."""
        returned = self._loss_fn(*self._args, **self._kwargs)
        if not (results := results_in(returned)):
            raise GraphError(f"The loss function returned {returned!r:.80}, which is no tensor.")
        if results[0].numel() != 1:
            raise ShapeError(
                f"The loss has shape {tuple(results[0].shape)}, but must be one number. "
                "Reduce it with .mean() or .sum()."
            )
        self._tape.add(self.call, returned)
        return returned, results[0]

    def undo(self) -> str:
        """All but the random state: a loop that skips this batch must draw another."""
        restore_random_state = random_state_now()
        self._go_back()
        restore_random_state()
        return "The buffers and gradients are as before this call."

    def _go_back(self) -> None:
        self._before.restore()
        for parameter, grad in self._grads:
            parameter.grad = grad
        torch.clear_autocast_cache()  # or a second run would reuse the first one's casts

    def debugger(self) -> tuple[Debugger, list[str]]:
        """Of the same call, and what its import warned of. Unlike a replay's, it can be fed."""
        restore_random_state = random_state_now()
        try:
            with warnings.catch_warnings(record=True) as said:
                warnings.simplefilter("always", GraphlabWarning)
                self._go_back()
                debugger = torch_debugger(self._loss_fn, self._args, self._kwargs)
        finally:
            restore_random_state()
            torch.clear_autocast_cache()
        return debugger, [str(w.message) for w in said if issubclass(w.category, GraphlabWarning)]
