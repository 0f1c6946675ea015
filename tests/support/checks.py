"""Running a function of arrays in each of graphlab's ways, and comparing the results."""

import numpy as np

import graphlab as gl
from graphlab.backends import get_backend

RTOL = {2: 4e-3, 4: 2e-5, 8: 1e-11}  # by a float's size in bytes
SHAPES = {
    "known": lambda shape: shape,
    "unknown sizes": lambda shape: (None,) * len(shape),
    "unknown rank": lambda shape: None,
}


def host(value):
    return np.asarray(value.get() if hasattr(value, "get") else value)


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def assert_same(actual, expected, tolerance=None):
    """The same dtype, shape and values, up to the rounding of that dtype."""
    for found, wanted in zip(listed(actual), listed(expected), strict=True):
        found, wanted = host(found), host(wanted)
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            rtol = tolerance or RTOL[wanted.dtype.itemsize]
            if not np.array_equal(found, wanted):  # which is many times quicker
                np.testing.assert_allclose(found, wanted, rtol=rtol, atol=rtol)
        else:
            np.testing.assert_array_equal(found, wanted)


def assert_inferred(output, value):
    """What was said of a tensor before it was computed is true."""
    assert output.dtype == value.dtype
    if output.shape is not None:
        assert len(output.shape) == value.ndim
        assert all(n in (None, m) for n, m in zip(output.shape, value.shape, strict=True))


class Built:
    """A function's graph, with a placeholder for each array."""

    def __init__(self, function, arrays, shapes="known", backend="numpy"):
        self.graph, self.backend, self.arrays = gl.Graph(), backend, arrays
        self.xs = [
            self.graph.placeholder(f"x{i}", array.dtype, SHAPES[shapes](array.shape))
            for i, array in enumerate(arrays)
        ]
        self.ys = listed(function(*self.xs))
        self.session = gl.Session(self.graph, backend)

    def feeds(self, arrays=None):
        return dict(zip(self.xs, self.arrays if arrays is None else arrays, strict=True))

    def run(self, outputs=None, arrays=None):
        outputs = self.ys if outputs is None else outputs
        values = [host(value) for value in self.session.run(outputs, self.feeds(arrays))]
        for output, value in zip(outputs, values, strict=True):
            assert_inferred(output, value)
        return values

    def weighted_sum(self, outputs, seed=1):
        """A scalar whose gradient by each float output is random."""
        rng, total = np.random.default_rng(seed), self.graph.constant(np.float16(0))
        for output, value in zip(outputs, self.run(outputs), strict=True):
            if value.dtype.kind == "f":
                weights = np.asarray(rng.uniform(0.5, 1.5, value.shape), np.float16)
                signs = np.asarray(rng.choice([-1, 1], value.shape), np.float16)
                total = total + gl.ops.sum(output * (weights * signs))
        return total

    @property
    def floats(self):
        return [x for x in self.xs if x.dtype.kind == "f"]

    def gradients(self, loss):
        return gl.gradients(loss, self.floats, unconnected="zero")

    def debugger_gradients(self, loss):
        debugger = gl.Debugger(self.graph, loss, self.feeds(), backend=self.backend)
        assert debugger.error is None
        found = [(debugger.grad(x), array) for x, array in self.feeds().items()]
        return [
            np.zeros_like(array) if grad is None else host(grad)
            for grad, array in found
            if array.dtype.kind == "f"
        ]


def eager(function, arrays, backend="numpy"):
    return [host(y) for y in listed(function(*map(get_backend(backend).asarray, arrays)))]


def central_differences(function, arrays, step=1e-6):
    """The gradient of a scalar function of a list of arrays, by each float64 array."""
    gradients = []
    for i, array in enumerate(arrays):
        if array.dtype.kind == "f":
            gradients.append(np.zeros(array.shape))
            for place in np.ndindex(array.shape):
                for sign in (1, -1):
                    moved = array.copy()
                    moved[place] += sign * step
                    value = function([*arrays[:i], moved, *arrays[i + 1 :]])
                    gradients[-1][place] += sign * value / (2 * step)
    return gradients


def check_gradients(built, order=1, slopes=None):
    """Each derivative up to this order is the slope of the one before, in graph and debugger.

    `slopes` keeps the finite differences, for checking the same function on another backend.
    """
    outputs, slopes = built.ys, {} if slopes is None else slopes
    for seed in range(order):
        loss = built.weighted_sum(outputs, seed)
        outputs = built.gradients(loss)
        found = built.run(outputs)
        if seed not in slopes:
            slopes[seed] = central_differences(
                lambda xs, y=loss: built.run([y], xs)[0], built.arrays
            )
        assert_same(found, slopes[seed], tolerance=1e-6)
        assert_same(built.debugger_gradients(loss), found)


def check_like_numpy(function, *arrays, backend="numpy"):
    """NumPy code gives on graph tensors what it gives on arrays, and has that slope."""
    arrays = [np.asarray(array) for array in arrays]
    with np.errstate(all="ignore"):
        expected = [np.asarray(y) for y in listed(function(*(a.copy() for a in arrays)))]
    built = Built(function, arrays, backend=backend)
    assert_same(built.run(), expected)
    return built


def uniform(*shape, seed=0, low=-2.0, high=2.0):
    return np.asarray(np.random.default_rng([seed, *shape]).uniform(low, high, shape))
