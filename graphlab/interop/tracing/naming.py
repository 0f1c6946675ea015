"""Naming nodes after the variables that they are assigned to.

Whenever the function makes a node, we look through its local variables for tensors that have
no name yet. The names are handed out at the end, when it is known which assignment was last.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from graphlab.core.operation import Operation
from graphlab.core.output import Output
from graphlab.core.source import is_library
from graphlab.core.tensor_type import Array, is_device_array
from graphlab.interop.common.builder import GraphBuilder
from graphlab.interop.common.user_code import (
    is_users,
    local_variables,
    running_frames,
    visible_variables,
)
from graphlab.interop.tracing.memory import is_array, place_in_memory


class Namer:
    def __init__(self, builder: GraphBuilder, output_in: Callable[[Any], Output | None]) -> None:
        self.is_wanted = True
        """Whether anyone could see the names: in the graph, or in a rule of their own."""
        self._builder = builder
        self._output_in = output_in
        self._outside: FrameType | None = None  # the frame that called the traced function
        self._frames: dict[FrameType, int] = {}  # outermost first, with the first node each saw
        self._variables: dict[Operation, tuple[int, str]] = {}  # with the depth of their frame
        self._named_until = 0  # in creation order

    @contextmanager
    def watching(self, caller: FrameType | None) -> Iterator[None]:
        """Watch the functions that `caller` calls in a `with` block."""
        outermost = self._outside is None
        if outermost:
            self._outside = caller
        try:
            yield
        finally:
            self._leave(self._known_frame()[0])
            if outermost:
                self._outside = None

    def look(self, operation: Operation) -> None:
        """Note the assignments since the node before this one."""
        self.is_wanted |= not operation.definition.builtin
        if not self.is_wanted:
            return
        known, entered = self._known_frame()
        self._leave(known)
        for frame in reversed(entered):
            self._frames[frame] = operation.order

    def name_constant(self, operation: Operation, array: Array) -> None:
        """Name an array that the function closes over, or made without tracing."""
        if self.is_wanted and (frame := next(filter(is_users, running_frames()), None)):
            place = place_in_memory(array)
            for name, held in visible_variables(frame):
                if (is_array(held) or is_device_array(held)) and place_in_memory(held) == place:
                    self._variables.setdefault(operation, (0, name))

    def assign_names(self, results: Sequence[Output], function_name: str) -> None:
        """Give the nodes made so far their final names."""
        graph = self._builder.graph
        operations = graph.added_since(self._named_until)
        self._named_until = graph.next_order
        names = {op: op.name for op in operations if op.named or op.gradient_of}
        assigned = defaultdict(list)
        for operation in operations:
            if operation in self._variables and operation not in names:
                assigned[_scope(operation) + self._variables[operation][1]].append(operation)
        free = {operation.name for operation in operations if operation not in names}
        taken: set[str] = set()
        suffixes: dict[str, int] = defaultdict(int)

        def give(operation: Operation, base: str) -> None:
            name = base
            while name in taken or (name in graph.operations_by_name and name not in free):
                suffixes[base] += 1
                name = f"{base}_{suffixes[base]}"
            taken.add(name)
            names[operation] = name

        # The last assignment keeps the bare name, unless an argument has it.
        for base, group in assigned.items():
            if base not in graph.operations_by_name or base in free:
                give(group.pop(), base)
        for base, group in assigned.items():
            for operation in group:
                give(operation, base)
        for operation in dict.fromkeys(result.operation for result in results):
            if operation not in names and operation.name in free:
                give(operation, _scope(operation) + function_name)
        for operation in operations:
            if operation not in names:
                give(operation, _scope(operation) + operation.type.lower())
            elif not operation.gradient_of:
                self._builder.mark_named(operation)
        self._builder.rename(names)
        self._variables.clear()

    def _known_frame(self) -> tuple[FrameType | None, list[FrameType]]:
        """The innermost running frame that we have seen before, and the user's frames in it."""
        entered: list[FrameType] = []
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self._outside:  # a plain loop, since this runs for every node
            if frame in self._frames:
                return frame, entered
            if not is_library(frame.f_globals.get("__name__")):
                entered.append(frame)
            frame = frame.f_back
        return None, entered

    def _leave(self, running: FrameType | None) -> None:
        """Read the frames that have returned, which keep their locals, and the running one."""
        while self._frames:
            frame, first = next(reversed(self._frames.items()))
            depth = len(self._frames)
            for name, value in local_variables(frame):
                output = self._output_in(value)
                # What is older than the frame came in as an argument: that is no assignment.
                if output is None or output.operation.order < first:
                    continue
                operation = output.operation
                # The caller's name wins: `h = layer(x)` says more than the layer's own `out`.
                outer = depth < self._variables.get(operation, (depth + 1, ""))[0]
                if outer and output.label == operation.name:
                    self._variables[operation] = depth, name
            if frame is running:
                return
            del self._frames[frame]


def _scope(operation: Operation) -> str:
    return operation.name[: operation.name.rfind("/") + 1]
