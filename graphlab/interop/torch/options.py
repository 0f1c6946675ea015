"""The settings of an import. They cannot be arguments, since those all go to the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import NamedTuple

from graphlab.backends import get_backend
from graphlab.core.errors import GraphError


class Options(NamedTuple):
    check: bool = True
    memory_budget: float = 8 * 2**30
    progress: bool = True
    backend: str = "numpy"


_DEFAULTS = Options()
current_options: ContextVar[Options] = ContextVar("torch_options", default=_DEFAULTS)


@contextmanager
def torch_options(
    *,
    check: bool | None = None,
    memory_budget: float | None = None,
    progress: bool | None = None,
    backend: str | None = None,
) -> Iterator[None]:
    """Settings for the PyTorch imports in a `with` block. What is left out stays as it is.

    Args:
        check: Whether to compare the graph's values and gradients with PyTorch's. By default
            True.
        memory_budget: How many bytes the graph and a debugger's recording of it may need. By
            default 8 GiB.
        progress: Whether to show a progress bar after two seconds. By default True.
        backend: Where the graph keeps its values, and so runs. With "cupy", tensors on the GPU
            stay there. By default "numpy".
    """
    if backend is not None:
        get_backend(backend)  # which says if it is missing
    if memory_budget is not None and not (isinstance(memory_budget, Real) and memory_budget > 0):
        raise GraphError(f"memory_budget is a positive number of bytes, not {memory_budget!r}.")
    given = zip((check, memory_budget, progress, backend), current_options.get(), strict=True)
    token = current_options.set(Options._make(old if new is None else new for new, old in given))
    try:
        yield
    finally:
        current_options.reset(token)
