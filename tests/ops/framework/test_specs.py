"""What is made from the ops' specs: functions, their documentation, and the stubs."""

import ast
import inspect
import warnings

import numpy as np
import pytest

import graphlab as gl
from graphlab.core.spec import built_in
from graphlab.ops.framework import define as _define
from graphlab.ops.framework.signatures import quoted
from scripts import op_reference, op_stubs


@pytest.fixture
def scratch_catalogue(monkeypatch):
    """Lets a test add ops as a family does."""
    monkeypatch.setattr(_define, "functions", dict(_define.functions))
    monkeypatch.setattr(_define, "built_in", dict(built_in))
    return _define.functions


def test_a_function_has_the_signature_and_the_documentation_of_its_spec():
    function = gl.ops.dynamic_partition
    assert str(inspect.signature(function)) == "(data, partitions, num_partitions, *, name=None)"
    assert "    partitions: A tensor (integer). Which output each row goes to." in function.__doc__
    assert "    num_partitions: (int) How many outputs there are." in function.__doc__
    assert "Returns:\n    outputs: A list of tensors. Each one's rows" in function.__doc__
    assert "negative_slope: (float) By default 0.01." in gl.ops.leaky_relu.__doc__


@pytest.mark.parametrize("name", gl.ops.__all__)
def test_every_function_is_documented(name):
    assert getattr(gl.ops, name).__doc__


def test_several_endpoints_are_one_function():
    assert gl.op_spec("Sigmoid").endpoints == ("sigmoid", "expit")
    assert gl.ops.expit is gl.ops.sigmoid


def test_hidden_ops_are_reachable_but_not_listed():
    main_table = op_reference.page().partition("## ")[0]
    hidden = [d.spec for d in built_in.values() if d.spec.hidden]
    assert {"LinearScan", "LastWrites"} <= {spec.name for spec in hidden}
    for spec in hidden:
        assert f"| {spec.name} |" not in main_table
        for name in spec.endpoints:
            assert callable(getattr(gl.ops, name))
            assert name not in {*gl.ops.__all__, *dir(gl.ops)}
    assert "| Relu |" in main_table and "relu" in dir(gl.ops)


def test_a_deprecated_op_warns_at_the_callers_line_and_still_works():
    old = gl.define_op("Old", np.sin, inputs="x", deprecation="Use sin.")
    assert gl.op_spec("Old").deprecation == "Use sin." and "Deprecated: Use sin." in old.__doc__
    for category in (DeprecationWarning, gl.GraphlabWarning):
        with pytest.warns(category, match=r"Old is deprecated: Use sin\.") as caught:
            assert old(0.0) == 0
        assert [warning.filename for warning in caught] == [__file__]


def test_a_deprecated_op_warns_through_a_hand_written_function(scratch_catalogue):
    behaviour = {"forward": np.sin, "infer": lambda x: x, "deprecation": "Use sin."}
    _define.builtin("Old", "A sine.", **behaviour)(_define.no_gradient)
    _define.endpoint("old")(lambda x: gl.ops.sin(x))
    with pytest.warns(DeprecationWarning, match="Use sin"):
        assert scratch_catalogue["old"](0.0) == 0
    with warnings.catch_warnings(action="error"):
        scratch_catalogue["sin"](0.0)


def declared(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign):
            names.add(node.targets[0].id)
    return names


def test_the_stubs_declare_all_that_there_is():
    assert declared(op_stubs.OPS) == {*_define.functions, "__all__"}
    installed = {
        name
        for name, member in vars(gl.Output).items()
        if getattr(getattr(member, "fget", member), "__module__", "").startswith("graphlab.ops")
    }
    assert declared(op_stubs.METHODS) == installed - {"__getattr__"}


def test_text_stays_text_in_a_docstring():
    rng = np.random.default_rng(0)
    pieces = ['"', '"""', "'''", "\\", "\\N{", "\n", "\r", "\0", "\t", "é", "\u2028", "\ud800", "a"]
    for _ in range(300):
        text = "".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(1, 6)))
        assert ast.literal_eval(quoted(text)) == text + "\n" * ("\n" in text)


def test_the_reference_gives_each_frameworks_names_or_says_none(monkeypatch):
    names = {"TensorFlow": {"Add": ("Add", "AddV2")}, "ONNX": {"Relu": ("Relu",)}}
    monkeypatch.setattr(op_reference, "foreign_names", lambda: names)
    lines = op_reference.page().splitlines()
    assert "| Op type | TensorFlow | ONNX |" in lines
    assert "| Add | `Add`, `AddV2` | none |" in lines and "| Relu | none | `Relu` |" in lines
