"""Which program runs this kernel, where that makes a difference."""

import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

from graphlab.core.shell import ipython_shell


def in_marimo() -> bool:
    return "marimo" in sys.modules and sys.modules["marimo"].app_meta().mode in ("run", "edit")


def serves_visitors() -> bool:
    """Under Voilà and `marimo run`, whoever sees the page is not the notebook's author."""
    if in_marimo() and sys.modules["marimo"].app_meta().mode == "run":
        return True
    markers = ("VOILA_REQUEST_URL", "VOILA_KERNEL_ID", "VOILA_PREHEAT")
    served_by = os.environ.get("SERVER_SOFTWARE", "")
    return served_by.startswith("voila") or any(marker in os.environ for marker in markers)


def current_request() -> dict[str, Any]:
    """The message that the kernel is answering."""
    return getattr(ipython_shell(), "parent_header", {})


def is_unattended() -> bool:
    """Whether a program such as nbconvert runs the cell, with nobody there to type."""
    return (
        current_request().get("content", {}).get("allow_stdin") is False and not serves_visitors()
    )


def after_this_cell(method: Callable[[], None]) -> None:
    """Call it once the cell's output is on its way to the page, if its object is still there."""
    if shell := ipython_shell():
        reference = weakref.WeakMethod(method)

        def call() -> None:
            shell.events.unregister("post_execute", call)
            if alive := reference():
                alive()

        shell.events.register("post_execute", call)
