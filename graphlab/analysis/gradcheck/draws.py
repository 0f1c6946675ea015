"""The inputs on which a rule is marked: all over its op's domain, and beside the kinks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlab.core.spec import OpDefinition
from graphlab.ops.framework.samples import Floats, Sample, floats

SPREADS = ((0, 2), (0, 2), (0, 8), (0, 0.02), (3, 2), (-3, 2), (0, 30), (0.5, 0.45))
"""The middle and the half-width of each draw. The narrow one has near-ties, as for Max."""
_POINTS = 2048


class Recorded(NamedTuple):
    """An input of a graph's node. One that has no gradient there stays as it is."""

    value: Any
    varies: bool


def replaced(value: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    """Arguments, with each one of this kind replaced, also inside lists."""
    if isinstance(value, kind):
        return replace(value)
    if type(value) in (list, tuple):
        return type(value)(replaced(item, kind, replace) for item in value)
    return value


def from_samples(definition: OpDefinition, rng: np.random.Generator) -> Iterator[Sample]:
    """The op's samples with numbers in them. Empty tensors are no fair question."""
    for middle, width in SPREADS:

        def draw(wanted: Floats, middle: float = middle, width: float = width) -> Any:
            if wanted == floats(*wanted.shape):
                return np.asarray(rng.uniform(middle - width, middle + width, wanted.shape))
            # A probability or a variance can shrink, and still be one.
            return np.asarray(rng.uniform(wanted.low, wanted.high, wanted.shape) * min(width, 1))

        for args, kwargs in definition.samples:
            wanted: list[Floats] = []
            replaced(args, Floats, wanted.append)
            if wanted and all(all(each.shape) for each in wanted):
                yield Sample(replaced(args, Floats, draw), kwargs)


def from_node(node: Sample, rng: np.random.Generator) -> Iterator[Sample]:
    """For a user's op, which has no samples: the shapes of one of its nodes, with other numbers.

    The first draws stay near the node's own, in case its domain is narrow.
    """
    given: list[Recorded] = []
    replaced(node.args, Recorded, given.append)
    few = sum(x.value.size for x in given if x.varies) <= 8
    for spread in (None, None, *SPREADS * (4 if few else 1)):

        def draw(x: Recorded, spread: tuple[float, float] | None = spread) -> Any:
            if not x.varies:
                return x
            middle, width = spread or (x.value, 0.3 * np.abs(x.value))
            return np.asarray(middle + width * rng.uniform(-1, 1, x.value.shape), x.value.dtype)

        yield Sample(replaced(node.args, Recorded, draw), node.kwargs)


def over_domain(
    definition: OpDefinition, function: Callable[..., Any], rng: np.random.Generator
) -> Iterator[Sample]:
    """For an elementwise op: long vectors, which try thousands of points at once.

    Each has results of a similar size, or an error would hide behind the largest.
    """
    settings = {repr((replaced(s.args, Floats, type), s.kwargs)): s for s in definition.samples}
    for args, kwargs in settings.values():
        if any(type(x) is list for x in args) or not any(isinstance(x, Floats) for x in args):
            continue
        constants = [x for x in (*args, *kwargs.values()) if type(x) in (int, float)]
        for band in _bands(definition, constants, rng):
            vectors = [band() if isinstance(x, Floats) else x for x in args]
            size = np.abs(function(*vectors, **kwargs))
            orders = np.floor(np.log(np.clip(size, 1e-10, 1e14)) / np.log(30))
            for order in np.unique(orders[np.isfinite(size)]):
                yield elements(
                    Sample(tuple(vectors), kwargs), (orders == order) & np.isfinite(size)
                )


def elements(sample: Sample, index: Any) -> Sample:
    """The same part of each vector."""
    return Sample(replaced(sample.args, np.ndarray, lambda x: np.asarray(x[index])), sample.kwargs)


def _bands(
    definition: OpDefinition, constants: Sequence[float], rng: np.random.Generator
) -> Iterator[Callable[[], Any]]:
    def sized(low: float, high: float) -> Any:
        return rng.choice([-1, 1], _POINTS) * np.exp(
            rng.uniform(np.log(low), np.log(high), _POINTS)
        )

    # Kinks lie at round numbers, at the op's own constants, and where two inputs are equal.
    landmarks = [*np.arange(-8, 8.5, 0.5), *constants]
    yield lambda: rng.uniform(-8, 8, _POINTS)
    yield lambda: sized(1e-3, 1)
    yield lambda: sized(8, 50)
    yield lambda: rng.choice(landmarks, _POINTS) + sized(1e-3, 0.1)
    if not definition.singular:  # near a pole, a cautious epsilon would count as wrong
        yield lambda: sized(1e-7, 1e-3)
        yield lambda: rng.choice(landmarks, _POINTS) + sized(1e-4, 1e-3)
