"""Every formula that the explorer shows, evaluated and held against its rule."""

import ast
import itertools
import json
import re

import numpy as np
import pytest

import graphlab as gl
from graphlab import ops
from graphlab.autodiff.dispatch import rule_tensors
from graphlab.autodiff.rule import TypedOp
from graphlab.core.spec import built_in
from graphlab.explain.formula import written
from graphlab.explain.local import formula_for
from graphlab.explain.steps import explain
from graphlab.explain.typeset import Typesetter, plain
from graphlab.ops.framework.define import no_gradient
from tests.ops.test_samples import FLOAT_CASES, OPS
from tests.support.checks import Built
from tests.support.meanings import value_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SENDING = [n for n, d in OPS.items() if d.gradient is not no_gradient and n != "StopGradient"]


def held(debugger, op_types, only_finite=False):
    """The op types for which something was compared."""
    recording, compared = debugger.recording(), set()
    json.dumps(list(explain(recording)))
    for index in range(recording.forward.length, len(recording.steps)):
        visit = recording.steps[index]
        operation, values = visit.operation, recording.forward.values_at(visit)
        for slot, sent in enumerate(recording.contributions(index)):
            if sent is None or operation.type not in op_types:
                continue
            rule = recording.rules[operation]
            formula = formula_for(operation, rule, slot, values)
            assert formula, f"{operation.type} has no formula for its input {slot}"
            op = TypedOp(operation, *rule_tensors(operation, values, copy=True))
            arrived = zip(recording.upstream(visit), op.outputs, strict=True)
            grads = [np.zeros(y.shape) if g is None else np.asarray(g) for g, y in arrived]
            said = value_of(formula, op, grads, slot, rule.function.__globals__)
            kept = np.isfinite(sent) & np.isfinite(op.outputs[0]) if only_finite else ...
            text = ast.unparse(formula.whole)
            np.testing.assert_allclose(said[kept], sent[kept], 1e-6, 1e-9, err_msg=text)
            compared.add(operation.type)
    return compared


def recorded(function, arrays):
    built = Built(function, arrays)
    return gl.Debugger(built.graph, built.weighted_sum(built.ys), built.feeds())


@pytest.mark.parametrize("op_type", SENDING)
def test_an_op_has_a_formula_that_gives_what_its_rule_sends(op_type):
    cases = [case for case in FLOAT_CASES if case.op_type == op_type]
    compared = [held(recorded(case, case.arrays()), [op_type]) for case in cases]
    assert any(compared)


def test_the_routing_ops_too():
    def f(x):
        grown = ops.while_loop(lambda y: y < 9, lambda y: y * x, x)
        return ops.cond(grown > 0, lambda: grown * 2, lambda: -grown)

    sending = {"Switch", "Merge", "Enter", "Exit", "NextIteration"}
    assert held(gl.Debugger(gl.trace(f, 1.7)), built_in.keys() - OPS.keys()) == sending


ELEMENTWISE = [name for name in SENDING if built_in[name].elementwise and name != "Cast"]


@pytest.mark.parametrize("op_type", ELEMENTWISE)
def test_at_kinks_and_ties_in_each_convention(op_type):
    spec = built_in[op_type].spec
    points = [-6.0, -3, -1, 0, 1, 3, 6] if len(spec.inputs) < 3 else [-1.0, 0, 1]
    arrays = list(np.array(list(itertools.product(points, repeat=len(spec.inputs)))).T)
    if op_type == "Where":
        arrays[0] = arrays[0] > 0
    function = getattr(ops, spec.endpoints[0])
    assert held(recorded(function, arrays), [op_type], only_finite=True)
    if any(attribute.name == "convention" for attribute in spec.optional_attributes):
        in_tensorflow = recorded(lambda *xs: function(*xs, convention="tensorflow"), arrays)
        sends = op_type not in ("Floor", "Ceil", "Round")  # TensorFlow gives these no gradient
        assert bool(held(in_tensorflow, [op_type], only_finite=True)) == sends


@pytest.mark.parametrize(
    ("op_type", "function"),
    [
        ("Max", lambda x: ops.max(x, 1)),
        ("Min", ops.min),
        ("Std", lambda x: ops.std(x, 1)),
        ("Prod", lambda x: ops.prod(x, 1)),
        ("Cumprod", lambda x: ops.cumprod(x, 1)),
        *(("Norm", lambda x, p=p: ops.norm(x, p, 1)) for p in (1, 2, 3, np.inf)),
        ("CrossEntropy", lambda x: ops.cross_entropy(x, x + 1, convention="tensorflow")),
    ],
)
def test_at_zeros_and_ties_of_reductions(op_type, function):
    assert held(recorded(function, [np.array([[2.0, 2, 0], [0, 0, 0], [1, 0, -1]])]), [op_type])


@pytest.mark.parametrize("name", ["guided", "deconvnet", "straight_through"])
def test_a_surrogate_shows_its_own_formula(name):
    debugger = recorded(ops.relu, [np.linspace(-2, 2, 12)])
    debugger.rules.use("Relu", name)
    assert held(debugger, ["Relu"])


def test_a_formula_that_has_drifted_is_caught():
    definition = built_in["Softmax"]
    true = definition.formula
    try:
        object.__setattr__(definition, "formula", ("y * (grad - sum(grad, axis))",))
        with pytest.raises(AssertionError):
            held(recorded(ops.softmax, [np.array([0.3, 1.0, -2.0])]), ["Softmax"])
    finally:
        object.__setattr__(definition, "formula", true)


def test_brackets_keep_an_expressions_value():
    rng, numbers = np.random.default_rng(0), {"a": "1.5", "b": "−2", "c": "3"}

    def expression(depth):
        if depth == 0:
            return rng.choice([*numbers])
        forms = ["{}+{}", "{}-{}", "{}*{}", "{}/{}", "{}//{}", "-{}", "{}**2", "{}**c", "2**-{}"]
        parts = (f"({expression(rng.integers(depth))})" for _ in range(2))
        return rng.choice(forms).format(*parts)

    compared = 0
    for code in (expression(4) for _ in range(400)):
        text = plain(Typesetter(numbers.get)(written(str(code)).whole))
        for sign, python in {"−": "-", "×": "*", "²": "**2", "^": "**"}.items():
            text = re.sub(re.escape(sign), python, text)
        try:
            expected = eval(code, {"a": 1.5, "b": -2, "c": 3})
        except ArithmeticError:
            continue
        assert eval(text) == pytest.approx(expected), (code, text)
        compared += 1
    assert compared > 300
