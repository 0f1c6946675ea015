"""A PyTorch training loop's forward and backward pass, with a look at the numbers."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from graphlab.analysis.diagnosis import diagnose
from graphlab.core.errors import FormatError, GraphError, GraphlabError, NonFiniteError
from graphlab.core.extras import require_extra
from graphlab.core.listeners import Listeners
from graphlab.explain.summary import number
from graphlab.explain.tables import counted
from graphlab.interop.files import save

if TYPE_CHECKING:
    from graphlab.analysis.training.attempt import Attempt


class Record(NamedTuple):
    """One call of `backward`."""

    step: int
    loss: float
    norms: Mapping[str, float]
    """Of each layer's gradient, as accumulated so far and without the loss scale."""
    overflowed: bool = False
    """Whether the loss scale was too large. There are no norms then."""


class Watch:
    """Stops a PyTorch training loop at its first NaN or inf, with that step in a debugger.

    Replace `loss = loss_fn(x, y); loss.backward()` with `loss = watch.backward(loss_fn, x, y)`.

    Args:
        model: The module whose gradients are watched.
        scaler: The loop's `torch.amp.GradScaler`, if it has one. `backward` scales the loss.
        save_to: A .graphlab file, to which the failing step's graph is written.
        history: How many of the last steps are kept.
    """

    def __init__(
        self,
        model: Any,
        *,
        scaler: Any = None,
        save_to: str | os.PathLike[str] | None = None,
        history: int = 1000,
    ) -> None:
        require_extra("torch", "torch")
        import torch

        if not isinstance(model, torch.nn.Module):
            raise GraphError(
                f"A Watch takes a torch.nn.Module, not a {type(model).__name__}. Put several "
                "in an nn.ModuleList, and bare parameters in an nn.ParameterList."
            )
        if scaler is not None and not hasattr(scaler, "get_scale"):
            raise GraphError(f"scaler is a torch.amp.GradScaler, not a {type(scaler).__name__}.")
        if not isinstance(history, int) or history < 1:
            raise GraphError(f"history is a number of steps from 1, not {history!r}.")
        self.model, self.scaler = model, scaler
        self.save_to = None if save_to is None else _writable(save_to)
        self.steps = 0
        """How often `backward` has been called."""
        self.error: NonFiniteError | None = None
        """The last one raised."""
        self._records = deque[Record](maxlen=history)
        self.listeners = Listeners()

    @property
    def history(self) -> list[Record]:
        """The last steps, oldest first."""
        return list(self._records)

    def backward(self, loss_fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call the function, add its loss's gradients to each `.grad`, and return its result.

        Raises `NonFiniteError` if the loss or a gradient is NaN or inf. The model's buffers and
        gradients are then as they were before the call.
        """
        from graphlab.analysis.training.attempt import Attempt, gradient_norms

        attempt = Attempt(self.model, loss_fn, args, kwargs)
        returned, loss = attempt.forward()
        if not math.isfinite(value := float(loss.detach())):
            raise self._failure(
                attempt, Record(self.steps, value, {}), f"The loss is {number(value)}"
            )
        (self.scaler.scale(loss) if self.scaler else loss).backward()
        norms = gradient_norms(self.model)
        scale = self.scaler.get_scale() if self.scaler else 1.0
        record = Record(self.steps, value, _by_layer(norms, scale))
        if non_finite := [name for name, norm in norms.items() if not math.isfinite(norm)]:
            if not (self.scaler and self.scaler.is_enabled() and attempt.only_overflowed()):
                others = f" and {counted(len(non_finite) - 1, 'other parameter')}" * (
                    len(non_finite) > 1
                )
                what = f"The gradient of {non_finite[-1]!r}{others} has NaN or inf"
                raise self._failure(attempt, record, what)
            record = Record(self.steps, value, {}, overflowed=True)
        self._add(record)
        return returned

    def _add(self, record: Record) -> None:
        self._records.append(record)
        self.steps += 1
        self.listeners.notify()

    def _failure(self, attempt: Attempt, record: Record, what: str) -> NonFiniteError:
        lines = [f"{what} at step {record.step:,}. The weights have not been touched."]
        debugger = report = None
        try:
            debugger, warned = attempt.replay()
            report = diagnose(debugger)
        except Exception as error:  # the loop must stop for the NaN, whatever else goes wrong
            lines.append(f"The step could not be examined. {type(error).__name__}: {error}")
        else:
            findings = [f for f in report.findings if f.kind.startswith("non-finite")]
            lines += [str(findings[0]) if findings else _NOT_REPEATED, *warned]
        if debugger:
            lines.append("gl.explore(error) opens this step; the error is also watch.error.")
        if debugger and self.save_to:
            try:
                save(debugger.graph, self.save_to)
                lines.append(f"The step is saved: gl.explore({str(self.save_to)!r}).")
            except (OSError, GraphlabError) as error:
                lines.append(f"The step could not be saved. {error}")
        self.error = NonFiniteError("\n\n".join(lines), record.step, debugger, report)
        self._add(record)
        return self.error

    def __repr__(self) -> str:
        last = f", loss {number(self._records[-1].loss)}" if self._records else ""
        return f"<Watch of {type(self.model).__name__}, {counted(self.steps, 'step')}{last}>"


_NOT_REPEATED = (
    "The replay of this batch alone is finite. Did .grad hold a NaN or inf already, or did the "
    "accumulated sum overflow? Does the function read something that has moved on, such as an "
    "iterator? If it scales the loss, leave that to gl.Watch(model, scaler=scaler)."
)


def _by_layer(norms: Mapping[str, float], scale: float) -> dict[str, float]:
    layers: dict[str, float] = {}
    for name, norm in norms.items():
        layer = name.rpartition(".")[0] or name
        layers[layer] = math.hypot(layers.get(layer, 0), norm / scale)
    return layers


def _writable(given: object) -> Path:
    """Better to hear of a mistyped path now than after hours of training."""
    if not isinstance(given, str | os.PathLike):
        raise GraphError(f"save_to is a file's path, not a {type(given).__name__}.")
    path = Path(given).expanduser().absolute()
    if path.suffix.lower() != ".graphlab":
        raise FormatError(f"{path}: graphlab saves only its own format. End the name in .graphlab.")
    if not path.parent.is_dir():
        raise GraphError(f"save_to is in the folder {path.parent}, which does not exist.")
    return path
