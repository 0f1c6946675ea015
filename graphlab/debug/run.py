"""A stretch of real training: its backward passes, and what happened to their gradients."""

import math
import os

from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.observation import Event, Passes
from graphlab.debug.debugger import Debugger, ViewingDebugger
from graphlab.debug.statistics import norm_of
from graphlab.interop import files
from graphlab.interop.common.file_errors import MAX_BYTES


class Run:
    """What `gl.record` saw. `gl.explore`, `gl.diagnose` and `gl.save` take it."""

    def __init__(self, passes: Passes) -> None:
        self.passes = passes
        self._debuggers: tuple[Debugger, ...] = ()

    @property
    def debuggers(self) -> tuple[Debugger, ...]:
        """One for each `backward()` call. If there was none, or an exception ended a forward
        pass, the last one has that forward pass and no gradients."""
        if not self._debuggers:
            self._debuggers = tuple(map(ViewingDebugger, self.passes.graphs))
        return self._debuggers

    @property
    def events(self) -> tuple[Event, ...]:
        """The backward passes, clippings, optimizer steps and so on, in order."""
        return tuple(self.passes.events)

    @property
    def error(self) -> BaseException | None:
        """The exception that left the block, or None."""
        return self.passes.error

    def require_passes(self) -> None:
        if not self.passes.graphs:
            raise GraphError(
                self.passes.problem
                or "This run is empty: its block has not ended yet, or ran no PyTorch op."
            )

    def most_telling(self) -> Debugger:
        """The first pass that failed or met a NaN or an inf, or else the last one."""
        self.require_passes()
        return next(filter(_went_wrong, self.debuggers), self.debuggers[-1])

    def __repr__(self) -> str:
        kinds = ", ".join(event.kind for event in self.events[:12]) or "no backward pass"
        return f"<Run: {kinds}{', …' * (len(self.events) > 12)}>"


def _went_wrong(debugger: Debugger) -> bool:
    recording, observed = debugger.recording(), import_record(debugger.graph).observed
    arrays = [recording.values.get(debugger.loss), *map(recording.gradients.get, debugger.wrt)]
    is_finite = all(math.isfinite(norm_of(x)) for x in arrays if x is not None)
    return not is_finite or bool(observed and observed.failure)


def load(path: str | os.PathLike[str], *, max_bytes: int = MAX_BYTES) -> Graph | Run:
    """The graph in a file, or the run that was saved in it. Opening one never runs code from it.

    Args:
        path: Its extension, in any letter case, says what kind of file it is.
        max_bytes: A file that declares more data than this is refused. By default 2 GiB.
    """
    return run_of(files.load(path, max_bytes=max_bytes))


def run_of(graph: Graph) -> Graph | Run:
    """The run that a graph is the last pass of, or else the graph itself."""
    passes = import_record(graph).passes
    return Run(passes) if passes else graph


def save(graph: Graph | Run, path: str | os.PathLike[str]) -> None:
    """Write a graph or a run to a .graphlab file. If that fails, a file that was there stays as
    it was."""
    if isinstance(graph, Run):
        graph.require_passes()
    files.save(graph.passes if isinstance(graph, Run) else graph, path)
