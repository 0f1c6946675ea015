"""The library's rules, against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import graphlab as gl
from graphlab.core.spec import LEAVES, definitions

X = np.array([-1.5, -0.5, 0.0, 0.5, 1.5, 2.5])
UPSTREAM = np.array([2.0, -3.0, 4.0, -0.25, 0.1, 5.0])


@pytest.mark.parametrize(
    ("op_type", "function", "name", "expected"),
    [
        ("Relu", gl.ops.relu, "default", UPSTREAM * (X > 0)),
        ("Relu", gl.ops.relu, "guided", UPSTREAM * (X > 0) * (UPSTREAM > 0)),
        ("Relu", gl.ops.relu, "deconvnet", UPSTREAM * (UPSTREAM > 0)),
        ("Relu", gl.ops.relu, "straight_through", UPSTREAM),
        ("Round", np.round, "default", 0 * X),
        ("Round", np.round, "straight_through", UPSTREAM),
        ("Sign", np.sign, "straight_through", UPSTREAM),
        ("StopGradient", gl.ops.stop_gradient, "straight_through", UPSTREAM),
        ("Clip", lambda x: np.clip(x, 0, 1), "straight_through", UPSTREAM),
        ("Identity", gl.ops.identity, "reversed", -UPSTREAM),
        ("Sin", np.sin, "reversed", -UPSTREAM * np.cos(X)),
        ("Exp", np.exp, "clipped", np.clip(UPSTREAM * np.exp(X), -1, 1)),
    ],
)
def test_formula(graph, rules, differentiate, op_type, function, name, expected):
    x = graph.variable("x", X)
    y = function(x) * UPSTREAM
    rules.use(op_type, name)
    assert_allclose(differentiate(y, [x], rules), [expected], rtol=1e-14)


@pytest.mark.parametrize(
    ("op_type", "function", "expected"),
    [
        ("Sqrt", np.sqrt, [0, 0.25]),
        ("Log", np.log, [0, 0.25]),
        ("Reciprocal", np.reciprocal, [0, -1 / 16]),
        ("Div", lambda x: 1 / x, [0, -1 / 16]),
        ("Pow", lambda x: x**0.5, [0, 0.25]),
        ("Hypot", lambda x: np.hypot(x, 0), [0, 1]),
    ],
)
def test_safe_is_zero_at_the_singular_point(
    graph, rules, differentiate, op_type, function, expected
):
    x = graph.variable("x", [0.0, 4.0])
    y = function(x)
    assert not np.isfinite(differentiate(y, [x])[0][0])
    rules.use(op_type, "safe")
    assert_array_equal(differentiate(y, [x], rules), [expected])


def test_safe_does_not_hide_a_nan_that_arrives(graph, rules, differentiate):
    x = graph.variable("x", 4.0)
    rules.use("Sqrt", "safe")
    assert np.isnan(differentiate(np.sqrt(x) * np.nan, [x], rules)).all()


def test_zero_sends_nothing(graph, rules, differentiate):
    x = graph.variable("x", 0.0)
    rules.use("Mul", "zero")
    assert differentiate(np.sqrt(x) * 2, [x], rules) == [None]


def test_every_op_has_zero_and_the_library_says_that_it_is_surrogates(rules):
    for op_type in (name for name, found in definitions.items() if found not in LEAVES):
        assert "zero" in rules.names(op_type)
        for name in rules.names(op_type):
            rules.use(op_type, name)
            assert rules.active(op_type).surrogate == (name != "default")


def test_a_rule_is_offered_only_where_it_makes_sense(rules):
    assert {"straight_through", "reversed", "clipped"} <= set(rules.names("Tanh"))
    assert not {"guided", "deconvnet", "safe"} & set(rules.names("Tanh"))
    assert rules.names("MatMul") == rules.names("Add") == ["default", "zero"]
