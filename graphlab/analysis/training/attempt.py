"""One call of a loss function: natively, and again for a debugger if that went wrong."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import torch

from graphlab.analysis.training.snapshot import snapshot
from graphlab.core.errors import GraphError, GraphlabWarning, ShapeError
from graphlab.debug.as_debugger import torch_debugger
from graphlab.debug.debugger import Debugger
from graphlab.interop.torch.arguments import results_in
from graphlab.interop.torch.state import State

TINY_SCALE = 2.0**-14
"""The smallest normal float16. What is not finite at this loss scale, no scaler will mend."""


class Attempt:
    def __init__(
        self, model: Any, loss_fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Any
    ) -> None:
        if not callable(loss_fn):
            raise GraphError(
                "watch.backward takes the function that computes the loss, and then its "
                f"arguments, not a {type(loss_fn).__name__}: watch.backward(loss_fn, x, y)."
            )
        self.model, self.loss_fn, self.args, self.kwargs = model, loss_fn, args, kwargs
        self._before = self._snapshot()

    def _snapshot(self) -> State:
        return snapshot(self.model, self.loss_fn, self.args, self.kwargs)

    def forward(self) -> tuple[Any, Any]:
        """What the function returns, and the loss in that."""
        returned = self.loss_fn(*self.args, **self.kwargs)
        if not (results := results_in(returned)):
            raise GraphError(f"The loss function returned {returned!r:.80}, which is no tensor.")
        if results[0].numel() != 1:
            raise ShapeError(
                f"The loss has shape {tuple(results[0].shape)}, but must be one number. "
                "Reduce it with .mean() or .sum()."
            )
        return returned, results[0]

    def undo(self) -> None:
        self._before.close()
        self._before = self._snapshot()
        torch.clear_autocast_cache()  # or a second run would reuse the first one's casts

    def only_overflowed(self) -> bool:
        """Whether a smaller loss scale gives finite gradients. It changes nothing."""
        with self._snapshot():
            self.undo()
            self.model.zero_grad()
            (self.forward()[1] * TINY_SCALE).backward()
            return all(map(math.isfinite, gradient_norms(self.model).values()))

    def replay(self) -> tuple[Debugger, list[str]]:
        """A debugger of the same call, and what its import warned of. Afterwards all is as before
        the call, but for the random state: a loop that skips this batch must draw another."""
        with State() as afterwards, warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", GraphlabWarning)
            afterwards.keep_random_state()
            afterwards.callback(torch.clear_autocast_cache)
            self.undo()
            debugger = torch_debugger(self.loss_fn, self.args, self.kwargs)
        return debugger, [str(w.message) for w in said if issubclass(w.category, GraphlabWarning)]


def gradient_norms(model: torch.nn.Module) -> dict[str, float]:
    """By parameter. A norm is finite if the gradient is."""
    grads = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    grads = {name: g.coalesce().values() if g.is_sparse else g for name, g in grads.items()}
    with torch.no_grad():
        # All are started before the first is read, so that a GPU is waited for once.
        started = [torch.linalg.vector_norm(grad) for grad in grads.values()]
        norms = dict(zip(grads, map(float, started), strict=True))
        for name, grad in grads.items():
            if not 0 < norms[name] < math.inf and grad.numel():  # the squares may be out of range
                largest = float(grad.abs().max())
                rescaled = 0 < largest < math.inf
                norms[name] = largest * (
                    float((grad.abs().cpu().double() / largest).norm()) if rescaled else 1
                )
    return norms
