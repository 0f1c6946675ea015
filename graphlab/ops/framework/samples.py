"""Sample arguments that sit beside each op. The test suite runs every op on its own."""

from typing import Any, NamedTuple


class Floats(NamedTuple):
    """Stands for an array of random numbers."""

    shape: tuple[int, ...]
    low: float
    high: float
    diagonal: int = 0
    """For matrices: 1, 2, 3, … times this is added along the diagonal."""


class Sample(NamedTuple):
    """The arguments of one call of an op's function."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def floats(*shape: int, low: float = -2.0, high: float = 2.0) -> Floats:
    return Floats(shape, low, high)


def sample(*args: Any, **kwargs: Any) -> Sample:
    return Sample(args, kwargs)
