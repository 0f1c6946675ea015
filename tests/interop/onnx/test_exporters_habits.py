"""What real exporters write: random ops, weights in constants, and an early LayerNormalization."""

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.stats

import graphlab as gl
from tests.support.saved import reloaded


def model(body, signature="(float[N,M] x) => (float[N,M] y)", opset=18):
    header = f'<ir_version: 8, opset_import: ["" : {opset}]>'
    return onnx.parser.parse_model(f"{header} net {signature} {{ {body} }}")


def run(body, x):
    return gl.Session(gl.from_onnx(model(body))).run("y", {"x": x})


@pytest.mark.parametrize(
    ("body", "distribution"),
    [
        ("y = RandomNormalLike(x)", scipy.stats.norm()),
        ("y = RandomNormal<shape = [50, 40], mean = 3.0, scale = 0.5>()", scipy.stats.norm(3, 0.5)),
        (
            "y = RandomUniformLike<low = -1.0, high = 3.0, seed = 5.0>(x)",
            scipy.stats.uniform(-1, 4),
        ),
        ("y = RandomUniform<shape = [50, 40]>()", scipy.stats.uniform()),
        (
            "a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, b)",
            scipy.stats.norm(0, 2**0.5),
        ),
    ],
)
def test_random_numbers_have_their_distribution(body, distribution):
    y = run(body, np.zeros((50, 40)))
    assert (y.shape, y.dtype) == ((50, 40), np.float32)
    assert scipy.stats.kstest(y.ravel(), distribution.cdf).pvalue > 1e-3


def test_discrete_draws_have_their_probabilities():
    chances = np.array([0, 0.2, 0.8])
    drawn = run("y = Bernoulli(x)", np.tile(chances, (4000, 1)))
    np.testing.assert_allclose(drawn.mean(0), chances, atol=0.03)
    logits = np.log([chances + 1e-30, chances[::-1] + 1e-30]) + 5
    classes = run("y = Multinomial<sample_size = 4000>(x)", logits)
    shares = [np.bincount(row, minlength=3) / 4000 for row in classes]
    np.testing.assert_allclose(shares, [chances, chances[::-1]], atol=0.03)


def test_the_gradient_goes_with_the_numbers_that_were_drawn(tmp_path):
    graph = gl.from_onnx(model("noise = RandomNormalLike(x) y = Mul(x, noise)"))
    feeds = {"x": np.ones((2, 3))}
    debugger = gl.Debugger(reloaded(graph, tmp_path), feeds=feeds)
    np.testing.assert_array_equal(debugger.grad("x"), gl.Session(graph).run("y", feeds))
    debugger.feed({"noise": np.full((2, 3), 7)})
    assert (debugger.grad("x") == 7).all()


def test_a_random_op_in_a_loop_is_refused():
    body = """y = Loop<body = step (int64 i, bool on, float[N,M] a) => (bool more, float[N,M] b) {
        more = Identity(on)  noise = RandomNormalLike(a)  b = Add(a, noise) }>(n, , x)"""
    with pytest.raises(gl.UnsupportedOpError, match="new random numbers"):
        run(f"n = Constant<value_int = 2>() {body}", np.ones((1, 1)))


@pytest.mark.parametrize("opset", [11, 14])
def test_layer_normalization_before_it_was_in_onnx(opset):
    body = """scale = Constant<value = float[3] {1, 2, 3}>()
        y = LayerNormalization<epsilon = 0.01, axis = -1>(x, scale, scale)"""
    proto, feeds = model(body, opset=opset), {"x": np.array([[1, 2, 7]], "float32")}
    (expected,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feeds)
    np.testing.assert_allclose(gl.Session(gl.from_onnx(proto)).run("y", feeds), expected, 1e-5)


def test_weights_in_constants_are_variables_and_settings_are_not(tmp_path):
    body = """w = Constant<value = float[2] {0, 1}>()
        half = Constant<value = float {0.5}>()
        limit = Constant<value = float[2] {9, 9}>()
        scales = Constant<value = float[2] {1, 1}>()
        root = Sqrt(w)  same = Resize(x, , scales)  small = Less(x, limit)
        chosen = Where(small, same, half)  y = Mul(chosen, root)"""
    graph = reloaded(gl.from_onnx(model(body, "(float[1,2] x) => (float[1,2] y)")), tmp_path)
    assert list(graph.variables) == ["w"]
    debugger = gl.Debugger(graph, feeds={"x": np.ones((1, 2))})
    assert debugger.grad("w").tolist() == [np.inf, 0.5]
    assert [finding.kind for finding in gl.diagnose(debugger).findings] == ["non-finite-gradient"]
