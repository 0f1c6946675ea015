"""Keeping Python's search for reference cycles out of the way while a graph is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 200_000


@contextmanager
def few_collections() -> Iterator[None]:
    """Python searches after every 700 new objects, and now and then through all that it has, which
    with PyTorch imported takes a third of a second. Nodes are no garbage, so it finds nothing."""
    before = gc.get_threshold()
    is_outermost = 0 < before[0] < _NEW_OBJECTS
    if is_outermost:
        gc.set_threshold(_NEW_OBJECTS, *before[1:])
    try:
        yield
    finally:
        if is_outermost and gc.get_threshold()[0] == _NEW_OBJECTS:
            gc.set_threshold(*before)
