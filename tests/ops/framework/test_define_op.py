"""A user's own ops."""

import inspect

import numpy as np
import pytest

import graphlab as gl
from tests.support.checks import Built, assert_same, check_gradients, check_like_numpy, uniform

X = uniform(2, 3)


def cube():
    return gl.define_op(
        "Cube", lambda x: x**3, inputs=("x",), gradient=lambda op, grad: 3 * op.x**2 * grad
    )


def test_it_computes_builds_and_is_differentiated(backend):
    function = cube()
    assert_same(function(X), X**3)
    built = Built(function, [X], backend=backend)
    assert (built.ys[0].operation.type, built.ys[0].shape) == ("Cube", (2, 3))
    assert_same(built.run(), X**3)
    check_gradients(built, order=2)


def test_no_op_is_left_over_from_another_test():
    with pytest.raises(gl.UnknownNameError):
        gl.op_spec("Cube")


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [("known", (2, 1)), ("unknown sizes", (None, 1)), ("unknown rank", None)],
)
def test_types_are_found_without_infer(shapes, expected):
    rows = gl.define_op("Rows", lambda x: x.sum(-1, keepdims=True), inputs="x")
    x = X.astype(np.float32)
    built = Built(rows, [x], shapes)
    assert built.ys[0].shape == expected
    assert_same(built.run(), x.sum(-1, keepdims=True))


def test_a_python_number_stays_weak():
    times = gl.define_op("Times", lambda a, b: a * b, inputs=("a", "b"))
    x = X.astype(np.float32)
    assert_same(Built(lambda x: times(x, 2.0), [x]).run(), x * 2.0)


def test_a_size_that_depends_on_the_data_needs_infer():
    guessed = gl.define_op("Positive", lambda x: x[x > 0], inputs="x")
    with pytest.raises(gl.OpError, match="infer="):
        Built(guessed, [X]).run()
    told = gl.define_op(
        "Positive", lambda x: x[x > 0], inputs="x", infer=lambda x: (x.dtype, [None])
    )
    assert_same(Built(told, [X]).run(), X[X > 0])


def test_attributes():
    affine = gl.define_op(
        "Affine",
        lambda x, scale, shift: scale * x + shift,
        inputs="x",
        attributes=["scale", gl.Attribute("shift", "float", 1.0)],
        gradient=lambda op, grad: grad * op.scale,
    )
    assert str(inspect.signature(affine)) == "(x, scale, shift=1.0, *, name=None)"
    spec = gl.op_spec("Affine")
    assert [a.name for a in spec.attributes] == ["scale"]
    assert [(a.name, a.default) for a in spec.optional_attributes] == [("shift", 1.0)]
    built = Built(lambda x: affine(x, 3, name="out"), [X])
    assert built.graph.operation("out").attrs == {"scale": 3, "shift": 1.0}
    assert_same(built.run(), 3 * X + 1)
    check_gradients(built)
    with pytest.raises(gl.DTypeError, match="scale"):
        affine(X)


@pytest.mark.parametrize("kind", [list, np.array])
def test_an_attribute_keeps_its_meaning_and_is_copied(kind):
    pick = gl.define_op("Pick", lambda x, rows: x[rows], inputs="x", attributes={"rows": None})
    rows = kind([1, 0])
    built = Built(lambda x: pick(x, rows), [X])
    rows[0] = 0
    assert_same(built.run(), X[[1, 0]])


def test_several_outputs_of_which_one_is_unused():
    both = gl.define_op(
        "SinCos",
        lambda x: (np.sin(x), np.cos(x)),
        inputs="x",
        outputs=("sin", "cos"),
        gradient=lambda op, grad: grad[0] * op.cos - grad[1] * op.sin,
    )
    assert_same(both(X), [np.sin(X), np.cos(X)])
    check_gradients(Built(both, [X]), order=2)
    check_gradients(Built(lambda x: both(x)[1], [X]))


def test_list_ports():
    scale_all = gl.define_op(
        "ScaleAll",
        lambda values, factor: [value * factor for value in values],
        inputs=("*values", "factor"),
        outputs="*scaled",
        gradient=lambda op, grad: (
            [g * op.factor for g in grad],
            sum(np.sum(g * value) for g, value in zip(grad, op.values, strict=True)),
        ),
    )
    built = Built(lambda a, b, c: scale_all([a, b, a], c), [X, uniform(2), np.array(2.0)])
    operation = built.ys[0].operation
    assert (operation.input_list_length("values"), operation.output_list_length("scaled")) == (3, 3)
    assert_same(built.run(), [2 * X, 2 * uniform(2), 2 * X])
    check_gradients(built)


def test_defining_it_again_replaces_it_for_new_nodes_only():
    graph, first = gl.Graph(), cube()
    x = graph.constant(2.0)
    old = first(x)
    second = gl.define_op("Cube", lambda x: x + 100, inputs="x")
    assert gl.Session(graph).run([old, second(x), first(x)]) == [8, 102, 102]
    assert gl.Session(graph).run(gl.gradients(old, x)) == [12]


def test_taking_a_built_in_name_leaves_operators_and_rules_right():
    mine = gl.define_op("Mul", lambda a, b: a - b, inputs=("a", "b"))
    assert mine(5.0, 3.0) == 2
    check_gradients(check_like_numpy(lambda x: np.sin(x) * x, X))


def test_it_can_stand_in_for_a_numpy_function():
    with pytest.raises(gl.UnsupportedOpError):
        Built(np.spacing, [X])
    gl.define_op("Sinc", np.sinc, inputs="x", implements=np.sinc)
    gl.define_op("Step", np.heaviside, inputs=("a", "b"), implements=np.heaviside)
    built = check_like_numpy(lambda x: [np.sinc(x), np.heaviside(x, 0.5)], X)
    assert [y.operation.type for y in built.ys] == ["Sinc", "Step"]
    with pytest.raises(gl.MissingGradientError, match="Sinc"):
        built.gradients(built.ys[0])


def test_a_kernel_may_work_in_place_and_reuse_its_buffer():
    buffer = np.empty((2, 3))

    def double(x):
        x *= 2
        buffer[...] = x
        return buffer

    function, x = gl.define_op("Double", double, inputs="x"), X.copy()
    assert_same(
        Built(lambda x: [function(x), function(x + 1), x], [x]).run(), [2 * X, 2 * X + 2, X]
    )
    assert_same(x, X)


def test_a_kernel_that_raises_is_named_and_chained():
    built = Built(gl.define_op("Broken", lambda x: {}["key"], inputs="x"), [X])
    with pytest.raises(gl.OpError, match=r"Broken \(node 'broken'.*KeyError") as caught:
        built.run()
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    "details", [{"forward": lambda x: None}, {"forward": lambda x: [x] * 3, "outputs": ("p", "q")}]
)
def test_a_kernel_that_returns_the_wrong_thing(details):
    function = gl.define_op("Odd", inputs="x", **details)
    for use in (function, lambda x: Built(function, [x]).run()):
        with pytest.raises(gl.GraphlabError, match="Odd"):
            use(X)


@pytest.mark.parametrize(
    "change",
    [
        {"name": ""},
        {"name": "Const"},
        {"forward": None},
        {"inputs": ()},
        {"inputs": 2},
        {"inputs": ("x", "x")},
        {"inputs": ("x", "y")},
        {"inputs": ("*a", "*b")},
        {"inputs": ("not a name",)},
        {"outputs": ()},
        {"attributes": ("name",)},
        {"attributes": ("lambda",)},
        {"attributes": {3: 1}},
        {"gradient": "zero"},
        {"infer": (float, ())},
    ],
    ids=str,
)
def test_bad_definitions(change):
    with pytest.raises(gl.GraphError):
        gl.define_op(**{"name": "Bad", "forward": np.sin, "inputs": ("x",), **change})
    with pytest.raises(gl.UnknownNameError):
        gl.op_spec("Bad")
