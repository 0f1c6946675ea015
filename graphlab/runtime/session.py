"""Running a graph to fetch its tensors."""

import functools
from typing import Any

from graphlab.backends import get_backend
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.nested import flatten, map_nested
from graphlab.core.output import Output
from graphlab.runtime.execute import Run
from graphlab.runtime.feeds import Feeds, checked_feeds
from graphlab.runtime.needs import check_guards, dead, needed_for, refuse_in_loop, refuse_unfed
from graphlab.runtime.opaque import refuse_opaque
from graphlab.runtime.schedule import Block, schedule


class Session:
    """Runs a graph on "numpy" or "cupy"."""

    def __init__(self, graph: Graph, backend: str = "numpy") -> None:
        if not isinstance(graph, Graph):
            raise GraphError(f"A Session runs a Graph, not a {type(graph).__name__}.")
        self._graph = graph
        self._backend = get_backend(backend)
        self._plan = functools.lru_cache(maxsize=16)(functools.partial(_plan, graph))

    @property
    def graph(self) -> Graph:
        return self._graph

    def run(self, fetches: Any, feeds: Feeds | None = None) -> Any:
        """The values of outputs or names, nested in lists and dicts as they were given.

        Any tensor can be fed. None is fetched as None, so what `gl.gradients` returns can be
        passed as it is.
        """
        graph, backend = self._graph, self._backend
        with graph._running(), backend.computing():
            fetches = map_nested(lambda _, key: None if key is None else graph[key], fetches)
            wanted = frozenset(output for output in flatten(fetches) if output is not None)
            values: dict[Any, Any] = checked_feeds(graph, feeds, backend)
            check_guards(graph, values, backend)
            fed = frozenset(values)
            Run(values, backend, fed).finish(self._plan(wanted, fed))
            for output in flatten(fetches):
                if output is not None and output not in values:
                    raise dead(output)
            # Copies, since a result may be a view of a feed, a stored value or another result.
            return map_nested(
                lambda _, key: None if key is None else backend.for_user(values[key].copy()),
                fetches,
            )


def _plan(graph: Graph, wanted: frozenset[Output], fed: frozenset[Output]) -> Block:
    for output in wanted:
        refuse_in_loop(output, "fetched")
    operations = needed_for(graph, wanted, fed)
    refuse_unfed(operations, fed)
    refuse_opaque(operations)
    return schedule(operations, keep=wanted | fed)
