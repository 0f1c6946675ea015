import math

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops


def neuron(w, x, b):
    z = w * x + b
    p = ops.sigmoid(z)
    return np.square(p)


def debugger(function=neuron, *args, **settings):
    return gl.Debugger(gl.trace(function, *(args or (2.0, -1.0, 3.0))), **settings)


def names(changes):
    return {change.operation.name for change in changes}


def test_two_traces_that_agree():
    comparison = gl.compare(debugger(), debugger())
    assert comparison.first_step is None and comparison.position is None
    assert len(comparison) == 7 and not comparison.changed
    assert str(comparison) == "No node changed."


def test_two_rule_sets(backend):
    a = debugger()
    b = gl.Debugger(a.graph, backend=backend)
    b.rules.register("Sigmoid", lambda op, grad: 4 * op.default_rule(grad), name="steep")
    a.seek(0)
    comparison = gl.compare(a, b)
    assert (comparison.first_step.phase, comparison.first_step.operation.name) == ("backward", "p")
    assert b.steps[comparison.position - 1].operation.name == "p" and a.position == 0
    assert names(comparison.changed) == {"w", "x", "b", "z", "mul"}
    assert comparison["w"].gradient == pytest.approx(3 / 4) and comparison["w"].value == 0
    assert comparison[a.graph["z"]] is comparison["z"]
    assert "rule 'steep' sends another gradient than 'default'" in str(comparison)
    assert "∇ −0.287 → ∇ −1.15  75%" in str(comparison) and "75%" in comparison._repr_html_()
    b.rules.reset()
    assert comparison["w"].changed and not gl.compare(a, b).changed


def test_two_inputs():
    comparison = gl.compare(debugger(), debugger(neuron, 2.0, -1.0, 4.0))
    assert (comparison.first_step.phase, comparison.first_step.operation.name) == ("forward", "z")
    assert (comparison["b"].value, comparison["z"].value, comparison["w"].value) == (0.25, 0.5, 0)
    assert "its input 'b' differs" in str(comparison)


def test_a_swap_without_effect_is_no_change():
    a, b = (debugger(lambda x: ops.relu(x), 1.0) for _ in "ab")
    b.rules.use("Relu", "guided")
    assert gl.compare(a, b).first_step is None


@pytest.mark.parametrize(
    ("a", "b", "change"),
    [
        ([np.nan, 1.0], [np.nan, 1.0], 0),
        ([np.inf, 1.0], [np.inf, 2.0], 0.5),
        ([1.0], [np.nan], math.inf),
        ([np.inf], [-np.inf], math.inf),
        ([1.0], [1.0, 1.0], math.inf),
        ([1e308], [-1e308], 2),
        ([1e-300], [2e-300], 0.5),
    ],
)
def test_awkward_numbers(a, b, change):
    comparison = gl.compare(*(debugger(lambda x: -x, np.array(x)) for x in (a, b)))
    assert comparison["x"].value == change and str(comparison)


def test_nothing_is_not_zero():
    a, b = (debugger(lambda x: np.round(x), 0.3) for _ in "ab")
    b.rules.use("Round", "zero")
    assert gl.compare(a, b)["x"].gradient == 1 and "∇ 0 → none" in str(gl.compare(a, b))


def test_rounding_can_be_let_pass():
    a, b = (debugger(neuron, *np.array([2.1, -1, 3], dtype)) for dtype in ("float32", "float64"))
    assert gl.compare(a, b).changed
    assert gl.compare(a, b, rtol=1e-5).first_step is None


def test_another_wrt_is_no_change():
    comparison = gl.compare(debugger(), debugger(wrt="b"))
    assert not comparison.changed and comparison.first_step is None


def test_loops_of_other_lengths():
    def grow(x, limit):
        return ops.while_loop(lambda h: h < limit, lambda h: 2 * h, x)

    comparison = gl.compare(debugger(grow, 1.0, 3.0), debugger(grow, 1.0, 9.0))
    assert comparison["x"].gradient == (16 - 4) / 16 and comparison.first_step.phase == "forward"
    assert str(comparison)


def test_two_paths_through_a_function():
    def either(x):
        y = x * 2
        if y > 0:
            return np.exp(y)
        return np.sin(y)

    comparison = gl.compare(debugger(either, 1.0), debugger(either, -1.0))
    assert comparison["y"].value == 2 and comparison.first_step.operation.name == "y"
    assert {"Exp", "Sin"} <= {change.operation.type for change in comparison.changed}
    assert str(comparison)


def test_a_failure_is_where_they_part():
    a, b = debugger(), debugger()
    b.rules.register("Sigmoid", lambda op, grad: 1 / 0, name="broken")
    for comparison in (gl.compare(a, b), gl.compare(b, a)):
        assert comparison.first_step.operation.name == "p" and "ZeroDivision" in str(comparison)


def test_what_cannot_be_compared():
    a = debugger()
    assert gl.compare(a, debugger(lambda w, x, b: w + x + b)).first_step.operation.type == "Add"
    with pytest.raises(gl.GraphError, match="different losses, 'neuron' and 'z'"):
        gl.compare(a, gl.Debugger(a.graph, "z"))
    with pytest.raises(gl.GraphError, match="two debuggers, not a function"):
        gl.compare(a, debugger)
    with pytest.raises(gl.GraphError, match="rtol"):
        gl.compare(a, a, rtol=-1)
    with pytest.raises(gl.UnknownNameError):
        gl.compare(a, a)["nowhere"]
    assert "one debugger" in str(gl.compare(a, a))
