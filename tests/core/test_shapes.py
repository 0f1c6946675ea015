"""Partly known shapes."""

import itertools

import numpy as np
import pytest

from graphlab.core.errors import ShapeError
from graphlab.core.tensor_type import broadcast_shapes, shapes_fit

SIZES = [0, 1, 2, 3]
PARTLY_KNOWN = [s for rank in range(3) for s in itertools.product([0, 1, 2, None], repeat=rank)]


def completions(shape):
    return itertools.product(*(SIZES if size is None else [size] for size in shape))


@pytest.mark.parametrize("a", PARTLY_KNOWN, ids=str)
def test_broadcasting_says_what_every_completion_agrees_on(a):
    for b in PARTLY_KNOWN:
        possible = []
        for pair in itertools.product(completions(a), completions(b)):
            if all(1 in (m, n) or m == n for m, n in zip(*(s[::-1] for s in pair), strict=False)):
                possible.append(np.broadcast_shapes(*pair))
        if possible:
            columns = [set(sizes) for sizes in zip(*possible, strict=True)]
            assert broadcast_shapes(a, b) == tuple(
                c.pop() if len(c) == 1 else None for c in columns
            )
        else:
            with pytest.raises(ShapeError):
                broadcast_shapes(a, b)
        assert shapes_fit(a, b) == bool(set(completions(a)) & set(completions(b)))


def test_an_unknown_rank_fits_anything_and_stays_unknown():
    assert shapes_fit(None, (2,)) and broadcast_shapes(None, (2,)) is None
