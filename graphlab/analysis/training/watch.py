"""`gl.Watch`: a look at every step of a PyTorch training run."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from graphlab.analysis.diagnosis import Finding, Report
from graphlab.analysis.diagnosis.report import Reporting
from graphlab.analysis.training.history import Record
from graphlab.analysis.training.logbook import Logbook
from graphlab.core.errors import (
    FormatError,
    GraphError,
    GraphlabError,
    GraphlabWarning,
    NonFiniteError,
)
from graphlab.core.extras import require_extra
from graphlab.core.listeners import Listeners
from graphlab.core.observation import Passes
from graphlab.core.unkept import is_unkept
from graphlab.debug.as_debugger import KeepsSteps
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run, save
from graphlab.explain.summary import number
from graphlab.explain.tables import counted
from graphlab.interop.torch.watching.lines import calling_line

if TYPE_CHECKING:
    from graphlab.interop.torch.watching.events import Update

SPIKE = 10.0


class Watch(Reporting, KeepsSteps):
    """Stops a PyTorch training run at its first NaN or inf, and says why it is not learning.

    Put `with gl.Watch() as watch:` around the loop or the trainer's call.

    Args:
        model: The module whose parameters' names need no prefix. Only `backward` needs it.
        scaler: Only for `backward`, which then scales the loss: the loop's `GradScaler`.
        save_to: A .graphlab file for the failing step. A page is written beside it, as .html.
        history: How many of the last steps are kept.
        spikes: Also keep the steps whose gradient norm is this many times its recent level.
            True means 10.
        keep_steps: Whether to run the first step's forward and backward pass a second time, for
            its diagnosis; and likewise a step at which a fault of the loop shows.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        scaler: Any = None,
        save_to: str | os.PathLike[str] | None = None,
        history: int = 1000,
        spikes: bool | float = False,
        keep_steps: bool = True,
    ) -> None:
        require_extra("torch", "torch")
        import torch

        from graphlab.analysis.training.monitor import Monitor, Settings
        from graphlab.interop.torch.watching.follower import Follower

        if model is not None and not isinstance(model, torch.nn.Module):
            raise GraphError(
                f"A Watch takes a torch.nn.Module, not a {type(model).__name__}. Put several "
                "in an nn.ModuleList, and bare parameters in an nn.ParameterList."
            )
        if scaler is not None and not hasattr(scaler, "get_scale"):
            raise GraphError(f"scaler is a torch.amp.GradScaler, not a {type(scaler).__name__}.")
        if not isinstance(history, int) or history < 1:
            raise GraphError(f"history is a number of steps from 1, not {history!r}.")
        if not isinstance(spikes, bool) and not (isinstance(spikes, Real) and spikes > 1):
            raise GraphError(f"spikes is True, False or a factor above 1, not {spikes!r}.")
        self.model, self.scaler = model, scaler
        self.save_to = None if save_to is None else _writable(save_to)
        self.listeners = Listeners()
        self.logbook, self._follower = Logbook(history), Follower(model, self._stand_aside)
        settings = Settings(SPIKE if spikes is True else spikes or None, keep_steps, self._save)
        self._monitor = Monitor(self._follower, self.logbook, settings)
        self._hooks: ExitStack | None = None
        self._said: set[tuple[str, Any]] = set()

    @property
    def steps(self) -> int:
        """How many there have been."""
        return self.logbook.history.steps

    @property
    def error(self) -> NonFiniteError | None:
        """The last one raised."""
        return self.logbook.error

    @property
    def history(self) -> list[Record]:
        """The last steps, oldest first."""
        self._catch_up()
        return list(self.logbook.history.records)

    def scalars(self) -> list[dict[str, float]]:
        """The history with one flat dict for each step, as pandas and TensorBoard take it."""
        return [record.scalars() for record in self.history]

    @property
    def kept(self) -> Mapping[int, Run | Debugger]:
        """The steps that were recorded, by their numbers. `gl.explore` opens one."""
        return dict(sorted(self.logbook.kept.items()))

    @property
    def report(self) -> Report:
        """What `gl.diagnose(watch)` returns."""
        self._catch_up()
        return self.logbook.report()

    def most_telling(self) -> Run | Debugger:
        """The step that `gl.explore(watch)` opens: the last that was kept."""
        if not self.kept:
            raise GraphError(f"This watch has kept no step. {self.logbook.not_diagnosed}")
        return self.kept[max(self.kept)]

    def __enter__(self) -> Self:
        from graphlab.interop.torch.watching.hooks import Hooks

        if self._hooks:
            raise GraphError("This watch is in use already. Make another for an inner block.")
        self._follower.thread = threading.get_ident()
        self.logbook.has_ended, self.logbook.sees_the_loop = False, True
        self._hooks = ExitStack()
        self._hooks.enter_context(Hooks(self._follower, self._check).installed())
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        hooks, self._hooks = self._hooks, None
        assert hooks
        hooks.close()
        late = self._guarded(self._monitor.finish)
        self.logbook.has_ended = True
        self._notify(True)
        if late and error:
            error.add_note(f"graphlab: {late}")
        elif late:
            raise late
        if error is None or isinstance(error, KeyboardInterrupt | SystemExit):
            self._say_new()
        if error is None and not self.logbook.problem and (caveat := self.logbook.caveat()):
            self._say(caveat)

    def backward(self, loss_fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call the function, add its loss's gradients to each `.grad`, and return its result.
        It needs no `with` block, and each call is a step.

        Raises `NonFiniteError` if the loss or a gradient is NaN or inf. The model's buffers and
        gradients are then as they were before the call.
        """
        from graphlab.analysis.training.attempt import Attempt

        follower = self._follower
        if self.model is None:
            raise GraphError("watch.backward needs the model: gl.Watch(model).")
        follower.thread = threading.get_ident()
        with follower.busy():
            attempt = Attempt(follower.tape, self.model, loss_fn, args, kwargs)
            follower.before_module(attempt.call)
            returned, loss = attempt.forward()
            is_scaled = self.scaler is not None and self.scaler.is_enabled()
            update = follower.backward_alone(self.model, loss, self.scaler if is_scaled else None)
        self._check(update, is_scaled, attempt)
        return returned

    def _check(self, update: Update | None, *details: Any) -> None:
        error = self._guarded(self._monitor.check, update, *details)
        if error:
            self._said.update(map(_key, self.logbook.findings()))
        is_news = self._say_new() or bool(error)
        self._notify(is_news)
        if error:
            raise error

    def _notify(self, is_news: bool) -> None:
        try:
            self.listeners.notify(is_news)
        except Exception as error:
            self._follower.give_up(error)

    def _catch_up(self) -> None:
        if threading.get_ident() == self._follower.thread and not self._follower.is_busy:
            self._guarded(self._monitor.catch_up)

    def _guarded(self, work: Callable[..., Any], *args: Any) -> Any:
        """Our own fault must not end the run."""
        if not self._follower.problem:
            try:
                with self._follower.busy(), self.logbook.lock:
                    return work(*args)
            except Exception as error:
                self._follower.give_up(error)
        return None

    def _stand_aside(self, error: Exception) -> None:
        self.logbook.problem = (
            f"The watch failed after {counted(self.steps, 'step')}, and has left the run alone "
            f"since. {type(error).__name__}: {error}"
        )
        self._say(self.logbook.problem)

    def _say_new(self) -> bool:
        """Whether there was anything to say."""
        count = len(self._said)
        if (missing := self._follower.ranks.missing) and ("ranks", None) not in self._said:
            self._said.add(("ranks", None))
            self._say(f"Rank {missing[0]} is in no watch, so the ranks cannot stop together.")
        for finding in self.logbook.findings():
            if finding.severity != "note" and _key(finding) not in self._said:
                self._said.add(_key(finding))
                self._tell(finding)
        return len(self._said) > count

    def _tell(self, finding: Finding) -> None:
        self._say(str(finding))

    def _say(self, message: str) -> None:
        source = calling_line(own=True)
        warnings.warn_explicit(message, GraphlabWarning, source.file, source.line)

    def _save(self, step: Run | Debugger, spike: int | None) -> str:
        if not (path := self.save_to):
            return ""
        path = path if spike is None else path.with_stem(f"{path.stem}-spike-{spike}")
        try:
            _write(step, path)
            return f"The step is saved: gl.explore({str(path)!r}).{self._save_page(step, path)}"
        except (OSError, GraphlabError) as error:
            return f"The step could not be saved. {error}"

    def _save_page(self, step: Run | Debugger, beside: Path) -> str:
        """It needs the explorer, so the subclass in graphlab_widgets writes it."""
        return ""

    def __repr__(self) -> str:
        records = self.logbook.history.records
        of = "" if self.model is None else f" of {type(self.model).__name__}"
        last = f", loss {number(records[-1].loss)}" if records else ""
        return f"<Watch{of}, {counted(self.steps, 'step')}{last}>"


def _key(finding: Finding) -> tuple[str, Any]:
    return finding.kind, finding.title


def _write(step: Run | Debugger, path: Path) -> None:
    """A graph alone cannot hold statistics."""
    if isinstance(step, Debugger):
        is_whole = not any(map(is_unkept, step.graph.stored.values()))
        save(step.graph if is_whole else Run(Passes([step.graph])), path)
    else:
        save(step, path)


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
