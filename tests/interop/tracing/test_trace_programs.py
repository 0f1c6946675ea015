"""NumPy code as people write it, against the plain function and its finite differences."""

import copy
import functools
import math
from collections import namedtuple

import numpy as np
import pytest

import graphlab as gl

TABLE = np.random.default_rng(0).normal(size=(3, 4))
LABELS = np.array([2, 0, 2])
PROGRAMS = []
Layer = namedtuple("Layer", "w b")


def program(function):
    PROGRAMS.append(function)
    return function


def add_into(target, value):
    target += value


@program
def functions(x):
    return np.log1p(np.exp(x)) @ np.tanh(x.T) + np.linalg.norm(x) * np.std(x, axis=1)


@program
def methods(x):
    return x.reshape(2, 6).transpose().dot(x.flatten()[:2]).cumsum() * x.mean() + x.max()


@program
def closure_on_either_side(x):
    return TABLE.T @ x + (x * TABLE).sum(0) - (2 / (TABLE + 9)).T.dot(np.ones(3))


@program
def augmented_assignments(x):
    y = x * 2
    y += x
    y *= y
    y -= 1
    y /= 3 + x**2
    y **= 2
    return y


@program
def write_into_argument(x):
    x[0] = x[1] * x[2]
    x[:, 1] += 3 * x[:, 0]
    return x * x


@program
def a_copy_is_separate(x):
    copies = [x.copy(), np.copy(x), np.array(x), copy.copy(x), copy.deepcopy(x), +x]
    copies += [x.astype(float), x.flatten().reshape(3, 4)]
    for i, y in enumerate(copies):
        y[0] = i
    return sum(copies) * x


@program
def astype_without_copy_is_the_same_array(x):
    x.astype(float, copy=False)[0] = 2
    return x


@program
def an_alias_sees_the_write(x):
    y = x * 2
    z = y
    add_into(y, x**2)
    return z


@program
def a_scalar_is_not_changed_in_place(x):
    total = first = x[0, 0]
    total += x[1, 1]
    x[0, 0] = 7
    return total * first


@program
def zeros_like_buffer(x):
    y = np.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = y[i - 1] * 0.5 + np.sin(x[i])
    return y


@program
def zeros_buffer(x):
    y = np.zeros(4)
    for i in range(4):
        y[i] = x[0, i] * y[i - 1] + x[1, i]
    return y * y.sum() + np.exp(y) + y[::-1]


@program
def chained_index(x):
    y = np.empty((3, 4))
    for i in range(3):
        for j in range(4):
            y[i][j] = x[i][j] * x[0][j]
    return y


@program
def buffer_row_by_traced_index(x):
    y = np.zeros((3, 4))
    y[np.argmax(x[:, 0])][1] = x[0, 1] ** 2
    return y


@program
def buffer_view_taken_before_the_write(x):
    y = np.ones((3, 4))
    column, flat = y[:, 1], np.asarray(y).ravel()
    y *= x
    column[0] = 5
    flat[flat < 0] = 0
    return y * column.sum() + flat[4:8]


@program
def buffer_with_an_alias(x):
    total = np.zeros(4)
    alias = total
    for row in x:
        add_into(total, row**2)
    return np.where(alias > 2, alias, -alias)


@program
def buffer_of_no_axes(x):
    total = np.zeros(())
    alias = total
    total += x[0, 0]
    total += x[1, 1] ** 2
    return alias * 2


@program
def buffer_added_to_a_buffer(x):
    a, b = np.zeros(4), np.ones(4)
    alias = b
    a += x[0]
    b += a
    return alias**2


@program
def buffer_of_lower_precision(x):
    y = np.zeros(4, np.float32)
    y[:2] = x[0, :2] > 0
    return y * x


@program
def integer_and_bool_buffers(x):
    best, seen = np.zeros(3, int), np.ones(4, bool)
    for i in range(3):
        best[i] = np.argmax(x[i])
    seen &= x[0] > 0
    return x[np.arange(3), best].sum() * x * seen


@program
def sum_into_an_array_from_outside(x):
    total = TABLE * 2
    total += x
    total += x**2
    total[total < 0] = 0
    return total


@program
def write_through_rows(x):
    for row in x:
        row *= row[0]
    return x


@program
def write_through_transpose(x):
    x.T[1] = x[0, :3] ** 2
    return x


@program
def write_through_reshape_and_ravel(x):
    x.reshape(2, 6)[1, ::2] *= x[0, 0]
    x.ravel()[1] = 4
    return x


@program
def write_through_split(x):
    left, right = np.split(x, 2, axis=1)
    left *= right
    right += 1
    return x


@program
def write_through_einsum(x):
    np.einsum("ii->i", x[:, :3])[...] *= x[0, 3]
    return x


@program
def reshape_of_a_transpose_is_a_copy(x):
    y = x.T.reshape(-1)
    y[0] = 9
    return x + y[:4]


@program
def ravel_of_a_column_is_a_copy(x):
    for column in (x[:, 0].ravel(), np.ravel(x[:, 1])):
        column -= column.mean()
    return x * column[0]


@program
def take_is_a_copy(x):
    for row in (np.take(x, 0, axis=0), x.take(1, axis=0)):
        row *= 2
    return x * row


@program
def a_diagonal_is_a_view(x):
    diagonals = np.diag(x), x.diagonal(1), np.diagonal(x, 0, 1, 0)
    x *= x
    return sum(diagonals)


@program
def ravel_of_a_diagonal_is_a_copy(x):
    d = np.diagonal(x, offset=1).ravel()
    d *= 2
    return x[:, 0] * d


@program
def diagonal_of_a_buffers_view(x):
    y = np.zeros((3, 4))
    right = y[:, 1:]
    y += x
    diagonal = np.diagonal(right)
    y *= x
    return diagonal


@program
def ravel_of_rearranged_arrays(x):
    arrays = [x.repeat(2, axis=1), np.roll(x, 1, 1), np.roll(x.T, 1, 0), np.tile(x.T, 1)]
    arrays += [np.sort(x.T, axis=0), np.take(x, np.argsort(x[0]), axis=1)]
    for y in arrays:
        y.ravel()[1] = 9
    return np.concatenate([y.ravel() for y in arrays])


@program
def a_scalar_has_no_views(x):
    total = x.sum()
    for y in (np.atleast_1d(total), np.ravel(total), total.reshape(1), total[None]):
        y *= 2
    return total * y


@program
def copies_of_a_buffer(x):
    y = np.zeros(4)
    y += x[0]
    return x * (copy.copy(y) > 0) + copy.deepcopy({"y": y})["y"]


@program
def zeros_like_a_scalar_is_an_array(x):
    totals = [np.zeros_like(x[0, 0]), np.array(x[0, 0]), np.ones_like(x[0, 0]).copy()]
    for total in totals:
        total += x[1, 1] ** 2
    return sum(totals)


@program
def memory_order_survives_a_write(x):
    y = x.T * 2
    y[[0, 1]] = 1
    y.reshape(-1)[-1] = 9  # a copy, since y is still in Fortran order
    np.zeros_like(y).ravel()[0] = 9
    return y


@program
def a_view_sees_later_writes(x):
    row, corner = x[0], x.T[1:][:, :2]
    before = row * 2
    x *= x
    return before + row + corner.sum()


@program
def swap_rows_as_numpy_does(x):
    x[0], x[1] = x[1], x[0]
    x[2, 0], x[2, 1] = x[2, 1], x[2, 0]
    return x


@program
def overlapping_write(x):
    x[1:] += x[:-1]
    return x


@program
def out_keyword(x):
    y, z = np.empty((3, 4)), np.empty_like(x)
    np.multiply(x, x, out=y)
    np.tanh(y, out=z)
    np.maximum(x[0], 0, out=x[0])
    np.sum(z, axis=0, out=y[1])
    return x + y + z


@program
def add_at(x):
    y, z = np.zeros((3, 4)), x * 2
    np.add.at(y, LABELS, x**2)
    np.add.at(z, (LABELS, LABELS), x[:, 0])
    return y * z


@program
def missing_functions_that_write_into_constants(x):
    y = np.zeros_like(x)
    np.fill_diagonal(y, 2)
    np.maximum.at(y, (LABELS, LABELS), 3.0)
    return x * y


@program
def arrays_from_lists(x):
    a, b = x[0, 0], x[1, 1]
    rotation = np.array([[np.cos(a), -np.sin(a)], [np.sin(a), 1]])
    return rotation @ np.asarray([a, b]) + np.full(2, b) * np.full(2, fill_value=a)


@program
def reductions_of_lists(x):
    losses = [np.sum(row**2) for row in x]
    return np.mean(losses) + np.sum(losses) * np.max(losses) + sum(losses)


@program
def joining(x):
    return np.vstack([np.concatenate([x[0], TABLE[0]]), np.hstack([x[1], x[2]])]) ** 2


@program
def one_hot(x):
    return np.eye(4)[np.argmax(x, axis=1)] * x + np.eye(4)[LABELS]


@program
def closure_by_traced_labels(x):
    return TABLE[np.argmax(x[:, :3], axis=1)] * x


@program
def boolean_masks(x):
    y = x.copy()
    y[y < 0] = 0
    y[x > 1] *= 3
    return y + x[x > 0].sum() + np.mean(x[x < 0] ** 2)


@program
def missing_functions_on_masks(x):
    rows, columns = np.nonzero(x > 0)
    return x[rows, columns].sum() * x[np.where(x < 0)].sum() * len(np.unique(x.argmax(0)))


@program
def branches(x):
    return max(x[0, 0], x[0, 1]) * (np.sin(x) if x.sum() > 0 else x**2)


@program
def while_loop(x):
    while np.linalg.norm(x) > 1:
        x = x / 2
    return x


@program
def isinstance_checks(x):
    kinds = [isinstance(x, np.ndarray), isinstance(x[0, 0], float), np.isscalar(x.sum())]
    kinds += [isinstance(x, float), isinstance(x[0, 0], np.ndarray), isinstance(x.argmax(), int)]
    return x * sum(2**i * kind for i, kind in enumerate(kinds))


@program
def generators(x):
    def running(rows):
        total = 0
        for row in rows:
            total = total * 0.5 + row
            yield total

    return np.stack(list(running(x))) * sum(v * v for v in x[0])


@program
def recursion(x, depth=3):
    return x if depth == 0 else np.tanh(recursion(x, depth - 1)) + x


@program
def python_numbers_keep_their_gradient(x):
    return x[0, 0].item() * x + sum(v * v for v in x[1].tolist())


@program
def round_gives_a_count(x):
    return x[round(abs(x[0, 0]).item() % 2)] * sum(range(round(x[0, 1] ** 2) + 2))


@program
def sorting(x):
    x[0].sort()
    return x * np.sort(x, axis=0) + sorted(x[1])[1]


@program
def caught_exception(x):
    try:
        return x[7]
    except IndexError:
        return x**2 * math.pi


@program
def containers(x):
    layers = {"first": Layer(x[:, :3], x[:, 3])}
    return functools.reduce(lambda h, p: np.tanh(p.w @ h + p.b), layers.values(), np.ones(3))


def weighted(y):
    return np.sum(y * np.cos(np.arange(np.size(y))).reshape(np.shape(y)))


def finite_differences(function, x):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [weighted(function(x + h)) - weighted(function(x - h)) for h in steps]
    return np.reshape(slopes, x.shape) / 2e-6


def run(graph, x):
    (y,) = graph.outputs
    session = gl.Session(graph)
    value = session.run(y, {"x": x})
    seed = np.cos(np.arange(np.size(value))).reshape(np.shape(value))
    (grad,) = gl.gradients(y, ["x"], seed=seed, unconnected="zero")
    return value, session.run(grad, {"x": x})


def check(function, graph, x):
    value, grad = run(graph, x)
    np.testing.assert_allclose(value, function(x.copy()), rtol=1e-12, atol=1e-13, strict=True)
    np.testing.assert_allclose(grad, finite_differences(function, x), rtol=1e-6, atol=1e-6)


def example(seed):
    return np.random.default_rng(seed).normal(size=(3, 4))


GUARDED = {
    branches,
    buffer_row_by_traced_index,
    closure_by_traced_labels,
    integer_and_bool_buffers,
    missing_functions_on_masks,
    round_gives_a_count,
    sorting,
    while_loop,
}


@pytest.mark.parametrize("function", PROGRAMS)
def test_the_graph_matches_the_function(function):
    x = example(1)
    graph = gl.trace(function, x)
    np.testing.assert_array_equal(x, example(1))
    check(function, graph, x)
    check(function, graph, x * 1.001)


@pytest.mark.parametrize("function", [f for f in PROGRAMS if f not in GUARDED])
def test_other_feeds(function):
    check(function, gl.trace(function, example(1)), example(2))


@pytest.mark.parametrize("function", [f for f in PROGRAMS if f in GUARDED])
def test_other_feeds_are_right_or_refused(function):
    graph, refused = gl.trace(function, example(1)), 0
    for seed in range(2, 10):
        try:
            check(function, graph, example(seed) * seed / 3)
        except gl.GuardError:
            refused += 1
    assert refused


@pytest.mark.parametrize("function", PROGRAMS)
def test_grad_and_the_debugger_match_finite_differences(function):
    x = example(3)
    expected = finite_differences(function, x)

    def loss(x):
        return weighted(function(x))

    np.testing.assert_allclose(gl.grad(loss)(x), expected, rtol=1e-6, atol=1e-6)
    debugger = gl.Debugger(gl.trace(loss, x))
    np.testing.assert_allclose(debugger.grad("x"), expected, rtol=1e-6, atol=1e-6)
