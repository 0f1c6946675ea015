"""gl.grad and gl.value_and_grad."""

import math
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlab as gl

X = np.array([1.0, -2.0, 3.0])
both_ways = pytest.mark.parametrize("cache", [False, True])


def counted(function):
    def wrapper(*args, **kwargs):
        wrapper.calls += 1
        return function(*args, **kwargs)

    wrapper.calls = 0
    return wrapper


@both_ways
def test_argnums(cache):
    def f(a, b, scale=1.0):
        return a * b**2 * scale

    for _ in range(2):
        assert gl.value_and_grad(f, cache=cache)(2.0, 3.0) == (18, 9)
        assert gl.grad(f, 1, cache=cache)(2, 3, scale=2.0) == 24
        assert gl.grad(f, (-1, 0), cache=cache)(2.0, 3.0) == (12, 9)


@both_ways
def test_a_gradient_is_nested_as_its_argument(cache):
    Layer = namedtuple("Layer", "w b")
    grad = gl.grad(lambda p: np.sum(p["layers"][0].w * p["k"]) + p["layers"][0].b, cache=cache)
    for k in (2.0, 5.0):
        found = grad({"layers": [Layer(X, 1.0)], "k": k, "unused": X, "label": "text"})
        assert_array_equal(found["layers"][0].w, [k] * 3)
        assert_array_equal(found["unused"], [0, 0, 0])
        assert (found["layers"][0].b, found["k"], found["label"]) == (1, 2, None)


@both_ways
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_gradient_has_the_arguments_dtype(dtype, cache):
    x = X.astype(dtype)
    assert_array_equal(gl.grad(lambda x: np.sum(x * X), cache=cache)(x), x, strict=True)


def test_a_network_agrees_with_autograd():
    autograd = pytest.importorskip("autograd")
    anp = pytest.importorskip("autograd.numpy")

    def loss(params, x, labels, np=np):
        for w, b in params:
            x = np.tanh(np.dot(x, w) + b)
        return np.mean(np.log(np.sum(np.exp(x), axis=1)) - x[np.arange(len(x)), labels])

    draw = np.random.default_rng(0).normal
    params = [(draw(size=(m, n)), draw(size=n)) for m, n in [(4, 5), (5, 3)]]
    data = draw(size=(6, 4)), np.array([0, 1, 2, 2, 1, 0])
    expected = autograd.grad(loss)(params, *data, anp)
    for ours, theirs in zip(gl.grad(loss)(params, *data), expected, strict=True):
        assert_allclose(ours[0], theirs[0], rtol=1e-10)
        assert_allclose(ours[1], theirs[1], rtol=1e-10)


@both_ways
def test_the_other_arguments_work_as_arrays_and_numbers(cache):
    def f(w, data, rate):
        y = data.copy()
        y[0] = w[1] ** 2
        return y.sum() * math.exp(rate) + data[np.argsort(w)] @ w + np.sinc(data * 0).sum()

    grad = gl.grad(f, cache=cache)
    for rate in (0.0, 1.0):
        assert_allclose(grad(X, X, rate), [-2, 1 - 4 * math.exp(rate), 3])


def test_another_argument_is_changed_in_place_as_without_grad():
    def f(w, h):
        h += w
        return np.sum(h**2)

    h = np.ones(3)
    assert_array_equal(gl.grad(f)(X, h), 2 * (X + 1))
    assert_array_equal(h, X + 1)


def test_a_constant_function():
    assert gl.value_and_grad(lambda x: x if x > 0 else 0)(-1.0) == (0, 0)


def test_bad_input():
    with pytest.raises(gl.ShapeError, match=r"scalar, not shape \(3,\)"):
        gl.grad(np.sin)(X)
    with pytest.raises(gl.ShapeError, match="tuple"):
        gl.grad(lambda x: (x, x))(1.0)
    with pytest.raises(gl.DTypeError, match="astype"):
        gl.grad(np.sum)(np.arange(3))
    with pytest.raises(gl.DTypeError, match="no number"):
        gl.grad(len)("text")
    with pytest.raises(gl.GraphError, match="argnums=1"):
        gl.grad(np.sin, 1)(1.0)
    with pytest.raises(gl.RuleError, match="GradientRegistry"):
        gl.grad(np.sin, rules={"Sin": "zero"})


@both_ways
@pytest.mark.parametrize("cut", [math.exp, hash, lambda x: gl.ops.leaky_relu(x, x)])
def test_a_wanted_gradient_is_never_cut(cut, cache):
    with pytest.raises(gl.SymbolicValueError, match="gradient of 'x'"):
        gl.grad(lambda x: x * cut(x), cache=cache)(3)


class TestNesting:
    @both_ways
    def test_higher_derivatives(self, cache):
        f = np.sin
        for expected in (np.cos, lambda x: -np.sin(x), lambda x: -np.cos(x), np.sin):
            f = gl.grad(f, cache=cache)
            assert_allclose([f(0.3), f(0.7)], expected(np.array([0.3, 0.7])), rtol=1e-14)

    def test_hessian_times_vector(self):
        def f(x):
            y = np.zeros(3)
            y[1:] = x[1:] ** 3
            return y.sum() + x[0] * x[1]

        v = np.array([1.0, 2.0, 3.0])
        hessian = np.array([[0, 1, 0], [1, 6 * X[1], 0], [0, 0, 6 * X[2]]])
        assert_allclose(gl.grad(lambda x: gl.grad(f)(x) @ v)(X), hessian @ v)

    def test_no_perturbation_confusion(self):
        assert gl.grad(lambda x: x * gl.grad(lambda y: x + y)(1.0))(1.0) == 1
        assert gl.grad(lambda x: x * gl.grad(lambda y: x * y)(x))(3.0) == 6
        assert gl.grad(lambda x: gl.grad(lambda a, b: a * b * b)(x, x))(3.0) == 6

    def test_gradient_through_steps_of_descent(self):
        def final(rate):
            w = X.copy()
            for _ in range(3):
                w -= rate * gl.grad(lambda w: w @ w / 2)(w)
            return w.sum()

        assert_allclose(gl.grad(final)(0.25), -3 * 0.75**2 * X.sum())

    def test_in_a_trace(self):
        graph = gl.trace(gl.grad(lambda x: x**3 if x > 0 else x), 2)
        assert gl.Session(graph).run(graph.outputs[0], {"x": 3}) == 27
        assert gl.Debugger(graph).grad("x") == 12
        with pytest.raises(gl.GuardError):
            gl.Session(graph).run(graph.outputs[0], {"x": -3})

    def test_on_a_graphs_outputs(self):
        x = gl.Graph().placeholder("x", "float64", (None,))
        grad = gl.grad(lambda v: np.sum(v * v * x))(x)
        assert_array_equal(gl.Session(x.graph).run(grad, {x: X}), 2 * X * X)


@both_ways
def test_rules_at_a_named_node(cache):
    def f(x):
        first = np.tanh(x)
        second = np.tanh(2 * x)
        return first + second

    rules = gl.GradientRegistry()
    grad = gl.grad(f, rules=rules, cache=cache)
    assert grad(0.0) == 3
    rules.use("Tanh", "zero", at="second")
    assert grad(0.0) == 1
    with rules.override(Tanh="reversed"):
        assert grad(0.0) == -1
    gl.rules.use("Add", "zero")
    assert grad(0.0) == 0


def test_the_function_runs_once_per_call_with_fresh_closures_and_draws():
    scale, rng = np.ones(1), np.random.default_rng(0)
    f = counted(lambda x: x * scale[0] * rng.normal())
    grad = gl.grad(f)
    first = grad(1.0)
    scale[0] = 2
    assert_array_equal([first, grad(1.0)], np.random.default_rng(0).normal(size=2) * [1, 2])
    assert f.calls == 2


class TestCache:
    def test_it_traces_once_per_shape_and_dtype(self):
        f = counted(lambda x: np.sum(x * x))
        grad = gl.grad(f, cache=True)
        for x, calls in [(X, 1), (X + 1, 1), (X[:2], 2), (X.astype("f4"), 3), (X * 2, 3)]:
            assert_array_equal(grad(x), 2 * x, strict=True)
            assert f.calls == calls

    def test_it_traces_again_when_a_guard_fails(self):
        f = counted(lambda x, n: sum(x * x if x > 0 else -x for _ in range(n)))
        grad = gl.grad(f, cache=True)
        for x, n, slope, calls in [(1, 1, 2, 1), (-1, 1, -1, 2), (2, 3, 12, 3), (5, 1, 10, 3)]:
            assert (grad(float(x), n), f.calls) == (slope, calls)

    def test_what_passes_through_is_part_of_the_key(self):
        grad = gl.grad(lambda x, f, twice: f(x) * (2 if twice else 1), cache=True)
        found = [grad(0.0, np.sin, False), grad(0.0, np.cos, False), grad(0.0, np.sin, True)]
        assert found == [1, 0, 2]

    def test_the_order_of_a_dict_does_not_mix_up_its_values(self):
        grad = gl.grad(lambda p: p["a"] * p["b"] ** 2, cache=True)
        assert grad({"a": 1.0, "b": 3.0}) == grad({"b": 3.0, "a": 1.0}) == {"a": 9, "b": 6}

    def test_closures_are_frozen(self):
        scale = X.copy()
        grad = gl.grad(lambda x: x @ scale, cache=True)
        grad(X)
        scale[:] = 0
        assert_array_equal(grad(X), X)

    def test_threads(self):
        grad = gl.grad(lambda x: x**2 if x > 10 else x**3, cache=True)
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(grad, map(float, range(40))))
        assert found == [2 * x if x > 10 else 3 * x * x for x in range(40)]


@both_ways
def test_results_never_alias(cache):
    grad = gl.grad(lambda a, b: np.sum(a + b), (0, 1), cache=cache)
    for _ in range(3):
        da, db = grad(X, X)
        da[0] = 7
        assert_array_equal(da, [7, 1, 1])
        assert_array_equal(db, [1, 1, 1])
        db[:] = 9


def test_a_choice_at_no_node_warns():
    def loss(x):
        h = gl.ops.relu(x)
        return gl.grad(np.sin)(x) + h

    rules = gl.GradientRegistry()
    rules.use("Round", "straight_through")  # for some other function
    rules.use("Relu", "zero", at="h")
    assert gl.grad(loss, rules=rules)(1.0) == -np.sin(1.0)
    rules.use("Relu", "zero", at="hidden")
    graph = gl.trace(loss, 1.0)
    with pytest.warns(gl.GraphlabWarning, match="'hidden'"):
        gl.grad(loss, rules=rules)(1.0)
    with pytest.warns(gl.GraphlabWarning, match="'hidden'"):
        gl.gradients(graph.outputs[0], "x", rules=rules)


@pytest.mark.parametrize("arguments", [(3,), (np.sin, "x"), (np.sin, 0.0)])
def test_what_is_no_function_or_position_is_refused(arguments):
    with pytest.raises(gl.GraphError):
        gl.grad(*arguments)


@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_a_shuffle_that_would_lose_rows_is_refused():
    rng = np.random.default_rng(0)

    def loss(x):
        y = x * x
        rng.shuffle(y)
        return y.sum()

    assert gl.grad(loss)(np.arange(4.0)).tolist() == [0, 2, 4, 6]
    with pytest.raises(gl.GraphError, match="permutation"):
        gl.grad(loss)(np.arange(8.0).reshape(4, 2))
