"""What a rule is handed, and what the engine does with its answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlab as gl

A = np.arange(1.0, 7.0).reshape(2, 3)
B = np.array([2.0, -1.0, 0.5])


@pytest.fixture(params=["known", "unknown sizes", "unknown rank"])
def ab(request, graph):
    """Inputs of shapes (2, 3) and (3,), of which the graph knows more or less."""

    def declared(value):
        return {"known": value.shape, "unknown sizes": (None,) * value.ndim}.get(request.param)

    return [graph.placeholder(n, "float64", declared(v)) for n, v in (("a", A), ("b", B))]


FEEDS = {"a": A, "b": B}


def test_a_typed_rule_sees_ports_by_name_and_none_sends_nothing(ab, rules, differentiate):
    rules.register("Mul", lambda op, grad: (grad * (op.a + op.b * op.y), None))
    da, db = differentiate(ab[0] * ab[1], ab, rules, FEEDS)
    assert_array_equal(da, A + B * A * B)
    assert db is None


def test_a_typed_rule_sees_attributes_by_name(graph, rules, differentiate):
    x = graph.variable("x", B)
    rules.register("Round", lambda op, grad: grad * op.decimals)
    assert_array_equal(differentiate(np.round(x, 4), [x], rules), [[4, 4, 4]])


def test_a_raw_rule_works_by_position(ab, rules, differentiate):
    seen = []

    @rules.register_raw("Sub")
    def by_position(op, grads):
        seen.append((op.name, op.type, dict(op.attrs), len(grads)))
        return [grads[0] * op.outputs[0], grads[0] * op.inputs[0]]

    da, db = differentiate(gl.ops.subtract(*ab, name="gap"), ab, rules, FEEDS)
    assert_array_equal(da, A - B)
    assert_array_equal(db, A.sum(0))
    assert seen == [("gap", "Sub", {}, 1)]


def test_a_class_in_place_of_op(graph, rules, differentiate):
    class Factors:
        def __init__(self, op):
            self.left, self.right = op.inputs

    rules.register("Mul", lambda f, grad: (grad * f.left, grad * f.right), inputs=Factors)
    a, b = graph.variable("a", 2.0), graph.variable("b", 5.0)
    assert differentiate(a * b, [a, b], rules) == [2, 5]


def test_one_rule_runs_on_arrays_and_on_outputs(graph, rules):
    seen = []
    rules.register("Exp", lambda op, grad: seen.extend([op.x, op.y, grad]))
    x = graph.variable("x", 1.0)
    y = np.exp(x) + np.exp(x) * x
    gl.Debugger(graph, y, rules=rules)
    assert {(type(value), value.shape) for value in seen} == {(np.ndarray, ())}
    seen.clear()
    gl.gradients(y, [x], rules=rules)
    assert {type(value) for value in seen} == {gl.Output}


def test_the_engine_sums_over_broadcast_axes_casts_and_accumulates(graph, rules, differentiate):
    rules.register("Mul", lambda op, grad: (grad * op.b, grad * op.a))
    column, a = graph.variable("column", np.float32([[1], [2]])), graph.variable("a", A)
    dcolumn, da = differentiate(column * a + a * a, [column, a], rules)
    assert_array_equal(dcolumn, np.float32([[6], [15]]), strict=True)
    assert_array_equal(da, np.array([[1], [2]]) + 2 * A)


@pytest.mark.parametrize(
    ("rule", "db"),
    [
        (lambda op, grad: (2, 3.0), [3, 3, 3]),
        (lambda op, grad: (grad.mean() * 2, op.b), B),
        (lambda op, grad: [2 * grad, op.a > 2], [1, 1, 2]),
        (lambda op, grad: (np.full((2, 3), 2), B), B),
    ],
    ids=["numbers", "input's shape", "broadcast shape", "arrays"],
)
def test_shapes_that_a_contribution_may_have(ab, rules, differentiate, rule, db):
    rules.register("Add", rule)
    found = differentiate(ab[0] + ab[1], ab, rules, FEEDS)
    assert_array_equal(found[0], np.full((2, 3), 2.0), strict=True)
    assert_array_equal(found[1], np.array(db, float), strict=True)


def test_a_python_number_does_not_widen_float32(graph, rules, differentiate):
    dtypes = []
    rules.register("Mul", lambda op, grad: dtypes.append((grad * op.b).dtype))
    x = graph.variable("x", np.float32(B))
    differentiate(x * 0.1, [x], rules)
    assert dtypes == [np.float32]


@pytest.mark.parametrize("raw", [False, True])
def test_a_list_port_takes_a_list(graph, rules, differentiate, raw):
    def rule(op, grad):
        return [op.inputs[0] * 2, None]

    (rules.register_raw if raw else rules.register)("Concat", rule)
    a, b = graph.variable("a", B), graph.variable("b", B[:2])
    da, db = differentiate(np.concatenate([a, b]), [a, b], rules)
    assert_array_equal(da, 2 * B)
    assert db is None


def test_a_list_port_beside_a_plain_one(graph, differentiate):
    def gradient(op, grad):
        return grad * sum(op.terms), [grad * op.k for _ in op.terms]

    scaled_sum = gl.define_op(
        "ScaledSum", lambda k, terms: k * sum(terms), inputs=("k", "*terms"), gradient=gradient
    )
    k, x = graph.variable("k", 3.0), graph.variable("x", 5.0)
    assert differentiate(scaled_sum(k, [x, x, 1.0]), [k, x]) == [11, 6]


@pytest.mark.parametrize("raw", [False, True])
def test_the_gradients_of_unused_outputs_arrive_as_zeros(graph, rules, differentiate, raw):
    def rule(op, grads):
        return [np.concatenate([grads[0] + 7, grads[1]])]

    (rules.register_raw if raw else rules.register)("Split", rule)
    x = graph.variable("x", B)
    assert_array_equal(differentiate(np.split(x, [1])[1] * 2, [x], rules), [[7, 2, 2]])


def test_nothing_is_not_zero(graph, differentiate):
    x = graph.variable("x", 0.0)
    assert differentiate(gl.ops.stop_gradient(np.sqrt(x)) + x, [x]) == [1]
    assert np.isnan(differentiate(0 * np.sqrt(x) + x, [x])).all()


def test_a_rule_may_update_its_gradient_in_place(graph, rules, differentiate):
    @rules.register("Neg")
    def in_place(op, grad):
        grad *= 5
        return grad

    x = graph.variable("x", B)
    assert_array_equal(differentiate(x + (-x), [x], rules), [[6, 6, 6]])


def test_a_rule_cannot_alter_the_recording(graph, rules):
    kept = np.ones(3)

    @rules.register("Exp")
    def vandal(op, grad):
        op.x[:] = op.y[:] = grad[:] = 0
        return kept

    x = graph.variable("x", B)
    gl.ops.exp(x, name="y") * 2
    debugger = gl.Debugger(graph, rules=rules)
    kept[:] = 9
    assert_array_equal([debugger.value("x"), debugger.value("y")], [B, np.exp(B)])
    assert_array_equal([debugger.grad("x"), debugger.grad("y")], [[1, 1, 1], [2, 2, 2]])


def test_a_python_if_works_in_the_debugger_only(graph, rules):
    rules.register("Relu", lambda op, grad: grad * 2 if op.x > 0 else None)
    x = graph.variable("x", 1.0)
    y = gl.ops.relu(x)
    assert gl.Debugger(graph, rules=rules).grad(x) == 2
    with pytest.raises(gl.RuleError, match="where"):
        gl.gradients(y, [x], rules=rules)
    with pytest.raises(gl.RuleError, match="where"):
        gl.grad(gl.ops.relu, rules=rules)(1.0)


def test_a_rule_may_call_grad(graph, rules, differentiate):
    rules.register("Round", lambda op, grad: grad * gl.grad(lambda v: np.sum(np.sin(v)))(op.x))
    x = graph.variable("x", B)
    assert_allclose(differentiate(np.round(x), [x], rules), [np.cos(B)])


def test_an_op_without_a_rule(graph, rules, differentiate):
    cube = gl.define_op("Cube", lambda x: x**3, inputs=("x",))
    x, other = graph.variable("x", 2.0), graph.variable("other", 1.0)
    y = cube(x, name="cubed") * other
    with pytest.raises(gl.MissingGradientError, match=r"Cube.*'cubed'.*test_dispatch\.py"):
        differentiate(y, [x])
    assert differentiate(y, [other]) == [8]
    rules.register("Cube", lambda op, grad: grad * 3 * op.x**2)
    assert differentiate(y, [x], rules) == [12]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda op, grad: 1 / 0, "ZeroDivisionError"),
        (lambda op, grad: op.x, "no port or attribute.*'x'"),
        (lambda op, grad: grad, "1 gradient, but there must be 2"),
        (lambda op, grad: (grad, grad, grad), "3 gradients"),
        (lambda op, grad: (grad.T, None), r"shape \(3, 2\).*\(2, 3\)"),
        (lambda op, grad: (op.b, None), r"shape \((3|None),\)"),
        (lambda op, grad: (grad[:1], None), r"shape \(1, 3\)"),
        (lambda op, grad: (None, grad[None]), r"shape \(1, "),
        (lambda op, grad: (None, grad[:, 0]), r"shape \(2,\)"),
        (lambda op, grad: ("text", None), "no usable gradient"),
        (lambda op, grad: (1j, None), "no usable gradient"),
    ],
)
def test_a_faulty_rule_is_named_with_its_node(ab, rules, differentiate, rule, message):
    rules.register("Add", rule, name="faulty")
    with pytest.raises(gl.RuleError, match=message) as raised:
        differentiate(gl.ops.add(*ab, name="total"), ab, rules, FEEDS)
    assert "'faulty' for Add (node 'total', made at test_dispatch.py:" in str(raised.value)


def test_only_a_broadcasting_op_may_return_a_wider_shape(ab, rules, differentiate):
    rules.register("Exp", lambda op, grad: grad * np.ones((2, 1)))
    with pytest.raises(gl.RuleError, match="shape"):
        differentiate(np.exp(ab[1]), ab[1:], rules, FEEDS)


def test_the_wrong_count_for_a_list_port(graph, rules, differentiate):
    rules.register("Concat", lambda op, grad: [grad])
    x = graph.variable("x", B)
    with pytest.raises(gl.RuleError, match="must be 2"):
        differentiate(np.concatenate([x, x]), [x], rules)
