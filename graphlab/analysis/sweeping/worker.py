"""A sweep on a Dask cluster: the workers' side."""

import pickle
import threading
from typing import Any

import distributed

from graphlab import __version__
from graphlab.analysis.sweeping.job import Job, Outcome
from graphlab.analysis.sweeping.serialize import unpack
from graphlab.core.errors import GraphError

_unpacking = threading.Lock()


class Delivery(distributed.WorkerPlugin):
    """It is opened by the first task. A failure in `setup` would keep a worker from starting."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._version = packed, __version__
        self._job: Job | None = None

    def job(self) -> Job:
        if self._version != __version__:
            raise GraphError(f"A worker has graphlab {__version__}, not {self._version}.")
        with _unpacking:
            if self._job is None:
                self._job, self._packed = unpack(self._packed), b""
            return self._job


def _job(name: str) -> Job:
    delivery: Any = distributed.get_worker().plugins[name]
    job: Job = delivery.job()
    return job


def check(name: str) -> None:
    _job(name)


def sweep_batch(name: str, batch: bytes) -> Outcome:
    return _job(name).run(pickle.loads(batch))
