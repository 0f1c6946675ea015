import json

import numpy as np
import pytest

import graphlab as gl
from graphlab.analysis.diagnosis.finding import KINDS


def distance(a, b):
    squares = np.square(a - b)
    total = squares.sum(1)
    near = np.sqrt(total)
    return near.mean()


A, B = np.arange(8.0).reshape(4, 2), np.full((4, 2), [4.0, 5.0])


def test_a_finding_leads_to_the_step_and_the_element():
    debugger = gl.Debugger(gl.trace(distance, A, B))
    (finding,) = gl.diagnose(debugger).findings
    assert finding.source.text == "near = np.sqrt(total)"
    assert "[2] of sqrt is 0" in finding.message
    assert finding.consequences[0].startswith("It becomes NaN at squares")
    assert {operation.name for operation in finding.reached} >= {"total", "squares", "a", "b"}
    assert finding.operation not in finding.reached
    debugger.seek(finding.position - 1)
    assert debugger.grad(finding.tensor) is None
    assert debugger.step().operation is finding.operation
    assert debugger.grad(finding.tensor)[finding.element] == np.inf


def test_the_remedy_helps():
    debugger = gl.Debugger(gl.trace(distance, A, B))
    remedy = gl.diagnose(debugger).findings[0].remedy
    debugger.rules.use(remedy.op_type, remedy.rule, at=remedy.at)
    assert np.isfinite(debugger.grad("a")).all()
    gl.diagnose(debugger).raise_for_errors(warnings=True)


def test_a_debugger_is_left_as_it_was_also_by_feeds():
    debugger = gl.Debugger(gl.trace(distance, A, B + 0.5))
    debugger.seek(2)
    assert gl.diagnose(debugger).findings == ()
    assert gl.diagnose(debugger, b=B).findings[0].kind == "non-finite-gradient"
    assert debugger.position == 2
    np.testing.assert_array_equal(debugger.value("b"), B + 0.5)


def test_errors_raise_and_warnings_only_on_request():
    with pytest.raises(gl.GraphlabError, match="starts at near"):
        gl.diagnose(distance, A, B).raise_for_errors()
    report = gl.diagnose(lambda w, b: np.square(np.round(w) + b).sum(), A, B)
    report.raise_for_errors()
    with pytest.raises(gl.DiagnosisError, match="flat between its steps"):
        report.raise_for_errors(warnings=True)


def test_every_kind_is_checked_or_has_a_reason():
    kinds = tuple(kind for kind in KINDS if kind != "in-place")  # which only PyTorch can have
    report = gl.diagnose(distance, A, B + 0.5)
    assert sorted([*report.checked, *report.inapplicable]) == sorted(kinds)
    assert "Does not apply: future-leak. No targets" in str(report) and "training loop" in str(
        report
    )
    report = gl.diagnose(distance, A, B)
    assert sorted([*report.checked, *report.unchecked]) == sorted(kinds)
    assert "exploding, zero-gradient, vanishing, loss-balance. Sizes mean nothing" in str(report)


def test_plain_data():
    data = json.loads(json.dumps(gl.diagnose(distance, A, B).to_dict(), allow_nan=False))
    (finding,) = data["findings"]
    assert (finding["operation"], finding["tensor"], finding["element"]) == ("near", "total", [2])
    assert finding["remedy"] == {"op_type": "Sqrt", "rule": "safe", "at": "near"}


def test_names_stay_text_in_html():
    graph = gl.Graph()
    graph.outputs = [gl.ops.sqrt(graph.variable("<img src=w>", 0.0), name="<script>")]
    html = gl.diagnose(graph)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script" not in html and "<img" not in html


def test_a_nan_that_made_an_op_fail():
    def picky(x):
        if np.isnan(x).any():
            raise ValueError("no NaN, please")
        return x

    check = gl.define_op("Picky", picky, inputs=("x",), infer=lambda x: (x.dtype, x.shape))
    graph = gl.Graph()
    graph.outputs = [check(np.log(graph.variable("w", [-1.0, 2.0]))).sum()]
    report = gl.diagnose(graph)
    assert [(f.kind, f.operation.type) for f in report.findings] == [("non-finite-value", "Log")]
    assert "no NaN, please" in str(report)
    assert report.checked == ("non-finite-value",)


def test_a_loss_that_is_a_leaf():
    graph = gl.Graph()
    graph.outputs = [graph.variable("w", np.nan)]
    assert gl.diagnose(graph).findings[0].kind == "non-finite-value"


def test_a_very_long_chain():
    graph = gl.Graph()
    h = np.sqrt(graph.variable("w", 0.0))
    for _ in range(1200):
        h = h + 1
    graph.outputs = [h]
    assert gl.diagnose(graph).findings[0].operation.type == "Sqrt"
