"""One list of fetches and feeds, planned once and run many times."""

from collections.abc import Iterable, Sequence
from contextvars import copy_context
from typing import Any

from graphlab.backends import Backend
from graphlab.core.graph import Graph
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, is_known
from graphlab.runtime.compiler.program import Program
from graphlab.runtime.feeds import fed_arrays
from graphlab.runtime.forward import run_forward
from graphlab.runtime.needs import check_guards, dead, needed_for, refuse_in_loop, refuse_unfed
from graphlab.runtime.opaque import refuse_opaque
from graphlab.runtime.schedule import schedule

SHAPES_PER_PLAN = 4  # feeds of yet other shapes share one program, which checks sizes as it goes


class FetchPlan:
    """The first run goes through the nodes one by one. Later ones are a Program's."""

    def __init__(
        self,
        graph: Graph,
        backend: Backend,
        optimize: bool,
        fetched: Sequence[Output | None],
        fed: Sequence[Output],
    ) -> None:
        self.graph, self.backend, self.optimize, self.fed = graph, backend, optimize, fed
        self.wanted = [output for output in fetched if output is not None]
        self._nones = [index for index, output in enumerate(fetched) if output is None]
        for output in self.wanted:
            refuse_in_loop(output, "fetched")
        given = set(fed)
        operations = needed_for(graph, self.wanted, given)
        refuse_unfed(operations, given)
        refuse_opaque(operations)
        self._block = schedule(operations, keep=given.union(self.wanted))
        self._unsized = [index for index, output in enumerate(fed) if not is_known(output.shape)]
        self._programs: dict[Any, Program | None] = {}

    def run(self, feeds: Iterable[Any], checked: bool = False) -> list[Any]:
        """A result for each fetch, from a value for each fed tensor. `checked` ones are known to
        be arrays of the right dtype and shape."""
        # In a loop of short runs, an interrupt often hits a `with` itself, which then never ends.
        running = self.graph.running()
        try:
            with running:
                return copy_context().run(self._run, feeds, checked)
        finally:
            self.graph.runs.pop(running, None)

    def _run(self, feeds: Iterable[Any], checked: bool) -> list[Any]:
        graph, backend = self.graph, self.backend
        backend.take_context()
        arrays = list(feeds) if checked else fed_arrays(self.fed, feeds, backend)
        if graph.guards:
            check_guards(graph, dict(zip(self.fed, arrays, strict=True)), backend)
        if program := self._program(arrays):
            results, unshared = program.run(arrays), program.unshared
        else:
            results, unshared = self._run_plainly(arrays), [False] * len(self.wanted)
        for index, array in enumerate(results):
            if array is None:
                raise dead(self.wanted[index])
            # It may be a view of a feed, a stored value or another result.
            if not (unshared[index] and array.flags.c_contiguous):
                results[index] = backend.for_user(array.copy())
        for index in self._nones:
            results.insert(index, None)
        return results

    def _run_plainly(self, arrays: list[Array]) -> list[Array | None]:
        values: dict[Any, Array] = dict(zip(self.fed, arrays, strict=True))
        run_forward(self._block, values, self.backend, set(self.fed))
        return [values.get(output) for output in self.wanted]

    def _program(self, arrays: list[Array]) -> Program | None:
        """The program for feeds of these shapes, from the second time that they come."""
        shapes: Any = tuple([arrays[index].shape for index in self._unsized])
        if shapes not in self._programs and len(self._programs) >= SHAPES_PER_PLAN:
            shapes = None
        if shapes not in self._programs or not self.optimize:
            return self._programs.setdefault(shapes, None)
        if self._programs[shapes] is None:
            sized = self.fed if shapes is None else arrays
            fed = {output: like.shape for output, like in zip(self.fed, sized, strict=True)}
            self._programs[shapes] = Program(self._block, self.wanted, fed, self.backend)
        return self._programs[shapes]
