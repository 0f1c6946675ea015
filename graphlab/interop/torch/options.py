"""The settings of an import. They cannot be arguments, since those all go to the model."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from numbers import Real
from typing import NamedTuple

from graphlab.backends import get_backend
from graphlab.core.errors import GraphError


class Options(NamedTuple):
    check: bool = False
    memory_budget: float = 8 * 2**30
    progress: bool = True
    backend: str = "numpy"
    keep: tuple[str, ...] = ()
    fetch: tuple[str, ...] = ()
    """Modules to keep too, in a second recording that must give the same graph as the first."""
    closes: bool = False
    """Whether a long recurrent layer stays one node, until it is asked for."""


_DEFAULTS = Options()
current_options: ContextVar[Options] = ContextVar("torch_options", default=_DEFAULTS)


@contextmanager
def torch_options(
    *,
    check: bool | None = None,
    memory_budget: float | None = None,
    progress: bool | None = None,
    backend: str | None = None,
    keep: str | Iterable[str] | None = None,
) -> Iterator[None]:
    """Settings for the PyTorch imports in a `with` block. What is left out stays as it is.

    Args:
        check: Whether to run the whole graph again with graphlab's own ops and rules, and warn
            if the result differs from PyTorch's. By default False.
        memory_budget: How many bytes the values and gradients may take. Past it, only their
            statistics are kept. By default 8 GiB.
        progress: Whether to show a progress bar after two seconds. By default True.
        backend: Where the graph keeps its values, and so runs. With "cupy", tensors on the GPU
            stay there. By default "numpy".
        keep: The modules whose tensors are kept whole past the budget, by their names in
            `named_modules()`. Wildcards work, and "<outside>" is the code in no module.
    """
    with with_options(changed_options(check, memory_budget, progress, backend, keep)):
        yield


@contextmanager
def with_options(options: Options) -> Iterator[None]:
    token = current_options.set(options)
    try:
        yield
    finally:
        current_options.reset(token)


def for_first_picture() -> AbstractContextManager[None]:
    return with_options(current_options.get()._replace(closes=True))


def changed_options(
    check: bool | None = None,
    memory_budget: float | None = None,
    progress: bool | None = None,
    backend: str | None = None,
    keep: str | Iterable[str] | None = None,
) -> Options:
    if backend is not None:
        get_backend(backend)  # which says if it is missing
    if memory_budget is not None and not (isinstance(memory_budget, Real) and memory_budget > 0):
        raise GraphError(f"memory_budget is a positive number of bytes, not {memory_budget!r}.")
    if keep is not None:
        keep = tuple(keep) if isinstance(keep, list | tuple | set) else (keep,)  # type: ignore[assignment]
        if not all(isinstance(name, str) for name in keep):
            raise GraphError("keep takes a module's name, such as 'layers.3', or a list of names.")
        keep = tuple(name.replace("/", ".") for name in keep)
    given = (check, memory_budget, progress, backend, keep, None, None)
    pairs = zip(given, current_options.get(), strict=True)
    return Options._make(old if new is None else new for new, old in pairs)
