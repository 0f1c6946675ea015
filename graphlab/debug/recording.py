"""One forward and backward pass, with everything kept."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from graphlab.autodiff.backward import accumulate
from graphlab.autodiff.dispatch import send_back
from graphlab.autodiff.rule_set import RuleSet
from graphlab.backends import Backend
from graphlab.core.errors import GraphlabError, GuardError
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array
from graphlab.debug.plan import Plan
from graphlab.ops._dispatch import not_tracing
from graphlab.runtime.execute import check_guards, execute


class Recording:
    """It never changes. After a swap or a feed, a new one takes over what is still true."""

    def __init__(
        self,
        plan: Plan,
        feeds: Mapping[Output, Array],
        rule_set: RuleSet,
        backend: Backend,
        memory_budget: int,
        previous: Recording | None = None,
    ) -> None:
        self.plan, self.feeds, self.rule_set, self.backend = plan, feeds, rule_set, backend
        self.rules = {
            operation: rule_set.rule_for(operation) for operation in plan.route.operations
        }
        self.values = dict(feeds)
        self.gradients: dict[Output, Array] = {}
        self.error: GraphlabError | None = None
        self.completed = 0
        """How many steps ran. If there is an error, the next step is the one that failed."""
        self._sent: dict[int, list[Array | None]] = {}
        with plan.graph._running(), backend.computing(), not_tracing():
            try:
                self._run_forward(previous)
                same_plan = previous and previous.plan is plan
                self._run_backward(previous if same_plan else None, memory_budget)
            except GuardError:
                raise
            except GraphlabError as error:
                self.error = error

    def _run_forward(self, previous: Recording | None) -> None:
        values = self.values
        check_guards(self.plan.graph, values, self.backend)
        for operation in self.plan.leaves:
            output = operation._outputs[0]
            if output not in values:
                if previous and output in previous.values:
                    values[output] = previous.values[output]
                execute(operation, values, self.backend)
        for operation in self.plan.forward:
            if (
                previous
                and all(output in previous.values for output in operation._outputs)
                and self._same(previous, operation._inputs)
            ):
                for output in operation._outputs:
                    values.setdefault(output, previous.values[output])
            else:
                execute(operation, values, self.backend)
            self.completed += 1

    def _run_backward(self, previous: Recording | None, memory_budget: int) -> None:
        plan = self.plan
        self.gradients[plan.loss] = self.backend.library.ones_like(self.values[plan.loss])
        changed: set[Output] = set()
        for operation in plan.route.operations:
            index = self.completed
            if (
                previous
                and previous.completed > index
                and previous.rules[operation] is self.rules[operation]
                and changed.isdisjoint(operation._outputs)
                and self._same(previous, (*operation._inputs, *operation._outputs))
            ):
                sent = previous.contributions(index)
            else:
                sent = self._send(operation)
                changed.update(operation._inputs)
            accumulate(self.gradients, operation, sent)
            # A lone contribution is the gradient itself, and costs nothing to keep.
            extra = sum(
                grad.nbytes
                for source, grad in zip(operation._inputs, sent, strict=True)
                if grad is not None and len(plan.senders[source]) > 1
            )
            if extra <= memory_budget:
                memory_budget -= extra
                self._sent[index] = sent
            self.completed += 1

    def _same(self, previous: Recording, tensors: Sequence[Output]) -> bool:
        return all(previous.values.get(tensor) is self.values[tensor] for tensor in tensors)

    def _send(self, operation: Operation) -> list[Array | None]:
        wanted = self.plan.route.tensors
        upstream = self.upstream(operation)
        return send_back(self.rules[operation], operation, upstream, wanted, self.values)

    def upstream(self, operation: Operation) -> list[Array | None]:
        """The gradient that each output of a node passes on."""
        return [None if y in self.plan.fed else self.gradients.get(y) for y in operation._outputs]

    def require(self, index: int) -> None:
        """Raise the failure that ended the recording, if this step was not completed."""
        if self.error and index >= self.completed:
            raise self.error.with_traceback(None)

    def contributions(self, index: int) -> list[Array | None]:
        """What a backward step sent to each input."""
        self.require(index)
        if index in self._sent:
            return self._sent[index]
        with self.backend.computing(), not_tracing():
            return self._send(self.plan.steps[index])

    def value(self, output: Output, position: int) -> Array | None:
        """A tensor's value after this many steps."""
        needed = 0 if output in self.feeds else self.plan.computed_at[output._operation]
        if position < needed:
            return None
        self.require(needed - 1)
        return self.values[output]

    def gradient(self, output: Output, position: int) -> Array | None:
        """The sum of what has reached a tensor after this many steps."""
        plan = self.plan
        if output is plan.loss:
            if position < min(len(plan.forward) + 1, len(plan.steps)):
                return None
            self.require(len(plan.forward) - 1)
            return self.gradients[output]
        senders = plan.senders.get(output, [])
        arrived = [(index, slot) for index, slot in senders if index < position]
        if not arrived:
            return None
        self.require(arrived[-1][0])
        if len(arrived) == len(senders):
            return self.gradients.get(output)
        sent = [self.contributions(index)[slot] for index, slot in arrived]
        parts: list[Array] = [part for part in sent if part is not None]
        with self.backend.computing():
            return sum(parts[1:], parts[0]) if parts else None
