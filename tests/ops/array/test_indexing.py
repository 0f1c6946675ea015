"""Random keys, basic and advanced, against NumPy."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from tests.support.checks import Built, assert_same, eager, uniform

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")


def random_key(rng, shape):
    """Mostly valid. Index arrays repeat elements and broadcast against each other."""
    parts, axis = [], 0
    while axis < len(shape) and rng.random() < 0.9:
        size, kind = shape[axis], rng.choice(list("iissaaamn.b"))
        used = int(kind in "isa")
        if kind == "i":
            part = int(rng.integers(-size - 1, size + 1))
            part = np.int32(part) if rng.random() < 0.3 else part
        elif kind == "s":
            bounds = [None, None, *range(-5, 6)]
            part = slice(rng.choice(bounds), rng.choice(bounds), rng.choice([None, 2, -1, -2]))
        elif kind == "a":
            sizes = [(2,), (2,), (1,), (3, 1), (3, 2), (0,), ()][rng.integers(7)]
            part = rng.integers(-size, size, sizes)
            part = part.tolist() if rng.random() < 0.3 else np.asarray(part)
        elif kind == "m":
            used = min(rng.integers(1, 3), len(shape) - axis)
            part = rng.random(shape[axis : axis + used]) < 0.5
        elif kind == ".":
            part, used = ..., rng.integers(0, len(shape) - axis + 1)
        else:
            part = None if kind == "n" else bool(rng.random() < 0.8)
        parts.append(part)
        axis += used
    return parts[0] if len(parts) == 1 else tuple(parts)


def cases(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        shape = tuple(rng.integers(1, 5, rng.integers(0, 5)).tolist())
        yield uniform(*shape), random_key(rng, shape)


def with_tensors(key, graph):
    """The same key, with a graph tensor for each array."""
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(graph.constant(p) if isinstance(p, np.ndarray | np.integer) else p for p in parts)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shapes", ["known", "unknown sizes"])
def test_random_keys(seed, shapes, backend):
    valid = 0
    for x, key in cases(seed):
        try:
            picked = np.asarray(x[key])
        except IndexError:
            with pytest.raises(gl.ShapeError):
                Built(lambda x, key=key: x[key], [x], shapes, backend).run()
            continue
        except DeprecationWarning:  # an index out of range beside an empty one
            continue
        valid += 1
        check_key(x, key, picked, shapes, backend)
    assert valid >= 10


def check_key(x, key, picked, shapes, backend):
    value, weights = uniform(*picked.shape, seed=1), uniform(*x.shape, seed=2)
    places = np.asarray(np.arange(x.size).reshape(x.shape)[key])
    written, added, scattered = x.flatten(), x.flatten(), np.zeros(x.size)
    last_writer = {}
    for i, (place, item) in enumerate(zip(places.flat, value.flat, strict=True)):
        written[place], last_writer[place] = item, i
        added[place] += item
        scattered[place] += item
    to_x, to_value = weights.flatten(), np.zeros(value.size)
    for place, i in last_writer.items():
        to_x[place], to_value[i] = 0, weights.flat[place]
    expected = [picked, written.reshape(x.shape), added.reshape(x.shape)]

    def three(x, v, key=key):
        return [ops.getitem(x, key), ops.setitem(x, key, v), ops.add_at(x, key, v)]

    assert_same(eager(three, [x, value], backend), expected)
    fixed = Built(three, [x, value], shapes, backend)
    assert shapes != "known" or fixed.ys[0].shape == picked.shape, key
    fed = Built(lambda x, v: three(x, v, with_tensors(key, x.graph)), [x, value], shapes, backend)
    for built in (fixed, fed):
        assert_same(built.run(), expected)
        read, set_, add = built.ys
        gradients = [
            *gl.gradients(read, built.xs[0], seed=value),
            *gl.gradients(set_, built.xs, seed=weights),
            *gl.gradients(add, built.xs, seed=weights),
        ]
        wanted = [scattered.reshape(x.shape), to_x.reshape(x.shape), to_value.reshape(value.shape)]
        assert_same(built.run(gradients), [*wanted, weights, np.asarray(weights[key])])


def test_a_fed_index_out_of_range_is_an_error_not_wrapped(backend):
    built = Built(lambda x, i: x[i], [uniform(3), np.array([0, 3])], backend=backend)
    with pytest.raises(gl.IndexRangeError, match="index 3 is outside axis 0, of size 3"):
        built.run()


def test_an_index_array_is_copied_into_the_node():
    index = np.array([0, 1])
    built = Built(lambda x: x[index], [np.array([5.0, 6.0, 7.0])])
    index[:] = 2
    assert_same(built.run(), np.array([5.0, 6.0]))


def test_a_value_is_cast_to_the_array_that_it_is_written_into(backend):
    for key in (0, [0]):
        found = eager(lambda x, key=key: ops.setitem(x, key, 2.7), [np.array([1, 1])], backend)
        assert_same(found, np.array([2, 1]))
    with pytest.raises(gl.DTypeError, match="floats cannot be added into integers"):
        ops.add_at(np.array([1]), [0], -0.5)


def test_a_write_into_a_transposed_array(backend):
    x = np.arange(6.0).reshape(2, 3)
    found = eager(lambda x: ops.setitem(ops.transpose(x), ([0, 2], [1, 0]), -1), [x], backend)
    assert_same(found, np.array([[0.0, -1], [1, 4], [-1, 5]]))


@pytest.mark.parametrize("key", [1.0, [0.5], "a", np.s_[0.5:], np.s_[::0], (0, 0), [True]], ids=str)
def test_bad_keys_name_the_line(key):
    with pytest.raises(gl.GraphlabError, match=r"test_indexing\.py:\d+"):
        gl.Graph().constant(uniform(3))[key]
