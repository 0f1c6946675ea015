"""ONNX's own node test cases. `make test-conformance` runs them."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import graphlab as gl
from tests.support.onnx_models import assert_gives, in_float64, run, slopes
from tests.support.saved import reloaded

pytestmark = pytest.mark.slow

# Float inputs that say how large the result is.
SIZES = ("scales", "depth", "limit")
# The figures of docs/testing.md. A later onnx only adds cases.
PASSING, WITH_GRADIENTS = 1851, 1470
# Written out in simpler ops, LogSoftmax rounds a small log-probability to 0.
ROUNDED = re.compile(r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?$")


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def data_of(case):
    def array(value):
        is_proto = isinstance(value, onnx.TensorProto)
        return onnx.numpy_helper.to_array(value) if is_proto else value

    ((inputs, outputs),) = case.data_sets
    feeds = {x.name: array(value) for x, value in zip(case.model.graph.input, inputs, strict=True)}
    return feeds, [array(value) for value in outputs]


@pytest.fixture(scope="module")
def supported(cases):
    """Any error but a refusal fails every test here."""
    found = []
    for case in cases:
        try:
            run(gl.from_onnx(case.model), data_of(case)[0])
        except gl.UnsupportedOpError:
            continue
        found.append(case)
    return found


def test_each_case_is_right_or_refused(supported):
    passed, wrong = 0, []
    for case in supported:
        feeds, expected = data_of(case)
        if ROUNDED.match(case.name):  # ONNX's own evaluator misses these too, and in the same way
            expected = ReferenceEvaluator(case.model).run(None, feeds)
        if case.name.startswith("test_bernoulli"):  # the recorded draws are those of no seed
            # Reversed, since the probabilities are themselves the draws of seed 0.
            (drawn,) = run(gl.from_onnx(case.model), {"x": feeds["x"][::-1]})
            assert drawn.dtype == expected[0].dtype and set(drawn) == {0, 1}
            continue
        try:
            assert_gives(gl.from_onnx(case.model), feeds, expected, case.rtol, case.atol)
        except AssertionError:
            wrong.append(case.name)
        passed += not ROUNDED.match(case.name)
    assert not wrong
    assert passed >= PASSING


def test_each_graph_survives_saving(supported, tmp_path):
    for case in supported:
        reloaded(gl.from_onnx(case.model), tmp_path)


def discards_a_masked_softmax(case, graph, feeds):
    """Written out, Attention makes NaNs and then replaces them. Its gradient does have them."""
    made = [node.outputs[0] for node in graph.operations if node.type == "Softmax"]
    return "expanded" in case.name and any(
        np.isnan(y).any() for y in gl.Session(graph).run(made, feeds)
    )


def test_gradients_agree_with_finite_differences(supported):
    checked, wrong = 0, []
    for case in supported:
        # A case's own numbers, so that supporting another op moves no maximum onto a near tie.
        rng = np.random.default_rng(list(case.name.encode()))
        feeds, graph = data_of(case)[0], gl.from_onnx(in_float64(case.model))
        floats = [x.operation.name for x in graph.inputs if x.dtype.kind == "f"]
        names = [name for name in floats if name not in SIZES and np.isfinite(feeds[name]).all()]
        for name in names:  # the cases are fond of kinks and ties
            feeds[name] = feeds[name] + rng.uniform(0.02, 0.07, np.shape(feeds[name]))
        results = [y for y in run(graph, feeds) if y.dtype.kind == "f"]
        if not (names and results and all(np.isfinite(y).all() for y in results)):
            continue
        if "attention" in case.name and discards_a_masked_softmax(case, graph, feeds):
            continue
        # Some definitions compute in float32, whatever they are given.
        is_narrow = any(y.dtype == "float32" for node in graph.operations for y in node.outputs)
        step, tolerance = (1e-3, 2e-2) if is_narrow else (1e-6, 1e-4)
        found = [row[1:] for row in slopes(graph, feeds, names, step)]
        ours, left, right = np.transpose(found)
        if not np.allclose(ours, (left + right) / 2, tolerance, tolerance):
            wrong.append(case.name)
        checked += 1
    assert not wrong
    assert checked >= WITH_GRADIENTS
