"""NumPy code as people write it, inside branches and loops. Expected values are worked by hand."""

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from tests.ops.control.test_branches import both_ways
from tests.support.saved import reloaded

X = np.array([1.0, 2.0, 3.0, 4.0])


def repeat(count, step, first):
    return ops.while_loop(lambda i, s: i < count, lambda i, s: (i + 1, step(i, s)), (0, first))[1]


def assert_every_way_gives(function, args, value, grad):
    assert function(*args) == value
    cached = gl.value_and_grad(function, cache=True)
    debugger = gl.Debugger(gl.trace(function, *args))
    for found in (
        gl.value_and_grad(function)(*args),
        cached(*args),
        cached(*args),
        (debugger.value(debugger.loss), debugger.grad(debugger.graph.inputs[0])),
    ):
        assert (found[0], found[1].tolist()) == (value, grad)


def test_the_counter_indexes_data_that_is_not_differentiated():
    def loss(w, xs, batch):
        made = np.arange(4.0)
        return repeat(3, lambda i, s: s + w[i] * (xs[i] + batch[0][i] + made[i]), 0)

    assert_every_way_gives(loss, (X, 10 * X, (100 * X,)), 1548, [110, 221, 332, 0])


def test_a_closure_indexed_by_the_counter_is_told_the_way():
    with pytest.raises(gl.SymbolicValueError, match=r"test_traced_code\.py.*getitem"):
        gl.grad(lambda w: repeat(2, lambda i, s: s * X[i], w))(1.0)
    assert gl.grad(lambda w: repeat(3, lambda i, s: s * ops.getitem(X, i), w))(1.0) == 6


def counts_down(x, n):
    return ops.while_loop(lambda i, s: i > 0, lambda i, s: (i - 1, s + x[i]), (n, 0))[1]


def offset(x, n):
    return repeat(2, lambda i, s: s + x[i + n - 1], 0)


def stride(x, n):
    return ops.while_loop(lambda i, s: i < 4, lambda i, s: (i + n, s + x[i]), (0, 0))[1]


def in_range(x, n):
    return ops.cond(n < 4, lambda: x[n], lambda: x[n - 4])


@pytest.mark.parametrize(
    ("function", "n", "grad"),
    [
        (counts_down, 2, [0, 1, 1, 0]),
        (offset, 3, [0, 0, 1, 1]),
        (in_range, 7, [0, 0, 0, 1]),
    ],
)
def test_an_index_may_come_from_an_int_argument(function, n, grad):
    assert_every_way_gives(function, (X, n), X @ grad, grad)
    assert gl.Debugger(gl.trace(function, X, 1), feeds={"n": n}).grad("x").tolist() == grad


def test_an_int_argument_as_a_stride_is_told_the_way():
    with pytest.raises(gl.DTypeError, match=r"must be integer.*int\(n\)"):
        gl.trace(stride, X, 3)
    assert_every_way_gives(lambda x, n: stride(x, int(n)), (X, 3), 5, [1, 0, 0, 1])


@pytest.mark.parametrize("index", [lambda i, n: i + n / 2, lambda i, n: i + n * 0.5])
def test_a_fraction_is_no_index(index):
    with pytest.raises(gl.DTypeError, match="must be integer"):
        gl.trace(lambda x, n: repeat(2, lambda i, s: s + x[index(i, n)], x[0]), X, 3)


def test_adding_in_place_to_a_plain_array_is_told_the_way():
    start = np.zeros(4)

    def loss(w, in_place):
        def step(i, total):
            extra = np.zeros(4)
            extra += w
            if not in_place:
                return total + w * extra
            total += w * extra
            return total

        return repeat(3, step, start).sum()

    assert loss(X, True) == 90
    with pytest.raises(gl.GraphError, match=r"Write a = a \+ b"):
        gl.trace(loss, X, True)
    assert_every_way_gives(loss, (X, False), 90, [6, 12, 18, 24])
    assert not start.any()


def test_the_result_of_a_branch_is_an_array_of_its_own():
    def loss(w):
        a = 2 * w
        b = ops.cond(w[0] > 0, lambda: a, lambda: -a)
        b += 1
        return a @ b

    assert_every_way_gives(loss, (X,), 140, [10, 18, 26, 34])


def test_a_view_that_was_written_through_can_be_read_inside():
    def loss(x):
        a, b = 2 * x, np.zeros(4)
        of_a, of_b = a[:2], b[:2]
        a[0], b[1] = x[3], x[2]
        return repeat(2, lambda i, s: s + of_a.sum() + of_b.sum(), 0) + of_a.sum()

    assert_every_way_gives(loss, (X,), 30, [0, 6, 2, 3])


def test_a_switch_on_plain_numbers_can_be_traced():
    def loss(x, scale):
        false, true = ops.switch(scale, True)
        return ops.merge([false * x, true * x * x])[0]

    assert gl.grad(loss)(3.0, 2.0) == 12


def test_a_python_number_takes_the_dtype_of_a_merge():
    x = gl.Graph().variable("x", np.float32(1))
    y, _ = ops.merge([ops.switch(x, x < 0)[1], 0.5])
    assert (y.dtype, gl.Session(x.graph).run(y)) == (np.float32, 0.5)


def test_gradients_taken_inside_leave_a_whole_graph(tmp_path):
    def loss(w):
        def slope(i, s):  # of w × u², at u = s
            return gl.grad(lambda u: repeat(2, lambda j, v: v * u, w))(s)

        return ops.cond(w > 0, lambda: repeat(2, slope, 1.0), lambda: w)

    graph = gl.trace(loss, np.float64(3))
    assert graph.nx.number_of_edges() == sum(len(node.inputs) for node in graph.operations)
    assert gl.Debugger(reloaded(graph, tmp_path)).grad("w") == 24


def test_a_cached_gradient_survives_being_called_in_a_body():
    w, slope = gl.Graph().variable("w", 3.0), gl.grad(lambda a: a * a, cache=True)
    assert both_ways(repeat(2, lambda i, s: s * slope(1.0) * w, 1.0), [w]) == [24]
    assert slope(4.0) == 8


def test_a_tensor_kept_from_an_earlier_call_of_the_body_is_refused():
    graph, kept = gl.Graph(), []

    def step(i, s):
        kept.append(kept[0] if kept else graph.variable("w", 3.0))
        return s * kept[0]

    with pytest.raises(gl.GraphError, match=r"'w'.*before the loop"):
        repeat(2, step, 1.0)
