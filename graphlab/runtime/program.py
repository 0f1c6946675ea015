"""Steps, made ready to run: pruned, with each value in a slot until its last use."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlab.backends import Backend
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, Shape
from graphlab.runtime.codegen import Instruction, Slots, compiled
from graphlab.runtime.lowering import Lowering
from graphlab.runtime.schedule import Block
from graphlab.runtime.steps import Kind, Loop, Step, Value

SMALLEST_REUSED = 2048  # elements. Below that, a new array is cheaper than the check


class Program:
    """It never changes, and each run has slots of its own. Use it inside `computing()`."""

    def __init__(
        self, block: Block, wanted: Sequence[Output], fed: Mapping[Output, Shape], backend: Backend
    ) -> None:
        lowering = Lowering(block, fed, backend)
        results = [lowering.values[output] for output in wanted]
        assembler = _Assembler(lowering.steps, set(results))
        for output in fed:  # the first slots
            assembler.slot(lowering.values[output])
        self._run = compiled(assembler.code(assembler.steps))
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
    def __init__(self, steps: list[Step], kept: set[Value]) -> None:
        self.kept = kept
        self.fresh: set[Value] = set()
        self.viewed: set[Value] = set()  # those that another value may share memory with
        self.steps = self._pruned(steps, set(kept))
        self.initial: Slots = []
        self._slots: dict[Value, int] = {}
        self._free: list[int] = []

    def _pruned(self, steps: list[Step], needed: set[Value]) -> list[Step]:
        left = []
        for step in reversed(steps):
            if step.kind is not Kind.ANY and step.result not in needed:
                continue
            left.append(step)
            needed.update(step.inputs, step.waits)
            if step.kind >= Kind.FRESH:
                self.fresh.add(step.result)
            else:
                self.viewed.update(step.inputs)
            if loop := step.loop:
                needed.update((loop.outer, loop.iteration), loop.repeats or ())
                loop.body = self._pruned(loop.body, needed)
        return left[::-1]

    def slot(self, value: Value) -> int:
        """Where a value is. One that no step makes gets a slot for good."""
        if value not in self._slots:
            self._slots[value] = len(self.initial)
            self.initial.append(value.given)
        return self._slots[value]

    def code(self, steps: list[Step]) -> list[Instruction]:
        last_use = {value: step for step in steps for value in _touched(step)}
        ours: set[Value] = set()  # made here, and so to be let go here
        code: list[Instruction] = []
        for step in steps:
            ending = list({v: v for v in _touched(step) if v in ours and last_use[v] is step})
            call, inputs = self._call(step, ending)
            spent = [self._slots[value] for value in ending]
            waits, result = tuple(map(self.slot, dict.fromkeys(step.waits))), step.result
            if result not in self._slots:
                if vacant := spent or self._free:
                    self._slots[result] = vacant.pop()
                if last_use[result] is not step and result not in self.kept:
                    ours.add(result)
                elif result not in self.kept:
                    spent.append(self.slot(result))
            code.append(Instruction(call, inputs, self.slot(result), waits, spent, step.operation))
            self._free += spent
        return code

    def _call(self, step: Step, ending: list[Value]) -> tuple[Callable[..., Any], list[int] | None]:
        places, result = [self.slot(value) for value in step.inputs], step.result
        if step.loop:
            return self._loop(step.loop, step.call, places), None
        shape: Any = result.shape or ()
        if step.kind is Kind.UFUNC and math.prod(shape) >= SMALLEST_REUSED:
            for position, value in enumerate(step.inputs):
                fits = (value.dtype, value.shape) == (result.dtype, shape)
                if fits and value in ending and value in self.fresh and value not in self.viewed:
                    return _in_place(step.call, position), places
        return step.call, places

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


def _touched(step: Step) -> list[Value]:
    values = [*step.inputs, *step.waits, step.result]
    if loop := step.loop:
        values += [loop.outer, loop.iteration, *(loop.repeats or ())]
        values += [value for inner in loop.body for value in _touched(inner)]
    return values


def _in_place(ufunc: Callable[..., Array], position: int) -> Callable[..., Array]:
    def call(*arrays: Array) -> Array:
        # A new array would be in C order too. Any other would change how later sums are rounded.
        target = arrays[position]
        return ufunc(*arrays, out=target) if target.flags.c_contiguous else ufunc(*arrays)

    return call
