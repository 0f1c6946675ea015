"""ONNX's own node test cases. Making them takes ten seconds, so they are a slow suite."""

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


def evaluator_misses(case):
    feeds, expected = data_of(case)
    pairs = zip(ReferenceEvaluator(case.model).run(None, feeds), expected, strict=True)
    return not all(np.allclose(a, b, case.rtol, case.atol, equal_nan=True) for a, b in pairs)


def test_each_case_is_right_or_refused(supported, cases):
    missed = []
    for case in supported:
        feeds, expected = data_of(case)
        try:
            assert_gives(gl.from_onnx(case.model), feeds, expected, case.rtol, case.atol)
        except AssertionError:
            missed.append(case)
    wrong = {case.name for case in missed if not evaluator_misses(case)}
    print(f"{len(supported) - len(missed)} of {len(cases)} pass, {len(missed)} differ")
    assert not wrong
    assert len(supported) - len(missed) >= 1800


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
    rng, checked, kinks, wrong = np.random.default_rng(0), 0, [], []
    for case in supported:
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
            is_smooth = np.allclose(left, right, tolerance, tolerance)
            (wrong if is_smooth else kinks).append(case.name)
        else:
            checked += 1
    print(f"{checked} agree; differences tell nothing of {kinks}")
    assert not wrong
    assert checked >= 1400 and len(kinks) <= 10
