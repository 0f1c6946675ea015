"""The element that a step on tensors works out: read back from its text, and computed again."""

import math
import re

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.core.spec import built_in
from graphlab.core.traits import Trait
from graphlab.explain.steps import MOST_LINES, explain
from graphlab.explain.typeset import plain
from tests.explain.test_formulas import SENDING, recorded
from tests.ops.test_samples import FLOAT_CASES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
WORKED = re.compile(
    r"at \[([\d, ]+)\](?:, a sum of [\d,]+ non-zero terms)?: (?:∇.* = )?(.*) [=≈] (\S+)$"
)
NUMBER = r"\d[\d.]*(?:e-?\d+)?"
FUNCTIONS = {"exp": math.exp, "log": math.log, "sign": np.sign, "maximum": max}


def captions(debugger, op_type):
    """For each tensor that such a node sends to: what the rule's caption says, and what is sent."""
    recording = debugger.recording()
    for index, explanation in enumerate(explain(recording)):
        visit = recording.steps[index]
        if index >= recording.forward.length and visit.operation.type == op_type:
            slots = [i for i, key in enumerate(visit.inputs) if key in recording.forward.senders]
            for slot, line in zip(slots[:MOST_LINES], explanation.lines, strict=False):
                said = "".join(plain(term.caption) for term in line.terms if term.role == "local")
                yield said, recording.contributions(index)[slot]


def computed(text):
    """A text's value, and how far the rounding of its numbers can move that."""
    for sign, python in {"−": "-", "×": "*", "²": "**2", "^": "**"}.items():
        text = text.replace(sign, python)
    text = re.sub(r"\|([^|]*)\|", r"abs(\1)", text)
    value, slack = eval(text, dict(FUNCTIONS)), 0
    for found in re.finditer(NUMBER, text):
        moved = f"{text[: found.start()]}{float(found[0]) * 1.005}{text[found.end() :]}"
        slack += abs(eval(moved, dict(FUNCTIONS)) - value)
    return value, slack


def is_a_sum(definition):
    return not definition.elementwise and Trait.MATRIX_FUNCTION not in definition.traits


@pytest.mark.parametrize("op_type", [name for name in SENDING if is_a_sum(built_in[name])])
def test_the_working_gives_what_was_sent(op_type, monkeypatch):
    monkeypatch.setattr(
        "graphlab.explain.one_element.MOST_TERMS", 1000
    )  # so that every term is there
    monkeypatch.setattr("graphlab.explain.one_element._LONGEST_SUM", math.inf)
    cases, count = [case for case in FLOAT_CASES if case.op_type == op_type], 0
    for case in cases:
        for said, sent in captions(recorded(case, case.arrays()), op_type):
            if sent is None or not sent.ndim or not sent.any():
                continue
            count += 1
            if copied := re.search(r"(?:^|, )∇\w+ = (\S+)$", said):  # a scalar needs no place
                value, slack = computed(copied[1])
                assert abs(abs(value) - abs(sent).max()) <= slack
                continue
            if op_type == "Overwrite":  # its result does not depend on what it sends to
                continue
            index, working, result = WORKED.search(said).groups()
            really = sent[tuple(map(int, index.split(",")))]
            assert abs(really) == abs(sent).max()
            for text in [result] if "∇" in working else [result, working]:
                value, slack = computed(text)
                assert abs(value - really) <= slack, said
    assert count


def worked(function, op_type, *arrays, backend=None):
    debugger = gl.Debugger(gl.trace(function, *arrays), backend=backend)
    return [said for said, _ in captions(debugger, op_type)]


def test_softmax_by_hand(backend):
    x = np.log([[1.0, 3], [1, 1]])
    (said,) = worked(
        lambda x: (ops.softmax(x) * [[0, 1], [8, 2]]).sum(), "Softmax", x, backend=backend
    )
    assert said == "at [1, 0]: 0.5 × (8 − 5) = 1.5"


def test_convolution_by_hand(backend):
    def f(x, w):
        return (ops.conv(x, w, 1e30) * [1.0, 10]).sum()

    x, w = np.array([[[1.0, 2, -3]]]), np.array([[[4.0, 5]]])
    assert worked(f, "Conv", x, w, backend=backend) == [
        "at [0, 0, 2]: 10 × 5 = 50",
        "at [0, 0, 1]: 1 × 2 + 10 × (−3) = −28",
    ]


def test_a_broadcast_shows_its_sum(backend):
    x, b = np.array([[1.0, 2], [3, -8]]), np.ones(2)
    said = worked(lambda x, b: (x * b * [[1], [2]]).sum(), "Mul", x, b, backend=backend)
    assert said[-1].endswith("at [1]: 1 × 2 + 2 × (−8) = −14")


def test_a_long_sum_is_cut_and_counted():
    said = worked(lambda x, w: (x @ w).sum(), "MatMul", np.full((1000, 2), 2.0), np.ones((2, 3)))
    assert said[1].endswith(
        "a sum of 1,000 non-zero terms: 2 × 1 + 2 × 1 + 2 × 1 + 2 × 1 + … = 2000"
    )


@pytest.mark.parametrize("op_type", ["Softmax", "LayerNorm", "BatchNorm", "CrossEntropy"])
def test_a_large_tensor_is_worked_out_too(op_type):
    x, weights = np.random.default_rng(0).normal(size=(2, 8, 64, 400)).astype("float32")
    function = getattr(ops, built_in[op_type].spec.endpoints[0])
    labels = [np.zeros((8, 64), int)] if op_type == "CrossEntropy" else []
    said = worked(lambda x: (function(x, *labels) * weights).sum(), op_type, x)[0]
    _, working, result = WORKED.search(said).groups()
    value, slack = computed(working)
    assert abs(value - computed(result)[0]) <= slack


def test_rounding_that_is_left_of_a_zero_is_not_called_equal():
    x = np.random.default_rng(0).normal(size=(20, 7)).astype("float32")
    (said,) = worked(lambda x: ops.softmax(x).sum(), "Softmax", x)
    assert re.search(r"× \(1 − 1\) ≈ −?[\d.]+e−[78], with the rule's rounding$", said), said


def test_a_working_that_would_not_add_up_is_left_out():
    definition, x = built_in["Softmax"], np.log([[1.0, 3], [1, 1]])
    true = definition.formula
    try:
        object.__setattr__(definition, "formula", ("y * (grad - sum(grad, axis))",))
        said = worked(lambda x: (ops.softmax(x) * [[0, 1], [8, 2]]).sum(), "Softmax", x)
    finally:
        object.__setattr__(definition, "formula", true)
    assert said == ["default rule"]


def test_a_nan_shows_where_it_comes_from():
    x = np.array([[1.0, np.nan], [2, 3]])
    said = worked(lambda x, w: (x @ w).sum(), "MatMul", x, np.ones((2, 2)))
    assert said[1].endswith("at [1, 0]: NaN × 1 + 3 × 1 = NaN")


@pytest.mark.parametrize(
    ("function", "op_type", "arrays", "expected"),
    [
        # Where digits cancel, there are more of them.
        (lambda x: ops.cross_entropy(x, [0]), "CrossEntropy", [[[20.0, 0, 0]]],
         "1 × (0.99999999588 − 1) / 1 = −4.12e−9"),
        (ops.logsumexp, "LogSumExp", [[1e7, 1e7 + 1]], "exp(10000001 − 10000001.313) = 0.731"),
        # A weight of 1 is still a factor.
        (lambda a: np.einsum("i,i", a, [0.3, 1]) * 3, "Einsum", [[1.0, 2]], "at [1]: 3 × 1 = 3"),
        (ops.prod, "Prod", [[1.0, 1, 0.5]], "at [2]: 1 × 1 = 1"),
        (lambda w: np.array([0.0] * 9 + [7]) @ w, "MatMul", [[1.0] * 10], "at [9]: 7 × 1 = 7"),
        (lambda w: np.c_[[0] * 9 + [7]] @ w, "MatMul", [[1.0]], "at [0]: 7 × 1 = 7"),
        (lambda w: np.ones((2, 1), bool) @ w, "MatMul", [[1.0]], "1 × 1 + 1 × 1 = 2"),
        (lambda b: np.where(np.eye(2) > 0, 0, b) * 3, "Where", [1.0], "0 + 3 + 3 + 0 = 6"),
    ],
)  # fmt: skip
def test_what_a_working_says(function, op_type, arrays, expected):
    (said,) = worked(function, op_type, *map(np.array, arrays))
    assert said.endswith(expected)


@pytest.mark.parametrize(
    ("function", "op_type", "x"),
    [
        (ops.logsumexp, "LogSumExp", np.full(3, -1e9, "float32")),  # y has lost the log 3
        (ops.logsumexp, "LogSumExp", np.full(3, 3000, "float16")),
        (lambda w: ops.conv([[[1, np.nan, 3]]], w), "Conv", np.ones((1, 1, 2))),
        (lambda x: ops.max_pool(x, 2, 1) * [0.004, 5], "MaxPool", np.ones((1, 1, 3))),
        (lambda x: ops.dynamic_top_k(x, 2, largest=False)[0], "TopK", np.array([1.0, 1, 2])),
    ],
)
def test_no_working_is_better_than_a_false_one(function, op_type, x):
    (said,) = worked(function, op_type, x)
    assert "at [" not in said
