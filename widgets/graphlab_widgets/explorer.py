"""The widget: it keeps the page in step with a debugger."""

import gc
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from graphlab.autodiff.registry import GradientRegistry
from graphlab.core.errors import GraphlabError, RuleError
from graphlab.core.operation import Operation
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.interop.files import replacing
from graphlab_widgets import reruns
from graphlab_widgets.bundle import Bundle, read_static
from graphlab_widgets.fallback import static_views
from graphlab_widgets.page import RuleSets, page
from graphlab_widgets.requests.findings import Findings
from graphlab_widgets.requests.gestures import Gestures
from graphlab_widgets.requests.rule_editing import notebook_namespace
from graphlab_widgets.requests.tensors import Tensors
from graphlab_widgets.teaching.play import Play
from graphlab_widgets.throttle import Throttle
from graphlab_widgets.wire.numbers import Numbers
from graphlab_widgets.wire.structure import structure

_COLOURS = ["gradient", "value", "change", "time", "memory"]
_CONTROLS = [
    *("steps", "search", "view", "export", "predict", "strip"),
    *("inspector", "rules", "try", "findings", "flow", "table"),
]
_OPTIONS = ("height", "direction", "colour", "predict", "lecture", "controls")
_ALL_EXPLAINED, _AHEAD = 1000, 250  # steps


class Explorer(anywidget.AnyWidget):
    """A live view of a debugger.

    Args:
        thing: A debugger, a graph, an output, or a function. The other arguments go to it.
        editable: Whether code typed into the page may run in the kernel. By default it may,
            except under Voilà and `marimo run`. Choosing among existing rules is always possible.
        height: Of the graph, in pixels.
        direction: Which way the forward pass runs on the page: "right" or "down".
        colour: What tints the nodes: "gradient", "value", "change", "time", "memory" or None.
        predict: Whether to ask for each gradient before it shows.
        lecture: Whether to use large type.
        controls: The names of the controls that show. By default, all of "steps", "search",
            "view", "export", "predict", "strip", "inspector", and its tabs "rules", "try",
            "findings", "flow" and "table".

    These are traits, as are `position` and `selection`, the name of the selected node. All can be
    set, observed and linked.
    """

    _esm = read_static("loader.js")

    # Not synced, so that the page cannot change it.
    editable = traitlets.Bool()
    height = traitlets.Int(400, min=160).tag(sync=True)
    direction = traitlets.Enum(["right", "down"], "right").tag(sync=True)
    colour = traitlets.Enum(_COLOURS, None, allow_none=True).tag(sync=True)
    predict = traitlets.Bool().tag(sync=True)
    lecture = traitlets.Bool().tag(sync=True)
    controls = traitlets.List(traitlets.Enum(_CONTROLS)).tag(sync=True)
    position = traitlets.Int().tag(sync=True)
    selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    # These hold enough to redraw any step, since only traits survive a page reload. The large
    # ones are JSON text, which ipywidgets need not walk through.
    _bundle = traitlets.Unicode().tag(sync=True)
    _structure = traitlets.Unicode().tag(sync=True)
    _numbers = traitlets.Unicode().tag(sync=True)
    _explanations = traitlets.Unicode().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        thing: Any,
        /,
        *args: Any,
        editable: bool | None = None,
        height: int = 400,
        direction: str = "right",
        colour: str | None = None,
        predict: bool = False,
        lecture: bool = False,
        controls: Iterable[str] = tuple(_CONTROLS),
        **kwargs: Any,
    ) -> None:
        self._debugger = as_debugger(thing, *args, **kwargs)
        self._gestures = Gestures(self._debugger)
        self._tensors = Tensors(self._debugger)
        self._findings = Findings(self._debugger)
        self._play = Play(self._debugger)
        self._sent: Numbers | None = None
        self._revision, self._explained = 0, range(0)
        self._updates = Throttle(self._update)
        self._busy = self._updating = self._dragging = False
        editable = not _served_to_visitors() if editable is None else editable
        given = height, direction, colour, predict, lecture, list(controls)
        options = dict(zip(_OPTIONS, given, strict=True))
        super().__init__(editable=editable, **options, _bundle=Bundle.reference())
        self._updates.flush()
        self.on_msg(self._answer)
        self.observe(self._changed, "editable")
        self.observe(self._moved, "position")
        self.observe(self._explain_again, "predict")
        self._debugger.listeners.add(self._changed)
        for registry in self._debugger.rules.lineage():
            registry.listeners.add(self._changed)
        reruns.note(self)

    @property
    def debugger(self) -> Debugger:
        return self._debugger

    @property
    def rules(self) -> GradientRegistry:
        """This explorer's own rules. Changing them repaints it."""
        return self._debugger.rules

    @property
    def selected(self) -> Operation | None:
        """The node that is selected on the page."""
        graph, name = self._debugger.graph, self.selection
        return graph.operation(name) if name is not None and name in graph else None

    def to_html(self, path: str | os.PathLike[str], rules: RuleSets | None = None) -> None:
        """Write one file that steps, plays, inspects and quizzes with no kernel and no network.

        It opens as the explorer is now. `rules` gives it rule sets to switch between, by title:
        `{"true": {}, "guided": {"Relu": "guided"}}`. Each is a `GradientRegistry`, or choices
        on top of this explorer's rules.
        """
        text = self._page(rules)
        with replacing(Path(path).expanduser()) as file:
            file.write(text)

    def _page(self, rules: RuleSets | None = None) -> bytes:
        options = {name: getattr(self, name) for name in (*_OPTIONS, "selection")}
        return page(
            self._debugger, {**options, "position": self._debugger.position}, rules
        ).encode()

    def close(self) -> None:
        """Take it off the page, and free what it held for the page."""
        super().close()
        self._sent, self._tensors = None, Tensors(self._debugger)
        self._structure = self._numbers = self._explanations = ""

    @traitlets.validate("selection")
    def _known_node(self, proposal: Any) -> str | None:
        return proposal.value and self._debugger.graph.operation(proposal.value).name

    @traitlets.validate("position")
    def _within_steps(self, proposal: Any) -> int:
        return min(max(int(proposal.value), 0), len(self._debugger.latest.steps))

    def _moved(self, change: Any) -> None:
        if not self._updating and change.new != self._debugger.position:
            self._debugger.seek(change.new)

    def _explain_again(self, change: Any) -> None:
        self._explained = range(0)
        self._changed()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        if not self._debugger.graph.closed:
            data |= static_views(self._debugger)
        return data, metadata

    def _changed(self, *details: object) -> None:
        if not self._busy:
            self._updates.request()

    def _update(self) -> None:
        debugger = self._debugger
        if self.comm is None or debugger.graph.closed:
            return
        with debugger.lock, _no_collecting():
            with self.hold_sync():
                is_first = self._sent is None  # and so not on the page yet
                numbers = self._send_numbers(debugger.recording())
                # The page paints this step while the arithmetic of the others is worked out.
                self._explain(numbers, ahead=self.predict or is_first)
                self._status = self._current_status(numbers.recording)
                self._updating = True
                try:
                    self.position = debugger.position
                finally:
                    self._updating = False
            self._explain(numbers, ahead=not self._dragging)

    def _send_numbers(self, recording: Recording) -> Numbers:
        sent = self._sent
        if sent is None or sent.recording.plan is not recording.plan:
            self._structure = _as_json(structure(recording.plan))
        if sent is None or sent.recording is not recording:
            # Numbered, since a tensor can change while its summary stays the same.
            self._sent = sent = Numbers(recording, sent)
            self._revision, self._explained = self._revision + 1, range(0)
            self._numbers = _as_json({**sent.data, "revision": self._revision})
            sent.data = {}
        return sent

    def _explain(self, numbers: Numbers, ahead: bool) -> None:
        """Send this step's arithmetic; `ahead`, also that of every step, or of those nearby."""
        length, had = numbers.length, self._explained
        position = min(self._debugger.position, length)
        reach = 1 if not ahead else 2 * length if length <= _ALL_EXPLAINED else _AHEAD
        near = range(max(position - (reach + 1) // 2, 0), min(position + reach // 2, length))
        if not had or near.start < had.start or near.stop > had.stop:
            self._explained = range(max(position - reach, 0), min(position + reach, length))
            sent = numbers.explanations(self._explained, self.predict)
            self._explanations = _as_json({**sent, "revision": self._revision})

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
            "breakNodes": [where for where, _ in debugger.breakpoints if isinstance(where, str)],
            "breakPositions": self._gestures.break_positions(),
            "limits": vars(self._gestures.limits),
        }

    def _answer(self, widget: object, request: Any, buffers: object) -> None:
        """Every request gets a result or an error."""
        reply: dict[str, Any] = {"id": request.get("id")}
        cells: list[bytes] = []
        self._busy = True  # one update at the end, not one per change on the way
        try:
            arguments = request.get("arguments", {})
            self._dragging = bool(arguments.pop("dragging", False))
            reply["result"], cells = self._perform(request.get("kind"), arguments)
        except Exception as error:
            ours = isinstance(error, GraphlabError)
            reply["error"] = str(error) if ours else f"{type(error).__name__}: {error}"
        finally:
            self._busy = False
        self._updates.flush()
        self._dragging = False
        if isinstance(reply.get("result"), dict) and request["kind"] != "tensors":
            reply["result"] = {**reply["result"], "revision": self._revision}
        self.send(reply, cells)

    def _perform(self, kind: str, arguments: dict[str, Any]) -> tuple[Any, list[bytes]]:
        """A request's result, and any bytes that go with it."""
        if kind == "apply" and not self.editable:
            raise RuleError("This explorer is not editable: it runs no code from the page.")
        if kind == "tensors":
            before = self._sent.before_swap if self._sent else None
            return self._tensors.answer(**arguments, before=before)
        if kind == "page":
            return None, [self._page()]
        if kind == "python":
            names = [name for name, value in notebook_namespace().items() if value is self]
            name = next((name for name in names if not name.startswith("_")), "lab")
            return self._gestures.python(**arguments, explorer_name=name), []
        for helper in (self._gestures, self._findings, self._play):
            if kind in helper.REQUESTS:
                return getattr(helper, kind)(**arguments), []
        raise GraphlabError(f"The explorer has no request called {kind!r}.")


@contextmanager
def _no_collecting() -> Iterator[None]:
    """For a large graph, a third of the time would go on searching new lists for cycles."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _served_to_visitors() -> bool:
    if (marimo := sys.modules.get("marimo")) and marimo.app_meta().mode == "run":
        return True
    markers = ("VOILA_REQUEST_URL", "VOILA_KERNEL_ID", "VOILA_PREHEAT")
    served_by = os.environ.get("SERVER_SOFTWARE", "")
    return served_by.startswith("voila") or any(marker in os.environ for marker in markers)
