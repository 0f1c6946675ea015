"""`gl.sweep`."""

import numbers
import operator
import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from graphlab.analysis.sweeping.batch_store import BatchStore
from graphlab.analysis.sweeping.batches import Reader, Unreadable
from graphlab.analysis.sweeping.cluster import ClusterLost, check_client, on_cluster
from graphlab.analysis.sweeping.job import Job, Outcome
from graphlab.analysis.sweeping.result import Sweep
from graphlab.analysis.sweeping.tally import Tally
from graphlab.autodiff.registry import GradientRegistry, as_registry
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph, TensorRef
from graphlab.core.output import Output
from graphlab.core.progress import progress_bar
from graphlab.core.tensor_type import Array
from graphlab.debug.as_debugger import as_debugger
from graphlab.debug.debugger import Debugger, WaitingDebugger
from graphlab.interop.files import load


def sweep(
    graph: Any,
    batches: Iterable[Any],
    executor: Any = None,
    *,
    loss: TensorRef | None = None,
    wrt: Iterable[TensorRef] | TensorRef | None = None,
    rules: GradientRegistry | None = None,
    backend: str | None = None,
    progress: bool = True,
    keep_bytes: float = 2**30,
) -> Sweep:
    """Run the backward pass and the diagnosis on every batch.

    A batch that fails is listed in the result, and the sweep continues. If it is interrupted,
    it returns the result for the batches that are done.

    Args:
        graph: A graph, an output, a path or a debugger; or a function or a PyTorch module,
            which is traced with the first batch.
        batches: Any iterable, read once and lazily. A batch is a dict of feeds, or a tuple with
            a value for each of the graph's inputs.
        executor: A `distributed.Client` to run on. By default the sweep runs in this process.
        loss: As for a `Debugger`. Given a debugger, this and the next three default to its own.
        wrt: As for a `Debugger`.
        rules: The rules to use, as they are when the sweep starts.
        backend: "numpy" or "cupy"; by default that of the arrays.
        progress: Whether a progress bar appears after a second.
        keep_bytes: Batches with findings are saved in a temporary file, so that they can be
            opened later. This limits their total size, for each severity.
    """
    if executor is not None:
        check_client(executor)
    if not isinstance(keep_bytes, numbers.Real):
        raise GraphError("keep_bytes is a number. For no limit, give np.inf.")
    total, reader = _length(batches), Reader(batches)
    job = _job(_source(graph, reader), loss, wrt, rules, backend)
    feeds = reader.feeds(job.loss.graph, job.backend if executor is None else "numpy")
    done = _here(job, feeds) if executor is None else on_cluster(executor, job, feeds)
    tally, store, stopped = Tally(), BatchStore(keep_bytes), None
    try:
        with closing(done), progress_bar("batch", progress, delay=1) as report:
            for batch, outcome in done:
                index, is_first = tally.count, tally.add(outcome)
                if (outcome.failure or outcome.findings) and not isinstance(batch, Unreadable):
                    severity = "failure" if outcome.failure else outcome.findings[0]["severity"]
                    store.put(index, batch, severity, always=is_first)
                report("Sweep", tally.count, total)
        stopped = reader.broken and f"The batches ended with a failure. {reader.broken}"
    except KeyboardInterrupt:
        stopped = "It was interrupted."
    except ClusterLost as error:
        stopped = f"The cluster could not go on. {error}"
    job.forget()
    return Sweep(job, tally, store, stopped)


def _here(
    job: Job, batches: Iterator[dict[str, Array] | Unreadable]
) -> Generator[tuple[dict[str, Array] | Unreadable, Outcome], None, None]:
    for batch in batches:
        if isinstance(batch, Unreadable):
            yield batch, Outcome(failure=batch.failure)
        else:
            yield batch, job.run(batch)


def _length(batches: Any) -> int | None:
    try:
        return operator.length_hint(batches) or None
    except NotImplementedError:  # a loader may have the method, and no length
        return None


def _source(thing: Any, reader: Reader) -> Graph | Output | Debugger:
    if isinstance(thing, Graph | Output | Debugger):
        return thing
    if isinstance(thing, str | os.PathLike):
        return load(thing)
    if not callable(thing):
        return as_debugger(thing)
    if isinstance(first := reader.first(), Mapping):
        return as_debugger(thing, **first)
    return as_debugger(thing, *(first if isinstance(first, tuple | list) else [first]))


def _job(
    source: Graph | Output | Debugger,
    loss: TensorRef | None,
    wrt: Iterable[TensorRef] | TensorRef | None,
    rules: GradientRegistry | None,
    backend: str | None,
) -> Job:
    """Whatever is wrong with the arguments is raised here, and not once for each batch."""
    feeds: Mapping[Output, Array] = {}
    retrace, limits = None, {}
    if isinstance(source, Debugger):
        recording = source.recording()
        graph, feeds = recording.plan.graph, recording.forward.feeds
        if loss is None and recording.plan.part:
            raise GraphError("A sweep differentiates all of a tensor, not one class. Pass loss=.")
        # A function that is traced again has only its first output for a loss.
        retrace = source.retrace if loss is None and wrt is None else None
        loss = recording.plan.loss if loss is None else loss
        wrt = source.chosen_wrt if wrt is None else wrt
        rules = source.rules if rules is None else rules
        backend = backend or source.chosen_backend
        limits = {"max_steps": source.max_steps}
    elif isinstance(source, Output):
        graph, loss = source.graph, source if loss is None else loss
    else:
        graph = source
    rule_set = as_registry(rules).snapshot()
    tried = WaitingDebugger(graph, loss, feeds, wrt, rules, backend, **limits)
    return Job(tried.loss, tried.chosen_wrt, feeds, rule_set, backend, tried.max_steps, retrace)
