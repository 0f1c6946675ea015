"""A progress bar for work that may turn out to be long."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Progress = Callable[[str, int, int | None], None]
"""Takes the stage of the work, how many of its items are done, and their total if known."""
DELAY = 2.0  # seconds


@contextmanager
def progress_bar(unit: str, shown: bool = True, delay: float | None = None) -> Iterator[Progress]:
    """One tqdm bar, which appears after `delay` seconds and is removed when the block ends.

    It is only made then, so that short work adds no widget to a notebook. A log cannot redraw
    a line, so there each update waits until the time taken so far has doubled.
    """
    start = time.monotonic()
    due = start + (DELAY if delay is None else delay) if shown else math.inf
    bar: Any = None

    def report(stage: str, done: int, total: int | None) -> None:
        nonlocal bar, due
        if (now := time.monotonic()) < due:
            return
        if bar is None:
            from tqdm.auto import tqdm

            bar = tqdm(desc=stage, total=total, initial=done, unit=unit, leave=False)
        elif bar.desc != stage:
            bar.desc = stage
            bar.reset(total)
        bar.update(done - bar.n)
        due = now + (0.1 if bar.gui or sys.stderr.isatty() else max(now - start, 1))

    try:
        yield report
    finally:
        if bar is not None:
            bar.total = None  # or tqdm leaves an unfinished bar in a notebook, in red
            bar.close()
