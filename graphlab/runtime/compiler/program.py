"""Statements, made ready to run: pruned, with each value in a slot until its last use."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlab.backends import Backend
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, Shape
from graphlab.runtime.compiler.codegen import Instruction, Slots, compiled
from graphlab.runtime.compiler.ir import Kind, Loop, Statement, Value
from graphlab.runtime.compiler.lowering import Lowering
from graphlab.runtime.schedule import Block

SMALLEST_REUSED = 2048  # elements. Below that, a new array is cheaper than the check


class Program:
    """It never changes, and each run has slots of its own. Use it inside `computing()`."""

    def __init__(
        self, block: Block, wanted: Sequence[Output], fed: Mapping[Output, Shape], backend: Backend
    ) -> None:
        lowering = Lowering(block, fed, backend)
        results = [lowering.values[output] for output in wanted]
        assembler = _Assembler(lowering.statements, set(results))
        for output in fed:  # the first slots
            assembler.slot(lowering.values[output])
        self._run = compiled(assembler.code(assembler.statements))
        self._results = [assembler.slot(value) for value in results]
        self._other_slots = assembler.initial[len(fed) :]
        first = {value: index for index, value in reversed(list(enumerate(results)))}
        self.unshared = [v in assembler.fresh and first[v] == i for i, v in enumerate(results)]
        """For each result, whether every run makes it anew, so that it need not be copied."""

    def run(self, feeds: list[Array]) -> list[Array | None]:
        slots = feeds + self._other_slots
        self._run(slots)
        return [slots[slot] for slot in self._results]


class _Assembler:
    def __init__(self, statements: list[Statement], kept: set[Value]) -> None:
        self.kept = kept
        self.fresh: set[Value] = set()
        self.viewed: set[Value] = set()  # those that another value may share memory with
        self.statements = self._pruned(statements, set(kept))
        self.initial: Slots = []
        self._slots: dict[Value, int] = {}
        self._free: list[int] = []

    def _pruned(self, statements: list[Statement], needed: set[Value]) -> list[Statement]:
        left = []
        for statement in reversed(statements):
            if statement.kind is not Kind.ANY and statement.result not in needed:
                continue
            left.append(statement)
            needed.update(statement.inputs, statement.waits)
            if statement.kind >= Kind.FRESH:
                self.fresh.add(statement.result)
            else:
                self.viewed.update(statement.inputs)
            if loop := statement.loop:
                needed.update((loop.outer, loop.iteration), loop.repeats or ())
                loop.body = self._pruned(loop.body, needed)
        return left[::-1]

    def slot(self, value: Value) -> int:
        """Where a value is. One that no statement makes gets a slot for good."""
        if value not in self._slots:
            self._slots[value] = len(self.initial)
            self.initial.append(value.given)
        return self._slots[value]

    def code(self, statements: list[Statement]) -> list[Instruction]:
        last_use = {value: statement for statement in statements for value in _touched(statement)}
        ours: set[Value] = set()  # made here, and so to be let go here
        code: list[Instruction] = []
        for statement in statements:
            touched = dict.fromkeys(_touched(statement))
            ending = [v for v in touched if v in ours and last_use[v] is statement]
            call, inputs = self._call(statement, ending)
            spent = [self._slots[value] for value in ending]
            waits, result = tuple(map(self.slot, dict.fromkeys(statement.waits))), statement.result
            if result not in self._slots:
                if vacant := spent or self._free:
                    self._slots[result] = vacant.pop()
                if last_use[result] is not statement and result not in self.kept:
                    ours.add(result)
                elif result not in self.kept:
                    spent.append(self.slot(result))
            target = self.slot(result)
            code.append(Instruction(call, inputs, target, waits, spent, statement.operation))
            self._free += spent
        return code

    def _call(
        self, statement: Statement, ending: list[Value]
    ) -> tuple[Callable[..., Any], list[int] | None]:
        places, result = [self.slot(value) for value in statement.inputs], statement.result
        if statement.loop:
            return self._loop(statement.loop, statement.call, places), None
        shape: Any = result.shape or ()
        if statement.kind is Kind.UFUNC and math.prod(shape) >= SMALLEST_REUSED:
            for position, value in enumerate(statement.inputs):
                fits = (value.dtype, value.shape) == (result.dtype, shape)
                if fits and value in ending and value in self.fresh and value not in self.viewed:
                    return _in_place(statement.call, position), places
        return statement.call, places

    def _loop(self, loop: Loop, numbers: Callable[..., Any], places: list[int]) -> Any:
        outer, iteration = self.slot(loop.outer), self.slot(loop.iteration)
        body = compiled(self.code(loop.body))
        repeats = None if loop.repeats is None else [self.slot(value) for value in loop.repeats]

        def run(slots: Slots) -> int:
            trips = 0
            for number in numbers(*[slots[place] for place in places]):
                slots[iteration], trips = (*slots[outer], number), trips + 1
                body(slots)
                if repeats is not None and all(slots[slot] is None for slot in repeats):
                    break
            return trips

        return run


def _touched(statement: Statement) -> list[Value]:
    values = [*statement.inputs, *statement.waits, statement.result]
    if loop := statement.loop:
        values += [loop.outer, loop.iteration, *(loop.repeats or ())]
        values += [value for inner in loop.body for value in _touched(inner)]
    return values


def _in_place(ufunc: Callable[..., Array], position: int) -> Callable[..., Array]:
    def call(*arrays: Array) -> Array:
        # A new array would be in C order too. Any other would change how later sums are rounded.
        target = arrays[position]
        return ufunc(*arrays, out=target) if target.flags.c_contiguous else ufunc(*arrays)

    return call
