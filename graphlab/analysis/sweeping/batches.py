"""Reading batches: from what a user's loader yields, to feeds by name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from graphlab.analysis.sweeping.job import failed
from graphlab.backends import backend_for
from graphlab.core.errors import FeedError
from graphlab.core.graph import Graph
from graphlab.core.tensor_type import Array
from graphlab.runtime.feeds import converted

PATIENCE = 100
"""After this many failures in a row of the loader itself, it is taken for broken."""


class Unreadable(NamedTuple):
    failure: str


class Reader:
    """Yields each batch as it was when it was read: a loader may use its buffers again."""

    def __init__(self, batches: Any) -> None:
        if isinstance(batches, Mapping | str | bytes) or not (
            isinstance(batches, Iterable) or hasattr(batches, "__getitem__")
        ):
            raise FeedError(
                "batches is a list, a generator or a loader of batches, not a "
                f"{type(batches).__name__}. For one batch, give [batch]."
            )
        self._batches = iter(batches)
        self._ahead: list[Any] = []
        self.broken: str | None = None
        """The loader's failure, if that was the last that came of it."""

    def first(self) -> Any:
        """A look at the first batch, which is still to be yielded."""
        try:
            self._ahead = [next(self._batches)]
        except StopIteration:
            raise FeedError("There are no batches, and so nothing to trace with.") from None
        return self._ahead[0]

    def feeds(self, graph: Graph, backend: str | None) -> Iterator[dict[str, Array] | Unreadable]:
        in_a_row = 0
        while in_a_row < PATIENCE:
            try:
                batch = self._ahead.pop() if self._ahead else next(self._batches)
            except StopIteration:
                return
            except Exception as error:
                in_a_row, self.broken = in_a_row + 1, failed(error)
                yield Unreadable(f"Reading it failed. {self.broken}")
                continue
            in_a_row, self.broken = 0, None
            try:
                feeds = as_feeds(graph, batch, backend)
            except Exception as error:
                yield Unreadable(failed(error))
            else:
                yield feeds


def as_feeds(graph: Graph, batch: Any, backend: str | None) -> dict[str, Array]:
    if isinstance(batch, Mapping):
        given = [(graph[key], value) for key, value in batch.items()]
    else:
        values = batch if isinstance(batch, tuple | list) else [batch]
        if len(values) != len(graph.inputs):
            names = ", ".join(repr(x.label) for x in graph.inputs) or "none"
            raise FeedError(
                f"The batch has {len(values)} value{'s' * (len(values) != 1)}, but the graph's "
                f"inputs are: {names}. To feed only some, give a dict by name."
            )
        given = list(zip(graph.inputs, values, strict=True))
    home = backend_for(backend, graph, (value for _, value in given))
    feeds = {x.label: converted(x, value, home).copy() for x, value in given}
    if len(feeds) < len(given):
        raise FeedError("The batch names one tensor twice.")
    return feeds
