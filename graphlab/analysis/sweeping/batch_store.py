"""Batches that may be opened later. They lie in a temporary file, and not in memory."""

import os
import pickle
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Mapping
from typing import IO

from graphlab.core.source import warn
from graphlab.core.tensor_type import Array, on_host

MOST_BATCHES = 100_000


def packed(feeds: Mapping[str, Array]) -> bytes:
    return pickle.dumps({name: on_host(array) for name, array in feeds.items()}, protocol=5)


class BatchStore:
    """Each severity has its own room, so that a warning on every batch crowds out no error."""

    def __init__(self, room: float) -> None:
        self._room = room
        self._bytes: Counter[str] = Counter()
        self._batches: Counter[str] = Counter()
        self._places: dict[int, int] = {}
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, index: int, feeds: Mapping[str, Array], severity: str, always: bool) -> None:
        size = sum(array.nbytes for array in feeds.values())
        fits = self._bytes[severity] + size <= self._room and self._batches[severity] < MOST_BATCHES
        if not (fits or always):
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it closes with the store)
                weakref.finalize(self, self._file.close)
            place = self._file.seek(0, os.SEEK_END)
            self._file.write(packed(feeds))
            self._file.flush()
        except OSError as error:
            self._room = -1
            warn(f"The sweep goes on, but cannot keep batches to open later: {error}")
            return
        self._places[index] = place
        self._bytes[severity] += size
        self._batches[severity] += 1

    def get(self, index: int) -> dict[str, Array] | None:
        if self._file is None or index not in self._places:
            return None
        with self._lock:
            self._file.seek(self._places[index])
            feeds: dict[str, Array] = pickle.load(self._file)
        return feeds
