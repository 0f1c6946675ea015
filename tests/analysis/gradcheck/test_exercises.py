"""Withholding a rule, and marking the one that a student writes."""

import math
import re

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.analysis.gradcheck.marking import mark_at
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


@pytest.mark.parametrize(
    ("op_type", "rule"),
    [
        ("Div", lambda op, grad: (grad / abs(op.b), -grad * op.y / abs(op.b))),
        ("Reciprocal", lambda op, grad: -grad / (op.x * abs(op.x))),
        ("Cbrt", lambda op, grad: grad / (3 * op.y * abs(op.y))),
        ("Relu", lambda op, grad: grad * (op.x > -0.1)),
        ("Relu", lambda op, grad: grad * (op.x > 1e-5)),
        ("Relu", lambda op, grad: grad * (op.x > 0) * (op.x < 20)),
        ("Relu6", lambda op, grad: grad * (op.x > 0) * (op.x < 6.002)),
        ("Abs", lambda op, grad: grad * np.tanh(1000 * op.x)),
        ("Maximum", lambda op, grad: (grad * (op.a > op.b - 0.01), grad * (op.a < op.b))),
        ("Log", lambda op, grad: grad / np.maximum(op.x, 0.01)),
        ("Exp", lambda op, grad: grad * np.exp(np.maximum(op.x, -10))),
        ("Tan", lambda op, grad: grad / (np.cos(op.x) * abs(np.cos(op.x)))),
        ("Square", lambda op, grad: np.clip(grad, -50, 50) * 2 * op.x),
        ("Softmax", lambda op, g: built_in["Softmax"].gradient(op, g) * (op.x.max() < 9)),
    ],
)
def test_a_rule_that_is_wrong_on_part_of_the_domain_fails(op_type, rule):
    assert not gl.mark_rule(op_type, rule)


def test_the_mark_names_one_number_at_which_the_rule_is_wrong():
    message = gl.mark_rule("Relu6", lambda op, grad: grad * (op.x > 0) * (op.x < 6.002)).message
    assert 6 < float(re.match(r"With op.x = (.*?):", message)[1]) < 6.002


@pytest.mark.parametrize(
    ("op_type", "rule"),
    [
        ("Sigmoid", lambda op, grad: grad * np.exp(-op.x) / (1 + np.exp(-op.x)) ** 2),
        ("Tanh", lambda op, grad: grad * (1 - op.y**2)),
        ("Tanh", lambda op, grad: grad / np.cosh(op.x) ** 2),
        ("Relu", lambda op, grad: grad * (op.x >= 0)),
        ("Abs", lambda op, grad: grad * op.x / op.y),
        ("Div", lambda op, grad: (grad / op.b, -grad * op.a / op.b**2)),
        ("Log", lambda op, grad: grad / (op.x + 1e-12)),
        ("Sqrt", lambda op, grad: 0.5 * grad * op.x**-0.5),
        ("Pow", lambda op, g: (g * op.b * op.a ** (op.b - 1), g * op.y * np.log(op.a))),
        ("Softplus", lambda op, grad: grad * np.exp(op.x) / (1 + np.exp(op.x))),
        ("Softplus", lambda op, grad: grad * (1 - np.exp(-op.y))),
        ("Maximum", lambda op, grad: (grad * (op.a >= op.b), grad * (op.a < op.b))),
    ],
)
def test_a_textbook_rule_passes(op_type, rule):
    mark = gl.mark_rule(op_type, rule)
    assert mark, mark.message


def test_a_users_op_is_marked_around_its_node():
    def entropy(p, weight):
        assert 0 < p < 1, "not a probability"
        return -weight * p * np.log(p)

    op = gl.define_op("Entropy", entropy, inputs=("p", "weight"), infer=lambda p, weight: p)
    debugger = gl.Debugger(gl.trace(lambda p: op(p, 2.0), 0.5))
    debugger.rules.register("Entropy", lambda op, grad: (grad * 2 * (math.log(2) - 1), None))
    assert "right in this graph, but not everywhere" in gl.mark_rule("Entropy", debugger).message
    debugger.rules.register("Entropy", lambda op, g: (-g * op.weight * (np.log(op.p) + 1), None))
    assert gl.mark_rule("Entropy", debugger)


def test_a_rule_for_a_pytorch_function_is_marked_around_its_node():
    import torch

    class Cubed(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x**3)
        backward = staticmethod(lambda ctx, grad: grad)

    x = torch.tensor([3.0], requires_grad=True)
    debugger = gl.Debugger(gl.from_torch(lambda x: Cubed.apply(x).sum(), x))
    debugger.rules.register("Cubed", lambda op, grad: grad * 27)
    assert not gl.mark_rule("Cubed", debugger)
    debugger.rules.register("Cubed", lambda op, grad: grad * 3 * op.x**2)
    assert gl.mark_rule("Cubed", debugger)


def test_a_teacher_gives_the_examples_to_mark_on():
    a, b = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
    debugger = exercise("MatMul", function=lambda a, b: (a @ b).sum(), args=(a, b))
    debugger.rules.register("MatMul", lambda op, grad: (grad @ op.b.T, op.a.T @ grad))
    node = debugger.graph.operation("matmul")
    assert not gl.mark_rule("MatMul", debugger) and not mark_at(debugger, node)
    debugger.rules.withhold("MatMul", examples=[(a, b), (b.T, a.T)])
    assert gl.mark_rule("MatMul", debugger) and mark_at(debugger, node)
    assert gl.mark_rule("MatMul", gl.GradientRegistry(debugger.rules))
    assert not gl.mark_rule("MatMul", debugger, examples=[(a[0], b)])
    with pytest.raises(gl.RuleError, match="one op type"):
        debugger.rules.withhold("MatMul", "Mul", examples=[(a, b)])
    with pytest.raises(gl.RuleError, match="tuple"):
        debugger.rules.withhold("MatMul", examples=(a, b))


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


@pytest.mark.parametrize(
    ("op_type", "rule", "hint"),
    [
        ("Tanh", lambda op, grad: grad * (1 - op.x**2), "It uses op.x where the formula needs"),
        ("Log", lambda op, grad: grad / op.y, "needs the op's input, op.x"),
        ("Mul", lambda op, grad: (grad * op.a, grad * op.b), "The two gradients are swapped"),
        ("Tanh", lambda op, grad: grad * (1 - op.x), "a gradient of 0 here"),
        ("Tanh", lambda op, grad: None, "nothing, though"),
    ],
)
def test_a_common_slip_is_named(op_type, rule, hint):
    debugger = gl.Debugger(gl.trace(lambda w, x: np.log(np.tanh(w * x)), 0.5, 2.0))
    debugger.rules.register(op_type, rule)
    mark = gl.mark_rule(op_type, debugger)
    assert not mark and hint in mark.message
