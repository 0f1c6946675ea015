import numpy as np
import pytest
import torch

import graphlab as gl
from tests.support.eager import custom_function
from tests.support.faults import fault, healthy, weights

KIND = "wrong-rule"


def in_a_model(op):
    def loss(a, b):
        h = op(a.tanh(), b.tanh())  # culprit
        return (h - 1).square().mean()

    return loss, weights(3, 3), weights(3, 3)


@fault(KIND, "# culprit")
def test_gradients_in_the_wrong_order(fixed):
    order = 1 if fixed else -1
    return in_a_model(custom_function(torch.mul, lambda g, a, b: (g * b, g * a)[::order]))


@fault(KIND, "sign")
def test_a_lost_sign(fixed):
    return in_a_model(custom_function(torch.sub, lambda g, a, b: (g, -g if fixed else g)))


@fault(KIND, "# culprit")
def test_a_missing_transpose(fixed):
    return in_a_model(
        custom_function(torch.mm, lambda g, a, b: (g @ (b.T if fixed else b), a.T @ g))
    )


@fault(KIND, "nothing")
def test_none_for_an_input_that_learns(fixed):
    return in_a_model(custom_function(torch.mul, lambda g, a, b: (g * b, g * a if fixed else None)))


@fault(KIND, "# culprit")
def test_zeros_for_an_input_that_learns(fixed):
    return in_a_model(custom_function(torch.mul, lambda g, a, b: (g * b, g * a * fixed)))


@healthy
def test_a_gradient_reversal_layer():
    return in_a_model(lambda a, b: custom_function(torch.clone, lambda g, x: -0.3 * g)(a * b))


@healthy
def test_a_spike_with_a_surrogate_slope():
    spike = custom_function(lambda x: (x > 0).float(), lambda g, x: g / (1 + x.abs()) ** 2)
    return in_a_model(lambda a, b: spike(a) + b)


@healthy
def test_a_hook_that_clips():
    def clipped(a, b):
        h = a * b
        h.register_hook(lambda grad: grad.clamp(-0.01, 0.01))
        return h

    return in_a_model(clipped)


def sigmoid_debugger():
    return gl.Debugger(gl.trace(lambda w: gl.ops.sigmoid(w).sum(), np.array([0.3, -1.0])))


def test_a_registered_rule_that_is_wrong_and_its_remedy():
    debugger = sigmoid_debugger()
    debugger.rules.register("Sigmoid", lambda op, grad: grad * op.y, name="slip")
    (finding,) = gl.diagnose(debugger).findings
    assert (finding.kind, finding.severity, finding.operation.type) == (KIND, "error", "Sigmoid")
    debugger.rules.use(finding.remedy.op_type, finding.remedy.rule, at=finding.remedy.at)
    assert gl.diagnose(debugger).findings == ()


def test_a_declared_surrogate_is_a_question():
    debugger = sigmoid_debugger()
    debugger.rules.use("Sigmoid", "straight_through")
    (finding,) = gl.diagnose(debugger).findings
    assert (finding.kind, finding.severity) == (KIND, "note")
    assert finding.message.endswith("?")


def test_a_rule_that_raises():
    debugger = sigmoid_debugger()
    debugger.rules.register("Sigmoid", lambda op, grad: 1 / 0, name="broken")
    report = gl.diagnose(debugger)
    (finding,) = report.findings
    assert (finding.kind, finding.operation.type) == (KIND, "Sigmoid")
    assert "ZeroDivisionError" in finding.message
    assert "vanishing" in report.unchecked
    with pytest.raises(gl.DiagnosisError):
        report.raise_for_errors()


def test_an_op_without_a_rule():
    cube = gl.define_op("Cube", lambda x: x**3, inputs=("x",))
    (finding,) = gl.diagnose(lambda w: cube(w).sum(), np.ones(2)).findings
    assert (finding.kind, finding.title) == (
        KIND,
        f"The rule at {finding.operation.name} is missing",
    )
