"""A recorded forward pass. It settles the steps of the backward pass too."""

from __future__ import annotations

import bisect
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

from graphlab.backends import Backend
from graphlab.core.errors import GraphError, GraphlabError, GuardError
from graphlab.core.frames import Frame
from graphlab.core.import_record import import_record
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.core.traits import Trait
from graphlab.core.unkept import is_unkept
from graphlab.debug.observed import ObservedValues, on_backend
from graphlab.debug.plan import RecordingPlan
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.forward import Results, evaluate, walk_forward
from graphlab.runtime.needs import check_guards, dead, refuse_unfed
from graphlab.runtime.opaque import refuse_opaque
from graphlab.runtime.visits import Iteration, Router, ValueKey, Values, Visit, key_of, plain_visits


class ForwardPass:
    """It never changes. After a feed, a new one takes over the values that are still true."""

    def __init__(
        self,
        plan: RecordingPlan,
        feeds: Mapping[Output, Array],
        backend: Backend,
        max_steps: int,
        previous: ForwardPass | None = None,
    ) -> None:
        self.plan, self.feeds, self.backend = plan, feeds, backend
        self.values: Values = dict(feeds.items())
        self._leaves = [y for operation in plan.leaves for y in operation.outputs]
        self.steps: list[Visit] = []
        """The forward steps, then the backward ones. A dead node takes none."""
        self.error: GraphlabError | None = None
        self.seconds: dict[Operation, float] = defaultdict(float)
        observed = import_record(plan.graph).observed
        if previous and previous.observed:
            observed = previous.observed.observed
        elif observed:
            observed = on_backend(observed, backend)
        self.observed: ObservedValues | None = (
            ObservedValues(observed, self.values, feeds) if observed else None
        )
        with plan.graph.running(), backend.computing(), not_tracing():
            try:
                self._run(previous, max_steps)
            except GuardError:
                raise
            except GraphlabError as error:
                self.error = error
        self.completed = len(self.steps) - bool(self.error)
        if self.error and not plan.routed:  # what would have come is known without the numbers
            self.steps = list(plan.visits)
        self.length = len(self.steps)
        """How many of the steps go forward."""
        if not (self.error and plan.routed):
            on_route = set(plan.route.operations)
            self.steps += [visit for visit in reversed(self.steps) if visit.operation in on_route]

    def _run(self, previous: ForwardPass | None, max_steps: int) -> None:
        plan, values = self.plan, self.values
        self._fill_leaves(previous.values if previous else {})
        if plan.unfed:
            self.steps += plain_visits(plan.unfed[:1])
            refuse_unfed(plan.unfed, self.feeds)
        visits = Router(values, plan.fed).visits(plan.forward) if plan.routed else plan.visits
        how = partial(self._reused_or_timed, previous) if previous else self._timed
        if self.observed:
            how = partial(self.observed.results, how)
        for _ in walk_forward(self._noted(visits, max_steps), values, how):
            pass
        if plan.loss not in values:
            self.steps += plain_visits([plan.loss.operation])
            raise dead(plan.loss)

    def _fill_leaves(self, earlier: Values) -> None:
        graph, values = self.plan.graph, self.values
        for leaf in self._leaves:
            if leaf not in values:
                value = earlier[leaf] if leaf in earlier else graph.stored[leaf]
                is_ready = leaf in earlier or is_unkept(value)
                values[leaf] = value if is_ready else self.backend.asarray(value)
        check_guards(graph, {y: values[y] for y in graph.guards if y in values}, self.backend)

    def _noted(self, visits: Iterable[Visit], max_steps: int) -> Iterator[Visit]:
        """Each becomes a step before it runs, so that a failure has its step too."""
        in_loops = 0
        for visit in visits:
            self.steps.append(visit)
            if visit.iteration and (in_loops := in_loops + 1) > max_steps:
                raise GraphError(
                    f"The recording stops in iteration {visit.iteration[-1]:,} of the loop "
                    f"{visit.operation.frame.name!r} (made at {visit.operation.source}), after "
                    f"{max_steps:,} steps. If the loop does end, give the Debugger more max_steps."
                )
            yield visit

    def _reused_or_timed(self, previous: ForwardPass, visit: Visit) -> Results:
        if not _still_true(visit, previous.values, self.values):
            return self._timed(visit)
        self.seconds[visit.operation] = previous.seconds.get(visit.operation, 0)
        return [previous.values[key] for key in visit.outputs]

    def _timed(self, visit: Visit) -> Results:
        start = time.perf_counter()
        try:
            results = evaluate(self.values, self.backend, self.plan.fed, visit)
        except NotImplementedError:
            self._explain_missing_kernel(visit)
            raise
        self.seconds[visit.operation] += time.perf_counter() - start
        return results

    def _explain_missing_kernel(self, visit: Visit) -> None:
        """Name every op that is missing, not only the first."""
        if not visit.operation.definition.builtin:
            refuse_opaque(op for op in self.plan.operations if op not in self.plan.leaves)

    @cached_property
    def computed_at(self) -> dict[ValueKey, int]:
        """The position from which each value shows."""
        forward = enumerate(self.steps[: self.length], 1)
        positions = {key: position for position, visit in forward for key in visit.outputs}
        return positions | dict.fromkeys([*self.feeds, *self._leaves], 0)

    @cached_property
    def senders(self) -> dict[ValueKey, list[tuple[int, int]]]:
        """For each value, the step and input slot of every contribution that it can get."""
        senders, on_route = defaultdict(list), self.plan.route.tensors
        for index, visit in enumerate(self.steps[self.length :], self.length):
            sources = [*visit.operation.inputs]  # a list is quicker to index
            for slot, key in enumerate(visit.inputs):
                if key is not None and sources[slot] in on_route:
                    senders[key].append((index, slot))
        return dict(senders)

    def values_at(self, visit: Visit) -> dict[Output, Array]:
        """The values of a step's inputs and outputs, less the dead ones."""
        operation = visit.operation
        tensors, keys = (*operation.inputs, *operation.outputs), (*visit.inputs, *visit.outputs)
        pairs = zip(tensors, keys, strict=True)
        return {tensor: self.values[key] for tensor, key in pairs if key in self.values}

    def key_at(self, tensor: Output, position: int) -> ValueKey:
        """Which of a tensor's values is shown: that of the iteration its loop was last in."""
        iteration: Iteration = ()
        for frame in tensor.operation.home.loops:
            steps = self._steps_in.get(frame, [])
            done = bisect.bisect_left(steps, position)
            last = self.steps[steps[done - 1]].iteration[: frame.depth] if done else ()
            iteration = last if last and last[:-1] == iteration else (*iteration, 0)
        return key_of(tensor, iteration)

    @cached_property
    def _steps_in(self) -> dict[Frame, list[int]]:
        steps = defaultdict(list)
        for index, visit in enumerate(self.steps):
            for frame in visit.operation.frame.loops:
                steps[frame].append(index)
        return dict(steps)


def _still_true(visit: Visit, earlier: Mapping[Any, Array], values: Mapping[Any, Array]) -> bool:
    """Whether an earlier pass computed this step from the very same arrays."""
    for key in visit.inputs:
        if earlier.get(key) is not values.get(key):
            return False
    routes = Trait.ROUTING in visit.operation.definition.traits
    return not routes and all(map(earlier.__contains__, visit.outputs))
