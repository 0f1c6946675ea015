"""A backward pass over a recorded forward pass, with everything kept."""

from __future__ import annotations

import bisect
import operator
import time
from collections import Counter, defaultdict
from functools import partial
from typing import Any

from graphlab.autodiff.backward import Gradients, accumulate, walk_backward
from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule_set import RuleSet
from graphlab.core.errors import GraphlabError, RuleError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_float
from graphlab.core.unkept import Unkept, is_unkept
from graphlab.debug.forward_recording import ForwardPass
from graphlab.debug.observed import ObservedGradients
from graphlab.ops.framework.dispatch import not_tracing
from graphlab.runtime.visits import ValueKey, Visit, tensor_of


class RuleInterruptedError(RuleError):
    """A user's rule was stopped, and may never end if it is run again."""


class Recording:
    """It never changes. After a swap or a feed, a new one takes over what is still true."""

    def __init__(
        self,
        forward: ForwardPass,
        rule_set: RuleSet,
        memory_budget: int,
        previous: Recording | None = None,
    ) -> None:
        self.forward, self.rule_set = forward, rule_set
        self.plan, self.backend = plan, backend = forward.plan, forward.backend
        self.steps, self.values = forward.steps, forward.values
        self.rules = rule_set.rules_for(plan.route.operations)
        self.gradients: dict[Any, Array] = {}
        seen = forward.observed
        self.observed = ObservedGradients(seen, plan, self.rules) if seen else None
        self.error = forward.error
        self.completed = forward.completed
        """How many steps ran. If there is an error, the next step is the one that failed."""
        self._sent: dict[int, Gradients] = {}
        self._partial_sums: dict[ValueKey, tuple[int, dict[ValueKey, Array]]] = {}
        self.seconds: dict[Operation, float] = defaultdict(float)
        same_steps = previous and (
            previous.forward is forward or (previous.plan is plan and not plan.routed)
        )
        with plan.graph.running(), backend.computing(), not_tracing():
            try:
                if not self.error:
                    self._run(previous if same_steps else None, memory_budget)
            except GraphlabError as error:
                self.error = error
            except KeyboardInterrupt:
                node = self.steps[min(self.completed, len(self.steps) - 1)].operation
                if (rule := self.rules.get(node)) is None or rule.name == "default" or rule.builtin:
                    raise
                blame = f"Rule {rule.name!r} for {node.describe()}"
                self.error = RuleInterruptedError(f"{blame} was interrupted.")

    @property
    def failed(self) -> Operation | None:
        return self.steps[self.completed].operation if self.error else None

    def is_observed(self, operation: Operation) -> bool:
        """Whether a node's backward step is one that a framework really ran."""
        return self.observed is not None and self.observed.holds_at(operation)

    def seconds_in(self, operation: Operation) -> float:
        """How long a node took, forward and backward, when it was last computed."""
        return self.forward.seconds.get(operation, 0) + self.seconds.get(operation, 0)

    def _run(self, previous: Recording | None, memory_budget: int) -> None:
        loss, visits = self.plan.loss, self.steps[self.completed :]
        if is_float(loss):
            self.gradients[loss] = self._seed()
        uses = Counter([key for visit in visits for key in visit.inputs])
        apply_rule = partial(self._reused_or_timed, previous, set()) if previous else self._timed
        for visit, sent in walk_backward(visits, self.gradients, apply_rule):
            if self.observed:
                self.observed.settle(visit.operation, self.gradients)
            # A lone contribution is the gradient itself, and costs nothing to keep.
            extra = 0
            for slot, key in enumerate(visit.inputs):
                if (grad := sent[slot]) is not None and uses[key] > 1:
                    extra += grad.nbytes
            if extra <= memory_budget:
                memory_budget -= extra
                self._sent[self.completed] = sent
            self.completed += 1
        if self.observed:
            self.observed.add_strays(self.plan.wrt, self.gradients)

    def _seed(self) -> Array:
        """The loss's own gradient: 1 for each element that counts."""
        xp, value, part = self.backend.library, self.values[self.plan.loss], self.plan.part
        if part is None:
            return Unkept.like(value, 1.0) if is_unkept(value) else xp.ones_like(value)
        seed = xp.zeros_like(value)
        seed[part.key] = 1
        return seed

    def _reused_or_timed(
        self, previous: Recording, changed: set[ValueKey | None], visit: Visit, upstream: Gradients
    ) -> Gradients:
        """`changed` collects the tensors whose gradients may differ from the previous ones."""
        operation = visit.operation
        if (
            previous.completed > self.completed
            and previous.rules[operation] is self.rules[operation]
            and changed.isdisjoint(visit.outputs)
            and self._same_values(previous, visit)
            and previous.is_observed(operation) == self.is_observed(operation)
        ):
            self.seconds[operation] = previous.seconds[operation]
            return previous.contributions(self.completed)
        changed.update(visit.inputs)
        return self._timed(visit, upstream)

    def _timed(self, visit: Visit, upstream: Gradients) -> Gradients:
        start = time.perf_counter()
        sent = self._apply_rule(visit, self.upstream(visit) if self.plan.fed else upstream)
        self.seconds[visit.operation] += time.perf_counter() - start
        return sent

    def _same_values(self, previous: Recording, visit: Visit) -> bool:
        keys = () if previous.forward is self.forward else (*visit.inputs, *visit.outputs)
        return all(map(operator.is_, map(previous.values.get, keys), map(self.values.get, keys)))

    def _apply_rule(self, visit: Visit, upstream: Gradients) -> Gradients:
        if self.observed:
            return self.observed.contributions(self.by_rule, visit, upstream)
        return self.by_rule(visit, upstream)

    def by_rule(self, visit: Visit, upstream: Gradients) -> Gradients:
        """What a node's rule sends, whatever a framework was seen to send."""
        operation, wanted = visit.operation, self.plan.route.tensors
        # Outside a loop, a value's key is its tensor.
        values: Any = self.forward.values_at(visit) if visit.iteration else self.values
        sent = send_back(self.rules[operation], operation, upstream, wanted, values)
        if self.plan.routed:  # nothing goes along a way that was not taken
            return [None if key is None else g for key, g in zip(visit.inputs, sent, strict=True)]
        return sent

    def upstream(self, visit: Visit) -> Gradients:
        """The gradient that each output of a step passes on. A fed tensor passes on none."""
        if not self.plan.fed:
            return [*map(self.gradients.get, visit.outputs)]
        return [None if key in self.plan.fed else self.gradients.get(key) for key in visit.outputs]

    def require(self, index: int) -> None:
        """Raise the failure that ended the recording, if this step was not completed."""
        if self.error and index >= self.completed:
            raise self.error.with_traceback(None)

    def contributions(self, index: int) -> Gradients:
        """What a backward step sent to each input."""
        self.require(index)
        if index in self._sent:
            return self._sent[index]
        with self.backend.computing(), not_tracing():
            visit = self.steps[index]
            return self._apply_rule(visit, self.upstream(visit))

    def value(self, key: ValueKey, position: int) -> Array | None:
        """A value after this many steps; None if it is still to come, or dead."""
        # Without a step of its own it is dead, unless a failure came before its turn.
        needed = self.forward.computed_at.get(key, self.forward.length)
        if position < needed:
            return None
        self.require(needed - 1)
        return self.values.get(key)

    def gradient(self, key: ValueKey, position: int) -> Array | None:
        """The sum of what has reached a value after this many steps."""
        forward = self.forward
        if position == len(self.steps) and tensor_of(key) in self.plan.route.tensors:
            self.require(forward.length - 1)
        if key is self.plan.loss:
            if position < min(forward.length + 1, len(self.steps)):
                return None
            self.require(forward.length - 1)
            return self.gradients.get(key)
        if position == self.completed == len(self.steps):
            return self.gradients.get(key)
        senders = forward.senders.get(key, [])
        arrived = bisect.bisect_left(senders, (position, 0))
        if not arrived:
            return None
        self.require(senders[arrived - 1][0])
        if arrived == len(senders):
            return self.gradients.get(key)
        # Go on from the sum that was last asked for, so that stepping through a loop is linear.
        added, earlier = self._partial_sums.get(key, (0, {}))
        added, total = (added, earlier.copy()) if added <= arrived else (0, {})
        with self.backend.computing():
            for index, slot in senders[added:arrived]:
                accumulate(total, [key], [self.contributions(index)[slot]])
        self._partial_sums[key] = arrived, total
        return total.get(key)

    def value_and_gradient(
        self, tensor: Output, position: int
    ) -> tuple[Array | None, Array | None]:
        """A tensor's value and gradient for a picture, which stops short of a failure."""
        position = min(position, self.completed)
        key = self.forward.key_at(tensor, position)
        return self.value(key, position), self.gradient(key, position)
