"""Arguments, guards, names and errors of gl.trace."""

import functools
import math
import threading
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlab as gl

X = np.arange(1.0, 7.0)


def value(graph, **feeds):
    return gl.Session(graph).run(graph.outputs[0], feeds)


def gradient(graph, name, **feeds):
    return gl.Session(graph).run(gl.gradients(graph.outputs[0], [name])[0], feeds)


def names(graph):
    return {op.name: op.type for op in graph.operations if op.type != "Const"}


class TestArguments:
    def test_arguments_become_inputs_with_examples_in_parameter_order(self):
        graph = gl.trace(lambda w, x, b: (w * x + b, {"more": [x]}), 2.0, b=X, x=np.float32(3))
        assert [x.operation.name for x in graph.inputs] == ["w", "x", "b"]
        assert [(x.dtype, x.shape) for x in graph.inputs[1:]] == [("f4", ()), ("f8", (6,))]
        assert_array_equal(value(graph), 6 + X)
        assert graph.outputs[1] is graph["x"]

    def test_nested_parameters(self):
        Layer = namedtuple("Layer", "w b")

        def model(params, *rest, **options):
            assert type(params) is OrderedDict
            return params["layers"][0].w * rest[0] + params["layers"][0].b * options["scale"]

        graph = gl.trace(model, OrderedDict(layers=[Layer(2.0, X)]), 5.0, scale=3.0)
        labels = ["params.layers.0.w", "params.layers.0.b", "rest.0", "scale"]
        assert [x.operation.name for x in graph.inputs] == labels
        assert_array_equal(value(graph), 10 + 3 * X)

    def test_bools_strings_none_and_callables_pass_through(self):
        seen = []

        def f(x, *others):
            seen.extend(others)
            return others[-1](x)

        graph = gl.trace(f, 1.0, True, "text", None, np.sin)
        assert seen == [True, "text", None, np.sin]
        assert len(graph.inputs) == 1

    def test_the_example_is_a_copy(self):
        x = X.copy()
        graph = gl.trace(np.square, x)
        x[:] = 0
        assert_array_equal(value(graph), X**2)

    @pytest.mark.parametrize("number", [2, 2.0])
    def test_python_numbers_are_weak(self, number):
        x = X.astype(np.float32)
        graph = gl.trace(lambda x, k: x * (k + 1) / 2, x, number)
        assert_array_equal(value(graph), x * 1.5, strict=True)

    def test_a_numpy_scalar_is_not_weak(self):
        assert value(gl.trace(np.multiply, X.astype(np.float32), np.float64(2))).dtype == "f8"

    def test_methods_partials_and_callable_objects(self):
        class Model:
            def scaled(self, x, k):
                y = np.zeros(2)
                y[0] = x * k
                return y

            def __call__(self, x):
                return self.scaled(x, 3)

        for function in (Model(), functools.partial(Model().scaled, k=3)):
            assert_array_equal(value(gl.trace(function, 1.0), x=2.0), [6, 0])

    def test_a_strided_argument_keeps_its_layout(self):
        def f(x):
            x.ravel()[0] = 0  # into a copy
            return x

        assert_array_equal(value(gl.trace(f, X.copy()[::2])), [1, 3, 5])

    def test_an_array_of_no_axes_is_changed_in_place(self):
        def f(x):
            alias = x
            x += 1
            return alias * isinstance(x, np.ndarray)

        assert value(gl.trace(f, np.array(2.0))) == 3

    def test_writing_to_an_array_that_was_passed_twice_is_refused(self):
        def f(a, b):
            a += 1
            return b

        x = X.copy()
        with pytest.raises(gl.GraphError, match=r"'a'.*shares.*'b'"):
            gl.trace(f, x, x[1:])
        assert_array_equal(value(gl.trace(f, x[::2], x[1::2])), X[1::2])

    def test_a_closure_that_changes_between_uses(self):
        def f(x):
            scale = plain_zeros(6)
            first = x + scale
            scale += 2
            return first * scale

        assert_array_equal(value(gl.trace(f, X)), 2 * X)

    def test_integer_labels_stay_feedable(self):
        graph = gl.trace(lambda x, labels: x[labels] @ np.eye(6)[labels], X, np.array([0, 1]))
        assert_array_equal(value(graph, labels=[5, 5]), [0, 0, 0, 0, 0, 12])

    def test_labels_that_index_a_closure_are_guarded(self):
        graph = gl.trace(lambda w, labels: w * X[labels], 2.0, np.array([0, 1]))
        assert_array_equal(value(graph, w=3.0), [3, 6])
        with pytest.raises(gl.GuardError, match="labels"):
            value(graph, labels=[1, 1])


COUNTS = {
    "range": lambda x, n: sum(x**i for i in range(n)),
    "range of n - 1": lambda x, n: sum(x * i for i in range(n - 1, 4)),
    "index": lambda x, n: x[n],
    "slice": lambda x, n: x[: n // 2 + 1],
    "index of a closure": lambda x, n: x * X[n],
    "index of a list": lambda x, n: [x, x * 2, x * 3, x * 4][n],
    "axis": lambda x, n: x.reshape(1, 2, 3, 1).sum(axis=n),
    "reshape": lambda x, n: x.reshape(n, -1),
    "arange": lambda x, n: x[0] * np.arange(n),
    "zeros": lambda x, n: x[0] + np.zeros((n, n + 1)),
    "linspace": lambda x, n: x[0] * np.linspace(0, 1, n),
    "eye": lambda x, n: x[0] * np.eye(n),
    "split": lambda x, n: np.split(x, n)[0],
    "repeated list": lambda x, n: x * len([0] * n + n * [0]),
    "dict": lambda x, n: x * {2: 5, 3: 7}[n],
    "set": lambda x, n: x * (n in {2}),
    "text": lambda x, n: x * {"W2": 5, "W3": 7}[f"W{n}"],
    "bits": lambda x, n: x * (1 << n),
    "math": lambda x, n: x / math.sqrt(n) * math.factorial(n),
    "seed": lambda x, n: x * np.random.default_rng(n).normal(),
}


class TestPythonInts:
    def test_an_int_is_differentiable(self):
        graph = gl.trace(lambda x: x**2 + x / 2, x=3)
        assert (value(graph), gradient(graph, "x"), value(graph, x=0.5)) == (10.5, 6.5, 0.5)

    def test_printing_does_not_cut_its_gradient(self, capsys):
        def f(x, y):
            print(x, f"{x + 1:d} {x * y:.2f}")
            return x * x * y

        graph = gl.trace(f, 3, 0.5)
        assert capsys.readouterr().out == "3 4 1.50\n"
        assert gradient(graph, "x", y=2.0) == 12

    @pytest.mark.parametrize("use", COUNTS)
    def test_a_count_is_fixed_with_a_guard(self, use):
        graph = gl.trace(COUNTS[use], X, 2)
        assert_allclose(value(graph, x=X * 2, n=2), COUNTS[use](X * 2, 2), rtol=1e-15)
        with pytest.raises(gl.GuardError, match=r"test_trace\.py:\d+"):
            value(graph, n=4)

    def test_a_fixed_int_has_no_gradient_rather_than_part_of_one(self):
        graph = gl.trace(lambda x, n: sum(x for _ in range(n)) / n, 1.5, 3)
        assert (gradient(graph, "x"), gradient(graph, "n")) == (1, None)

    def test_arithmetic_on_ints_gives_ints(self):
        def f(n):
            numbers = [n, n - 1, -n * 2, n // 2, n % 2, n**2, abs(n), n / 1, n**-1, n + 0.0]
            return n * sum(2**i * isinstance(number, int) for i, number in enumerate(numbers))

        assert value(gl.trace(f, 3)) == f(3)

    def test_ints_too_large_for_a_float_are_refused(self):
        def random_number(seed):
            return (seed * 1103515245 + 12345) % 2**31

        with pytest.raises(gl.DTypeError, match=r"int\(n\)"):
            gl.trace(random_number, 2**30 + 1)
        graph = gl.trace(lambda seed: random_number(int(seed)), 2**30 + 1)
        assert value(graph) == random_number(2**30 + 1)

    def test_a_float_is_no_count(self):
        with pytest.raises(gl.DTypeError, match="not an integer"):
            gl.trace(lambda x: sum(range(x)), 2.0)


class TestGuards:
    def test_if(self):
        def f(x):
            if x > 0:
                return x * 2
            return x * 3

        graph = gl.trace(f, 1.0)
        assert value(graph, x=5.0) == 10
        for fetch in (value, functools.partial(gradient, name="x")):
            with pytest.raises(gl.GuardError, match="if x > 0:"):
                fetch(graph, x=-1.0)

    def test_while(self):
        def f(x):
            while x > 1:
                x = x / 2
            return x

        graph = gl.trace(f, 5.0)
        assert (value(graph, x=7.0), gradient(graph, "x")) == (7 / 8, 1 / 8)
        for x in (3.0, 9.0):
            with pytest.raises(gl.GuardError):
                value(graph, x=x)

    def test_a_size_that_depends_on_the_data(self):
        graph = gl.trace(lambda x: x.sum() / len(x[x > 3]), X)
        assert value(graph, x=X[::-1]) == 7
        with pytest.raises(gl.GuardError):
            value(graph, x=X + 1)

    def test_an_index_error_that_the_function_catches(self):
        def f(x, i):
            try:
                return x[i]
            except IndexError:
                return -x[0]

        graph = gl.trace(f, X, np.int64(9))
        assert gl.Debugger(graph).value("f") == -1
        with pytest.raises(gl.GuardError):
            value(graph, i=2)

    def test_int_of_a_float(self):
        graph = gl.trace(lambda x: x - int(x) + math.floor(x), 2.25)
        assert (value(graph, x=2.5), gradient(graph, "x")) == (2.5, 1)
        with pytest.raises(gl.GuardError):
            value(graph, x=3.5)

    def test_stop_gradient_frees_a_number_for_python(self):
        graph = gl.trace(lambda x: x * math.exp(gl.ops.stop_gradient(x)), 1.0)
        assert gradient(graph, "x") == math.e
        with pytest.raises(gl.GuardError):
            value(graph, x=2.0)


class TestNames:
    def test_variables_name_the_nodes(self):
        def loss(w, x, b, y):
            z = w * x + b
            p = gl.ops.sigmoid(z)
            error = p - y
            return np.square(error)

        graph = gl.trace(loss, w=2.0, x=-1.0, b=3.0, y=0.0)
        computed = {"mul": "Mul", "z": "Add", "p": "Sigmoid", "error": "Sub", "loss": "Square"}
        assert names(graph) == dict.fromkeys("wxby", "Placeholder") | computed
        assert set(graph.nx) == set(names(graph))
        source = graph.operation("p").source
        assert (source.file, source.line) == (__file__, loss.__code__.co_firstlineno + 2)

    def test_the_last_assignment_keeps_the_bare_name(self):
        def f(x):
            h = np.sin(x)
            h = np.cos(h)
            h *= 2
            return h

        assert names(gl.trace(f, X)) == {"x": "Placeholder", "h_1": "Sin", "h_2": "Cos", "h": "Mul"}

    def test_an_argument_keeps_its_name(self):
        def f(x):
            x = np.sin(x)
            x = np.cos(x)
            return -x

        assert names(gl.trace(f, X)) == {"x": "Placeholder", "x_1": "Sin", "x_2": "Cos", "f": "Neg"}

    def test_a_variable_beats_an_unnamed_node_of_its_type(self):
        def f(x):
            tanh = np.exp(np.tanh(x))
            return -tanh

        assert names(gl.trace(f, X))["tanh"] == "Exp"

    def test_helpers_and_explicit_names(self):
        def layer(v):
            pre = v * 2
            out = np.tanh(pre)
            return out

        def f(x):
            hidden = layer(x)
            y = gl.ops.relu(hidden, name="chosen")
            return y

        expected = {"x": "Placeholder", "pre": "Mul", "hidden": "Tanh", "chosen": "Relu"}
        assert names(gl.trace(f, X)) == expected

    def test_closures_and_buffers(self):
        def f(x):
            ramp = np.arange(6.0)
            y = np.zeros(6)
            y[0] = X @ x + ramp @ x
            return y

        graph = gl.trace(f, X * 2)
        assert_array_equal(gl.Session(graph).run("X"), X)
        assert_array_equal(gl.Session(graph).run("ramp"), X - 1)
        assert graph.outputs[0] is graph["y"]


def plain_zeros(shape):
    """As compiled code would make it, unseen."""
    return np.frombuffer(bytearray(8 * math.prod(np.atleast_1d(shape)))).reshape(shape)


def into_plain_array(x):
    y = plain_zeros(6)
    y[0] = x[0]
    return y


def out_to_plain_array(x):
    y = plain_zeros(6)
    np.negative(x, out=y)
    y[y < 0] = 0
    return y


def plain_alias(x):
    total = alias = plain_zeros(6)
    total += x
    return x * (alias > 0)


def plain_view(x):
    rows = plain_zeros((2, 6))
    row = rows[0]
    row += x
    return x * rows.argmax()


def buffer_read_behind_our_back(x):
    y = np.zeros(6)
    y += x
    z = np.zeros(6)
    z[:] = y
    return x * float(np.ones(6).base.dot(z))


class TestErrors:
    @pytest.mark.parametrize("convert", [float, math.exp, lambda x: np.float64(x)])
    def test_leaving_the_graph_with_a_float_is_refused(self, convert):
        with pytest.raises(gl.SymbolicValueError, match=r"gradient of 'x'.*fetched by running"):
            gl.trace(lambda x: convert(x * 2), 1.0)

    @pytest.mark.parametrize(
        "function",
        [
            into_plain_array,
            out_to_plain_array,
            plain_alias,
            plain_view,
            buffer_read_behind_our_back,
        ],
    )
    def test_a_write_that_cannot_be_followed_is_refused(self, function):
        with pytest.raises(gl.GraphlabError, match=r"test_trace\.py:\d+(.|\n)*np\.zeros_like"):
            gl.trace(function, X)

    def test_a_write_into_a_closure_is_refused_and_leaves_it_alone(self):
        state = X.copy()
        with pytest.raises(gl.GraphError, match="used elsewhere"):
            gl.trace(lambda x: np.add(state, x, out=state), X)
        assert_array_equal(state, X)

    @pytest.mark.parametrize(
        ("function", "name"),
        [
            (np.sort_complex, "np.sort_complex"),
            (np.fft.fft, "np.fft.fft"),
            (lambda x: np.nextafter(x, 0), "nextafter"),
            (lambda x: np.histogram_bin_edges(np.ones(2), x[0]), "np.histogram_bin_edges"),
            (lambda x: x.partition(0), "partition"),
        ],
    )
    def test_a_missing_function_is_named_with_how_to_add_it(self, function, name):
        with pytest.raises(gl.UnsupportedOpError, match="define_op") as raised:
            gl.trace(function, np.eye(2))
        assert name in str(raised.value)

    def test_a_missing_function_can_be_added(self):
        def gradient_of_sinc(op, grad):
            return grad * (np.cos(np.pi * op.x) - op.y) / op.x

        gl.define_op("Sinc", np.sinc, inputs=("x",), gradient=gradient_of_sinc, implements=np.sinc)
        assert_allclose(gradient(gl.trace(lambda x: np.sinc(x), 0.5), "x"), -4 / np.pi)

    @pytest.mark.parametrize("function", [math.exp, np.spacing])
    def test_a_refusal_that_the_function_catches_gives_a_warning(self, function):
        def f(x):
            try:
                return function(x)
            except Exception:
                return x

        with pytest.warns(gl.GraphlabWarning, match="caught an error that only tracing raises"):
            gl.trace(f, 1.0)

    @pytest.mark.parametrize("written", [0, 1])
    def test_a_view_cannot_go_stale(self, written):
        def f(view, x):
            y = np.zeros_like(x)
            both = y, view(y)
            both[written][...] = x
            return both

        x = np.array([[1.0, 2], [3, 4]])
        graph = gl.trace(f, np.rot90, x)
        assert_array_equal(gl.Session(graph).run(graph.outputs), f(np.rot90, x))
        untrimmed = {"trim": ""} if np.__version__.startswith("2.1.") else {"axis": ()}
        with pytest.raises(gl.GraphError, match="copy"):  # graphlab lacks this for a matrix
            gl.trace(f, lambda y: np.trim_zeros(y, **untrimmed), x)

    def test_floats_are_not_added_into_integers(self):
        def f(x):
            total = np.zeros(6, int)
            total += x
            return total

        with pytest.raises(gl.DTypeError, match="float64 into an array of int64"):
            gl.trace(f, X)

    def test_a_broadcast_array_is_read_only(self):
        with pytest.raises(gl.GraphError, match="read-only"):
            gl.trace(lambda x: np.broadcast_to(x, (2, 6))[0].fill(0), X)

    def test_the_truth_of_an_array(self):
        with pytest.raises(gl.ShapeError, match="any"):
            gl.trace(lambda x: x if x > 0 else -x, X)

    def test_no_function_or_no_result(self):
        with pytest.raises(gl.GraphError, match="Only a function"):
            gl.trace(X)
        with pytest.raises(gl.GraphError, match="returned None"):
            gl.trace(lambda x: None, X)

    def test_a_tensor_kept_from_an_earlier_trace(self):
        kept = []
        gl.trace(lambda x: kept.append(x) or x, 1.0)
        with pytest.raises(gl.GraphError, match="earlier trace"):
            gl.trace(lambda x: x * kept[0], 1.0)
        with pytest.raises(gl.SymbolicValueError):
            bool(kept[0])

    def test_everything_is_restored_after_an_exception(self):
        kept = []

        def f(x):
            kept.append(np.zeros(6))
            kept[0][:] = x
            raise KeyError("mine")

        with pytest.raises(KeyError, match="mine"):
            gl.trace(f, X)
        assert np is numpy is __import__("numpy")
        assert_array_equal(kept[0], X)
        assert type(kept[0] * 2) is type(gl.ops.relu(X)) is np.ndarray


class TestThreads:
    def test_traces_overlap(self):
        barrier = threading.Barrier(3, timeout=30)

        def f(x, k):
            barrier.wait()
            y = np.zeros(6)
            y[0] = x[1] * k
            barrier.wait()
            return y + np.ones(6)

        with ThreadPoolExecutor(3) as pool:
            *graphs, plain = pool.map(
                lambda k: gl.trace(f, X, k) if k else f(X, 5), [1.0, 2.0, None]
            )
        assert [value(graph)[0] for graph in graphs] == [3, 5]
        assert type(plain) is np.ndarray
        assert plain[0] == 11
        assert np is __import__("numpy")

    def test_the_function_may_not_hand_its_tensors_to_another_thread(self):
        def double_first_row(x):
            row = x[0]
            row *= 2

        def f(x):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(double_first_row, x).result()
            return x

        with pytest.raises(gl.GraphError, match="thread"):
            gl.trace(f, np.ones((2, 2)))
