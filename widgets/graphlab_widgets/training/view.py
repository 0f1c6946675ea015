"""The live picture of a run, and under it the explorer of the step that was clicked."""

import json
import time
import weakref
from typing import Any

import anywidget
import ipywidgets
import traitlets

from graphlab.analysis.training.logbook import Logbook
from graphlab_widgets import reruns
from graphlab_widgets.bundle import read_static
from graphlab_widgets.explorer import Explorer
from graphlab_widgets.throttle import Throttle
from graphlab_widgets.training.picture import picture_of, status_of

SHORTEST_PAUSE = 0.5
PAUSE_PER_SECOND = 200
"""Of the time that a picture takes, so that drawing costs the run half a percent."""


class Plot(anywidget.AnyWidget):
    _esm = read_static("watch.js")
    status = traitlets.Unicode().tag(sync=True)
    picture = traitlets.Unicode().tag(sync=True)
    cells = traitlets.Bytes().tag(sync=True)
    opened = traitlets.Int(None, allow_none=True).tag(sync=True)


class RunView(ipywidgets.VBox):  # type: ignore[misc]
    value = traitlets.Unicode()
    """The line of status above the picture."""

    def __init__(self, logbook: Logbook) -> None:
        self._logbook, self.plot = logbook, Plot()
        self.explorer: Explorer | None = None
        super().__init__([self.plot])
        self.updates = Throttle(self._draw, SHORTEST_PAUSE)
        self.updates.flush()
        opener = weakref.WeakMethod(self._open)  # or the plot would keep every kept step alive
        self.plot.observe(lambda change: (method := opener()) and method(change.new), "opened")
        reruns.track(self, self._handle_msg)

    def _draw(self) -> None:
        start, logbook = time.thread_time(), self._logbook
        if not logbook.lock.acquire(blocking=False):  # a step is being checked, and will ask again
            return
        try:
            records = list(logbook.history.records)
            picture, cells = picture_of(logbook, records)
        finally:
            logbook.lock.release()
        with self.plot.hold_sync():
            self.plot.picture, self.plot.cells = json.dumps(picture), cells
            self.plot.status = self.value = status_of(logbook, records)
        self.updates.pause = max(SHORTEST_PAUSE, PAUSE_PER_SECOND * (time.thread_time() - start))

    def _open(self, step: int | None) -> None:
        old, kept = self.explorer, self._logbook.kept.get(-1 if step is None else step)
        self.explorer = None if kept is None else Explorer(kept)
        with self._logbook.lock:
            nodes = [x.node for x in self._logbook.findings() if x.step == step and x.operation]
        if self.explorer and nodes and nodes[0].graph is self.explorer.debugger.graph:
            self.explorer.selection = nodes[0].name
        self.children = [self.plot, *filter(None, [self.explorer])]
        if old:
            old.close()

    def close(self) -> None:
        parts: list[Any] = [getattr(self, "plot", None), getattr(self, "explorer", None)]
        for part in filter(None, parts):
            part.close()
        super().close()
