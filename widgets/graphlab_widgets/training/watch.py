"""A Watch that shows itself in a notebook."""

from functools import cached_property
from typing import Any

import ipywidgets

from graphlab.analysis.training import watch
from graphlab_widgets.throttle import Throttle
from graphlab_widgets.training.watch_plot import plot


def pause_for(model: Any) -> float:
    """The seconds between pictures. More layers take longer to draw."""
    return min(0.3 + 0.04 * len(list(model.parameters())), 5.0)


class Watch(watch.Watch):
    __doc__ = watch.Watch.__doc__

    @cached_property
    def widget(self) -> ipywidgets.HTML:
        """The live plot. Nothing is drawn for a watch that is never shown."""
        self._throttle = Throttle(self._draw, pause_for(self.model))
        self.listeners.add(self._changed)
        return ipywidgets.HTML(self._html())

    def _html(self) -> str:
        return plot(self.history, self.error.step if self.error else None)

    def _changed(self) -> None:
        if self.error and self.error.step == self.steps - 1:
            self._throttle.flush()
        else:
            self._throttle.request()

    def _draw(self) -> None:
        self.widget.value = self._html()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        return {"application/vnd.jupyter.widget-view+json": view, "text/plain": repr(self)}
