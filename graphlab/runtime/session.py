"""Running a graph to fetch its tensors."""

import functools
import operator
from typing import Any

from graphlab.backends import Backend, backend_for, get_backend
from graphlab.core.errors import GraphError
from graphlab.core.graph import Graph
from graphlab.core.nested import flatten, nested_like
from graphlab.core.output import Output, OutputSequence
from graphlab.runtime.feeds import Feeds, as_feeds, fed_tensors
from graphlab.runtime.fetch_plan import FetchPlan

CACHED_PLANS = 16
_UNCHANGING = {Output, str, type(None)}  # a traced array may come to stand for another tensor


class Session:
    """Runs a graph on "numpy" or "cupy": by default on CuPy if it is given CuPy's arrays.

    Repeated runs are compiled to faster code, unless `optimize` is False. On NumPy, the results
    are bit-identical either way.
    """

    def __init__(self, graph: Graph, backend: str | None = None, *, optimize: bool = True) -> None:
        if not isinstance(graph, Graph):
            raise GraphError(f"A Session runs a Graph, not a {type(graph).__name__}.")
        self._graph = graph
        self._backend = None if backend is None else get_backend(backend)
        self._optimize = optimize
        new_plan = functools.partial(FetchPlan, graph)
        self._plans = functools.lru_cache(maxsize=CACHED_PLANS)(new_plan)
        self._latest: tuple[Any, list[Any], FetchPlan] | None = None
        with graph.lock:
            graph.sessions.add(self)

    @property
    def graph(self) -> Graph:
        return self._graph

    def run(self, fetches: Any, feeds: Feeds | None = None) -> Any:
        """Compute the `fetches`: outputs or names, which may be nested in lists and dicts.

        `feeds` gives values for inputs, or replaces those of other tensors. A fetch of None
        gives None, so the result of `gl.gradients` can be passed as it is.
        """
        feeds = as_feeds(feeds)
        backend = self._backend or backend_for(None, self._graph, feeds.values())
        results = self._plan(flatten(fetches), list(feeds), backend).run(feeds.values())
        return nested_like(fetches, results)

    def _plan(self, fetched: list[Any], fed: list[Any], backend: Backend) -> FetchPlan:
        """Looking up every name would take as long as a small run, so the latest are kept."""
        graph, keys = self._graph, fetched + fed
        sizes = len(fetched), len(fed), graph.next_order, len(graph.operations_by_name), backend
        latest = self._latest
        if latest and latest[0] == sizes and all(map(operator.is_, keys, latest[1])):
            return latest[2]
        with graph.running():
            outputs: list[Any] = [None if key is None else graph[key] for key in fetched]
            given = OutputSequence(fed_tensors(graph, fed))
            plan = self._plans(backend, self._optimize, OutputSequence(outputs), given)
        if _UNCHANGING.issuperset(map(type, keys)):
            self._latest = sizes, keys, plan
        return plan

    def release(self) -> None:
        """Programs hold stored values, which the graph frees as it closes."""
        self._latest = None
        self._plans.cache_clear()
