"""Stepping through a recorded forward and backward pass."""

from __future__ import annotations

import copy
import numbers
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphlab.autodiff.registry import GradientRegistry, frozen
from graphlab.autodiff.route import require_float
from graphlab.autodiff.rule_set import Place, warn_if_unmatched
from graphlab.backends import backend_for, backend_of
from graphlab.core.collector import few_collections
from graphlab.core.errors import (
    DTypeError,
    FeedError,
    GraphError,
    GraphlabError,
    GuardError,
)
from graphlab.core.graph import Graph, TensorRef
from graphlab.core.import_record import import_record
from graphlab.core.listeners import Listeners
from graphlab.core.output import Output, OutputSequence
from graphlab.core.source import warn
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.unkept import Unkept
from graphlab.debug.breakpoints import Breakpoint, Condition, make_breakpoint
from graphlab.debug.fetching import take_kept
from graphlab.debug.forward_recording import ForwardPass
from graphlab.debug.loss import LossPart, default_loss
from graphlab.debug.plan import RecordingPlan
from graphlab.debug.recording import Recording, RuleInterruptedError
from graphlab.debug.step import Step, for_user
from graphlab.interop.common.opening import open_fused_nodes
from graphlab.runtime.feeds import Feeds, checked_feeds, converted
from graphlab.runtime.needs import refuse_unfed
from graphlab.runtime.visits import ValueKey, key_of


class Debugger:
    """Records a graph's forward and backward pass once; stepping moves a cursor over it.

    Args:
        graph: The graph to run.
        loss: What to differentiate; by default the graph's first output. One that is not a
            scalar is seeded with ones.
        feeds: Values for any tensors, by name or Output.
        wrt: What to differentiate by; by default the variables and the float inputs.
        rules: The registry that this debugger's own `rules` inherits from.
        backend: "numpy" or "cupy". By default "cupy" if a feed or a stored value came from CuPy.
        memory_budget: How many bytes to spend on keeping the separate terms of summed
            gradients. Terms past it are computed again when they are asked for.
        max_steps: After how many forward steps inside loops the recording stops, with an `error`.
    """

    _waits_for_inputs = False
    _needs_a_float_loss = True

    def __init__(
        self,
        graph: Graph,
        loss: TensorRef | None = None,
        feeds: Feeds | None = None,
        wrt: Iterable[TensorRef] | TensorRef | None = None,
        rules: GradientRegistry | None = None,
        backend: str | None = None,
        *,
        memory_budget: int = 2**28,
        max_steps: int = 500_000,
    ) -> None:
        if not isinstance(graph, Graph):
            raise GraphError(
                f"A Debugger takes a Graph, not a {type(graph).__name__}. "
                "For a function, make one with gl.trace(function, *arguments)."
            )
        if not all(isinstance(limit, numbers.Real) for limit in (memory_budget, max_steps)):
            raise GraphError("memory_budget and max_steps are numbers. For no limit, give np.inf.")
        self.chosen_backend = backend
        self._rules = GradientRegistry(rules)
        self._memory_budget, self.max_steps = memory_budget, max_steps
        self.chosen_wrt = None if wrt is None else _differentiable(graph, wrt)
        self.retrace: Callable[[Mapping[str, Array]], Graph] | None = None
        self.record_keeping: Callable[[str], Graph] | None = None
        self.breakpoints: list[Breakpoint] = []
        self.listeners = Listeners()
        self.lock = threading.RLock()
        self._steps: tuple[Recording, tuple[Step, ...]] | None = None
        loss = default_loss(graph) if loss is None else graph[loss]
        if self._needs_a_float_loss:
            require_float(loss)
        self.latest = self._record(loss, None, self._own_copies(graph, feeds), None)
        self._position = len(self.latest.steps)
        self._rules.listeners.add(self._rules_changed)
        self._rules.graph = weakref.ref(graph)
        for place in self.latest.rule_set.places():
            warn_if_unmatched(place, self.latest.plan.operations)

    @property
    def graph(self) -> Graph:
        return self.latest.plan.graph

    @property
    def loss(self) -> Output:
        return self.latest.plan.loss

    @property
    def wrt(self) -> OutputSequence:
        return OutputSequence(self.latest.plan.wrt)

    @property
    def rules(self) -> GradientRegistry:
        """This debugger's own registry. A change to it recomputes the gradients it affects."""
        return self._rules

    @property
    def error(self) -> GraphlabError | None:
        """The failure of an op or a rule that ended the recording early, if any."""
        return self.recording().error

    @property
    def steps(self) -> tuple[Step, ...]:
        """The forward steps, then the backward ones."""
        with self.lock:
            recording = self.recording()
            if not self._steps or self._steps[0] is not recording:
                indices = range(len(recording.steps))
                self._steps = recording, tuple(Step(recording, index) for index in indices)
            return self._steps[1]

    @property
    def position(self) -> int:
        """How many steps are done."""
        return self._position

    @position.setter
    def position(self, position: int) -> None:
        self.seek(position)

    @property
    def phase(self) -> str:
        """Whether the last step done was "forward" or "backward"."""
        return "backward" if self._position > self.latest.forward.length else "forward"

    def value(self, tensor: TensorRef, iteration: int | Iterable[int] | None = None) -> Any:
        """A tensor's value, or None if it is dead or has not been computed at this position.

        In a loop, it is that of the iteration that the steps were last in, unless one is given.
        """
        return self._read(Recording.value, self._key(tensor, iteration))

    def grad(self, tensor: TensorRef, iteration: int | Iterable[int] | None = None) -> Any:
        """The sum of the gradients that have reached a tensor at this position, or None."""
        return self._read(Recording.gradient, self._key(tensor, iteration))

    def _read(self, read: Callable[[Recording, ValueKey, int], Array | None], key: ValueKey) -> Any:
        recording = self.recording()
        if isinstance(array := read(recording, key, self._position), Unkept):
            self.fetch(array)
            array = read(self.recording(), key, self._position)
        return for_user(recording, array)

    def fetch(self, *arrays: Array | None) -> None:
        """If these were not kept, and there is a function to record again, get them."""
        modules = {array.module for array in arrays if isinstance(array, Unkept)}
        if not (modules and self.record_keeping):
            return
        with self.lock:
            for module in modules:
                take_kept(self.graph, self.record_keeping(module))
            plan, feeds = self.latest.plan, self.latest.forward.feeds
            self.latest = self._record(plan.loss, plan.part, feeds, None)
        self.listeners.notify()

    def seek(self, position: int) -> None:
        """Go to where this many steps are done."""
        count = len(self.latest.steps)
        if not (_is_count(position) and position <= count):
            raise GraphError(f"There is no position {position!r}: they go from 0 to {count}.")
        self._position = int(position)
        self.listeners.notify()

    def step(self) -> Step | None:
        """Do the next step and return it; None at the end."""
        if self._position == len(self.steps):
            return None
        self.seek(self._position + 1)
        return self.steps[self._position - 1]

    def step_back(self) -> Step | None:
        """Undo the last step and return it; None at the start."""
        if self._position == 0:
            return None
        self.seek(self._position - 1)
        return self.steps[self._position]

    def run(self) -> Step | None:
        """Go on until a step with a breakpoint is done, and return it; else to the end."""
        last = self.recording().completed if self.breakpoints else 0
        for index in range(self._position, last):
            self._position = index + 1  # a condition may ask for values as of its step
            if self.breaks_at(self.steps[index]):
                self.seek(index + 1)
                return self.steps[index]
        self.seek(len(self.steps))
        return None

    def break_on(self, where: TensorRef | Condition, phase: str | None = None) -> None:
        """Make `run` stop at an op type, at a node, or where a function of the step is true;
        in both phases, unless one is given. At a leaf it stops when a gradient is sent there."""
        self.breakpoints = [*self.breakpoints, make_breakpoint(self.latest.plan, where, phase)]
        self.listeners.notify()

    def clear_breakpoints(self, where: TensorRef | Condition | None = None) -> None:
        """Remove every breakpoint, or those set with this op type, node or function."""
        if where is not None and not callable(where) and where in self.graph:
            where = self.graph.operation(where).name
        kept = [point for point in self.breakpoints if point.where != where]
        self.breakpoints = [] if where is None else kept
        self.listeners.notify()

    def feed(self, feeds: Feeds) -> None:
        """Change some values and recompute what they affect. Refused feeds change nothing."""
        with self.lock:
            before = self.recording()
            try:
                merged = {**before.forward.feeds, **self._own_copies(self.graph, feeds)}
                self.latest = self._record(self.loss, before.plan.part, merged, before)
            except (GuardError, FeedError):
                if not self.retrace or not isinstance(feeds, Mapping):
                    raise
                self.latest = self._traced_again(self.retrace, feeds)
            self._keep_position(before)
        self.listeners.notify()

    def set_loss(self, tensor: TensorRef, index: Any = None) -> None:
        """Differentiate another tensor. The forward pass is not repeated.

        `index` picks a part of it: a class, counted along its last axis that is longer than 1;
        or a tuple of integers and whole axes, such as `np.s_[0, :, 3]`.
        """
        with self.lock:
            before, loss = self.recording(), self.graph[tensor]
            require_float(loss)
            part = None if index is None else LossPart.of(loss, before.values.get(loss), index)
            self.latest = self._record(loss, part, before.forward.feeds, before)
            self._keep_position(before)
        self.listeners.notify()

    def open_fused_nodes(self) -> None:
        """Replace the nodes that an explorer has left closed by their steps."""
        with self.lock:
            before, loss = self.latest, self.loss
            if not (results := open_fused_nodes(self.graph)):
                return
            done = before.steps[: self._position]
            is_backward = self._position > before.forward.length
            self.latest = self._record(results.get(loss, loss), before.plan.part, {}, None)
            last = results.get(y := done[-1].operation.outputs[0], y).operation if done else None
            places = [i for i, step in enumerate(self.latest.steps, 1) if step.operation is last]
            self._position = places[-1 if is_backward else 0] if places else 0
            if len(done) == len(before.steps):
                self._position = len(self.latest.steps)
        self.listeners.notify()

    def _keep_position(self, before: Recording) -> None:
        count = len(self.latest.steps)
        at_end = self._position == len(before.steps)
        self._position = count if at_end else min(self._position, count)

    def __repr__(self) -> str:
        loss, steps = self.loss.operation.label, len(self.latest.steps)
        return f"<Debugger of {loss!r}, {self._position} of {steps} steps done>"

    def twin(self, rules: GradientRegistry | None = None) -> Debugger:
        """Another debugger on the same recording, which never changes and so can be shared.

        Unless it is given rules, it keeps the present ones, whatever is swapped afterwards.
        """
        with self.lock:
            rule_set = self.recording().rule_set
            twin: Debugger = copy.copy(self)
        twin.lock, twin.listeners = threading.RLock(), Listeners()
        twin._rules = frozen(rule_set) if rules is None else GradientRegistry(rules)
        twin.rules.graph = weakref.ref(self.graph)
        for place in set(twin.rules.snapshot().places()) - set(rule_set.places()):
            warn_if_unmatched(place, self.latest.plan.operations)
        return twin

    def recording(self) -> Recording:
        """The recording for the rules as they are now, in this thread."""
        with self.lock:
            latest = self.latest
            latest.plan.graph.check_open()
            if latest.rule_set != (rule_set := self._rules.snapshot()):
                self.latest = Recording(latest.forward, rule_set, self._memory_budget, latest)
                if isinstance(self.latest.error, RuleInterruptedError):
                    raise KeyboardInterrupt  # only now, so that the rule is not run again
            return self.latest

    @few_collections()
    def _record(
        self,
        loss: Output,
        part: LossPart | None,
        feeds: Mapping[Output, Array],
        previous: Recording | None,
    ) -> Recording:
        graph = loss.graph
        backend = backend_for(self.chosen_backend, graph, feeds.values())
        feeds = {
            y: a if backend_of([a]) is backend else backend.asarray(a) for y, a in feeds.items()
        }
        previous = previous if previous and previous.backend is backend else None
        fed = {output for output in feeds if not output.operation.is_leaf}
        newly_given = previous and any(y not in previous.values for y in feeds)
        same_loss = previous and previous.plan.loss is loss and previous.plan.part == part
        if previous and same_loss and previous.plan.fed == fed and not newly_given:
            plan = previous.plan
        else:
            wrt = _default_wrt(graph, fed) if self.chosen_wrt is None else self.chosen_wrt
            plan = RecordingPlan.make(loss, wrt, feeds, part)
        if not self._waits_for_inputs:
            refuse_unfed(plan.unfed, feeds)
        earlier = previous.forward if previous else None
        forward = ForwardPass(plan, feeds, backend, self.max_steps, earlier)
        if part and loss in forward.values:
            part.check(loss, forward.values[loss].shape)
        recording = Recording(forward, self._rules.snapshot(), self._memory_budget, previous)
        if isinstance(recording.error, RuleInterruptedError):
            raise KeyboardInterrupt
        return recording

    def _traced_again(
        self, retrace: Callable[[Mapping[str, Array]], Graph], feeds: Feeds
    ) -> Recording:
        """The function takes another path for these feeds, or they have other shapes."""
        old = self.latest
        given = {self.graph[key]: value for key, value in feeds.items()}
        values = {x: old.values[x] for x in self.graph.inputs} | dict(old.forward.feeds) | given
        backend = backend_of(values.values())
        values = {x: converted(x, value, backend) for x, value in values.items()}
        graph = retrace({x.label: values.pop(x) for x in self.graph.inputs})
        graph.on_device |= backend.on_device
        self._rules.graph = weakref.ref(graph)
        # Names such as "mul_1" may now mean another node.
        kept = {y.label: value for y, value in values.items() if is_also_in(graph, y)}
        if lost := [y.label for y in values if y.label not in kept]:
            warn(f"The function now takes a path without {lost[0]!r}, so its feed is dropped.")
        loss, part = old.plan.loss, old.plan.part
        if loss is not self.graph.outputs[0] and is_also_in(graph, loss):
            loss = graph[loss.label]
        else:
            loss, part = default_loss(graph), part if loss is self.graph.outputs[0] else None
        return self._record(loss, part, self._own_copies(graph, kept), None)

    def _own_copies(self, graph: Graph, feeds: Feeds | None) -> dict[Output, Array]:
        given = feeds.values() if isinstance(feeds, Mapping) else ()
        backend = backend_for(self.chosen_backend, graph, given)
        return {y: array.copy() for y, array in checked_feeds(graph, feeds, backend).items()}

    def _key(self, tensor: TensorRef, iteration: int | Iterable[int] | None) -> ValueKey:
        output, forward = self.graph[tensor], self.latest.forward
        if output.operation not in forward.plan.shown and output not in forward.feeds:
            raise GraphError(
                f"{output.label!r} is not in this recording: it was added later, needs an input "
                "that was not fed, or is part of a backward graph. Add it to graph.outputs, and "
                "make a new Debugger."
            )
        if iteration is None:
            return forward.key_at(output, self._position)
        turns = tuple(iteration) if isinstance(iteration, Iterable) else (iteration,)
        if len(turns) < (depth := output.operation.home.depth) or not all(map(_is_count, turns)):
            raise GraphError(
                f"{output.label!r} is in {depth} loop{'s' * (depth != 1)}. Give a number from 0 "
                f"for each, not iteration={iteration!r}."
            )
        return key_of(output, tuple(map(int, turns)))

    def breaks_at(self, step: Step) -> bool:
        return any(point.is_hit(step) for point in self.breakpoints)

    def _rules_changed(self, place: Place | None) -> None:
        if not self.graph.closed:
            self.recording()
            if place:
                warn_if_unmatched(place, self.latest.plan.operations)


class WaitingDebugger(Debugger):
    """For a model that came without examples. A missing input is its `error`, until it is fed."""

    _waits_for_inputs = True


class ViewingDebugger(WaitingDebugger):
    """For drawing a graph that has no floats. It has no backward pass."""

    _needs_a_float_loss = False


def _default_wrt(graph: Graph, fed: Iterable[Output]) -> list[Output]:
    leaves = import_record(graph).trained
    if leaves is None:
        leaves = [*graph.inputs, *graph.variables.values()]
    return [x for x in (*leaves, *fed) if is_float(x) and x not in import_record(graph).fixed]


def _is_count(value: object) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= 0


def is_also_in(graph: Graph, output: Output) -> bool:
    """Whether another trace has a node of the same name and type, from the same line."""
    if output.label not in graph:
        return False
    old, new = output.operation, graph.operation(output.label)
    return (old.type, old.source) == (new.type, new.source)


def _differentiable(graph: Graph, wrt: Iterable[TensorRef] | TensorRef) -> list[Output]:
    outputs = graph.outputs_for(wrt)
    for output in outputs:
        if not is_float(output):
            raise DTypeError(
                f"{output.label!r} in wrt is {output.dtype}; only floats have gradients."
            )
    return outputs
