"""A recorded forward pass. It settles the steps of the backward pass too."""

from __future__ import annotations

import bisect
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from graphlab.backends import Backend
from graphlab.core.errors import GraphError, GraphlabError, GuardError
from graphlab.core.frames import Frame
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.plan import Plan
from graphlab.ops._dispatch import not_tracing
from graphlab.ops._routing import ROUTING
from graphlab.runtime.execute import Iteration, Key, Run, Visit, key_of
from graphlab.runtime.needs import check_guards, dead, refuse_unfed
from graphlab.runtime.opaque import refuse_opaque
from graphlab.runtime.schedule import Block


class ForwardPass:
    """It never changes. After a feed, a new one takes over the values that are still true."""

    def __init__(
        self,
        plan: Plan,
        feeds: Mapping[Output, Array],
        backend: Backend,
        max_steps: int,
        previous: ForwardPass | None = None,
    ) -> None:
        self.plan, self.feeds, self.backend = plan, feeds, backend
        self.values: dict[Key | None, Array] = dict(feeds.items())
        self.steps: list[Visit] = []
        """The forward steps, then the backward ones. A dead node takes none."""
        self.error: GraphlabError | None = None
        self.seconds: dict[Operation, float] = defaultdict(float)
        with plan.graph._running(), backend.computing(), not_tracing():
            try:
                self._run(previous, max_steps)
            except GuardError:
                raise
            except GraphlabError as error:
                self.error = error
        self.completed = len(self.steps) - bool(self.error)
        if self.error and not plan.routed:  # what would have come is known without the numbers
            self.steps = _every_visit(plan.forward)
        self.length = len(self.steps)
        """How many of the steps go forward."""
        if not (self.error and plan.routed):
            on_route = set(plan.route.operations)
            self.steps += [visit for visit in reversed(self.steps) if visit.operation in on_route]

    def _run(self, previous: ForwardPass | None, max_steps: int) -> None:
        plan, values, run = self.plan, self.values, Run(self.values, self.backend, self.plan.fed)
        earlier, took = (previous.values, previous.seconds) if previous else ({}, {})
        stored, asarray = plan.graph._stored, self.backend.asarray
        for operation in plan.leaves:
            for output in operation._outputs:
                if output not in values:
                    values[output] = (
                        earlier[output] if output in earlier else asarray(stored[output])
                    )
        if guards := plan.graph._guards:
            check_guards(plan.graph, {y: values[y] for y in guards if y in values}, self.backend)
        if plan.unfed:
            self.steps.append(_only_visit(plan.unfed[0]))
            refuse_unfed(plan.unfed, self.feeds)
        in_loops = 0
        for visit in run.visits(plan.forward) if plan.routed else _every_visit(plan.forward):
            self.steps.append(visit)
            if visit.iteration and (in_loops := in_loops + 1) > max_steps:
                raise GraphError(
                    f"The recording stops in iteration {visit.iteration[-1]:,} of the loop "
                    f"{visit.operation._frame.name!r} (made at {visit.operation._source}), after "
                    f"{max_steps:,} steps. If the loop does end, give the Debugger more max_steps."
                )
            if earlier and _still_true(visit, earlier, values):
                for key in visit.outputs:
                    values.setdefault(key, earlier[key])
                self.seconds[visit.operation] = took.get(visit.operation, 0)
            else:
                start = time.perf_counter()
                try:
                    run.execute(visit)
                except NotImplementedError:
                    self._explain_missing_kernel(visit)
                    raise
                self.seconds[visit.operation] += time.perf_counter() - start
        if plan.loss not in values:
            self.steps.append(_only_visit(plan.loss._operation))
            raise dead(plan.loss)

    def _explain_missing_kernel(self, visit: Visit) -> None:
        """Name every op that is missing, not only the first."""
        if not visit.operation._definition.builtin:
            refuse_opaque(op for op in self.plan.operations if op not in self.plan.leaves)

    @cached_property
    def computed_at(self) -> dict[Key, int]:
        """The position from which each value shows."""
        forward = enumerate(self.steps[: self.length], 1)
        positions = {key: position for position, visit in forward for key in visit.outputs}
        given = [*self.feeds, *(y for leaf in self.plan.leaves for y in leaf._outputs)]
        return positions | dict.fromkeys(given, 0)

    @cached_property
    def senders(self) -> dict[Key, list[tuple[int, int]]]:
        """For each value, the step and input slot of every contribution that it can get."""
        senders, on_route = defaultdict(list), self.plan.route.tensors
        for index, visit in enumerate(self.steps[self.length :], self.length):
            sources = [*visit.operation._inputs]  # a list is quicker to index
            for slot, key in enumerate(visit.inputs):
                if key is not None and sources[slot] in on_route:
                    senders[key].append((index, slot))
        return dict(senders)

    def values_at(self, visit: Visit) -> dict[Output, Array]:
        """The values of a step's inputs and outputs, less the dead ones."""
        operation = visit.operation
        tensors, keys = (*operation._inputs, *operation._outputs), (*visit.inputs, *visit.outputs)
        pairs = zip(tensors, keys, strict=True)
        return {tensor: self.values[key] for tensor, key in pairs if key in self.values}

    def key_at(self, tensor: Output, position: int) -> Key:
        """Which of a tensor's values is on show: that of the iteration its loop was last in."""
        iteration: Iteration = ()
        for frame in tensor._operation._home.loops:
            steps = self._steps_in.get(frame, [])
            done = bisect.bisect_left(steps, position)
            last = self.steps[steps[done - 1]].iteration[: frame.depth] if done else ()
            iteration = last if last and last[:-1] == iteration else (*iteration, 0)
        return key_of(tensor, iteration)

    @cached_property
    def _steps_in(self) -> dict[Frame, list[int]]:
        steps = defaultdict(list)
        for index, visit in enumerate(self.steps):
            for frame in visit.operation._frame.loops:
                steps[frame].append(index)
        return dict(steps)


def _still_true(visit: Visit, earlier: Mapping[Any, Array], values: Mapping[Any, Array]) -> bool:
    """Whether an earlier pass computed this step from the very same arrays."""
    for key in visit.inputs:
        if earlier.get(key) is not values.get(key):
            return False
    return all(key in earlier for key in visit.outputs) and not visit.operation._is(*ROUTING)


def _every_visit(block: Block) -> list[Visit]:
    """Without branches and loops, each node has one."""
    return [Visit(op, (), op._inputs, op._outputs) for op in block.items if type(op) is Operation]


def _only_visit(operation: Operation) -> Visit:
    """Of a node outside any loop."""
    return Visit(operation, (), operation._inputs, operation._outputs)
