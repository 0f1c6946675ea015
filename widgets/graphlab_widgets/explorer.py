"""The widget: it keeps the page in step with a debugger."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast, get_args

import anywidget
import traitlets
from IPython.display import display

from graphlab.autodiff.registry import GradientRegistry
from graphlab.core.collector import few_collections
from graphlab.core.errors import GraphlabError, RuleError
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.debug.as_debugger import as_viewable
from graphlab.debug.debugger import Debugger
from graphlab.debug.recording import Recording
from graphlab.debug.run import Run
from graphlab.interop.files import replacing
from graphlab.interop.torch.options import for_first_picture
from graphlab_widgets import reruns
from graphlab_widgets.bundle import Bundle, bundle_trait, read_static
from graphlab_widgets.exported_page import RuleSets, exported_page
from graphlab_widgets.fallback import static_views
from graphlab_widgets.hosts import after_this_cell, is_unattended, serves_visitors
from graphlab_widgets.printing import catching_prints
from graphlab_widgets.requests.breakpoints import BreakpointRequests
from graphlab_widgets.requests.findings import DiagnosisRequests
from graphlab_widgets.requests.rules import RuleRequests
from graphlab_widgets.requests.tensors import TensorRequests
from graphlab_widgets.teaching.experiments import ExperimentRequests
from graphlab_widgets.throttle import Throttle
from graphlab_widgets.wire import schema
from graphlab_widgets.wire.numbers import Encoder
from graphlab_widgets.wire.observed import describe_run
from graphlab_widgets.wire.serialize import as_columns, as_message
from graphlab_widgets.wire.status import read_only_status
from graphlab_widgets.wire.structure import structure

_CONTROLS = get_args(schema.Control)
_ALL_EXPLAINED, _AHEAD = 1000, 250  # steps
_ALL_AT_FIRST, _FIRST_AHEAD = 150, 4


class Explorer(anywidget.AnyWidget):
    """A live view of a debugger.

    Args:
        thing: A run, a debugger, a graph, an output, or a function. The other arguments go to it.
        editable: Whether code typed into the page may run in the kernel. By default it may,
            except under Voilà and `marimo run`. Choosing among existing rules is always possible.
        height: Of the graph, in pixels.
        direction: Which way the forward pass runs on the page: "right" or "down".
        colour: What tints the nodes: "gradient", "value", "change", "time", "memory" or None.
        predict: Whether to ask for each gradient before it shows.
        lecture: Whether to use large type.
        controls: The names of the controls that show. By default, all of "steps", "search",
            "view", "export", "predict", "strip", "inspector", and its tabs "rules", "try",
            "findings", "breakdown", "flow" and "table".

    These are traits, as are `position`, `selection` (the name of the selected node) and `notes`
    (lines of text to show under the graph). All can be set, observed and linked.
    """

    _esm = read_static("loader.js")
    _ipython_display_ = None  # ipywidgets 7 would use it, and leave out the static views

    # Not synced, so that the page cannot change it.
    editable = traitlets.Bool()
    height = traitlets.Int(400, min=160).tag(sync=True)
    direction = traitlets.Enum(get_args(schema.Direction), "right").tag(sync=True)
    colour = traitlets.Enum(get_args(schema.Colour), None, allow_none=True).tag(sync=True)
    predict = traitlets.Bool().tag(sync=True)
    lecture = traitlets.Bool().tag(sync=True)
    controls = traitlets.List(traitlets.Enum(_CONTROLS)).tag(sync=True)
    position = traitlets.Int().tag(sync=True)
    selection = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    notes = traitlets.List(traitlets.Unicode())

    # These hold enough to redraw any step, since only traits survive a page reload. The large
    # ones are JSON text, which ipywidgets need not walk through.
    _bundle = bundle_trait()
    _structure = traitlets.Unicode().tag(sync=True)
    _numbers = traitlets.Unicode().tag(sync=True)
    _explanations = traitlets.Unicode().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)

    @few_collections()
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
        controls: Iterable[str] = _CONTROLS,
        **kwargs: Any,
    ) -> None:
        with for_first_picture():
            found = as_viewable(thing, *args, **kwargs)
        self._run = found if isinstance(found, Run) else None
        self._handlers: dict[Debugger, tuple[Any, ...]] = {}
        self._from_page = False
        self._use(found.most_telling() if isinstance(found, Run) else found)
        self._encoder: Encoder | None = None
        self._explained = range(0)
        self._updates = Throttle(self._update)
        self._busy = self._updating = self._dragging = False
        super().__init__(
            editable=not serves_visitors() if editable is None else editable,
            height=height,
            direction=direction,
            colour=colour,
            predict=predict,
            lecture=lecture,
            controls=list(controls),
            _bundle=Bundle.shared(),
        )
        self._updates.flush()
        self.on_msg(self._answer)
        self.observe(self._refresh, ["editable", "notes", "predict"])
        self.observe(self._moved, "position")
        for debugger in self._run.debuggers if self._run else [self._debugger]:
            debugger.listeners.add(self._changed)
            for registry in debugger.rules.lineage():
                registry.listeners.add(self._changed)
        reruns.track(self, self._handle_msg)
        if _ALL_AT_FIRST < len(self._debugger.latest.steps) <= _ALL_EXPLAINED:
            after_this_cell(self._changed)

    def _use(self, debugger: Debugger) -> None:
        """Each pass of a run keeps its own rules, history and breakpoints."""
        if debugger not in self._handlers:
            kinds = RuleRequests, BreakpointRequests, DiagnosisRequests, ExperimentRequests
            self._handlers[debugger] = tuple(kind(debugger) for kind in kinds)
        self._rules: RuleRequests
        self._rules, self._breakpoints, self._findings, self._experiments = self._handlers[debugger]
        self._debugger, self._tensors = debugger, TensorRequests(debugger)
        self._noted = debugger.recording()
        self._before_swap: Recording | None = None
        self._printed = ""

    def show_pass(self, number: int) -> None:
        """Go to another of a run's backward passes, counted from 0."""
        debuggers = self._run.debuggers if self._run else (self._debugger,)
        if not (isinstance(number, int) and -len(debuggers) <= number < len(debuggers)):
            raise GraphlabError(f"There is no pass {number!r}, of {len(debuggers)} counted from 0.")
        self._use(debuggers[number])
        with self.hold_sync():
            if self.selected is None:
                self.selection = None
            self._updates.flush()

    @property
    def run(self) -> Run | None:
        """The run that `debugger` is one pass of, if there is one."""
        return self._run

    @property
    def debugger(self) -> Debugger:
        self._open()
        return self._debugger

    @property
    def rules(self) -> GradientRegistry:
        """This explorer's own rules. Changing them repaints it."""
        return self.debugger.rules

    @property
    def selected(self) -> Operation | None:
        """The node that is selected on the page."""
        graph, name = self.debugger.graph, self.selection
        return graph.operation(name) if name is not None and name in graph else None

    def to_html(self, path: str | os.PathLike[str], rules: RuleSets | None = None) -> None:
        """Write one file that steps, plays, inspects and quizzes with no kernel and no network.

        It opens as the explorer is now. `rules` gives it rule sets to switch between, by title:
        `{"true": gl.GradientRegistry(), "guided": {"Relu": "guided"}}`. Each is a registry, or
        choices on top of the rules that are in force in this explorer.
        """
        text = _html(self, rules)
        with replacing(Path(path).expanduser()) as file:
            file.write(text)

    def close(self) -> None:
        """Take it off the page, and free what it held for the page."""
        super().close()
        self._encoder, self._tensors = None, TensorRequests(self._debugger)
        self._before_swap = None
        self._structure = self._numbers = self._explanations = ""

    @property
    def _closed(self) -> list[str]:
        """Fused nodes whose steps are not there yet. Only the page gets to see the graph so."""
        return [node.label for node in import_record(self._debugger.graph).closed]

    def _open(self) -> None:
        if self._closed and not self._debugger.graph.closed:
            if self.selection in self._closed:
                self.selection = None
            self._debugger.open_fused_nodes()

    def set_state(self, sync_data: Any) -> None:
        self._from_page = True
        try:
            super().set_state(sync_data)
        finally:
            self._from_page = False

    @traitlets.validate("selection")
    def _known_node(self, proposal: Any) -> str | None:
        if proposal.value and not self._from_page:
            self._open()
        return proposal.value and self._debugger.graph.operation(proposal.value).name

    @traitlets.validate("position")
    def _within_steps(self, proposal: Any) -> int:
        if not (self._from_page or self._updating):
            self._open()
        return min(max(int(proposal.value), 0), len(self._debugger.latest.steps))

    def _moved(self, change: Any) -> None:
        if not self._updating and change.new != self._debugger.position:
            self._debugger.seek(change.new)

    def _refresh(self, change: Any) -> None:
        self._explained = range(0)
        self._updates.flush()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        views = {} if self._debugger.graph.closed else static_views(self._debugger)
        if not is_unattended():
            return data | views, metadata
        # nbconvert prefers a widget to its static views, though its page may not be able to run it.
        display(views, raw=True)  # type: ignore[no-untyped-call]
        return data | {"text/plain": ""}, metadata

    def _changed(self, *details: object) -> None:
        if not self._busy and self.comm and not self._debugger.graph.closed:
            self._note_recording()
            self._updates.request()

    def _note_recording(self) -> Recording:
        """The page does not see every change, and must still compare with the very last."""
        before, self._noted = self._noted, self._debugger.recording()
        if before.forward is not self._noted.forward:
            self._before_swap, self._printed = None, ""
        elif before is not self._noted and before.rules != self._noted.rules:
            self._before_swap, self._printed = before, ""
        return self._noted

    def _update(self) -> None:
        debugger = self._debugger
        if self.comm is None or debugger.graph.closed:
            return
        if self._closed and (self.predict or not debugger.rules.snapshot().is_default):
            self._open()
        with debugger.lock, few_collections():
            with self.hold_sync():
                is_first = self._encoder is None  # and so not on the page yet
                encoder = self._send_numbers(self._note_recording())
                # The page paints this step while the arithmetic of the others is worked out.
                self._explain(encoder, self.predict or is_first, is_first)
                self._status = dict(self._current_status(encoder.recording))
                self._updating = True
                try:
                    self.position = debugger.position
                finally:
                    self._updating = False
            self._explain(encoder, not self._dragging, is_first)

    def _send_numbers(self, recording: Recording) -> Encoder:
        encoder = self._encoder
        if encoder is None or encoder.recording.plan is not recording.plan:
            self._structure = as_columns(structure(recording.plan))
        if encoder is None or encoder.recording is not recording:
            encoder = Encoder(recording, encoder, self._before_swap)
            self._numbers = as_columns(encoder.numbers())
            self._encoder, self._explained = encoder, range(0)
            self._tensors.before_swap = encoder.before_swap
        return encoder

    def _explain(self, encoder: Encoder, ahead: bool, is_first: bool) -> None:
        """Send this step's arithmetic; `ahead`, also that of every step, or of those nearby."""
        length, had = encoder.length, self._explained
        position = min(self._debugger.position, length)
        reach = 1 if not ahead else 2 * length if length <= _ALL_EXPLAINED else _AHEAD
        if is_first and length > _ALL_AT_FIRST and not is_unattended():
            reach = _FIRST_AHEAD  # the rest follows the cell's end, or the page's first request
        near = range(max(position - (reach + 1) // 2, 0), min(position + reach // 2, length))
        if not had or near.start < had.start or near.stop > had.stop:
            self._explained = range(max(position - reach, 0), min(position + reach, length))
            self._explanations = as_columns(encoder.explanations(self._explained, self.predict))

    def _current_status(self, recording: Recording) -> schema.Status:
        status = read_only_status(recording, self.notes)
        return {
            **status,
            "run": describe_run(self._run, self._debugger) if self._run else None,
            "editable": self.editable,
            "canUndo": bool(self._rules.history.past),
            "canRedo": bool(self._rules.history.undone),
            "printed": self._printed,
            "closed": self._closed,
            "lossChanged": self._experiments.loss_changed,
            "problem": self._rules.rejected or status["problem"],
            "breakNodes": self._breakpoints.nodes(),
            "breakPositions": self._breakpoints.positions(),
            "limits": self._breakpoints.limits(),
        }

    def _answer(self, widget: object, request: Any, _: object) -> None:
        """Every request gets a result or an error, and the revision of the numbers after it."""
        reply: dict[str, Any] = {"id": request.get("id")}
        buffers: list[bytes] = []
        self._busy = True  # one update at the end, not one per change on the way
        self._dragging = bool(request.get("dragging"))
        before = self._noted
        with catching_prints() as printed:
            try:
                result = self._perform(request.get("kind"), request.get("arguments", {}))
                reply["result"] = as_message(result, buffers)
            except KeyboardInterrupt:
                reply["error"] = "The kernel was interrupted."
            except (Exception, SystemExit) as error:
                ours = isinstance(error, GraphlabError)
                reply["error"] = str(error) if ours else f"{type(error).__name__}: {error}"
            finally:
                self._busy = False
        is_open = not self._debugger.graph.closed
        if is_open and (self._note_recording() is not before or request.get("kind") == "apply"):
            self._printed = printed.text
        self._updates.flush()
        self._dragging = False
        self.send({**reply, "revision": self._encoder and self._encoder.revision}, buffers)

    def _perform(self, kind: str, arguments: dict[str, Any]) -> Any:
        if kind == "apply" and not self.editable:
            raise RuleError("This explorer is not editable: it runs no code from the page.")
        if (closed := self._closed) and kind not in (*TensorRequests.REQUESTS, "check"):
            if arguments.get("automatic"):
                return None
            types = [self._debugger.graph.operation(name).type for name in closed]
            self._open()
            if arguments.get("node") in closed or arguments.get("op_type") in types:
                raise GraphlabError("The layer now shows its steps. Choose one of them.")
        others = self._findings, self._experiments, ExplorerRequests(self, self._rules)
        for handler in (self._rules, self._breakpoints, self._tensors, *others):
            if kind in handler.REQUESTS:
                return getattr(handler, kind)(**arguments)
        raise GraphlabError(f"The explorer has no request called {kind!r}.")


class ExplorerRequests:
    REQUESTS = ("open", "page", "python", "show_pass")

    def __init__(self, explorer: Explorer, rules: RuleRequests) -> None:
        self.explorer, self.rules = explorer, rules

    def show_pass(self, number: int) -> None:
        self.explorer.show_pass(number)

    def open(self) -> None:
        """Show the steps of the fused nodes, as any request does that needs them."""

    def page(self) -> bytes:
        return _html(self.explorer, None)

    def python(self, node: str) -> schema.RuleCode:
        """Code that chooses this node's rule."""
        return self.rules.as_code(node, self.explorer)


def _html(explorer: Explorer, rules: RuleSets | None) -> bytes:
    traits = {name: getattr(explorer, name) for name in schema.Options.__annotations__}
    options = cast(schema.Options, {**traits, "position": explorer.debugger.position})
    return exported_page(explorer.debugger, options, explorer.notes, rules).encode()
