"""A Watch that shows itself in a notebook."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

from IPython.display import display

from graphlab.analysis.diagnosis import Finding
from graphlab.analysis.training import watch
from graphlab.core.shell import ipython_shell
from graphlab.debug.debugger import Debugger
from graphlab.debug.run import Run
from graphlab_widgets.explorer import Explorer
from graphlab_widgets.hosts import is_unattended
from graphlab_widgets.training.view import RunView


class Watch(watch.Watch):
    __doc__ = watch.Watch.__doc__
    _is_shown = False

    @cached_property
    def widget(self) -> RunView:
        """The live picture. Nothing is drawn for a watch that is never shown."""
        self.listeners.add(self._changed)
        return RunView(self.logbook)

    def __enter__(self) -> Self:
        if hasattr(ipython_shell(), "kernel") and not self._is_shown:
            display(self)  # type: ignore[no-untyped-call]
        return super().__enter__()

    def _changed(self, is_news: bool) -> None:
        self.widget.updates.flush() if is_news else self.widget.updates.request()

    def _tell(self, finding: Finding) -> None:
        if not self._is_shown or is_unattended():
            super()._tell(finding)

    def _save_page(self, step: Run | Debugger, beside: Path) -> str:
        explorer, path = Explorer(step), beside.with_suffix(".html")
        try:
            explorer.to_html(path)
        finally:
            explorer.close()
        return f" {path} shows it in a browser."

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        self._is_shown = True
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        return {"application/vnd.jupyter.widget-view+json": view, "text/plain": repr(self)}
