"""The widget: it keeps the page in step with a debugger."""

import os
from typing import Any

import anywidget
import traitlets

from graphlab.autodiff.registry import GradientRegistry
from graphlab.core.errors import GraphlabError, RuleError
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.debug.thing import as_debugger
from graphlab_widgets import _view_data
from graphlab_widgets._bundle import Bundle, read_static
from graphlab_widgets._fallback import static_views
from graphlab_widgets._gestures import Gestures
from graphlab_widgets._rule_editing import notebook_namespace
from graphlab_widgets._tensors import Tensors
from graphlab_widgets._throttle import Throttle


class Explorer(anywidget.AnyWidget):
    """A live view of a debugger.

    Args:
        thing: A debugger, a graph, an output, or a function. The other arguments go to it.
        editable: Whether code typed into the page may run in the kernel. By default it may,
            except under Voilà. Choosing among existing rules is always possible.
        height: Of the graph, in pixels.
    """

    _esm = read_static("loader.js")

    # Not synced, so that the page cannot change it.
    editable = traitlets.Bool()
    height = traitlets.Int(400, min=160).tag(sync=True)

    # These hold enough to redraw any step, since only traits survive a page reload.
    _bundle = traitlets.Unicode().tag(sync=True)
    _structure = traitlets.Dict().tag(sync=True)
    _numbers = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)
    _position = traitlets.Int().tag(sync=True)
    _selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    def __init__(
        self,
        thing: Any,
        /,
        *args: Any,
        editable: bool | None = None,
        height: int = 400,
        **kwargs: Any,
    ) -> None:
        self._debugger = as_debugger(thing, *args, **kwargs)
        self._gestures = Gestures(self._debugger)
        self._tensors = Tensors(self._debugger)
        self._sent: Recording | None = None
        self._updates = Throttle(self._update)
        self._busy = False
        editable = not _under_voila() if editable is None else editable
        super().__init__(editable=editable, height=height, _bundle=Bundle.reference())
        self._updates.flush()
        self.on_msg(self._answer)
        self.observe(self._changed, "editable")
        self._debugger._listeners.add(self._changed)
        for registry in self._debugger.rules._lineage():
            registry._listeners.add(self._changed)

    @property
    def debugger(self) -> Debugger:
        return self._debugger

    @property
    def rules(self) -> GradientRegistry:
        """This explorer's own rules. Changing them repaints it."""
        return self._debugger.rules

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Called with what the page has changed."""
        super().set_state(sync_data)
        if "_position" in sync_data:
            last = len(self._debugger._latest.steps)
            self._debugger.seek(min(max(sync_data["_position"], 0), last))

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        if not self._debugger.graph._closed:
            data |= static_views(self._debugger)
        return data, metadata

    def _changed(self, *details: object) -> None:
        if not self._busy:
            self._updates.request()

    def _update(self) -> None:
        debugger = self._debugger
        if self.comm is None or debugger.graph._closed:
            return
        with debugger._lock, self.hold_sync():
            recording = debugger._recording()
            if self._sent is None or self._sent.plan is not recording.plan:
                self._structure = _view_data.structure(recording.plan)
            if self._sent is not recording:
                # Numbered, since a tensor can change while its summary stays the same.
                revision = self._numbers.get("revision", 0) + 1
                self._numbers = {**_view_data.numbers(recording), "revision": revision}
            self._sent = recording
            self._status = self._current_status(recording)
            self._position = debugger.position

    def _current_status(self, recording: Recording) -> dict[str, Any]:
        debugger, problem = self._debugger, None
        names = [operation.name for operation in recording.plan.unfed]
        unfed = names and f"{', '.join(names)} {'have' if names[1:] else 'has'}"
        if self._gestures.rejected:
            node, message = self._gestures.rejected
            problem = {"node": node, "message": message, "restorable": True}
        elif (failed := recording.failed) and not recording.plan.unfed:
            rule = recording.rules.get(failed) if isinstance(recording.error, RuleError) else None
            restorable = rule is not None and rule.name != "default"
            problem = {
                "node": failed.name,
                "message": str(recording.error),
                "restorable": restorable,
            }
        return {
            "editable": self.editable,
            "canUndo": self._gestures.can_undo,
            "problem": problem,
            "unfed": f"This is the structure alone: {unfed} no value." if unfed else "",
            "breakNodes": [where for where, _ in debugger._breakpoints if isinstance(where, str)],
            "breakPositions": self._gestures.break_positions(),
        }

    def _answer(self, widget: object, request: Any, buffers: object) -> None:
        """Every request gets a result or an error."""
        reply: dict[str, Any] = {"id": request.get("id")}
        cells: list[bytes] = []
        self._busy = True  # one update at the end, not one per change on the way
        try:
            arguments = request.get("arguments", {})
            if request.get("kind") == "tensors":
                reply["result"], cells = self._tensors.answer(**arguments)
            else:
                reply["result"] = self._perform(request.get("kind"), arguments)
        except Exception as error:
            ours = isinstance(error, GraphlabError)
            reply["error"] = str(error) if ours else f"{type(error).__name__}: {error}"
        finally:
            self._busy = False
        self._updates.flush()
        self.send(reply, cells)

    def _perform(self, kind: str, arguments: dict[str, Any]) -> Any:
        if kind == "apply" and not self.editable:
            raise RuleError("This explorer is not editable: it runs no code from the page.")
        if kind == "python":
            names = [name for name, value in notebook_namespace().items() if value is self]
            name = next((name for name in names if not name.startswith("_")), "lab")
            return self._gestures.python(**arguments, explorer_name=name)
        if kind not in (
            "use",
            "pin",
            "apply",
            "undo",
            "restore",
            "toggle_breakpoint",
            "feed_random",
        ):
            raise GraphlabError(f"The explorer has no request called {kind!r}.")
        return getattr(self._gestures, kind)(**arguments)


def _under_voila() -> bool:
    markers = ("VOILA_REQUEST_URL", "VOILA_KERNEL_ID", "VOILA_PREHEAT")
    served_by = os.environ.get("SERVER_SOFTWARE", "")
    return served_by.startswith("voila") or any(marker in os.environ for marker in markers)
