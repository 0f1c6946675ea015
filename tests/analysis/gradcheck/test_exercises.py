"""Withholding a rule, and marking the one that a student writes."""

import math

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.core.spec import built_in
from graphlab.core.traits import Trait
from graphlab.ops.framework.define import no_gradient


def neuron(w, x):
    z = w * x
    p = ops.sigmoid(z)
    return np.square(p)


def exercise(*op_types, function=neuron, args=(2.0, 0.5)):
    rules = gl.GradientRegistry()
    rules.withhold(*op_types)
    return gl.Debugger(gl.trace(function, *args), rules=rules)


def right(op, grad):
    return grad * op.y * (1 - op.y)


def test_backprop_stops_at_each_missing_rule_in_turn():
    debugger = exercise("Sigmoid", "Mul")
    assert isinstance(debugger.error, gl.MissingGradientError) and "'p'" in str(debugger.error)
    assert debugger.rules.names("Sigmoid") == ["zero"]
    debugger.rules.register("Sigmoid", right)
    assert "'z'" in str(debugger.error)
    debugger.rules.register("Mul", lambda op, grad: (grad * op.b, grad * op.a))
    p = 1 / (1 + math.exp(-1))
    assert debugger.grad("w") == pytest.approx(2 * p * p * (1 - p) * 0.5)


def test_the_built_in_rule_is_out_of_reach_until_it_is_released():
    rules = gl.GradientRegistry()
    rules.use("Sigmoid", "reversed")
    rules.withhold("Sigmoid")
    with pytest.raises(gl.MissingGradientError):
        gl.grad(neuron, rules=rules)(2.0, 0.5)
    rules.reset()
    with pytest.raises(gl.UnknownNameError):
        gl.GradientRegistry(rules).use("Sigmoid", "default")
    rules.register("Sigmoid", lambda op, grad: op.default_rule(grad))
    with pytest.raises(gl.RuleError, match="withheld"):
        gl.grad(neuron, rules=rules)(2.0, 0.5)
    rules.release()
    assert gl.grad(ops.sigmoid, rules=rules)(0.0) == 0.25


def test_a_mistyped_op_withholds_nothing():
    rules = gl.GradientRegistry()
    with pytest.raises(gl.UnknownNameError, match="Sigmoid"):
        rules.withhold("Mul", "sigmoid")
    with pytest.raises(gl.RuleError, match="by itself"):
        rules.withhold(["Mul"])
    assert rules.active("Mul").name == "default"


@pytest.mark.parametrize(
    ("op_type", "rule", "reason"),
    [
        ("Sigmoid", lambda op, grad: op.y * (1 - op.y), "ignores the upstream"),
        ("Sigmoid", lambda op, grad: op.default_rule(grad), "withheld"),
        ("Sigmoid", lambda op, grad: None, "nothing"),
        ("Sigmoid", lambda op: 1, "TypeError"),
        ("Sub", lambda op, grad: (grad, grad), "input b a gradient of the wrong sign"),
        ("Relu", lambda op, grad: grad, "With op.x "),
        ("Relu", lambda op, grad: grad if op.x > 0 else 0.0, "np.where"),
        ("Relu6", lambda op, grad: grad * (op.x > 0), "With op.x "),
        ("LeakyRelu", lambda op, grad: grad * (op.x > 0), "With op.x "),
        ("MatMul", lambda op, grad: (grad @ op.b, op.a @ grad), "a of shape 2 × 3"),
    ],
)
def test_a_wrong_rule_fails_with_the_reason(op_type, rule, reason):
    mark = gl.mark_rule(op_type, rule)
    assert not mark and reason in mark.message


def test_a_lucky_point_does_not_pass():
    debugger = exercise("Square", function=np.square, args=(2.0,))
    assert "No rule" in gl.mark_rule("Square", debugger).message
    debugger.rules.register("Square", lambda op, grad: grad * op.y)
    assert [check.verdict for check in gl.check_gradients(debugger)] == ["ok"]
    assert "right in this graph, but not everywhere" in gl.mark_rule("Square", debugger).message
    debugger.rules.register("Square", lambda op, grad: grad * op.y, surrogate=True)
    assert not gl.mark_rule("Square", debugger)
    debugger.rules.register_raw("Square", lambda op, grads: [2 * grads[0] * op.inputs[0]])
    assert gl.mark_rule("Square", debugger) and gl.mark_rule("Square", debugger.rules)


def test_no_answer_does_not_pass_by_the_built_in_rule():
    assert not gl.mark_rule("Sigmoid", gl.GradientRegistry())


def test_a_users_op_is_marked_on_examples():
    gl.define_op("Cube", lambda x: x**3, inputs="x")
    with pytest.raises(gl.RuleError, match="examples="):
        gl.mark_rule("Cube", right)
    examples = [(0.7,), (np.array([1.0, -2.0]),)]
    assert gl.mark_rule("Cube", lambda op, grad: 3 * grad * op.x**2, examples=examples)
    assert not gl.mark_rule("Cube", lambda op, grad: 3 * grad * op.x, examples=examples)


NO_DERIVATIVE = {"StopGradient", "Overwrite", Trait.ROUTING}
MARKED = [
    n for n, d in built_in.items() if d.gradient is not no_gradient and not d.kinds & NO_DERIVATIVE
]
QUICK = ("Sigmoid", "Mul", "MatMul", "Sum", "Max", "Split", "Concat", "Softmax")


@pytest.mark.parametrize(
    "op_type", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in MARKED]
)
def test_a_copy_of_the_built_in_rule_passes(op_type):
    mark = gl.mark_rule(op_type, lambda op, grad: built_in[op_type].gradient(op, grad))
    assert mark, mark.message
