import numpy as np
import pytest

import graphlab as gl


@pytest.mark.parametrize(("dtype", "gap"), [("float32", 18), ("float64", 40)])
def test_a_sure_class_can_keep_its_small_log_probability(dtype, gap):
    x = np.array([[gap, 0, 0], [1, 1, 1]], dtype)
    expected = [-2 * np.exp(-gap), -np.log(3)]
    np.testing.assert_allclose(gl.ops.log_softmax(x, precise=True)[:, 0], expected, rtol=1e-6)
    assert gl.ops.log_softmax(x)[0, 0] == 0  # as in PyTorch, where its log is then -inf


def test_a_pad_may_cut_through_its_tensor_but_no_further():
    assert gl.ops.dynamic_pad([1, 2, 3], [[-4, 2]], 7).tolist() == [7]
    with pytest.raises(gl.ShapeError, match="more than there is"):
        gl.ops.dynamic_pad([1, 2, 3], [[-2, -2]], 7)
