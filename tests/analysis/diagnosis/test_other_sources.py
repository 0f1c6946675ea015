"""NumPy functions, graphs with loops and branches, ONNX and TensorFlow."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graphlab as gl
from graphlab import ops
from tests.support.faults import serious

RNG = np.random.default_rng(0)
X, W, Y = RNG.normal(size=(6, 3)), RNG.normal(size=3), RNG.normal(size=6)


def only(thing, *args):
    (finding,) = serious(thing, *args)
    return finding


def distance(w, x):
    squares = np.square(x - w).sum(1)
    lengths = np.sqrt(squares)  # culprit
    return lengths.mean()


def logistic(w, x, y):
    p = 1 / (1 + np.exp(-(x @ w)))
    wrong = np.log(1 - p)  # culprit
    return -np.mean(y * np.log(p) + (1 - y) * wrong)


def rounded(w, x, y):
    levels = np.round(w)  # culprit
    return np.mean((x @ levels - y) ** 2)


def column(w, x, y):
    error = x @ w - y  # culprit
    return np.mean(error**2)


def dead(w, x, y):
    h = np.maximum(x @ w - 100, 0)  # culprit
    return np.mean((h - y) ** 2)


def squashed(h):
    for _ in range(12):
        h = ops.sigmoid(h)  # culprit
    return h.sum()


def chaotic(h):
    for _ in range(40):
        h = np.sin(4 * h)  # culprit
    return h.sum()


def centred(w, x):
    h = x @ w
    h = h - h.mean(axis=1)  # culprit
    return np.square(h).mean()


FAULTS = [
    ("non-finite-gradient", distance, X[2], X),
    ("non-finite-value", logistic, np.full(3, 20.0), 1 + np.abs(X), np.ones(6)),
    ("disconnected", rounded, W, X, Y),
    ("broadcast", column, W[:, None], X, Y),
    ("zero-gradient", dead, W, X, Y),
    ("vanishing", squashed, W),
    ("exploding", chaotic, W),
    ("broadcast", centred, X.T, X),
]


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case[1].__name__)
def test_a_numpy_function_on_each_backend(case, backend):
    kind, function, *args = case
    finding = only(gl.Debugger(gl.trace(function, *args), backend=backend))
    assert finding.kind == kind
    assert finding.source.text.endswith("# culprit")


def test_arguments_that_are_data_need_no_gradient():
    def loss(w, x, labels, unused, threshold):
        score = x @ w
        signed = np.where(labels > threshold, score, -score)
        return np.mean(signed * ops.stop_gradient(score))

    assert serious(loss, W, X, Y, X, 0.5) == []


def looped(step, trips):
    def loss(x):
        _, h = ops.while_loop(lambda i, h: i < trips, lambda i, h: (i + 1, step(h)), [0, x])
        return h.sum()

    return loss


def test_a_nan_in_a_loop_names_its_iteration(backend):
    debugger = gl.Debugger(gl.trace(looped(np.log, 5), np.array([1e9, 2.0])), backend=backend)
    finding = only(debugger)
    assert (finding.operation.type, finding.element) == ("Log", (1,))
    assert "In iteration 2" in finding.message  # log 2 = 0.69, whose log is negative
    debugger.seek(finding.position)
    assert float(debugger.value(finding.tensor)[finding.element]) == np.log(np.log(2))


def test_an_infinite_slope_in_a_loop():
    finding = only(looped(np.sqrt, 3), np.array([0.0, 2.0]))
    assert (finding.kind, finding.operation.type) == ("non-finite-gradient", "Sqrt")


def test_drift_in_a_loop():
    assert only(looped(ops.sigmoid, 20), W).kind == "vanishing"
    assert only(looped(lambda h: 2 * np.abs(h) - 1, 20), W / 3).kind == "exploding"
    assert serious(looped(np.sin, 20), W) == []


def test_an_iteration_that_converges_is_healthy():
    def root(a):
        x = a + 3
        for _ in range(6):
            x = (x + a / x) / 2
        return x

    assert serious(root, 2.0) == []


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: ops.while_loop(lambda x: x < 10, lambda x: x * w, x),
        lambda x, w: ops.while_loop(lambda x: x < 10, lambda x: x + w, x),
        lambda x, w: (y := x * w) + ops.cond(y > 0, lambda: y, lambda: -y),
    ],
)
def test_a_predicate_is_no_term_of_the_loss(function):
    assert serious(function, 2.0, 2.0) == []


def test_a_branch_that_is_not_taken_is_not_blamed():
    graph = gl.Graph()
    x, w, v = graph.placeholder("x", value=-2.0), graph.variable("w", 1.5), graph.variable("v", 2.0)
    graph.outputs = [ops.cond(x > 0, lambda: w * np.log(x), lambda: v * x)]
    (finding,) = gl.diagnose(graph).findings
    assert (finding.kind, finding.severity) == ("disconnected", "note")
    assert "branch" in finding.message
    assert only(graph, 0.0).kind == "zero-gradient"


def onnx_graph(nodes, **weights):
    x, y = (helper.make_tensor_value_info(name, TensorProto.DOUBLE, None) for name in "xy")
    stored = [numpy_helper.from_array(value, name) for name, value in weights.items()]
    nodes = [helper.make_node(op, ins.split(), [out], out) for out, op, ins in nodes]
    return gl.from_onnx(helper.make_model(helper.make_graph(nodes, "model", [x], [y], stored)))


def test_two_faults_of_one_type_in_an_onnx_model():
    nodes = [("h", "Mul", "x w"), ("a", "Sqrt", "h"), ("k", "Mul", "x v"), ("b", "Sqrt", "k")]
    graph = onnx_graph([*nodes, ("y", "Add", "a b")], w=np.arange(3.0), v=np.arange(3.0)[::-1])
    found = {finding.operation.name: finding.element for finding in serious(graph, np.ones(3))}
    assert found == {"a": (0,), "b": (2,)}


def test_a_model_without_inputs_is_not_called_healthy():
    report = gl.diagnose(onnx_graph([("y", "Mul", "x w")], w=W))
    assert report.findings == report.checked == ()
    assert "give the inputs" in str(report)
    with pytest.raises(gl.DiagnosisError):
        report.raise_for_errors()
