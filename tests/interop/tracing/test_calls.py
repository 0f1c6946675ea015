"""Everyday NumPy and SciPy: the values are their own, and the gradients are finite differences."""

import dataclasses
import math
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from numpy import r_, zeros
from scipy import signal, special, stats
from scipy.spatial import distance
from scipy.special import logsumexp

import graphlab as gl
from graphlab.core.nested import flatten

CALLS = [
    line
    for line in Path(__file__).with_name("calls.txt").read_text().splitlines()
    if line[0] != "#"
]


def arrays(seed):
    rng = np.random.default_rng(seed)
    shapes = {
        "v": 4,
        "w": 4,
        "u": 3,
        "M": (4, 3),
        "n": (4, 3),
        "A": (3, 3),
        "B": (3, 3),
        "T": (2, 3, 3),
    }
    given = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    given["n"][[0, 2], [1, 2]] = np.nan
    given |= {name: given[name] / 2 + np.diag([3, 5, 7]) for name in "ABT"}
    return given | {
        "S": given["A"] @ given["A"].T / 9,
        "p": rng.uniform(0.2, 0.8, 4),
        "s": rng.uniform(1, 2),
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
@pytest.mark.parametrize("call", CALLS)
def test_a_call(call, seed):
    given = {
        name: x for name, x in arrays(seed).items() if re.search(rf"(?<![\w.\"]){name}\b", call)
    }
    space = {"np": np, "scipy": scipy, "special": special, "stats": stats, "distance": distance}
    space["signal"] = signal
    function = eval(f"lambda {', '.join(given)}: {call}", space)
    wanted, rng = flatten(function(*given.values())), np.random.default_rng(1)
    graph = gl.trace(function, *given.values())
    for found, expected in zip(gl.Session(graph).run(graph.outputs), wanted, strict=True):
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-11)
    weights = [rng.standard_normal(np.shape(y)) for y in wanted]

    def loss(*args):
        return sum(np.sum(y * w) for y, w in zip(flatten(function(*args)), weights, strict=True))

    values = list(given.values())
    for place, grad in enumerate(gl.grad(loss, range(len(values)))(*values)):
        way = 1e-6 * rng.standard_normal(np.shape(grad))
        up, down = (
            loss(*values[:place], values[place] + d, *values[place + 1 :]) for d in (way, -way)
        )
        np.testing.assert_allclose(np.sum(grad * way), (up - down) / 2, rtol=1e-5, atol=1e-12)


def test_the_table_is_as_long_as_the_manual_says():
    assert len(set(CALLS)) > 300


X = np.arange(6.0).reshape(3, 2)


@dataclasses.dataclass(frozen=True)
class Line:
    w: np.ndarray
    b: float
    label: str = "line"


def test_what_else_a_function_names_is_left_alone():
    line = np.poly1d([2.0, 1])  # which is callable, and cannot be hashed
    assert gl.grad(lambda x: x * line(1.0))(1.0) == 3


def test_a_setting_in_a_dataclass_and_numbers_without_a_gradient_may_leave_the_graph():
    def loss(line, count):
        plain = np.asarray(gl.ops.stop_gradient(line.w)), np.asarray(count)
        assert [type(x) for x in plain] == [np.ndarray] * 2 and plain[1].dtype == int
        return line.w.sum() * math.exp(line.b)

    assert gl.Debugger(gl.trace(loss, Line(np.ones(2), 0.0), 3)).grad("line.w").tolist() == [1, 1]
    with pytest.raises(gl.SymbolicValueError, match=r"line\.b"):
        gl.grad(loss)(Line(np.ones(2), 0.0), 3)


def test_idioms(capsys):
    def loss(line):
        changed, buffer = X.copy(), zeros(2)
        changed[0], buffer[0] = line.w, line.b
        total = (
            X.dot(line.w).sum() + np.square(changed).sum() + buffer.sum() + logsumexp(r_[line.b])
        )
        print("%s %.3f" % (line.label, total))  # noqa: UP031
        return total

    before = dict(globals()), scipy.linalg.solve, type(stats.norm).logpdf
    for cache in (False, True):
        grad = gl.grad(loss, cache=cache)
        for w in ([1.0, 2], [3.0, 4]):
            found = grad(Line(np.array(w), 0.5))
            assert (found.w.tolist(), found.b) == ([6 + 2 * w[0], 9 + 2 * w[1]], 2)
    assert capsys.readouterr().out.startswith("line 84.000")
    assert all(globals()[name] is value for name, value in before[0].items())
    assert before[1:] == (scipy.linalg.solve, type(stats.norm).logpdf)
    assert [x.label for x in gl.trace(loss, Line(np.ones(2), 0.5)).inputs] == ["line.w", "line.b"]


@pytest.mark.parametrize(
    ("function", "said"), [(np.linalg.cholesky, "positive definite"), (np.linalg.inv, "Singular")]
)
def test_a_bad_matrix_is_an_error_at_its_node(function, said):
    def loss(x):
        kernel = np.outer(x, x)
        return function(kernel).sum()

    with pytest.raises(np.linalg.LinAlgError, match=f"test_calls.py.*{said}"):
        gl.grad(loss)(np.ones(2))
    debugger = gl.explore(loss, np.ones(2)).debugger
    assert said in str(debugger.error) and debugger.value("kernel").tolist() == [[1, 1], [1, 1]]


def test_a_caught_error_holds_only_for_that_matrix():
    def loss(x):
        try:
            return np.linalg.cholesky(x).sum()
        except np.linalg.LinAlgError:
            return np.linalg.cholesky(x + 4 * np.eye(1)).sum()

    grad = gl.grad(loss, cache=True)
    assert [grad(np.array([[x]])).item() for x in (0.0, 1.0)] == [0.25, 0.5]


@pytest.mark.parametrize(
    "call",
    [
        "np.linalg.eig(A - A.T)[0]",
        "np.fft.fft(A)",
        "np.linalg.qr(A[:, :2], 'complete')",
        "special.gammainc(A, 2)",
        "stats.gamma.cdf(A, 2)",
        "scipy.linalg.logm(A)",
        "np.quantile(A, 0.3, method='hazen')",
        "np.exp(A, where=A > 0)",
        "scipy.linalg.eigh(A, A)",
    ],
)
def test_what_is_refused_names_the_line(call):
    with pytest.raises(gl.GraphlabError, match="<string>:1"):
        gl.grad(eval(f"lambda A: np.sum({call})"))(arrays(0)["A"])


def test_a_module_of_the_users_may_have_the_name_of_one_of_pythons():
    mean = eval("lambda x: np.mean([x, 3 * x])", {"np": np, "__name__": "code"})
    assert gl.grad(mean)(1.0) == 2
