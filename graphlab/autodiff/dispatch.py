"""Calling a node's rule, and the chores that no rule should have to do."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from graphlab import ops
from graphlab.autodiff.rule import RawOp, Rule, TypedOp, missing_gradient
from graphlab.backends import current_backend, xp
from graphlab.core.errors import GraphlabError, RuleError, SymbolicValueError
from graphlab.core.operation import Operation
from graphlab.core.output import Output, OutputSequence
from graphlab.core.spec import by_port
from graphlab.core.tensor_type import Array, Tensor, is_known, shapes_fit
from graphlab.core.traits import Trait
from graphlab.ops.control.routing import stand_in
from graphlab.ops.framework.dispatch import as_tensor

Values = Mapping[Output, Array] | None
"""The values at one node, or None to work on the graph's own tensors."""


def send_back(
    rule: Rule | None,
    operation: Operation,
    upstream: Sequence[Tensor | None],
    wanted: Container[Output],
    values: Values = None,
) -> list[Tensor | None]:
    """A node's contribution to each input's gradient, in that input's shape and dtype."""
    for grad in upstream:  # plain loops, here and below, since this runs for every node
        if grad is not None:
            break
    else:
        return [None] * len(operation.inputs)
    if rule is None:
        raise missing_gradient(operation)
    call = _Call(rule, operation, values)
    sent = call.one_per_input(call.run(upstream))
    for slot, source in enumerate(operation.inputs):
        grad = sent[slot]
        if grad is None or source not in wanted:
            sent[slot] = None
        elif call.copy or not _is_like(grad, None if values is None else values.get(source)):
            sent[slot] = call.fit(slot, grad)
    return sent


def rule_tensors(
    operation: Operation, values: Values, copy: bool
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """The inputs and outputs that a rule is shown."""
    sources, results = operation.inputs, operation.outputs
    definition = operation.definition
    if Trait.ROUTING in definition.traits:
        sources, results = (
            OutputSequence(stand_in(operation, x) for x in side) for side in (sources, results)
        )
    if values is None:
        return sources, results
    value_of = values.__getitem__
    inputs, outputs = [*map(value_of, sources)], [*map(value_of, results)]
    if definition.elementwise and len(inputs) > 1 and (dtype := outputs[0].dtype).kind == "f":
        for slot, source in enumerate(sources):
            # A Python number arrives in the precision that the op used it in.
            if source.tensor_type.weak and inputs[slot].dtype.kind != "b":
                inputs[slot] = inputs[slot].astype(dtype)
    if copy:
        return [value.copy() for value in inputs], [value.copy() for value in outputs]
    return inputs, outputs


class _Call:
    """One rule at one node."""

    __slots__ = ("copy", "operation", "rule", "spec", "values")

    def __init__(self, rule: Rule, operation: Operation, values: Values) -> None:
        self.rule, self.operation, self.values = rule, operation, values
        self.spec = operation.definition.spec
        # A user's rule gets copies, so that it may work in place and the recording stays true.
        self.copy = values is not None and not rule.builtin

    def blame(self) -> str:
        return f"Rule {self.rule.name!r} for {self.operation.describe()}"

    def tensor(self, output: Output) -> Tensor:
        if self.operation.is_a(Trait.ROUTING):
            output = stand_in(self.operation, output)
        return output if self.values is None else self.values[output]

    def run(self, upstream: Sequence[Tensor | None]) -> Any:
        rule, operation, grads = self.rule, self.operation, []
        for slot, grad in enumerate(upstream):
            if grad is None:
                y = self.tensor(operation.outputs[slot])
                grad = ops.zeros_like(y) if self.values is None else xp.zeros(y.shape, y.dtype)
            if self.copy:
                grad = grad.copy()
            if isinstance(grad, np.generic):  # NumPy's sum of two 0-d arrays
                grad = current_backend().asarray(grad)
            grads.append(grad)
        inputs, outputs = rule_tensors(operation, self.values, self.copy)
        try:
            if rule.raw:
                return rule.function(RawOp(operation, inputs, outputs), grads)
            op = (
                rule.inputs(RawOp(operation, inputs, outputs))
                if rule.inputs
                else TypedOp(operation, inputs, outputs, rule.unaided)
            )
            per_port = grads if self.spec.plain_ports else by_port(self.spec.outputs, grads)
            return rule.function(op, per_port[0] if len(per_port) == 1 else per_port)
        except SymbolicValueError as error:
            raise RuleError(
                f"{self.blame()} looks at values, with a Python `if` or the like. That works in "
                "a Debugger, but here the rule builds a graph, which has no values yet. Choose "
                f"with gl.ops.where instead. ({error})"
            ) from error
        except (Exception, SystemExit) as error:
            raise RuleError(f"{self.blame()} raised {type(error).__name__}: {error}") from error

    def one_per_input(self, returned: Any) -> list[Any]:
        """What the rule returned, flattened. A lone None sends nothing anywhere."""
        sources = self.operation.inputs
        if returned is None:
            return [None] * len(sources)
        if self.spec.plain_ports:  # the usual answers, without the care that lists need
            if type(returned) is tuple and len(returned) == len(sources) > 1:
                return list(returned)
            if len(sources) == 1 and not isinstance(returned, (list, tuple)):
                return [returned]
        if self.rule.raw:
            return self.counted(returned, len(sources), "inputs")
        ports = self.spec.inputs
        wrapped = _is_list(returned) and len(returned) == 1 and _is_list(returned[0])
        if len(ports) == 1 and ports[0].iterable and not wrapped:
            returned = [returned]
        names = ", ".join(port.name for port in ports)
        flat = []
        parts = self.counted(returned, len(ports), f"inputs ({names})")
        for port, group, part in zip(ports, by_port(ports, sources), parts, strict=True):
            if not port.iterable:
                flat.append(part)
            elif part is None:
                flat += [None] * len(group)
            else:
                flat += self.counted(part, len(group), f"tensors in {port.name!r}")
        return flat

    def counted(self, returned: Any, count: int, what: str) -> list[Any]:
        items = list(returned) if _is_list(returned) else [returned]
        if len(items) != count:
            raise RuleError(
                f"{self.blame()} returned {len(items)} gradient{'s' * (len(items) != 1)}, but "
                f"there must be {count}: one for each of the {what}. None sends nothing."
            )
        return items

    def fit(self, slot: int, returned: Any) -> Tensor:
        """Check one gradient, sum it over the axes that the op broadcast, and cast it."""
        source, grad = self.operation.inputs[slot], self.as_gradient(slot, returned)
        x, y = self.tensor(source), self.tensor(self.operation.outputs[0])
        if grad.dtype.kind != "f" or grad.dtype.itemsize < x.dtype.itemsize:
            grad = ops.cast(grad, x.dtype)  # before summing, where that gains precision
        widen = self.operation.definition.broadcast_shape
        if grad.shape == x.shape and is_known(x.shape):
            pass
        elif grad.shape == ():
            grad = ops.broadcast_like(grad, x)
        else:
            wide = widen(x.shape, y.shape) if widen else x.shape
            if not shapes_fit(grad.shape, x.shape) and not shapes_fit(grad.shape, wide):
                raise self.wrong_shape(slot, grad.shape, x.shape, wide)
            if not self.rule.builtin and not all(map(is_known, (grad.shape, x.shape, wide))):
                blame = f"{self.blame()} gave input {slot}"
                grad = ops.check_contribution(grad, x, y, self.spec.name, blame)
            if widen or not self.rule.builtin:
                grad = ops.sum_like(grad, x)
        if grad.dtype != x.dtype or (isinstance(grad, Output) and grad.tensor_type.weak):
            grad = ops.cast(grad, x.dtype)
        return grad

    def as_gradient(self, slot: int, returned: Any) -> Tensor:
        try:
            grad = as_tensor(returned)
            if self.values is not None:
                return current_backend().asarray(grad.copy() if self.copy else grad)
            graph = self.operation.graph
            return graph[grad] if isinstance(grad, Output) else graph.constant(grad)
        except GraphlabError as error:
            raise RuleError(
                f"{self.blame()} gave input {slot} no usable gradient: {error}"
            ) from error

    def wrong_shape(self, slot: int, given: Any, needed: Any, wide: Any) -> RuleError:
        hint = "Check for a missing transpose." if given[::-1] == needed else ""
        if wide != needed:
            hint = hint or f"The broadcast shape {wide} would do too."
        return RuleError(
            f"{self.blame()} gave input {slot} a gradient of shape {given}, "
            f"but that input has shape {needed}. {hint}".rstrip()
        )


def _is_like(grad: Any, x: Array) -> bool:
    """Whether a gradient fits an array as it is."""
    return type(grad) is type(x) and bool(grad.shape == x.shape and grad.dtype == x.dtype)


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple))
