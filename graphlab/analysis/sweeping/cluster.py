"""A sweep on a Dask cluster: this side of it. `worker.py` is the other."""

import sys
import uuid
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from graphlab.analysis.sweeping.batch_store import packed
from graphlab.analysis.sweeping.batches import Unreadable
from graphlab.analysis.sweeping.job import Job, Outcome, failed
from graphlab.core.errors import GraphError
from graphlab.core.tensor_type import Array

AHEAD = 3
"""How many batches are under way for each of the workers' threads."""
MOST_BYTES_AHEAD = 2**30
_RECOUNT = 64  # batches, since workers come and go

Batch: TypeAlias = dict[str, Array] | Unreadable


class ClusterLost(Exception):
    pass


def check_client(executor: Any) -> None:
    distributed = sys.modules.get("distributed")
    if not (distributed and isinstance(executor, distributed.Client)) or executor.asynchronous:
        raise GraphError(
            f"executor is None or a blocking distributed.Client, not {executor!r:.80}. "
            'Dask comes with the "dask" extra: in the checkout, pip install ".[dask]".'
        )
    if executor.status != "running":
        raise GraphError(f"This Dask client is {executor.status}. Make a new one.")


def on_cluster(
    client: Any, job: Job, batches: Iterator[Batch]
) -> Generator[tuple[Batch, Outcome], None, None]:
    """Each batch with its outcome, in order."""
    from graphlab.analysis.sweeping import serialize, worker

    name, plugin = f"graphlab-sweep-{uuid.uuid4().hex}", worker.Delivery(serialize.pack(job))
    window = _Window(client, name)
    try:
        try:
            # The scheduler hands a plugin to every worker once, also to those that come later.
            client.register_plugin(plugin, name=name)
            client.submit(worker.check, name).result()
        except Exception as error:
            raise GraphError(
                "The workers cannot load the graph and its rules. They need the same graphlab, "
                f"and every module that your ops and rules import. {failed(error)}"
            ) from error
        for index, batch in enumerate(batches):
            window.submit(batch, recount=index % _RECOUNT == 0)
            while window.is_full:
                yield window.take()
        while window.pending:
            yield window.take()
    finally:
        with suppress(Exception):  # the cluster may be gone, and the result is worth more
            if client.status == "running":
                client.cancel([future for _, future in window.pending if future])
                client.unregister_worker_plugin(name)


class _Window:
    """The batches that are under way. They are kept here, so a worker takes none with it."""

    def __init__(self, client: Any, name: str) -> None:
        self.client, self.name = client, name
        self.pending: deque[tuple[Batch, Any]] = deque()
        self.threads, self.bytes = 1, 0

    @property
    def is_full(self) -> bool:
        return len(self.pending) >= AHEAD * self.threads or self.bytes > MOST_BYTES_AHEAD

    def submit(self, batch: Batch, recount: bool = False) -> None:
        try:
            if recount:
                self.threads = sum(self.client.nthreads().values()) or 1
            self.pending.append((batch, self._start(batch)))
            self.bytes += _size(batch)
        except Exception as error:
            raise ClusterLost(failed(error)) from error

    def take(self) -> tuple[Batch, Outcome]:
        batch, future = self.pending[0]
        try:
            outcome = self._outcome(batch, future)
        except Exception as error:
            raise ClusterLost(failed(error)) from error
        self.pending.popleft()
        self.bytes -= _size(batch)
        return batch, outcome

    def _start(self, batch: Batch) -> Any:
        import dask

        from graphlab.analysis.sweeping import worker

        if isinstance(batch, Unreadable):
            return None
        # Dask would advise scattering a large batch, but then it would end with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self.client.submit(worker.sweep_batch, self.name, packed(batch), pure=False)

    def _outcome(self, batch: Batch, future: Any) -> Outcome:
        import distributed

        if isinstance(batch, Unreadable):
            return Outcome(failure=batch.failure)
        try:
            outcome = future.result()
        except distributed.KilledWorker:
            # Dask blames every task that was on a worker as it ended. So try this one alone.
            for _, other in self.pending:
                if other:
                    other.exception()  # waits; distributed.wait would need a default client
            try:
                outcome = self._start(batch).result()
            except distributed.KilledWorker:
                return Outcome(failure="Every worker that ran it ended. Is it too large?")
        assert isinstance(outcome, Outcome)
        return outcome


def _size(batch: Batch) -> int:
    return 0 if isinstance(batch, Unreadable) else sum(array.nbytes for array in batch.values())
