"""Keeping a later recording, on another thread, from undoing what the model's own thread does.

A recording puts the model back as it found it. A training step in between would be lost.
"""

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch.nn.modules.module import register_module_forward_pre_hook

from graphlab.core.errors import GraphError
from graphlab.core.shell import ipython_shell
from graphlab.interop.torch.state import one_at_a_time

_WAITING = ("threading", "selectors")


class Owner:
    """The thread that first recorded a model."""

    def __init__(self) -> None:
        self._process, self._thread = os.getpid(), threading.get_ident()

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Refuse if it is running. If it starts a cell or a module later, it waits for the end."""
        if self._process != os.getpid() or self._thread == threading.get_ident():
            yield
            return
        with ExitStack() as stack:
            stack.enter_context(register_module_forward_pre_hook(self._wait))
            if shell := ipython_shell():
                shell.events.register("pre_run_cell", self._wait)
                stack.callback(shell.events.unregister, "pre_run_cell", self._wait)
            if self._is_busy():
                raise GraphError(
                    "These inputs need the model to be recorded again, which would disturb code "
                    "that is running on another thread, such as a cell. Try again when it is done."
                )
            yield

    def _wait(self, *details: object) -> None:
        if threading.get_ident() == self._thread:
            with one_at_a_time:
                pass

    def _is_busy(self) -> bool:
        innermost = sys._current_frames().get(self._thread)  # noqa: SLF001 - it is documented
        frames = [frame for frame, _ in traceback.walk_stack(innermost)] if innermost else []
        modules = [frame.f_globals.get("__name__") or "" for frame in frames]
        if not frames or any(name.startswith("graphlab.analysis.sweeping") for name in modules):
            return False
        in_kernel = any(name.startswith("ipykernel") for name in modules)
        if in_kernel and not any(frame.f_code.co_name == "run_code" for frame in frames):
            return False
        # A data loader waits too, but only for the next batch.
        return modules[0] not in _WAITING or any(name.startswith("torch.") for name in modules)
