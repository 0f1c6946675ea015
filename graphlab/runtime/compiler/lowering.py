"""From a schedule to statements: what the forward walk decides on every run, decided once."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphlab.backends import Backend
from graphlab.core.frames import ROOT, Frame
from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.spec import CONST
from graphlab.core.tensor_type import Array, Shape
from graphlab.core.traits import Trait
from graphlab.ops.control.routing import INDEX
from graphlab.runtime.compiler.calls import Calls
from graphlab.runtime.compiler.ir import Kind, Loop, Statement, Value
from graphlab.runtime.forward import route
from graphlab.runtime.needs import check_guards
from graphlab.runtime.schedule import Block
from graphlab.runtime.visits import Iteration, refuse_fed_branch


class Lowering:
    """`statements` compute `values` from feeds of these shapes. Use it inside `computing()`."""

    def __init__(self, block: Block, fed: Mapping[Output, Shape], backend: Backend) -> None:
        self.fed, self.backend, self.calls = fed, backend, Calls(backend, self._add)
        self.values = {y: Value(ROOT, y.dtype, shape) for y, shape in fed.items()}
        self._bodies: dict[Frame, list[Statement]] = {ROOT: []}
        self._iterations = {ROOT: Value(ROOT, given=())}
        self._trips: dict[Frame, Value] = {}
        self._carried: dict[Output, Value] = {}
        self._tapes: dict[Value, Value] = {}
        self._replayed: dict[tuple[Value, Frame], Value] = {}
        self._new_tapes: list[Statement] = []
        self._lower(block)
        self.statements = self._new_tapes + self._bodies[ROOT]

    def _add(
        self,
        call: Callable[..., Any],
        inputs: Sequence[Value],
        kind: Kind = Kind.PURE,
        waits: Iterable[Value] = (),
        frame: Frame | None = None,
        into: Value | None = None,
    ) -> Value:
        """A statement on behalf of the node being lowered, by default in that node's frame."""
        frame, waits = frame or self._operation.frame, [v for v in waits if v.may_be_dead]
        result = into or Value(frame, may_be_dead=bool(waits))
        self._bodies[frame].append(Statement(call, inputs, result, kind, waits, self._operation))
        return result

    def _may_die(self, call: Callable[..., Any], inputs: Sequence[Value], **how: Any) -> Value:
        result = self._add(call, inputs, **how)
        result.may_be_dead = True
        return result

    def _lower(self, block: Block) -> None:
        for item in block.items:
            if isinstance(item, Block):
                self._lower_loop(item)
                continue
            self._operation = item
            for output, value in zip(item.outputs, self._lower_node(item), strict=True):
                if output not in self.values:  # a fed one stays
                    self.values[output] = value
                    if output in item.graph.guards and not item.home.depth:
                        guard = functools.partial(_check_guard, output, self.backend)
                        self._add(guard, [value], Kind.ANY, [value])

    def _lower_node(self, operation: Operation) -> Sequence[Value]:
        inputs = [self._read(source) for source in operation.inputs]
        if operation.is_a("Merge"):
            return self._merge(operation, inputs)
        waits = [value for value in inputs if value.may_be_dead]
        for control in operation.control_inputs:
            signs = [self._read(output) for output in control.outputs]
            if all(sign.may_be_dead for sign in signs):
                waits.append(self._may_die(_first_alive, signs))
        if operation.is_leaf:
            return [self._passed(self._leaf(operation.outputs[0]), waits)]
        if operation.is_a("Gate", Trait.ROUTING):
            return self._route(operation, inputs, waits)
        return self.calls.results(operation, inputs, waits)

    def _leaf(self, output: Output) -> Value:
        if output in self.fed:
            return self.values[output]
        stored = output.graph.stored[output]
        if output.operation.definition is CONST:
            return self.calls.constant(stored)
        return Value(ROOT, stored.dtype, stored.shape, given=self.backend.asarray(stored))

    def _passed(self, value: Value, waits: Sequence[Value]) -> Value:
        """The same value, but dead with any of `waits`."""
        if all(wait is value for wait in waits):
            return value
        return _typed(self._add(_same, [value], waits=waits), value)

    def _route(self, operation: Operation, inputs: list[Value], waits: list[Value]) -> list[Value]:
        x, output = inputs[0], operation.outputs[0]
        if operation.is_a("Switch", "LoopCond") and inputs[-1].shape != ():
            self._add(lambda *arrays: route(operation, arrays), inputs, Kind.ANY, waits)  # checks
        if operation.is_a("Switch"):
            return [_typed(self._may_die(way, inputs, waits=waits), x) for way in _WAYS]
        if operation.is_a("NextIteration"):
            return [self._add(_same, [x], Kind.ANY, waits, into=self._carried[output])]
        if operation.is_a("Exit", "LoopSum"):
            add_up = functools.partial(_sum_of_alive, self.backend)
            gather = _first_alive if operation.is_a("Exit") else add_up
            result = _typed(self._may_die(_dead, [], frame=operation.home), x)
            return [self._add(gather, [result, self._passed(x, waits)], into=result)]
        return [self._passed(x, waits)]

    def _merge(self, operation: Operation, inputs: list[Value]) -> list[Value]:
        indices = [self.backend.asarray(i, INDEX.dtype) for i in range(len(inputs))]
        if self.fed and not operation.gradient_of:
            self._add(functools.partial(_check_merge, operation, self.fed), inputs, Kind.ANY)
        results = [
            self._add(_first_alive, inputs),
            self._add(functools.partial(_first_index, indices), inputs),
        ]
        for result, output in zip(results, operation.outputs, strict=True):
            result.dtype, result.shape = output.dtype, output.shape
            result.may_be_dead = all(value.may_be_dead for value in inputs)
        return results

    def _lower_loop(self, block: Block) -> None:
        frame, outside, first = block.frame, block.frame.parent or ROOT, block.items[0]
        while isinstance(first, Block):
            first = first.items[0]
        self._operation, self._bodies[frame] = first, []
        iteration = self._iterations[frame] = self._add(_dead, [], frame=outside)
        for tensor in block.repeats:  # its readers get what the iteration before left
            carried = self._carried[tensor] = self._may_die(_dead, [], frame=outside)
            previous = self.values[tensor] = self._may_die(_same, [carried], frame=frame)
            previous.dtype, previous.shape = tensor.dtype, tensor.shape
        self._lower(block)
        loop = Loop(self._bodies[frame], self._iterations[outside], iteration, None)
        if not frame.mirrors:
            loop.repeats = [self._carried[tensor] for tensor in block.repeats]
            self._trips[frame] = self._add(itertools.count, [], Kind.ANY, frame=outside)
        else:
            trips = [self._seen_from(outside, self._trips.get(frame.original))]
            self._add(functools.partial(_numbers, frame), trips, Kind.ANY, frame=outside)
        self._bodies[outside][-1].loop = loop

    def _read(self, tensor: Output) -> Value:
        """A tensor, as the node being lowered gets it."""
        source, frame = tensor.operation, self._operation.frame
        value, depth = self._seen_from(frame, self.values.get(tensor)), source.home.depth
        if depth < frame.depth and source.is_a("Enter") and not source.attrs["is_constant"]:
            iteration = self._iterations[frame.loops[depth]]
            return _typed(self._may_die(_at_first, [value, iteration]), value)
        return value

    def _seen_from(self, frame: Frame, value: Value | None) -> Value:
        """A backward loop reads its forward loop's values from a tape, by iteration."""
        if value is None:
            return self._may_die(_dead, [], frame=frame)
        if frame.is_within(home := value.frame):
            return value
        if value not in self._tapes:
            tape = self._tapes[value] = Value(ROOT)
            self._new_tapes.append(Statement(dict, [], tape, Kind.PURE, [], self._operation))
            self._add(_taped, [tape, self._iterations[home], value], frame=home, into=tape)
        mirror = frame.loops[home.depth - 1]
        if (value, mirror) not in self._replayed:
            place = [self._tapes[value], self._iterations[mirror]]
            replayed = self._may_die(dict.get, place, frame=mirror)
            self._replayed[value, mirror] = _typed(replayed, value)
        return self._replayed[value, mirror]


def _typed(value: Value, like: Value) -> Value:
    value.dtype, value.shape = like.dtype, like.shape
    return value


# The calls that route. Each takes None for a dead array.

_WAYS = (
    lambda data, predicate: None if predicate else data,
    lambda data, predicate: data if predicate else None,
)


def _dead() -> None:
    return None


def _same(array: Array) -> Array:
    return array


def _at_first(array: Array, iteration: Iteration) -> Array:
    return None if iteration[-1] else array


def _first_alive(*arrays: Array) -> Array:
    for array in arrays:
        if array is not None:
            return array
    return None


def _first_index(indices: Sequence[Array], *arrays: Array) -> Array:
    for slot, array in enumerate(arrays):
        if array is not None:
            return indices[slot]
    return None


def _sum_of_alive(backend: Backend, a: Array, b: Array) -> Array:
    return b if a is None else a if b is None else backend.asarray(a + b)


def _taped(tape: dict[Iteration, Array], iteration: Iteration, array: Array) -> Any:
    tape[iteration] = array
    return tape


def _numbers(mirror: Frame, trips: int | None) -> range:
    return range(trips or 0)[:: -1 if mirror.counts_down else 1]


def _check_merge(merge: Operation, fed: Mapping[Output, Shape], *arrays: Array) -> None:
    if sum(map(operator.is_not, arrays, itertools.repeat(None))) > 1:
        refuse_fed_branch(merge, fed)


def _check_guard(tensor: Output, backend: Backend, array: Array) -> None:
    check_guards(tensor.graph, {tensor: array}, backend)
