"""check_gradients blames the rules that are wrong, and no others."""

import io

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.analysis.gradcheck import check_rules
from tests.interop.tensorflow.test_cases import CASES, load
from tests.ops.test_samples import SLOPED
from tests.support.checks import Built, uniform
from tests.support.planted import assert_blames_planted, blamed, verdicts

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on empty axes
LARGEST = {  # but Pad's other samples are built from other ops
    case.op_type: case
    for case in sorted(SLOPED, key=lambda c: sum(a.size for a in c.arrays()))
    if case.op_type != "Pad" or case.id == "Pad-0"
    if case.op_type != "NullSpaces"  # whose vectors are not unique, and so count as a surrogate
}


@pytest.mark.parametrize("op_type", LARGEST)
def test_a_wrong_sign_in_each_op_type(op_type):
    built = Built(LARGEST[op_type], LARGEST[op_type].arrays("float32"))
    debugger = gl.Debugger(built.graph, built.ys[0], built.feeds())
    assert set(verdicts(debugger)) == {"ok"}
    assert_blames_planted(debugger, [op_type], [-1])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("case", SLOPED, ids=lambda case: case.id)
def test_a_wrong_sign_or_factor_in_every_sample(case, dtype):
    built = Built(case, case.arrays(dtype))
    debugger = gl.Debugger(built.graph, built.weighted_sum(built.ys), built.feeds())
    is_nan = np.isnan(debugger.value(debugger.loss))  # the variance of nothing
    assert set(verdicts(debugger)) <= {"ok", "unchecked" if is_nan else "ok"}
    types = {operation.type for operation in built.graph.operations}
    assert_blames_planted(debugger, types & {case.op_type}, [-1, 2])


def layers(w, x):
    first = x @ w
    second = np.tanh(first) @ w
    return second.sum()


@pytest.mark.parametrize("rows", [3, 4], ids=["square", "does not fit"])
def test_a_missing_transpose(rows, backend):
    graph = gl.trace(layers, uniform(3, 3), uniform(rows, 3, seed=1))
    debugger = gl.Debugger(graph, backend=backend)
    debugger.rules.register("MatMul", lambda op, grad: (grad @ op.b.T, op.a @ grad), name="flat")
    checks = gl.check_gradients(debugger)
    assert [check.verdict for check in checks] == ["ok", "wrong", "ok", "wrong"]
    assert [check.operation.name for check in checks.wrong] == ["second", "first"]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (lambda op, grad: -grad * op.y, "wrong sign"),
        (lambda op, grad: 2 * grad * op.y, "2 times the true"),
        (lambda op, grad: 1.002 * grad * op.y, "1.002 times the true"),
        (lambda op, grad: op.y, "ignores the upstream"),
        (lambda op, grad: abs(grad) * op.y, "input x"),
        (lambda op, grad: None, "nothing"),
        (lambda op, grad: grad * np.nan, "NaN"),
        (lambda op, grad: grad * op.z, "raised AttributeError"),
    ],
)
def test_it_says_how_a_rule_is_wrong_where_the_upstream_is_1(rule, said):
    debugger = gl.Debugger(gl.trace(lambda x: np.exp(x), 0.3))
    debugger.rules.register("Exp", rule, name="mine")
    (check,) = gl.check_gradients(debugger)
    assert check.verdict == "wrong" and said in check.message and "'mine'" in check.message


def test_a_rule_that_clips_a_large_upstream_gradient():
    debugger = gl.Debugger(gl.trace(lambda x: 500 * np.exp(x), 0.3))
    debugger.rules.register("Exp", lambda op, grad: np.clip(grad, -5, 5) * op.y, name="mine")
    assert verdicts(debugger) == ["ok", "wrong"]


def test_one_wrong_element_among_many():
    debugger = gl.Debugger(gl.trace(lambda x: np.exp(x), uniform(200, 200)))

    @debugger.rules.register("Exp")
    def forgets_one(op, grad):
        grad[7, 7] = 0
        return grad * op.y

    assert verdicts(debugger) == ["wrong"]


KINKS = {
    "Relu": (ops.relu, [0.0, 1.0, -1.0]),
    "Abs": (np.abs, 0.0),
    "Max": (np.max, [2.0, 2.0, 1.0]),
    "Maximum": (lambda x: np.maximum(x, 1.0), 1.0),
    "Clip": (lambda x: np.clip(x, 0, 1), [1.0, 0.5]),
    "Sqrt": (np.sqrt, [0.0, 4.0]),
    "Log": (np.log, 0.0),
    "Norm": (np.linalg.norm, [0.0, 0.0]),
    "Std": (np.std, [1.0, 1.0, 1.0]),
}


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("op_type", KINKS)
def test_a_kink_is_no_fault_and_shelters_none(op_type, dtype):
    function, x = KINKS[op_type]
    debugger = gl.Debugger(gl.trace(lambda x: function(x), np.array(x, dtype)))
    assert verdicts(debugger) == ["kink"]

    @debugger.rules.register(op_type)
    def negated(op, grad):
        return op.default_rule(-grad)

    assert verdicts(debugger) == ["wrong"]


def test_another_choice_at_a_kink_is_a_kink():
    debugger = gl.Debugger(gl.trace(lambda x: ops.relu(x), np.array([0.0, 1.0, -1.0])))
    debugger.rules.register("Relu", lambda op, grad: grad * (op.x >= 0), name="right_slope")
    assert verdicts(debugger) == ["kink"]


def test_a_tie_that_is_straight_along_every_line():
    def gradient(op, grad):
        return grad * (np.arange(3) == np.argsort(op.x)[1])

    median = gl.define_op("Median", np.median, inputs=("x",), gradient=gradient)
    assert verdicts(lambda x: median(x), np.ones(3)) == ["kink"]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (np.sin, 1e7),
        (np.log, 1e-30),
        (np.exp, [-700.0, 0.0, 700.0]),
        (np.tanh, [19.0, -40.0]),
        (np.arccos, 1 - 1e-7),
        (ops.relu, [1e-12, -1e-12]),
        (ops.relu, [-1.0, -2.0]),
        (ops.softmax, [0.0, 1.0, -np.inf]),
        (ops.log_softmax, [0.0, 40.0, -1e30]),
        (ops.layer_norm, [1000.0, 1000.001, 999.998]),
        (lambda x: x + 1, 1e-30),
        (lambda x: x + 1e20, 1.0),
        (lambda x: x + np.array([0, -3e38]), [1.0, 2.0]),
        (lambda x: x**3, 0.0),
        (lambda x: x - x, 1.0),
        (lambda x: np.round(x, 3), 0.1232),
        (lambda x: np.round(x, 7), 0.12345672),
        (np.floor, 1e7 + 0.5),
        (lambda x: x.astype("float16"), [1e-9, 0.3]),
        (lambda x: np.concatenate([x + i for i in range(20)]), [0.5]),
    ],
)
def test_awkward_numbers(function, x):
    debugger = gl.Debugger(gl.trace(lambda x: function(x), np.array(x)))
    assert set(verdicts(debugger)) == {"ok"}
    assert_blames_planted(debugger, [debugger.loss.operation.type], [2])


def test_surrogates_are_those_that_say_so():
    def loss(x):
        return ops.stop_gradient(x) * np.round(x)

    debugger = gl.Debugger(gl.trace(loss, 1.3))
    assert verdicts(debugger) == ["ok", "ok", "surrogate"]
    debugger.rules.register("StopGradient", lambda op, grad: op.default_rule(grad), name="same")
    assert verdicts(debugger) == ["ok", "ok", "surrogate"]
    debugger.rules.use("Round", "straight_through")
    assert verdicts(debugger)[1] == "surrogate"
    debugger.rules.register("Round", lambda op, grad: grad, name="mine")
    assert verdicts(debugger)[1] == "wrong"
    debugger.rules.register("Round", lambda op, grad: grad, name="mine", surrogate=True)
    assert verdicts(debugger)[1] == "surrogate"


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("hidden", [False, True], ids=["openly", "inside"])
@pytest.mark.parametrize("factor", [1, 2])
def test_a_kernel_that_rounds(dtype, hidden, factor):
    def forward(x):
        y = np.log(1 + np.exp(x.astype("float32" if hidden else dtype)))
        return y.astype(x.dtype) if hidden else y

    def gradient(op, grad):
        return factor * grad * ops.sigmoid(op.x)

    softplus = gl.define_op("MySoftplus", forward, inputs=("x",), gradient=gradient)
    x = np.linspace(-25, 5, 60).astype(dtype)
    assert verdicts(lambda x: softplus(x), x) == ["ok" if factor == 1 else "wrong"]


def test_what_cannot_be_checked_says_why():
    rng = np.random.default_rng(0)
    noisy = gl.define_op(
        "Noisy", lambda x: x * rng.random(x.shape), inputs=("x",), gradient=lambda op, grad: grad
    )
    bare = gl.define_op("Bare", np.sin, inputs=("x",))
    for function, said in [(noisy, "every run"), (bare, "no rule"), (np.sqrt, "NaN")]:
        (check,) = gl.check_gradients(lambda x, f=function: f(x), -np.ones(50))
        assert check.verdict == "unchecked" and said in check.message


def test_an_op_with_no_gradient_by_design():
    graph = gl.Graph()
    start = graph.variable("start", 0.5)
    y = ops.dynamic_range(start, 3.2, 1.0)
    assert verdicts(y) == ["surrogate"]


def test_an_unfed_graph_is_an_error_not_a_pass():
    graph = gl.Graph()
    y = ops.exp(graph.placeholder("x", "float64", ()))
    with pytest.raises(gl.FeedError, match="x"):
        gl.check_gradients(y)
    assert verdicts(y, x=1.0) == ["ok"]


def looping(w, x):
    def body(i, h):
        return i + 1, ops.cond(i < 2, lambda: np.sin(h * w), lambda: h - w)

    _, h = ops.while_loop(lambda i, h: i < 5, body, (0, x))
    return ops.cond(h < 0, lambda: h * h, lambda: np.exp(h))


def test_loops_and_branches():
    debugger = gl.Debugger(gl.trace(looping, 0.7, 0.4))
    checks = gl.check_gradients(debugger)
    stepped = [step.operation for step in debugger.steps if step.phase == "backward"]
    assert [check.operation for check in checks] == list(dict.fromkeys(stepped))
    assert {check.verdict for check in checks} == {"ok"}
    types = {operation.type for operation in stepped}
    assert "Sin" in types and "Exp" not in types
    routing = ["Switch", "Merge", "Enter", "Exit", "NextIteration"]
    assert assert_blames_planted(debugger, routing, [2]) == len(routing)


def test_a_rule_that_is_wrong_in_one_iteration():
    debugger = gl.Debugger(gl.trace(looping, 0.7, 0.4))

    @debugger.rules.register("Sin")
    def late(op, grad):
        return grad * np.cos(op.x) * (2 if op.x < 0.25 else 1)

    (check,) = gl.check_gradients(debugger).wrong
    assert "Iteration 1" in check.message


def test_the_debugger_stays_as_it_was():
    debugger = gl.Debugger(gl.trace(layers, uniform(3, 3), uniform(2, 3)))
    debugger.rules.register("Tanh", lambda op, grad: np.multiply(grad, 2, out=grad), name="mine")
    steps, grad, value = debugger.steps, debugger.grad("w"), debugger.value("first")
    debugger.seek(1)
    assert repr(gl.check_gradients(debugger)) == repr(gl.check_gradients(debugger))
    assert debugger.position == 1 and debugger.steps is steps
    debugger.run()
    assert (debugger.grad("w") == grad).all() and (debugger.value("first") == value).all()


def test_only_some_nodes():
    debugger = gl.Debugger(gl.trace(layers, uniform(3, 3), uniform(2, 3)))
    debugger.rules.register(
        "MatMul", lambda op, grad: op.default_rule(-grad), activate=False, name="m"
    )
    debugger.rules.use("MatMul", "m", at="first")
    checks = check_rules(debugger, ["first", debugger.graph.operation("second"), "w"])
    assert [check.verdict for check in checks] == ["wrong", "ok", "unchecked"]
    assert blamed(debugger) == {checks[0].operation}


def test_printing():
    graph = gl.Graph()
    y = ops.exp(ops.sin(graph.variable("w", 1.0)), name="<b>")
    debugger = gl.Debugger(graph, y)
    checks = gl.check_gradients(debugger)
    assert str(checks) == "The rules of 2 nodes: 2 ok."
    checks.raise_for_errors()
    debugger.rules.register("Exp", lambda op, grad: -grad * op.y, name="mine")
    checks = gl.check_gradients(debugger)
    assert "1 wrong, 1 ok" in str(checks) and "test_gradcheck.py" in str(checks)
    assert "<td" in checks._repr_html_() and "&lt;b&gt;" in checks._repr_html_()
    with pytest.raises(gl.RuleError, match="wrong sign"):
        checks.raise_for_errors()


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(CASES))
def test_no_rule_of_a_tensorflow_graph_is_wrong(name, tmp_path):
    case, graph = load(name, tmp_path)
    for file in (file for file in CASES[name].iterdir() if file.name.endswith(".npz")):
        run = np.load(io.BytesIO(file.read_bytes()))
        feeds = {name: run[f"feed{k}"] for k, name in enumerate(case["feeds"])}
        if case["loss"]:
            assert not blamed(gl.Debugger(graph, case["loss"], feeds, case["wrt"]))


def test_a_rule_that_runs_out_of_memory_is_not_called_wrong():
    def greedy(op, grad):
        raise MemoryError

    debugger = gl.Debugger(gl.trace(np.tanh, 0.5))
    debugger.rules.register("Tanh", greedy)
    assert verdicts(debugger) == ["unchecked"]
    report = gl.diagnose(debugger)
    assert not report.findings and "MemoryError" in str(report.error)
