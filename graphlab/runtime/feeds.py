"""Checking what is fed to a graph."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from graphlab.backends import Backend, backend_of
from graphlab.core.errors import FeedError, GraphlabError
from graphlab.core.graph import Graph
from graphlab.core.import_record import import_record
from graphlab.core.output import Output
from graphlab.core.tensor_type import Array, as_dtype, is_torch_tensor, shapes_fit
from graphlab.runtime.needs import refuse_in_loop

Feeds = Mapping[Any, Any]
"""Values by Output or by name."""


def checked_feeds(graph: Graph, feeds: Feeds | None, backend: Backend) -> dict[Output, Array]:
    """Each fed value as an array of its tensor's dtype."""
    feeds = as_feeds(feeds)
    tensors = fed_tensors(graph, feeds)
    return dict(zip(tensors, fed_arrays(tensors, feeds.values(), backend), strict=True))


def as_feeds(feeds: Feeds | None) -> Feeds:
    if feeds is not None and not isinstance(feeds, (dict, Mapping)):
        raise FeedError(f"Feeds are a dict from names to values, not a {type(feeds).__name__}.")
    return feeds or {}


def fed_tensors(graph: Graph, keys: Iterable[Any]) -> list[Output]:
    tensors: dict[Output, None] = {}
    for key in keys:
        output = graph[key]
        if output in tensors:
            raise FeedError(f"{output.label!r} is fed twice.")
        if output in import_record(graph).folded:
            raise FeedError(
                f"{output.label!r} cannot be fed: as a shape, an axis or the like, it was built "
                "into the nodes that use it when the graph was imported."
            )
        refuse_in_loop(output, "fed", FeedError)
        tensors[output] = None
    return list(tensors)


def fed_arrays(tensors: Iterable[Output], values: Iterable[Any], backend: Backend) -> list[Array]:
    arrays, ready = [], backend.library.ndarray
    for output, value in zip(tensors, values, strict=True):
        dtype, shape, _ = output.tensor_type
        if type(value) is not ready or value.dtype is not dtype:
            value = converted(output, value, backend)
        if value.shape != shape and not shapes_fit(value.shape, shape):
            raise FeedError(f"{output.label!r} has shape {shape}, but was fed shape {value.shape}.")
        arrays.append(value)
    return arrays


def converted(output: Output, value: Any, backend: Backend) -> Array:
    """A value in a tensor's dtype. Floats may be rounded; integers and bools must be exact."""
    if isinstance(value, np.ma.MaskedArray):
        raise FeedError(f"{output.label!r} would lose the mask of the masked array it was fed.")
    try:
        # PyTorch's tensors go straight to the backend: those on its GPU need no copy.
        array = (backend if is_torch_tensor(value) else backend_of([value])).asarray(value)
        as_dtype(array.dtype)
    except (GraphlabError, ValueError) as error:
        raise FeedError(
            f"{output.label!r} was fed a {type(value).__name__}, which is no array of numbers: "
            f"{error}"
        ) from error
    with np.errstate(all="ignore"):
        cast = array.astype(output.dtype, copy=False)
    if cast is not array and output.dtype.kind != "f" and not (cast == array).all():
        raise FeedError(
            f"{output.label!r} is {output.dtype}, which cannot hold the {array.dtype} values "
            "it was fed."
        )
    return backend.asarray(cast)
