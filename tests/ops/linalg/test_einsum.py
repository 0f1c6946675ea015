"""Random subscripts against NumPy."""

import numpy as np
import pytest

import graphlab as gl
from tests.support.checks import Built, assert_same, check_like_numpy, uniform


def random_einsum(rng):
    """With diagonals, axes summed alone, broadcasting, "..." and implicit results."""
    sizes = dict(zip("abCd", rng.integers(1, 4, 4).tolist(), strict=True))
    terms, shapes = [], []
    for _ in range(rng.integers(1, 4)):
        letters = rng.choice(list(sizes), rng.integers(0, 4)).tolist()
        own = {letter: 1 if rng.random() < 0.15 else size for letter, size in sizes.items()}
        shape = [own[letter] for letter in letters]
        if rng.random() < 0.3:
            at = rng.integers(len(letters) + 1)
            letters.insert(at, "...")
            shape[at:at] = [(), (2,), (1,), (3, 1), (3, 2)][rng.integers(5)]
        terms.append("".join(letters))
        shapes.append(shape)
    subscripts = ",".join(terms)
    if rng.random() < 0.7:
        result = [letter for letter in sizes if letter in subscripts and rng.random() < 0.5]
        subscripts += "->" + "".join(rng.permutation([*result, "..."]))
    return subscripts, [uniform(*shape, seed=i) for i, shape in enumerate(shapes)]


@pytest.mark.parametrize("seed", range(120))
def test_random_subscripts(seed, backend):
    subscripts, arrays = random_einsum(np.random.default_rng(seed))
    built = check_like_numpy(lambda *xs: np.einsum(subscripts, *xs), *arrays, backend=backend)
    weights = uniform(*built.ys[0].shape, seed=9)
    loss = gl.ops.sum(built.ys[0] * weights)
    # It is linear in each operand, so a unit array in its place gives one slope exactly.
    expected = [np.zeros(array.shape) for array in arrays]
    for i, slopes in enumerate(expected):
        for place in np.ndindex(slopes.shape):
            unit = np.zeros(slopes.shape)
            unit[place] = 1
            y = np.einsum(subscripts, *arrays[:i], unit, *arrays[i + 1 :])
            slopes[place] = np.sum(y * weights)
    assert_same(built.run(built.gradients(loss)), expected)
    assert_same(built.debugger_gradients(loss), expected)


def test_operands_large_enough_for_a_planned_order(backend):
    arrays = uniform(9, 9), uniform(1, 9, 9), uniform(3, 9, 9)
    check_like_numpy(lambda *xs: np.einsum("ij,bjk,bkl->bil", *xs), *arrays, backend=backend)


@pytest.mark.parametrize(
    "subscripts", ["ij,jk", "ii,ij", "i,ij", "ij", "ij,ij->k", "ij,ij->ii", "i1,ij", "...j,ij->j"]
)
def test_bad_subscripts(subscripts):
    x = uniform(2, 3)
    with pytest.raises(ValueError):
        np.einsum(subscripts, x, x)
    with pytest.raises(gl.ShapeError, match=r"Einsum at test_einsum\.py"):
        Built(lambda x: np.einsum(subscripts, x, x), [x])
