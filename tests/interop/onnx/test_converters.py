"""Single ops with random settings against ONNX Runtime: with their settings and sizes known at
import, and again with both left to the run."""

import itertools
import subprocess
import sys

import numpy as np
import onnx.reference
import pytest

import graphlab as gl
from graphlab.core.spec import built_in
from graphlab.interop.onnx.names import NAMES
from graphlab.interop.onnx.node import TABLE
from tests.support.onnx_draws import DRAWS, Draw
from tests.support.onnx_models import assert_gradients, matching_runtime, one_node, parsed, run

SEEDS = range(6)


@pytest.mark.parametrize("draw", DRAWS, ids=lambda draw: draw.__name__)
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_values_match_onnx_runtime(draw, is_dynamic):
    for seed in SEEDS:
        op_type, inputs, settings = draw(Draw(seed))
        how = {"fed": range(len(inputs)), "vary": True} if is_dynamic else {}
        model, feeds = one_node(op_type, inputs, **{**how, **settings})
        graph = matching_runtime(model, feeds)
        if not is_dynamic and op_type not in ("NonZero", "Compress", "NonMaxSuppression", "Unique"):
            assert all(y.shape is not None and None not in y.shape for y in graph.outputs)


@pytest.mark.parametrize("draw", DRAWS, ids=lambda draw: draw.__name__)
def test_gradients_match_finite_differences(draw):
    for seed in SEEDS[:2]:
        op_type, inputs, settings = draw(Draw(seed))
        model, feeds = one_node(op_type, inputs, **settings)
        graph = gl.from_onnx(model)
        if graph.outputs[0].dtype.kind == graph.inputs[0].dtype.kind == "f":
            assert_gradients(model, feeds)


def test_an_op_that_we_have_is_one_node_of_our_type():
    text = """g (float[N,2,5,5] x, float[2,2,3,3] w, float[2] c, float[3,2] m, float[3] b) => (y) {
        conv = Conv(x, w, c)
        norm = BatchNormalization(conv, c, c, c, c)
        relu = Relu(norm)
        pool = MaxPool <kernel_shape = [3, 3]> (relu)
        flat = Flatten(pool)
        gemm = Gemm <transB = 1> (flat, m, b)
        layer = LayerNormalization(gemm, b, b)
        y = Softmax(layer)
    }"""
    graph = gl.from_onnx(parsed(text))
    types = [node.type for node in graph.operations if node.type != "Placeholder"]
    assert " ".join(types) == "Conv BatchNorm Relu MaxPool Reshape Linear LayerNorm Softmax"


def test_the_table_names_real_ops_on_both_sides():
    theirs = {schema.name for schema in onnx.defs.get_all_schemas_with_history()}
    assert set(TABLE) <= theirs
    assert set(NAMES) <= {*built_in, "Const"}
    assert NAMES["Relu"] == ("Relu",) and NAMES["LogicalAnd"] == ("And",)


def test_an_op_can_become_a_type_that_is_named_for_it():
    became = {}
    for draw, seed in itertools.product(DRAWS, range(20)):
        op_type, inputs, settings = draw(Draw(seed))
        named = {ours for ours in NAMES if op_type in NAMES[ours]}
        if named and not became.get(op_type):
            graph = gl.from_onnx(one_node(op_type, inputs, **settings)[0])
            became[op_type] = named & {node.type for node in graph.operations}
    assert became and not [op_type for op_type, ours in became.items() if not ours]


def test_the_names_need_no_extra():
    check = (
        "import sys, graphlab.interop.onnx.names; assert not {'onnx', 'onnx_ir'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_row_that_attention_masks_whole_has_no_nan_in_its_gradient():
    q, k, v = Draw(0).floats(3, 1, 2, 3, 4)
    mask = np.array([[True, False, True], [False] * 3, [True] * 3])
    model, feeds = one_node("Attention", [q, k, v, mask], opset=23)
    assert not run(gl.from_onnx(model), feeds)[0][:, :, 1].any()
    assert_gradients(model, feeds)


def test_a_float16_softmax_rounds_as_onnx_does_but_never_overflows():
    model, feeds = one_node("Softmax", [Draw(0).floats(50, 6).astype("float16")])
    expected = onnx.reference.ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(run(gl.from_onnx(model), feeds), expected)
    model, feeds = one_node("Softmax", [np.zeros(2**17, "float16")])
    assert (run(gl.from_onnx(model), feeds)[0] == 2**-17).all()


def test_a_slice_backwards_from_before_the_axis_keeps_the_first_element():
    inputs = [np.arange(3.0), [-9], [-99], [0], [-1]]
    for how in ({}, {"vary": True}, {"fed": range(5)}):
        model, feeds = one_node("Slice", inputs, **how)
        assert run(matching_runtime(model, feeds), feeds)[0].tolist() == [0]


def test_a_nan_in_one_image_stays_there_when_the_batch_is_resized_by_one():
    x = np.ones((2, 1, 2, 2), "float32")
    x[1] = np.nan
    model, feeds = one_node("Resize", [x, None, None, [2, 1, 3, 3]], mode="linear", vary=True)
    np.testing.assert_allclose(run(gl.from_onnx(model), feeds)[0][0], 1, rtol=1e-6)
